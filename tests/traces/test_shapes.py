"""Shapes of public files that could pass for something else."""

import pytest

from support.checks import ROOT
from support.commands import run
from support.exports import EPOCH, FOR_EVER, left_out, lives, read, times, warnings
from turboroom.runtime.errors import Invalid

CASES = ROOT / "tests/cases/files"
ARRIVALS, LEVEL = {"kind": "ROW_KIND_ARRIVALS"}, {"kind": "ROW_KIND_LEVEL"}


def case(name):
    return (CASES / name).read_text()


def asked(content, **options):
    with pytest.raises(Invalid) as caught:
        read(content, **options)
    assert caught.value.reason == "AMBIGUOUS_FILE"
    return caught.value.details["option"]


@pytest.mark.parametrize(
    ("content", "option", "count"),
    [
        (case("headerless-level.csv"), "kind", 40),
        (case("headerless-level.csv").replace(",2\n", ",2.0\n"), "kind", 40),
        ("2026-03-02 10:00,2\n2026-03-02 10:01,7\n2026-03-02 10:02,3\n", "kind", 5),
        ("2026-03-02T10:00:00,120\n2026-03-02T10:00:15,160\n", "decimal_mark", 40),
        (f"{EPOCH},2\n{EPOCH + 15},42\n{EPOCH + 30},2\n", "decimal_mark", 40),
        (case("influx.csv"), "kind", 10),
        (case("influx.csv").replace("_value", "usage"), "kind", 10),
        ("start,end,pods\n0,5,2\n60,70,9\n100,300,3\n", "kind", 7),
    ],
)
def test_a_level_does_not_pass_for_requests(content, option, count):
    assert asked(content) == option
    values = {"value_column": ["usage"]} if "usage" in content else {}
    assert read(content, **LEVEL, **values).summary.request_count == count


def test_a_query_s_values_are_not_judged_by_their_looks():
    rows = "".join(f"{EPOCH + 6000},{EPOCH + 60 * n},{1 + n % 2 * 9}\n" for n in range(99))
    assert asked(f"_stop,_time,_value\n{rows}") == "kind"


def test_a_comma_in_a_bare_list():
    assert times(read("0,5\n1,25\n", decimal_mark="DECIMAL_MARK_COMMA")) == [0, 750]
    assert times(read("0,5\n1,05\n")) == times(read("time\n0,5\n1,05\n")) == [0, 550]
    assert times(read("2026-03-02 10:00:00,050\n2026-03-02 10:00:01,250\n")) == [0, 1200]
    assert lives(read("0,5\n1,25\n", time_column="1", duration_column="2")) == [
        (0, 5000),
        (1000, 25_000),
    ]
    assert asked("0,5\n1,25\n", **ARRIVALS) == "decimal_mark"


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("end_timestamp,duration", {}),
        ("end_timestamp,duration", {"time_column": "end_timestamp"}),
        ("end_timestamp,duration", {"end_column": "end_timestamp", "duration_column": "duration"}),
        ("end_timestamp,took", {"duration_column": "took"}),
        ("time,duration", {"end_column": "time"}),
        ("logged,took", {"end_column": "logged", "duration_column": "took"}),
    ],
)
def test_ends_and_durations_give_the_starts(header, options):
    content = case("end-and-duration.csv").replace("end_timestamp,duration", header)
    assert lives(read(content, **options)) == [(0, 100_000 * n) for n in (1, 2, 3, 4)]
    assert len(times(read(content, since="500ms", until="501ms", **options))) == 4


def test_a_start_from_an_end_keeps_its_date():
    content = "finished_at,runtime\n2026-01-13T10:05:00Z,5m\n2026-01-13T10:02:00Z,1m\n"
    reply = read(content)
    assert (reply.traffic.start_time.seconds, times(reply)) == (EPOCH, [0, 60_000])
    assert list(read(content, since="2026-01-13 10:01").traffic.running_ms) == [240_000]
    as_starts = read(content, time_column="finished_at", end_column="none")
    assert times(as_starts) == [0, 180_000]


