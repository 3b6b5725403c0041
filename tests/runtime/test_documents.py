"""YAML files that stand for much more, and messages about large values."""

import pytest
from fuzz.expansions import EXPANSIONS

from support.checks import ROOT, refused
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.emulator.platform import load_platform
from turboroom.optimizer.service import scenario_file
from turboroom.runtime import documents
from turboroom.runtime.errors import Invalid, show
from turboroom.runtime.yaml_reader import read_yaml


@pytest.mark.parametrize(
    "content",
    [
        (ROOT / "tests/cases/limits/aliases.yaml").read_bytes(),
        EXPANSIONS["YAML: aliases of text"].content(9),
        b"[" * 150 + b"]" * 150,
    ],
    ids=["aliases", "aliases of text", "depth"],
)
def test_what_expands_too_far_is_refused(content):
    with pytest.raises(Invalid) as caught:
        read_yaml(content)
    assert caught.value.reason == "LIMIT_EXCEEDED"


def test_anchors_work():
    text = b"targets: [&fast {percentile: 90, max_latency: &t 1s}, *fast]\ntraffic: {window: *t}"
    documents.fill(scenario := pb.Scenario(), read_yaml(text))
    assert [each.max_latency for each in scenario.targets] == [scenario.traffic.window] * 2


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a: &a [*a]", "line 1: not valid YAML: the alias 'a'"),
        ("a: 1\na: 2", "line 2: not valid YAML: the key 'a' is given twice"),
        ("a: 1\n---\nb: 2", "second document"),
        ("[a]: 1", "a key must be"),
    ],
)
def test_bad_yaml(text, words):
    with pytest.raises(Invalid, match=words):
        read_yaml(text.encode())


def test_a_value_is_shown_without_being_written_out():
    value = ["x"]
    for _ in range(50):
        value = [value] * 9
    assert len(show(value)) <= 80
    with pytest.raises(Invalid, match="must be a duration"):
        documents.fill(pb.Traffic(), {"window": value})


def test_a_platform_s_ranges_are_counted_before_they_are_listed(tmp_path):
    (tmp_path / "p").write_bytes(EXPANSIONS["YAML: CPUs of a platform"].content(8000))
    with pytest.raises(Invalid, match="65,536,000 numbers"):
        load_platform(str(tmp_path / "p"))


def test_a_long_name_does_not_cost_an_error_its_reason(optimizer):
    request = pb.ExportRequest(plan={"best": {}}, balloon={"requests": {"x" * 100_000: "?"}})
    with refused("INVALID_ARGUMENT", "INVALID_FIELD"):
        optimizer.Export(request)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "cp1252"])
@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.yaml", "# Größe\r\ntrace: {file: café.csv}\r\n"),
        ("a.json", '{"trace": {"file": "café.csv"}}'),
    ],
)
def test_however_a_scenario_is_saved(tmp_path, name, text, encoding):
    (tmp_path / name).write_bytes(text.encode(encoding))
    assert scenario_file.load(tmp_path / name)[1] == tmp_path / "café.csv"
