"""Our own parsers: each agrees with a plainer one, or reads any input or refuses it with a reason.

`make test` tries a few seeded examples, and `make fuzz` many fresh ones.
"""

import contextlib
import csv
import fnmatch
import gzip
import io
import json
import math
import socket
import struct
import tempfile
import unicodedata
from pathlib import Path

import duckdb
import pytest
import yaml
from google.protobuf.message import DecodeError
from hypothesis import given, settings
from hypothesis import strategies as st

from support.checks import ROOT
from support.exports import read, times
from support.nodes import platform, small
from turboroom.api.kubelet import nri_pb2
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.emulator.machine import EmulatedMachine
from turboroom.kube.quantities import parse_quantity
from turboroom.kubelet import ttrpc
from turboroom.pct import state_format
from turboroom.pct.config_file import load_config
from turboroom.pct.frequency import parse_frequency
from turboroom.runtime import documents
from turboroom.runtime.addresses import parse_address
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.durations import MAX_MS, format_ms, parse_ms
from turboroom.runtime.errors import Invalid, WrongState
from turboroom.runtime.expansion import RequestLimits, read_request
from turboroom.runtime.terminal import printable
from turboroom.runtime.yaml_reader import read_yaml
from turboroom.traces.formats.json_records import Walker
from turboroom.traces.inference import filters
from turboroom.web import json_reader, messages


def share(divisor):
    return settings(max_examples=settings().max_examples // divisor)


def texts(*pieces):
    """Mostly of the pieces that a parser looks for."""
    piece = st.sampled_from([*pieces, " ", "\n", "\0", "\u0663", "\udc80", "9" * 30])
    return st.lists(piece, max_size=7).map("".join) | st.text(max_size=8)


ODD = [None, True, -1, 0, 2**70, 1e300, math.nan, "", "x", "\ud800", "1s", [], [[]], {}, {"": {}}]
SPLICES = [*"\n\t\0\"',:-{}[]&*!|>#?\\.0e", "", "&a ", "*a", "---\n", "\\ud800", "\ufeff", "9" * 30]
SMALL = st.integers(0, 8191)
NUMBERS = st.integers() | st.floats() | st.integers().map(str)
VALUES = st.recursive(
    st.none() | st.booleans() | st.text(max_size=4) | NUMBERS | st.lists(NUMBERS, min_size=8),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner),
    max_leaves=6,
)


@st.composite
def spliced(draw, contents, least=1):
    content = draw(contents)
    for _ in range(draw(st.integers(least, 3))):
        at, cut = draw(st.integers(0, len(content))), draw(st.sampled_from([0, 1, 9]))
        splice = draw(st.sampled_from(SPLICES).map(str.encode) | st.binary(max_size=2))
        content = content[:at] + splice + content[at + cut :]
    return content


def places(value):
    for key in range(len(value)) if isinstance(value, list) else value:
        yield value, key
        if isinstance(value[key], dict | list):
            yield from places(value[key])


@st.composite
def with_odd_values(draw, document):
    document = json.loads(json.dumps(document))
    found = list(places(document))
    for _ in range(draw(st.integers(1, 2))):
        parent, key = found[draw(st.integers(0, len(found) - 1))]
        parent[key] = draw(st.sampled_from(ODD))
    return document


def as_json(value):
    return json.dumps(value).encode()


def damaged(document):
    return with_odd_values(document).map(as_json) | spliced(st.just(as_json(document)))


@share(2)
@given(texts("1", "0", ".", "5", "ms", "s", "m", "h", "d", "-", "e"), SMALL, SMALL)
def test_durations(text, minutes, ms):
    assert parse_ms(f"{minutes}m{ms}ms", "x") == 60_000 * minutes + ms
    with contextlib.suppress(Invalid):
        ms = parse_ms(text, "x")
        assert 0 <= ms <= MAX_MS
        assert parse_ms(format_ms(ms), "x") == ms


