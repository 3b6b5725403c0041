"""What the reader says: which remarks are doubts, and how they name an option."""

import re

import pytest

from support.checks import ROOT
from support.commands import run
from support.exports import EPOCH, notices, read
from turboroom.cli.optimizer.trace_flags import with_flags
from turboroom.runtime.errors import show

EVENTS = "time_s,event,pod\n0,start,a\n5,stop,a\n"


def series(name, *values):
    rows = (f"{EPOCH + 60 * n},{value}\n" for n, value in enumerate(values) if value is not None)
    return f"time,{name}\n{''.join(rows)}"


@pytest.mark.parametrize(
    ("content", "options", "reason"),
    [
        (series("replicas", 1, 3, 2), {}, "LEVEL_HIDES_PODS"),
        (series("count", 1.5, 3, 2), {}, "MAY_COUNT_TOO_FEW"),
        (series("count", 1.5, 3, 2), {"kind": "ROW_KIND_COUNTS"}, None),
        ("time_s,duration_s,replicas\n0,5,8\n9,5,2\n", {}, "MAY_COUNT_TOO_FEW"),
        ("time_s,duration_s,replicas\n0,5,8\n9,5,2\n", {"kind": "ROW_KIND_ARRIVALS"}, None),
        ("time_s,batch\n0,8\n9,2\n11,5\n", {}, "MAY_COUNT_TOO_FEW"),
        ("time_s,batch\n0,8\n9,2\n11,5\n", {"kind": "ROW_KIND_ARRIVALS"}, None),
        (EVENTS + "2,provision,b\n8,stop,b\n", {}, "MAY_COUNT_TOO_FEW"),
        (EVENTS + "2,provision,b\n8,stop,b\n", {"where": ["event!=provision"]}, None),
        (EVENTS + "2,provision,b\n8,reap,b\n", {}, "MAY_COUNT_TOO_FEW"),
        ("time_s,latency_ms\n0,8\n9,2\n11,5\n", {}, None),
        ("time_s,status\n0,200\n9,404\n11,200\n", {}, None),
        ("1,5\n2,5\n4,5\ntime_s,duration_s\n7,5\n8,5\n9,5\n", {}, "MAY_COUNT_TOO_FEW"),
        ("From,1\nTo,9\nRows,3\ntime_s,duration_s\n7,5\n8,5\n9,5\n", {}, None),
        ("name,start_s,end_s\na,1,2\n" + "b,,\n" * 3, {}, "MAY_COUNT_TOO_FEW"),
        ("name,start_s,end_s\na,1,2\nTotal,,\n", {}, None),
        ("time\n0\n7200000\n", {}, "TIME_UNIT_UNKNOWN"),
        ("time\n0\n7200000\n", {"time_unit": "s"}, None),
        (EVENTS + "2,resize,a\n8,stop,b\n", {}, None),
        (series("count", 4, 0, None, None, 2, 1), {}, "GAP_IN_HISTORY"),
        (series("count", 4, 1, None, None, 2, 1), {}, None),
        ("time_s\n" + "1\n" * 20 + "x\n", {"skip_bad_rows": True}, "BAD_ROWS_LEFT_OUT"),
        ("time_s\n" + "1\n" * 200 + "x\n", {"skip_bad_rows": True}, None),
        ({"items": [{"time_s": 1}, {"time_s": 2}], "nextToken": "a"}, {}, "PARTIAL_REPLY"),
    ],
)
def test_what_may_hide_requests_is_a_doubt(content, options, reason):
    traffic = read(content, **options).traffic
    assert notices(traffic) == ([(reason, True)] if reason else [])
    assert not traffic.history.HasField("measured")


def test_the_reader_names_no_flag():
    of_other_tools = {"--watch", "--format", "--output"}
    for folder in ("traces", "traffic", "kube"):
        for path in (ROOT / "services/turboroom" / folder).rglob("*.py"):
            assert set(re.findall(r"--[a-z{][a-z-]*", path.read_text())) <= of_other_tools, path


@pytest.mark.parametrize(
    "text", ["options.where", "it's options.where", "options.where " * 9, "'\""]
)
def test_flags_take_the_place_of_fields_but_not_in_the_user_s_text(text):
    said = f"the file's {show(text)}; pass {{}} or {{}}, not options.other"
    shown = with_flags(said.format("options.time_unit", "traffic.window"))
    assert shown == said.format("--time-unit", "--window")


def test_the_command_line_shows_flags(tmp_path):
    (path := tmp_path / "options.where.csv").write_text("time,duration_s,replicas\n1,1,2\n9,1,4\n")
    said = " ".join(run("traffic", path).err.split())
    assert "as seconds they span 8s (--time-unit)" in said
    assert "the kind of row is 'arrivals' (--kind)" in said
    assert "where.csv: --time-unit is 'x'" in run("traffic", path, "--time-unit", "x").err
