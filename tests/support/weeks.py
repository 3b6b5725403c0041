"""Weeks of made-up traffic with a known kind of pattern, and a policy's saving on later weeks."""

from dataclasses import replace
from datetime import datetime
from zoneinfo import ZoneInfo

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.domain.question import PolicySearch, Question
from turboroom.optimizer.domain.scenario import Runs, Target
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planner import make_plan
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.runtime.durations import DAY_MS, HOUR_MS, MINUTE_MS
from turboroom.traffic.arrivals import Arrivals, Running
from turboroom.traffic.sources import Listed, Traffic

POOL = Pool(dispatch=Dispatch.FIRST_READY)
AUTOSCALER = Cluster()
ZONE = "Europe/Berlin"
MONDAY_MS = int(datetime(2026, 1, 5, tzinfo=ZoneInfo(ZONE)).timestamp() * 1000)


def stream(random, start_ms, length_ms, per_minute):
    count = random.poisson(per_minute * length_ms / MINUTE_MS)
    return int(start_ms) + random.integers(0, length_ms, count)


def classes(random, days, size=1):
    """A trickle, and a few classes on each weekday, whose students all come within minutes."""
    parts = [stream(random, 0, days * DAY_MS, 0.2 * size)]
    hours = random.choice([8, 9.5, 11, 13, 14.25, 16], random.integers(2, 5), replace=False)
    for hour, students in zip(hours, random.uniform(60, 250, len(hours)) * size, strict=True):
        for day in (day for day in range(days) if day % 7 < 5):
            count = random.poisson(students * random.uniform(0.8, 1.2))
            spread_ms = random.normal(2, 2.5, count) * MINUTE_MS
            parts.append((day * DAY_MS + hour * HOUR_MS + spread_ms).astype(np.int64))
    return parts


def surges(random, days, size=1):
    """A stream, and about every other day some hours at 8 to 25 times its rate."""
    parts = [stream(random, 0, days * DAY_MS, size)]
    for start_ms in random.integers(0, days * DAY_MS, random.poisson(days / 2)):
        length_ms = int(random.uniform(2, 6) * HOUR_MS)
        parts.append(stream(random, start_ms, length_ms, random.uniform(8, 25) * size))
    return parts


def flat(random, days, size=1):
    return [stream(random, 0, days * DAY_MS, random.uniform(1, 8) * size)]


def classes_and_surges(random, days, size=1):
    return classes(random, days, 2 * size) + surges(random, days, size / 2)


def weeks_of(pattern, seed, days, size=1, life_ms=20 * MINUTE_MS):
    random = np.random.default_rng(seed)
    times = np.sort(np.concatenate(pattern(random, days, size)))
    times = times[times < days * DAY_MS]
    arrivals = Arrivals(times, random.exponential(life_ms, len(times)).astype(np.int64))
    return Traffic(Listed(arrivals), window_ms=days * DAY_MS, start_time_ns=MONDAY_MS * 10**6)


def days_of(traffic, first, end):
    """The pods of earlier days go on running."""
    arrivals, start_ms = traffic.arrivals(Interrupt()), first * DAY_MS
    times = arrivals.times_ms - start_ms
    is_in = (times >= 0) & (times < (end - first) * DAY_MS)
    ends = (times + arrivals.durations_ms)[times < 0]
    return Traffic(
        Listed(Arrivals(times[is_in], arrivals.durations_ms[is_in])),
        window_ms=(end - first) * DAY_MS,
        start_time_ns=traffic.start_time_ns + start_ms * 10**6,
        running=Running(ends[ends > 0]),
    )


def policy_plan(traffic, capacity, targets, search=None, **question):
    search = search or PolicySearch(time_zone=ZONE)
    if not capacity.has_standby_tier:
        question["max_standby"] = 0
    asked = Question(capacity, tuple(targets), policy_search=search, **question)
    return make_plan(traffic, asked, Work(Interrupt()))


def on_later_days(plan, later):
    """The share of the overhead that the policy saves, and the share that is late by each target.

    It is set beside the cheapest constant that meets the targets there, or misses them by no more.
    """
    question, work = plan.question, Work(Interrupt())
    model, case = model_for(question.capacity), scenario_of(later, question.capacity, Interrupt())
    run = model.simulate(case, plan.choice.policy, Interrupt())
    late = [float(np.mean(run.latencies_ms > each.max_latency_ms)) for each in question.targets]
    as_well = tuple(
        Target(min(each.percentile, 100 - 100 * share), each.max_latency_ms)
        for each, share in zip(question.targets, late, strict=True)
    )
    case = replace(case, targets=as_well, bounds=question.bounds)
    constant = find_buffers(model, Runs([case]), False, work).best.outcome
    return 1 - run.verdict.outcome.overhead_pods / constant.overhead_pods, late
