"""A time is read the same way in a cell, a flag, a scenario and a page's request."""

import json

import pytest

from support.checks import ROOT
from support.commands import run
from support.exports import read
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.service import scenario_file
from turboroom.runtime.errors import Invalid
from turboroom.runtime.times import parse_time_ns
from turboroom.web.messages import from_json

CASES = ROOT / "tests/cases/files"
MONDAY = 1767596400  # 2026-01-05 08:00 in Berlin


@pytest.mark.parametrize(
    ("text", "seconds"),
    [
        ("2026-01-05T07:00:00Z", MONDAY),
        ("2026-01-05 08:00:00+01:00", MONDAY),
        ("2026-01-05T08:00:00+0100", MONDAY),
        ("2026-01-05 03:30 -03:30", MONDAY),
        ("2026-01-05 07:00:00 +0000 UTC", MONDAY),
        ("2026-01-05 08:00", MONDAY),
        ("2026-01-05", MONDAY - 8 * 3600),
        ("2026/1/5 8:00:00.25", MONDAY + 0.25),
        ("05.01.2026 08:00", MONDAY),
        ("13/01/2026 08:00", MONDAY + 8 * 86400),
        ("1/13/26 8:00 PM", MONDAY + 8.5 * 86400),
        ("Jan 5, 2026 12:00 AM", MONDAY - 8 * 3600),
        ("Mon, 05 Jan 2026 07:00:00 GMT", MONDAY),
        ("Mon Jan  5 02:00:00 EST 2026", MONDAY),
        ("1767596400", MONDAY),
        ("1767596400500", MONDAY + 0.5),
        ("2026-03-29 02:30", 1774747800),  # The clocks skip it.
        ("2026-10-25 02:30", 1792891800),  # It comes twice.
    ],
)
def test_everywhere_alike(text, seconds):
    ns, zone = int(4 * seconds) * 250_000_000, "Europe/Berlin"
    assert read(f"time;team\n{text};a\n", time_zone=zone).traffic.start_time.ToNanoseconds() == ns
    around = f"time\n{ns - 10**6}\n{ns}\n"
    assert read(around, since=text, time_zone=zone).traffic.start_time.ToNanoseconds() == ns
    request = json.dumps({"traffic": {"start_time": text}, "policy": {"time_zone": zone}})
    assert from_json(request, pb.SimulateRequest()).traffic.start_time.ToNanoseconds() == ns


def test_a_time_with_no_zone_at_all_is_in_utc():
    assert parse_time_ns("2026-01-05 07:00", "it") == MONDAY * 10**9


def test_day_and_month_are_not_guessed():
    with pytest.raises(Invalid, match="clear about its day and its month"):
        parse_time_ns("05/01/2026 07:00", "it")
    assert parse_time_ns("05/01/2026 07:00", "it", is_day_first=True) == MONDAY * 10**9


@pytest.mark.parametrize(
    "text",
    ["", "soon", "90", "2026-02-30", "2026-01-05 24:00", "2026-01-05 08:00 IST", "9999-12-31"],
)
def test_what_is_no_time(text):
    with pytest.raises(Invalid, match="it must be a date, or a time such as"):
        parse_time_ns(text, "it")


def test_a_zone_that_is_not_known():
    with pytest.raises(Invalid, match="the time zone is 'Berlin'"):
        parse_time_ns("2026-01-05 08:00", "it", "Berlin")


@pytest.mark.parametrize("name", ["start-time-space.yaml", "start-time-0100.yaml"])
def test_a_scenario_s_start_time(name):
    assert scenario_file.load(CASES / name)[0].traffic.start_time.seconds == MONDAY


def test_the_flag_is_in_the_zone_of_the_schedule(tmp_path):
    def simulated(*arguments):
        return run("simulate", *arguments).out

    scenario = CASES / "start-time-space.yaml"
    assert simulated(scenario, "--start-time", "2026-01-05 08:00") == simulated(scenario)
    assert simulated(scenario, "--start-time", "2026-01-05 08:00Z") != simulated(scenario)
    (path := tmp_path / "t.csv").write_text("time_s\n0\n")
    flags = ["--period", "Mon 08:00-09:00 1", "--time-zone", "Asia/Tokyo"]
    assert "up to 1 active" in simulated(path, *flags, "--start-time", "2026-01-05 08:00")
