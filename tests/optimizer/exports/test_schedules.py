"""Each exported schedule, run for a week by its system's rules, gives the policy's steps."""

import random
from datetime import UTC, datetime

import numpy as np
import pytest

from support.plans import objects_in
from support.schedulers import under_agones, under_keda, under_the_cronjob
from turboroom.kube.sizes import FrozenSize
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.policy import EVERY_DAY, Period, Policy, steps_of
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.exports.agones import Agones
from turboroom.optimizer.exports.cronjob import CronJob
from turboroom.optimizer.exports.interface import Advice
from turboroom.optimizer.exports.keda import Keda
from turboroom.runtime.errors import Invalid

# A day of each week. All but the first two have a change of the clock: forward, and then back.
WEEKS = [
    ("", "2025-06-04"),
    ("Asia/Kathmandu", "2025-01-01"),
    ("Europe/Berlin", "2025-03-30"),
    ("Europe/Berlin", "2025-10-26"),
    ("America/New_York", "2025-03-09"),
    ("America/New_York", "2025-11-02"),
    ("America/Nuuk", "2025-03-30"),  # Just before midnight.
    ("America/Nuuk", "2025-10-26"),
    ("Asia/Jerusalem", "2025-03-28"),  # On two different weekdays.
    ("Asia/Jerusalem", "2025-10-26"),
]
# At midnight, and by half an hour. Go's cron library goes wrong there, unless every hour matches.
ODD_WEEKS = [("America/Santiago", "2025-09-07"), ("Australia/Lord_Howe", "2025-04-06")]
NOW_MS = int(datetime(2025, 1, 1, tzinfo=UTC).timestamp()) * 1000
EDGES = [0, 0, 1, 60, 119, 120, 150, 180, 181, 240, 300, 1380, 1439, 1440, 1440]
COUNTS = [1, pytest.param(20, marks=pytest.mark.slow)]


def minutes_around(day):
    middle = int(datetime.fromisoformat(day).replace(tzinfo=UTC).timestamp())
    return np.arange(middle - 3 * 86_400, middle + 5 * 86_400, 60)


def planned(policy, minutes):
    start_ms, window_ms = int(minutes[0]) * 1000, len(minutes) * 60_000
    rows = steps_of(policy, np.array([], np.int64), start_ms, window_ms).rows
    return rows[rows[:, 0].searchsorted(minutes * 1000 - start_ms, "right") - 1, 1:]


def advice_for(policy):
    cluster = Cluster(buffer_pod=FrozenSize(cpu=1))
    return Advice(Buffers(0, 0), policy, cluster, NOW_MS, has_standby_tier=True)


def random_policy(draw, zone, sizes, standbys):
    def buffers():
        return Buffers(draw.choice(sizes), draw.choice(standbys))

    def period():
        start, end = sorted(draw.sample([*EDGES, *draw.sample(range(1440), 10)], 2))
        days = tuple(sorted(draw.sample(EVERY_DAY, draw.choice([1, 2, 5, 7]))))
        return Period(days, start, end, buffers()) if start < end else period()

    periods = tuple(period() for _ in range(draw.randint(1, 6)))
    return Policy(buffers(), periods, zone, most=draw.choice([None, None, Buffers(100, 4)]))


def exported(export, zone, day, count, sizes, standbys=(0,)):
    """Policies with their last object. Those that are refused for their times do not count."""
    draw = random.Random(zone + day)
    for _ in range(50 * count):
        policy = random_policy(draw, zone, sizes, standbys)
        try:
            export.check(advice_for(policy))
        except Invalid as error:
            if "skips or repeats" not in str(error):
                raise
            continue
        yield policy, objects_in(export.write(advice_for(policy)))[-1]
        if not (count := count - 1):
            return
    pytest.fail("nearly every policy was refused")


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize(("zone", "day"), WEEKS)
def test_keda(zone, day, count):
    minutes = minutes_around(day)
    for policy, scaler in exported(Keda(), zone, day, count, [0, 0, 1, 2, 17, 20, 300]):
        assert np.array_equal(under_keda(scaler, minutes), planned(policy, minutes)[:, 0]), policy


def is_exact_under_agones(policy, autoscaler, minutes):
    """Apart from rises, which come early."""
    sizes = np.maximum(planned(policy, minutes), planned(policy, minutes + 60))[:, 0]
    return under_agones(autoscaler, minutes) == sizes


def moves_an_end(policy):
    notices = Agones(name="a").notices(advice_for(policy))
    return "END_MOVES_WITH_CLOCK" in [each.reason for each in notices]


@pytest.mark.parametrize("count", COUNTS)
@pytest.mark.parametrize(("zone", "day"), WEEKS)
def test_agones(zone, day, count):
    minutes = minutes_around(day)
    for policy, autoscaler in exported(Agones(name="a"), zone, day, count, [1, 2, 20, 21, 300]):
        assert is_exact_under_agones(policy, autoscaler, minutes_around("2025-07-01")).all(), policy
        wrong_count = np.sum(~is_exact_under_agones(policy, autoscaler, minutes))
        assert wrong_count <= (120 if moves_an_end(policy) else 0), policy


@pytest.mark.parametrize("day", ["2025-03-30", "2025-10-26"])
@pytest.mark.parametrize(("end_hour", "is_exact"), [(3, False), (5, True), (24, True)])
def test_agones_through_the_night_of_a_clock_change(day, end_hour, is_exact):
    busy = Buffers(9, 0)
    night = Period((6,), 22 * 60, 1440, busy), Period((7,), 0, end_hour * 60, busy)
    policy = Policy(Buffers(1, 0), night, "Europe/Berlin")
    [autoscaler] = Agones(name="a").objects(advice_for(policy))
    assert is_exact_under_agones(policy, autoscaler, minutes_around(day)).all() == is_exact
    assert moves_an_end(policy) != is_exact


@pytest.mark.parametrize(("zone", "day"), WEEKS + ODD_WEEKS)
def test_only_the_odd_zones_have_a_warning(zone, day):
    advice = advice_for(Policy(Buffers(1, 0), (Period((6,), 480, 600, Buffers(9, 0)),), zone))
    is_odd = (zone, day) in ODD_WEEKS
    for export, has_warning in [(Keda(), is_odd), (Agones(), is_odd), (CronJob(), False)]:
        reasons = [each.reason for each in export.notices(advice)]
        assert ("ZONE_MISLEADS_CRON" in reasons) == has_warning


@pytest.mark.parametrize(
    ("zone", "day", "count"),
    [
        *((*week, 1) for week in WEEKS[1:4]),
        *(pytest.param(*week, 4, marks=pytest.mark.slow) for week in WEEKS + ODD_WEEKS),
    ],
)
def test_the_cronjob(zone, day, count):
    minutes, export = minutes_around(day), CronJob(pod_template="a")
    for policy, job in exported(export, zone, day, count, [0, 1, 20, 21, 300], [0, 3, 8]):
        found, sizes = under_the_cronjob(job, minutes), planned(policy, minutes)
        assert (found >= sizes).all(), policy
        # Falls come a minute late on the local clock, which differs only where that jumps.
        held = np.maximum(sizes, planned(policy, minutes - 60))
        assert (found != held).any(axis=1).sum() <= ((zone, day) not in WEEKS[:2]), policy