def test_units_and_totals_beside_ends_get_a_warning():
    reply = read("job,end,duration\n,,s\na,10,4\nb,20,5\nTotal,,9\n", skip_bad_rows=True)
    assert lives(reply) == [(0, 4000), (9000, 5000)]
    assert "no time at all count as already running, as in line 5" in warnings(reply)


@pytest.mark.parametrize("duration", ["", "-5", "soon"])
def test_an_end_needs_its_duration(duration):
    content = f"end,duration\n10,4\n20,{duration}\n"
    with pytest.raises(Invalid, match="line 3: duration is"):
        read(content)
    reply = read(content, skip_bad_rows=True)
    assert (lives(reply), left_out(reply)) == ([(0, 4000)], {"bad": 1})


def test_a_row_may_stand_for_several_pods():
    options = ARRIVALS | {"time_unit": "s", "value_column": ["worker_num"]}
    reply = read(case("gang-jobs.csv"), group_by="job_type", **options)
    assert times(reply) == [0, *[3_600_000] * 32, *[7_200_000] * 16, 9_000_000]
    assert (reply.summary.request_count, reply.summary.used_row_count) == (50, 4)
    assert [len(each.traffic.arrivals.time_ms) for each in reply.workloads] == [33, 17]
    assert reply.traffic.kinds[0].requests["cpu"] == "8"
    later = read(case("gang-jobs.csv"), since="3601s", **options | {"duration_unit": "h"})
    assert len(later.traffic.running_ms) == 33


def test_the_pods_of_a_row():
    def pods(*cells):
        rows = "".join(f"{time},,{cell}\n" for time, cell in enumerate(cells))
        return read(f"start,end,n\n{rows}", value_column=["n"], **ARRIVALS)

    reply = pods(2, 0, "", 1)
    assert lives(reply) == [(0, FOR_EVER), (0, FOR_EVER), (3000, FOR_EVER)]
    assert left_out(reply) == {"blank_value": 1}
    with pytest.raises(Invalid, match=r"line 3: n is '1\.5'; it must be a whole number"):
        pods(1, 1.5)
    with pytest.raises(Invalid, match="amount to no request"):
        pods(0, 0)
    with pytest.raises(Invalid, match="the rows have 40,000,000 pods"):
        pods(40_000_000)


@pytest.mark.parametrize("name", ["export.yaml", "export.txt"])
@pytest.mark.parametrize(
    "content",
    [
        case("gcloud-default.yaml"),
        case("gcloud-default.yaml").split("---\n")[1] + "trace: projects/p/traces/1\n",
        "events:\n- eventId: '1'\n  timestamp: 1768298400000\nsearchedLogStreams: []\n",
        "- caller: someone\n  eventTimestamp: '2026-03-02T10:00:01Z'\n",
    ],
    ids=["documents", "one document", "a wrapped list", "a list"],
)
def test_an_export_as_yaml_gets_advice(tmp_path, name, content):
    (tmp_path / name).write_text(content)
    assert "--format=json for gcloud" in run("traffic", tmp_path / name).err


def test_a_misspelt_scenario_is_still_a_scenario(tmp_path):
    (tmp_path / "a.yaml").write_text("trafic: {}\n")
    assert "did you mean 'traffic'?" in run("simulate", tmp_path / "a.yaml").err


@pytest.mark.parametrize(
    "content",
    [
        case("minutes-as-columns.csv"),
        "app,0,5,10,15,20\na,1,0,0,2,0\nb,0,0,3,0,0\n",
        "app," + ",".join(f"2026-03-0{day}" for day in range(1, 8)) + "\na,1,0,0,2,0,0,9\n",
        "app," + ",".join(f"0{hour}:00" for hour in range(7)) + "\na,1,0,0,2,0,0,9\n",
    ],
    ids=["minutes", "steps", "days", "hours"],
)
def test_times_as_columns_are_named(content):
    with pytest.raises(Invalid, match="the table has a column for each time"):
        read(content)
