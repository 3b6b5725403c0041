"""Scenarios for tests: fixed ones, and random ones that are rich in ties."""

from dataclasses import replace

import numpy as np
from google.protobuf.json_format import ParseDict
from hypothesis import strategies as st

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.cluster import BufferKind, Cluster, Placement, System
from turboroom.optimizer.domain.nodes import mix_of, worth_of
from turboroom.optimizer.domain.policy import EVERY_DAY, Follow, Period, Policy
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario, Target
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.report.timeline import course_of
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.traffic.arrivals import Running, sorted_arrivals
from turboroom.traffic.sources import Listed, Traffic

GI = 2**30


def scenario(times, durations=0, window_ms=None, targets=(), kind=Pool, **settings):
    if not isinstance(durations, int):
        durations = np.array(durations, np.int64)
    arrivals = sorted_arrivals(np.array(times, np.int64), durations, Interrupt())
    capacity = kind(**settings)
    window_ms = window_ms or int(arrivals.times_ms[-1]) + capacity.scale_up_latency_ms
    return Scenario(arrivals, window_ms, capacity, tuple(targets))


def in_cluster(*args, **settings):
    """With fixed delays, unless they are given."""
    return scenario(
        *args, kind=Cluster, **{"resume_spread_ms": 0, "scale_up_spread_ms": 0} | settings
    )


def of_sizes(case, kinds, numbers, types, buffer_pod):
    """The pods take the numbers of their kinds in turn."""
    pods, running = case.arrivals, case.arrivals.running
    running = replace(running, kind_numbers=np.resize(numbers, len(running)).astype(np.uint8))
    pods = replace(pods, kind_numbers=np.resize(numbers, len(pods)).astype(np.uint8))
    traffic = Traffic(Listed(pods.of_kinds(kinds)), running=running, kinds=kinds)
    mix = mix_of(traffic)
    price = worth_of(mix, types).pod_price
    case = with_settings(case, mix=mix, node_types=types, pod_price=price, buffer_pod=buffer_pod)
    return replace(case, arrivals=traffic.arrivals(Interrupt()))


def with_settings(case, **settings):
    return replace(case, capacity=replace(case.capacity, **settings))


@st.composite
def scenarios(draw, most_clumps=12, largest_clump=12, with_targets=False):
    # Whole multiples of a tick make events meet in one instant, where their order matters.
    tick = draw(st.sampled_from([1, 7, 1000]))
    active, resume, scale_up = sorted(draw(st.integers(0, 12)) * tick for _ in range(3))
    resume, scale_up = max(resume, 1), max(scale_up, 1)
    clump = st.tuples(
        st.integers(0, 15) | st.integers(0, 80), st.integers(1, largest_clump), st.integers(0, 3)
    )
    times, now = [], 0
    for gap, size, spacing in draw(st.lists(clump, min_size=1, max_size=most_clumps)):
        now += gap * tick
        times += [now + index * spacing * tick // 2 for index in range(size)]
    lives = st.lists(st.integers(0, 100 * tick), min_size=len(times), max_size=len(times))
    limit = st.sampled_from([active, resume, scale_up]) | st.integers(active, scale_up)
    target = st.builds(Target, st.sampled_from([10, 50, 75, 90, 99, 99.9, 100]), limit)
    return scenario(
        times,
        draw(st.integers(0, 50 * tick) | lives),
        draw(st.none() | st.integers(1, max(times) + 40 * tick)),
        draw(st.lists(target, min_size=1, max_size=3)) if with_targets else (),
        active_latency_ms=active,
        resume_latency_ms=resume,
        scale_up_latency_ms=scale_up,
        idle_timeout_ms=draw(st.integers(1, 30)) * tick,
        standby_cost=draw(st.sampled_from([0, 0.05, 0.3, 1])),
        dispatch=draw(st.sampled_from(Dispatch)),
    )


buffer_pairs = st.builds(Buffers, st.integers(0, 15), st.integers(0, 30))


@st.composite
def policies(draw, has_standby=True):
    """For the first half hour of a day, in which they change often."""
    pairs = st.builds(Buffers, st.integers(0, 30), st.integers(0, 30 * has_standby))
    spans = draw(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 10)), max_size=5))
    periods = [Period(EVERY_DAY, start, start + length, draw(pairs)) for start, length in spans]
    covers = st.sampled_from([0, 20_000, 90_000])
    lookbacks = st.sampled_from([30_000, 60_000, 300_000])
    follow = st.builds(Follow, lookbacks, covers, covers if has_standby else st.just(0))
    return Policy(draw(pairs), tuple(periods), follow=draw(st.none() | follow))


def simulate_request(**fields):
    return ParseDict({"traffic": {"arrivals": {"timeMs": [0]}}} | fields, pb.SimulateRequest())


def optimize_request(**fields):
    return ParseDict({"traffic": {"arrivals": {"timeMs": [0]}}} | fields, pb.OptimizeRequest())


def plan_for(case, full_grid=False, **work):
    work = Work(**{"interrupt": Interrupt()} | work)
    return find_buffers(model_for(case.capacity), Runs([case]), full_grid, work)


def report_of(case, buffers, max_points):
    return course_of(model_for(case.capacity), case, buffers, max_points, Interrupt())