@share(2)
@given(texts("0", "1", "8191", "8192", "-", ","), st.sets(SMALL), SMALL)
def test_cpu_lists(text, singles, first):
    listed = ",".join([*map(str, singles), f"{first}-{min(first + 3, 8191)}"])
    assert set(CpuSet.parse(listed)) == {*singles, *range(first, min(first + 4, 8192))}
    with contextlib.suppress(Invalid):
        cpus = set(CpuSet.parse(text))
        ends = [part.split("-") for part in text.split(",") if part.strip()]
        spans = [range(int(each[0].strip()), int(each[-1].strip()) + 1) for each in ends]
        assert cpus == set().union(*spans)


@share(2)
@given(texts("1", "0", ".", "e", "E", "99", "m", "Ki", "Ei", "G", "hz", "-", "turbo"), SMALL)
def test_quantities_and_frequencies(text, number):
    assert parse_quantity(f"{number}Ki") == 1024 * number
    assert parse_quantity(f"{number}m") == pytest.approx(number / 1000)
    tenths = 1 + number % 255
    assert parse_frequency(f"{tenths / 10}GHz", "x") == 100_000 * tenths
    assert 0 <= (parse_quantity(text) or 0) < math.inf
    with contextlib.suppress(Invalid):
        khz = parse_frequency(text, "x")
        assert not isinstance(khz, int) or 100_000 <= khz <= 25_500_000


@share(2)
@given(texts("unix:", "/", "a", ".", ":", "[", "]", "::1", "80", "65536", "h:1"), SMALL)
def test_addresses(text, number):
    for good in f"localhost:{number + 1}", f"[::1]:{number + 1}", f"unix:/run/{number}":
        assert str(parse_address(good, "x")) == good
    with contextlib.suppress(Invalid):
        address = parse_address(text, "x")
        assert parse_address(str(address), "x") == address
        assert "\0" not in str(address)


