import contextlib
import json
from pathlib import Path

import grpc
import pytest
from google.protobuf.json_format import MessageToDict
from google.rpc.error_details_pb2 import ErrorInfo
from grpc_status import rpc_status

ROOT = Path(__file__).parents[2]


def vectors(name):
    lines = (ROOT / "tests/vectors" / f"{name}.jsonl").read_text().splitlines()
    return [json.loads(line) for line in lines]


def public_trace(name):
    """These belong to others, so they are not in the repository."""
    path = ROOT.parent / "shared/traces" / name
    if not path.exists():
        pytest.skip(f"the public trace {name} is not in ../shared/traces")
    return path


def slow_after(count, cases):
    """For `parametrize`: `make test` runs the first cases, and `make test-slow` the others."""
    values = [case if isinstance(case, tuple) else (case,) for case in cases[count:]]
    return [*cases[:count], *(pytest.param(*each, marks=pytest.mark.slow) for each in values)]


def as_dict(message):
    return MessageToDict(message, always_print_fields_with_no_presence=True)


def assert_outcome(outcome, expected):
    found = as_dict(outcome)
    assert found["buffers"] == expected["buffers"]
    assert outcome.request_count == expected["requestCount"]
    assert found["latency"] == pytest.approx(expected["latency"], rel=1e-6)
    assert found["cost"] == pytest.approx(expected["cost"], rel=1e-6, abs=1e-9)


@contextlib.contextmanager
def refused(code, reason, *words):
    with pytest.raises(grpc.RpcError) as caught:
        yield
    error, info = caught.value, ErrorInfo()
    assert error.code().name == code, error.details()
    assert rpc_status.from_call(error).details[0].Unpack(info)
    assert (info.domain, info.reason) == ("turboroom.dev", reason), error.details()
    for word in words:
        assert word in error.details()
