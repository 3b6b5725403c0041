"""Which columns are taken, and what the flags make of them."""

import pytest

from support.checks import ROOT, public_trace
from support.exports import EPOCH, FOR_EVER, counts, left_out, lives, read, times, warnings
from turboroom.runtime.errors import Invalid


def case(name):
    return (ROOT / "tests/cases/history" / name).read_bytes()


def test_times_that_are_blank_in_the_first_rows():
    reply = read(case("running-rows-first.csv"))
    assert lives(reply) == [(0, 59_500), (10_000, FOR_EVER), (389_500, 60_000)]
    assert reply.summary.running_at_start_count == 2001


def test_counts_that_fit_only_when_scaled():
    assert read(case("counts-over-limit.csv"), scale=0.000001).summary.request_count == 60
    with pytest.raises(Invalid, match=r"60,000,000 requests.*traffic.scale 0\.1,"):
        read(case("counts-over-limit.csv"))
    reply = read("time,count,app\n0,9e9,a\n60,1e9,b\n120,0,b\n", scale=1e-9, group_by="app")
    found = [(counts(each)[1], each.traffic.scale) for each in (reply, *reply.workloads)]
    assert found == [([9, 1, 0], 1), ([9, 0, 0], 1), ([0, 1, 0], 1)]


def test_a_log_s_level_and_request_are_no_numbers():
    assert times(read(case("log-level.csv"))) == [0, 5100, 86_406_900]
    assert times(read("t_s,request\n0,GET /1\n7,GET /2\n")) == [0, 7000]


def test_dates_with_the_year_last():
    assert times(read(case("ctime.csv"))) == [0, 7000]
    reply = read("Tue Jan 13 11:00:00 CET 2026\nSun Feb  1 10:00:00 +0000 2026\n")
    assert (reply.traffic.start_time.seconds, times(reply)) == (EPOCH, [0, 19 * 86_400_000])


def test_an_execution_time_is_a_duration_unless_it_is_a_date():
    assert lives(read("t_s,exec_time_seconds\n0,32.0\n")) == [(0, 32_000)]
    reply = read(f"created,execution_time\n{EPOCH},2026-01-13 10:00:05\n")
    assert list(reply.summary.unused_columns) == ["execution_time"]


def test_a_public_trace_s_execution_time():
    reply = read(public_trace("alibaba-genai-2026-requests.csv").read_bytes())
    assert lives(reply)[0] == (0, 32_000)


def test_no_end_column_leaves_a_stated_duration():
    reply = read("t_s,end,took_s\n0,99,5\n", end_column="none", duration_column="took_s")
    assert lives(reply) == [(0, 5000)]


TEAMS = 't_s,a,b\n0,x,1\n1,y,1\n7,z,2\n30,"p, q",1\n44,"k=1,b=2",1\n'


@pytest.mark.parametrize(
    ("where", "filtered", "warned"),
    [
        ("a!=x, a!=y", 2, ""),
        ("a!=x,b=1", 2, ""),
        ("a!=p, q", 1, ""),
        ("a=k=1,b=2", 4, ""),
        ("a!=w", 0, "no row has that value in 'a'"),
        ("a!=x, c!=y", 0, "no row has that value"),
        ("a!=x,y", 0, "give a condition for each value"),
    ],
)
def test_a_filter_never_does_nothing_in_silence(where, filtered, warned):
    reply = read(TEAMS, where=[where])
    assert (left_out(reply).get("filtered", 0), bool(warnings(reply))) == (filtered, bool(warned))
    assert warned in warnings(reply)