@share(2)
@given(st.text() | st.text(st.characters(categories=["Cc", "Cf", "Zl", "Zp"])))
def test_printed_text_is_one_line_in_one_direction(text):
    assert printable("café 1") == "café 1"
    line = printable(text)
    steering = {"LRE", "RLE", "LRO", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI"}
    assert len(f"{line}.".splitlines()) == 1
    assert not steering & set(map(unicodedata.bidirectional, line))
    assert "Cc" not in set(map(unicodedata.category, line))


def as_text(value):
    if isinstance(value, dict):
        return {key: as_text(each) for key, each in value.items()}
    return list(map(as_text, value)) if isinstance(value, list) else f"{value}."


@share(4)
@given(VALUES.map(as_text), st.booleans())
def test_yaml_is_read_as_the_library_reads_it(value, flow):
    document = {"first": value, "again": [value, value]}  # With aliases.
    assert read_yaml(yaml.safe_dump(document, default_flow_style=flow).encode()) == document


SCENARIO = (ROOT / "examples/launch.yaml").read_bytes()
NODE = (ROOT / "examples/node.yaml").read_bytes()


@share(2)
@given(spliced(st.just(SCENARIO)) | damaged(read_yaml(SCENARIO)))
def test_damaged_scenarios(content):
    with contextlib.suppress(Invalid):
        documents.fill(scenario := pb.Scenario(), without_version(read_yaml(content)))
        documents.fill(again := pb.Scenario(), read_yaml(as_yaml(scenario)))
        assert as_yaml(again) == as_yaml(scenario)


def test_the_scenario_is_read_undamaged():
    for content in SCENARIO, as_json(read_yaml(SCENARIO)):
        documents.fill(scenario := pb.Scenario(), without_version(read_yaml(content)))
        assert scenario.traffic.patterns
        assert len(scenario.targets) == len(read_yaml(SCENARIO)["targets"])


def without_version(document):
    if isinstance(document, dict):
        documents.take_version(document, 1)
    return document


def as_yaml(message):
    return yaml.safe_dump(documents.to_document(message)).encode()


@share(4)
@given(spliced(st.just(NODE)) | damaged(read_yaml(NODE)), with_odd_values(small()))
def test_damaged_node_and_platform_files(content, description):
    with tempfile.NamedTemporaryFile() as file, contextlib.suppress(Invalid):
        Path(file.name).write_bytes(content)
        load_config(Path(file.name))
    with contextlib.suppress(Invalid):
        EmulatedMachine(platform(description), None)


def test_the_node_and_platform_files_are_read_undamaged(tmp_path):
    (path := tmp_path / "node.json").write_bytes(as_json(read_yaml(NODE)))
    assert load_config(path) == load_config(ROOT / "examples/node.yaml")
    EmulatedMachine(platform(small()), None)


def unfolded(value):
    if isinstance(value, dict):
        return {key: unfolded(each) for key, each in value.items()}
    return list(map(unfolded, value)) if isinstance(value, list | json_reader.LazyList) else value


@share(2)
@given(spliced(VALUES.map(as_json), least=0))
def test_a_body_is_read_as_the_library_reads_it(content):
    try:
        expected = json.loads(content, parse_int=str, parse_float=str, parse_constant=str)
    except ValueError:
        with pytest.raises(ValueError):  # noqa: PT011
            json_reader.read_json(content, lambda: None)
    else:
        assert unfolded(json_reader.read_json(content, lambda: None)) == expected


REQUEST = {
    "packedTraffic": "CgMKAQE=",
    "scenario": {
        "traffic": {"arrivals": {"time_ms": list(range(9))}, "start_time": "2026-01-31T08:00:00Z"},
        "cluster": {"dispatch": "tiered", "idle_timeout": "2m"},
        "targets": [{"percentile": 90, "max_latency": "1s"}],
    },
}
BALLOON = {"balloon": {"requests": {"cpu": "1"}}}


@given(damaged(REQUEST) | damaged(BALLOON))
def test_damaged_gateway_requests(content):
    try:
        messages.from_json(content, pb.ExportRequest())
    except Invalid as error:
        assert len(messages.error_json(error)) < 3000  # noqa: PT017


def test_the_gateway_requests_are_read_undamaged():
    messages.from_json(as_json(REQUEST), request := pb.ExportRequest())
    assert request.scenario.cluster.idle_timeout.seconds == 120
    assert request.scenario.targets[0].percentile == 90
    messages.from_json(as_json(BALLOON), request := pb.ExportRequest())
    assert request.balloon.requests == {"cpu": "1"}


@share(4)
@given(
    st.lists(st.dictionaries(st.sampled_from('ab{"\n'), VALUES), min_size=1, max_size=3),
    st.sampled_from([None, 1]),
    st.data(),
)
def test_the_walker_finds_the_records(records, indent, data):
    in_a_row = "\n".join(json.dumps(each, indent=indent) for each in records)
    listed = json.dumps(records, indent=indent)
    for text in (in_a_row, listed, f'{{"kind": [1], "items": {listed}}}'):
        assert json.dumps([each.value for each in Walker(text).records()]) == json.dumps(records)
    with contextlib.suppress(Invalid):
        list(Walker(data.draw(spliced(st.just(text.encode()))).decode(errors="replace")).records())


@share(16)
@given(
    st.lists(st.tuples(st.integers(0, 999), st.text('ab ,;|\t\n"é', max_size=5)), min_size=1),
    st.sampled_from(",;|\t"),
    st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
)
def test_what_the_csv_module_writes_is_read(rows, separator, quoting):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, quoting=quoting)
    writer.writerows([("time_ms", "note"), *((time, f"x{note}") for time, note in rows)])
    first = min(time for time, _ in rows)
    found = times(read(text.getvalue(), kind="ROW_KIND_ARRIVALS"))
    assert found == sorted(time - first for time, _ in rows)


@pytest.fixture(scope="module")
def db():
    with duckdb.connect() as connection:
        yield connection


