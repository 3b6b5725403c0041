"""No option is ignored in silence."""

import pytest

from support.checks import ROOT
from support.commands import run
from support.exports import COUNTS, EPOCH, POD_LIST, TABLE, fields, read, times, warnings
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.runtime.errors import Invalid

ACCESS_LOG = (ROOT / "tests/cases/history/access.log").read_text()
PARQUET = (ROOT / "tests/cases/limits/dictionary.parquet").read_bytes()
EVENTS = "time,event,pod,n\n0,start,a,1\n5,stop,a,1\n"
SERIES = "time,end,took,count\n0,9,1,5\n60,99,1,7\n"
REPLY = {
    "status": "success",
    "data": {"resultType": "matrix", "result": [{"metric": {}, "values": [[EPOCH, "1"]]}]},
}
AS_COUNTS, PAIRED = {"kind": "ROW_KIND_COUNTS"}, {"event_column": "event"}

HARMLESS = {"all_pods", "interval", "time_unit", "duration_unit", "date_order", "decimal_mark"}
# The first option is the idle one.
IDLE = [
    (POD_LIST, AS_COUNTS),
    (ACCESS_LOG, AS_COUNTS),
    (EVENTS, AS_COUNTS | PAIRED),
    (POD_LIST, {"time_column": "ended"}),
    (REPLY, {"time_column": "value"} | AS_COUNTS),
    (SERIES, {"end_column": "end"} | AS_COUNTS),
    (SERIES, {"end_column": "end", "time_column": "time", "duration_column": "took"}),
    (EVENTS, {"end_column": "n"} | PAIRED),
    (SERIES, {"duration_column": "took"} | AS_COUNTS),
    (EVENTS, {"duration_column": "n"} | PAIRED),
    (POD_LIST, {"value_column": ["cpu"]}),
    (ACCESS_LOG, {"value_column": ["bytes"]}),
    (EVENTS, {"value_column": ["n"]} | PAIRED),
    (TABLE, {"time_unit": "ms"}),
    (POD_LIST, {"time_unit": "ms"}),
    (TABLE, {"duration_unit": "ms"}),
    (COUNTS, {"duration_unit": "ms"}),
    (TABLE, {"date_order": "DATE_ORDER_DAY_FIRST"}),
    (SERIES, {"date_order": "DATE_ORDER_DAY_FIRST"}),
    (POD_LIST, {"decimal_mark": "DECIMAL_MARK_COMMA"}),
    ("time\n2026-01-13 10:00\n", {"decimal_mark": "DECIMAL_MARK_COMMA"}),
    (TABLE, {"interval": "60s"}),
    (COUNTS, {"interval": "60s", "kind": "ROW_KIND_LEVEL"}),
    (TABLE, {"all_pods": True}),
    (REPLY, {"all_pods": True, "interval": "60s"} | AS_COUNTS),
    (PARQUET, {"encoding": "latin-1"}),
    (POD_LIST, {"event_column": "owner"}),
    (POD_LIST, {"name_column": ["name"]}),
    (TABLE, {"name_column": ["name"]}),
    (TABLE, {"name_column": ["name"], "event_column": "none"}),
]


@pytest.mark.parametrize(("content", "options"), IDLE, ids=[next(iter(each)) for _, each in IDLE])
def test_an_option_that_would_do_nothing_is_named(content, options):
    idle = next(iter(options))
    if idle in HARMLESS:
        reply = read(content, **options)
        assert f"options.{idle} has no effect" in warnings(reply)
        assert reply.traffic == read(content, **dict(list(options.items())[1:])).traffic
        return
    with pytest.raises(Invalid, match=f"^options.{idle} would have no effect") as caught:
        read(content, **options)
    assert caught.value.details["option"] == idle


def test_each_option_is_accounted_for():
    apply_to_any_file = {"where", "since", "until", "skip_bad_rows", "group_by"}
    refused = {next(iter(options)) for _, options in IDLE}
    assert {*TraceOptions.DESCRIPTOR.fields_by_name} == {*refused, *apply_to_any_file, "time_zone"}


def test_an_option_may_state_what_the_format_settles():
    stated = read(POD_LIST, kind="ROW_KIND_ARRIVALS", time_column="created", end_column="ended")
    assert stated.traffic == read(POD_LIST).traffic


def test_the_date_order_holds_for_dots_too():
    content = "time\n01.02.2026 10:00\n01.03.2026 10:00\n"
    assert times(read(content, date_order="DATE_ORDER_MONTH_FIRST")) == [0, 86_400_000]


@pytest.mark.parametrize(
    ("content", "options", "is_idle"),
    [
        (POD_LIST, {}, True),
        (f"time\n{EPOCH}.5\n", {}, True),
        (f"time\n{EPOCH}\n", {"since": "2026-01-13"}, False),
        ("time\n13 Jan 2026\n", {}, False),
        (TABLE, {}, False),
    ],
)
def test_a_time_zone_that_no_time_needs(content, options, is_idle):
    reply = read(content, time_zone="Europe/Berlin", **options)
    assert ("options.time_zone" in fields(reply)) == is_idle


def test_a_schedule_has_a_use_for_the_zone(tmp_path):
    (path := tmp_path / "t.csv").write_text(f"time\n{EPOCH}\n")
    flags = ["simulate", path, "--time-zone", "Asia/Tokyo"]
    assert "need no time zone" in run(*flags).err
    assert "need no time zone" not in run(*flags, "--period", "Tue 08:00-09:00 1").err