def plan_of(optimizer, request):
    *_, last = optimizer.Optimize(request)
    return last.plan


# Far too long to finish, so that a test can only pass by stopping it.
ENDLESS_SEARCH = {
    "traffic": {
        "patterns": {
            "length": "20000s",
            "parts": [{"steady": {"ratePerSecond": 50}, "spacing": "SPACING_POISSON"}],
        }
    },
    "targets": [{"percentile": 90, "maxLatency": "1s"}],
    "fullGrid": True,
}


def bursty(seed, dispatch, length=6000, largest_burst=120):
    """A thin stream with bursts on it. Times are coarse, so that events often meet."""
    random = np.random.default_rng(seed)
    parts = [random.integers(0, length, random.integers(0, length // 2))]
    for start in random.integers(0, length, random.integers(1, 15)):
        width = random.choice([1, 4, 15, 60])
        parts.append(start + random.integers(0, width, random.integers(1, largest_burst)))
    times = np.concatenate(parts)
    active, resume, scale_up = sorted(random.integers([0, 1, 1], [3, 14, 24]).tolist())
    limits = random.integers(active, scale_up + 1, 2).tolist()
    return scenario(
        times,
        random.integers(0, length, len(times)) if seed % 2 else 0,
        length * 3 // 4 if seed % 3 == 0 else None,
        [Target(float(random.choice([80, 90, 97])), active), *map(Target, (98, 99.5), limits)],
        active_latency_ms=active,
        resume_latency_ms=resume,
        scale_up_latency_ms=scale_up,
        idle_timeout_ms=int(random.choice([1, 8, 30, 90])),
        standby_cost=float(random.choice([0.05, 0.3])),
        dispatch=dispatch,
    )


def _realistic(seed):
    """An hour or so of a stream with bursts, on nodes like real ones."""
    random = np.random.default_rng(seed)
    length = int(random.choice([20, 60, 120])) * 60_000
    parts = [random.integers(0, length, random.integers(20, 600))]
    for start in random.integers(0, length, random.integers(1, 9)):
        width = random.choice([2_000, 20_000, 90_000, 300_000])
        parts.append(start + random.integers(0, width, random.integers(5, 70)))
    times = np.concatenate(parts)
    life = random.choice([10_000, 120_000, 900_000])
    delay = [0, 0, 60_000, 600_000, 600_000][random.integers(5)]
    has_ranges = int(random.integers(2))
    goals = [[(90, 1), (99, 30)], [(95, 1)], [(99, 35)], [(50, 1), (100, 45)], [(100, 1)]]
    return in_cluster(
        times,
        random.exponential(life, len(times)).astype(int) if seed % 2 else int(life),
        targets=[Target(p, 1000 * limit) for p, limit in goals[random.integers(len(goals))]],
        scale_up_latency_ms=int(random.choice([60_000, 90_000])),
        idle_timeout_ms=int(random.choice([60_000, 300_000])),
        standby_cost=float(random.choice([0.05, 0.2])),
        pods_per_node=int(random.choice([2, 4, 8, 16, 30])),
        scale_down_delay_ms=delay,
        resume_spread_ms=5000 * has_ranges,
        scale_up_spread_ms=60_000 * has_ranges,
        seed=seed,
    )


def with_random_delays(seed):
    """Realistic traffic for a pool."""
    ranges = {"resume_spread_ms": 5000, "scale_up_spread_ms": 60_000, "seed": seed}
    return replace(_realistic(seed), capacity=Pool(dispatch=Dispatch.FIRST_READY, **ranges))


def under_an_autoscaler(seed):
    """Realistic traffic under any autoscaler, and with any of its settings."""
    random = np.random.default_rng([seed, 1])
    system = [*System][random.integers(3)]
    case = with_settings(
        _realistic(seed),
        system=system,
        placement=[*Placement][random.integers(2)],
        buffer_kind=[*BufferKind][random.integers(2)],
        can_evict=bool(random.integers(2)),
        has_frequent_loops=system is not System.KARPENTER and bool(random.integers(2)),
        claims_booting_first=system is System.GKE and not random.integers(4),
    )
    running = random.integers(0, case.window_ms, random.choice([0, 0, 30]))
    return replace(
        case,
        arrivals=replace(case.arrivals, running=Running(running)),
        bounds=case.bounds if system is System.GKE else case.bounds._replace(standby=0),
    )


def a_long_day(seed):
    """Enough pods for the search by crossings, with bursts of any size, under any autoscaler."""
    random, case = np.random.default_rng([seed, 2]), under_an_autoscaler(seed)
    day_ms, size = 86_400_000, random.integers(20, 90)
    bursts = [
        random.integers(day_ms - 60_000) + random.integers(0, 60_000, random.integers(5, size))
        for _ in range(40)
    ]
    times = np.sort(np.concatenate([random.integers(0, day_ms, 12_000), *bursts]))
    lives = random.exponential(random.choice([120_000, 600_000]), len(times)).astype(np.int64)
    return replace(
        case,
        arrivals=sorted_arrivals(times, lives, Interrupt()),
        window_ms=day_ms,
        bounds=Buffers(120, 0),
    )