@share(2)
@given(
    st.text("aB%_\\.'|(\n", max_size=3),
    st.lists(st.tuples(st.booleans(), st.text("Ab**%_\\.'|($^+{", max_size=4)), max_size=3),
)
def test_filters_match_as_wildcards_do(db, cell, choices):
    chosen = filters.read_filters([f"x{'=' if is_in else '!='}{p}" for is_in, p in choices], ["x"])
    query = f"SELECT {filters.condition(chosen, ['x'])} FROM (SELECT ? AS c0)"
    found = [(is_in, fnmatch.fnmatchcase(cell.lower(), p.lower())) for is_in, p in choices]
    wanted = [matches for is_in, matches in found if is_in] or [True]
    assert db.execute(query, [cell]).fetchall() == [(any(wanted) and (False, True) not in found,)]


def answered_calls(content):
    """The payloads that the plugin's handler is given when the runtime sends these bytes."""
    found = []
    with tempfile.TemporaryDirectory() as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(f"{folder}/s")
        listener.listen()
        plugin = ttrpc.Connection(Path(folder, "s"), timeout=30)
        with listener.accept()[0] as runtime, contextlib.closing(plugin):
            runtime.sendall(content)
            runtime.shutdown(socket.SHUT_WR)
            handlers = {"Echo": lambda payload: found.append(payload) or nri_pb2.Empty()}
            with pytest.raises(ConnectionError):
                plugin.serve(nri_pb2.RegisterPluginRequest(), handlers)
    return found


@share(4)
@given(st.lists(st.binary(max_size=9), max_size=3), st.integers(1, 40), st.data())
def test_ttrpc_frames_however_they_are_cut(payloads, size, data):
    calls = [nri_pb2.TtrpcRequest(method="Echo", payload=p).SerializeToString() for p in payloads]
    inner = b"".join(struct.pack(">IIBB", len(each), 1, 1, 0) + each for each in calls)
    pieces = [inner[start : start + size] for start in range(0, len(inner), size)]
    content = b"".join(struct.pack(">II", 1, len(piece)) + piece for piece in pieces)
    assert answered_calls(content) == payloads
    answered_calls(data.draw(spliced(st.just(content))))


STATE = (ROOT / "tests/vectors/state-v1.json").read_bytes()


@share(2)
@given(damaged(json.loads(STATE)))
def test_a_damaged_state_is_never_taken_for_another(content):
    whole = state_format.decode(as_json(json.loads(STATE)), True)
    assert whole.leases
    with contextlib.suppress(state_format.UnusableState):
        assert state_format.decode(content, True) == whole


@pytest.fixture(scope="module")
def emulated(tmp_path_factory):
    folder, description = tmp_path_factory.mktemp("emulator"), platform(small())
    machine = EmulatedMachine(description, folder)
    return machine, folder / "emulator.json", json.loads((folder / "emulator.json").read_bytes())


@share(4)
@given(st.data())
def test_a_damaged_state_of_the_emulator(emulated, data):
    machine, path, saved = emulated
    path.write_bytes(as_json(saved))
    machine.set_offline(CpuSet())
    path.write_bytes(data.draw(damaged(saved) | st.just(b"[" * 100_000)))
    try:
        machine.set_offline(CpuSet())
    except WrongState as error:
        assert error.reason == "BAD_STATE_FILE"  # noqa: PT017


WIRE_REQUEST = pb.OptimizeRequest(
    traffic={"arrivals": {"time_ms": range(120, 136)}, "kinds": [{"requests": {"cpu": "1"}}]},
    targets=[{"percentile": 99, "max_latency": {"seconds": 1}}],
    export_format="keda",
).SerializeToString()


@given(spliced(st.just(WIRE_REQUEST), least=0))
def test_counting_a_request_changes_nothing_of_how_it_is_parsed(content):
    def outcome(read, *arguments):
        with contextlib.suppress(DecodeError):
            return read(*arguments).SerializeToString(deterministic=True)

    parse = pb.OptimizeRequest.FromString
    counted = outcome(read_request, gzip.compress(content), parse, RequestLimits(1 << 20))
    assert counted == outcome(parse, content)
