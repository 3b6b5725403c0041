"""Entries that a log lacks, and the gaps that a source recorded."""

import functools
import gzip
import json

import pytest

from support.checks import ROOT, slow_after
from support.exports import EPOCH, audit_event, json_lines, notices, read, told
from support.histories import ZERO, saved
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.lives import PodLife
from turboroom.kube.times import format_time, read_time
from turboroom.traces.formats.json_records import Walker

RECORDING = ROOT / "tests/cases/history/real-exports"
HOLE = ROOT / "tests/cases/verdicts/audit-hole.jsonl.gz"
GAP = "GAP_IN_HISTORY"
DAY = 86_400


def gap_seconds(reply):
    found = [each for each in reply.traffic.history.notices if each.reason == GAP]
    return sum(figure.value for each in found for figure in each.figures)


def buffers(reply):
    return [each.buffers.active for each in reply.traffic.history.buffer_changes]


@functools.cache
def entries():
    with gzip.open(RECORDING / "audit.jsonl.gz") as file:
        found = list(map(json.loads, file))
    return [(read_time(each["requestReceivedTimestamp"], "") - ZERO, each) for each in found]


def log_without(since, until, has_bodies=True):
    def bare(entry):
        target = entry["objectRef"]
        name = target.get("name") or entry["responseObject"]["metadata"].get("name")
        without = {"requestObject": None, "responseObject": None}
        return entry | without | {"objectRef": target | {"name": name}}

    kept = [entry for time, entry in entries() if not since <= time < until]
    return read(json_lines(kept if has_bodies else map(bare, kept)))


def test_a_hole_of_twenty_minutes():
    reply = read(HOLE.read_bytes())
    assert notices(reply.traffic) == [(GAP, True)]
    assert "lacks about 20m" in told(reply)
    assert (reply.summary.request_count, reply.summary.running_at_start_count) == (342, 0)
    assert (reply.summary.still_running_count, buffers(reply)) == (0, [37])


@pytest.mark.parametrize(
    "bound", [{"since": "2026-12-26T09:13:00Z"}, {"until": "2026-12-26T08:50Z"}]
)
def test_a_hole_outside_the_chosen_time_does_not_count(bound):
    assert notices(read(HOLE.read_bytes(), **bound).traffic) == []


@pytest.mark.slow
@pytest.mark.parametrize("has_bodies", [True, False])
@pytest.mark.parametrize(("since", "seconds"), [(200, 600), (1200, 120), (1500, 900), (2400, 300)])
def test_holes_elsewhere(since, seconds, has_bodies):
    reply = log_without(since, since + seconds, has_bodies)
    assert (GAP, True) in notices(reply.traffic)
    assert seconds <= gap_seconds(reply) <= seconds + 90
    assert (reply.summary.running_at_start_count, buffers(reply)) == (0, [37])


@pytest.mark.parametrize("has_bodies", [True, False])
@pytest.mark.parametrize("start", slow_after(1, [1630, 100, 900]))
def test_pods_from_before_the_log_show_no_hole(start, has_bodies):
    reply = log_without(-1000, start, has_bodies)
    assert not gap_seconds(reply)
    assert reply.summary.running_at_start_count
    assert ("BALLOONS_PARTLY_SEEN", False) in notices(reply.traffic)
    assert reply.traffic.history.buffers_may_be_larger
    assert len(buffers(reply)) == 1


def test_old_pods_that_are_replaced_after_a_quiet_time_show_no_hole():
    log = [audit_event("create", f"job-{n}", 10 * n) for n in range(30)]
    log += [audit_event("delete", f"job-{n}", 10 * n + 60) for n in range(30)]
    log += [audit_event("delete", f"web-{n}", 3000) for n in range(20)]
    log += [audit_event("create", f"web-new{n}", 3000) for n in range(20)]
    reply = read(json_lines(log))
    assert (gap_seconds(reply), reply.summary.running_at_start_count) == (0, 20)


@pytest.mark.slow
def test_a_hole_in_a_watch():
    text = gzip.decompress((RECORDING / "watch.json.gz").read_bytes()).decode()
    events = [each.value for each in Walker(text).records()]
    assert notices(read(text).traffic) == []
    assert not gap_seconds(read(json_lines(events[1000:])))

    def first_after(seconds):
        stamps = (each["object"]["metadata"]["creationTimestamp"] for each in events)
        return next(n for n, stamp in enumerate(stamps) if stamp >= format_time(ZERO + seconds))

    reply = read(json_lines(events[: first_after(900)] + events[first_after(1500) :]))
    assert (GAP, True) in notices(reply.traffic)
    assert gap_seconds(reply) == pytest.approx(600, abs=90)


def recorded(days, *gaps, caveats=()):
    pods = [PodLife(created=EPOCH + 3600 * hour) for hour in range(int(24 * days))]
    gaps = [Gap(EPOCH + day * DAY, EPOCH + day * DAY + seconds) for day, seconds in gaps]
    return saved(History("test", pods, (), EPOCH, EPOCH + days * DAY, gaps, caveats))


@pytest.mark.parametrize(
    ("days", "gaps", "is_warning"),
    [
        (7, [(1, 300), (2, 300)], False),
        (7, [(1, 300), (2, 301)], True),
        (0.1, [(0.05, 500)], True),  # Over 5%.
        (14, [(1, 7200)], False),  # The other week has that time.
        (14, [(1, 7200), (8, 7200)], True),
        (14, [(6.99, 7200), (0, 7200)], True),  # The first runs into the next week.
        (10, [(5, 7200)], True),
        (14, [(1, DAY)], True),
    ],
)
def test_a_recorded_gap_is_a_warning_if_it_may_hide_a_peak(days, gaps, is_warning):
    assert notices(read(recorded(days, *gaps)).traffic) == [(GAP, is_warning)]


def test_stored_warnings_that_are_no_doubts():
    reasons = ["STARTS_UNKNOWN", "NEIGHBOURS_LEFT_OUT", "OTHER"]
    reply = read(recorded(1, caveats=[Caveat(each, "text") for each in reasons]))
    assert notices(reply.traffic) == [("OTHER", True), (reasons[0], False), (reasons[1], False)]


def test_a_pod_whose_only_entry_is_bad_can_be_left_out():
    damaged = {"responseObject": {"metadata": {"name": "b", "creationTimestamp": "x"}}}
    log = [audit_event("create", "a", 0), audit_event("create", "b", 5) | damaged]
    summary = read(log, skip_bad_rows=True).summary
    assert (summary.request_count, summary.left_out.bad) == (1, 1)
