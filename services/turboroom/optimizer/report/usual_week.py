"""A policy's sizes beside the requests, with all weeks of the window laid over one another."""

from typing import NamedTuple

import numpy as np

from turboroom.optimizer.domain.clock import WEEK_MINUTES, minutes_of_week
from turboroom.optimizer.domain.policy import Policy, moments_in, steps_of
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.runtime.durations import MINUTE_MS

STEP_MINUTES = 5


class WeekStep(NamedTuple):
    start_ms: int
    requests_per_minute: float
    active_pods: float
    standby_pods: float


class Week(NamedTuple):
    time_zone: str  # Empty: the traffic has no dates, so the week starts at its time 0.
    steps: list[WeekStep]


def usual_week(scenario: Scenario, policy: Policy) -> Week:
    times_ms, start_ms = scenario.arrivals.times_ms, scenario.start_time_ms
    moments_ms = moments_in(start_ms, scenario.window_ms)
    zone, minutes = "", np.arange(len(moments_ms)) % WEEK_MINUTES
    if start_ms is not None:
        zone = policy.time_zone or "UTC"
        minutes = minutes_of_week(moments_ms + start_ms, zone)

    rows = steps_of(policy, times_ms, start_ms, scenario.window_ms).rows
    sizes = rows[rows[:, 0].searchsorted(moments_ms, "right") - 1, 1:]
    counts = np.diff(times_ms.searchsorted(np.append(moments_ms, scenario.window_ms + 1)))
    visits, requests, active, standby = (
        np.bincount(minutes, weights, WEEK_MINUTES).reshape(-1, STEP_MINUTES)
        for weights in (None, counts, *sizes.T)
    )
    # The largest minute, since a mean over the step would flatten a short period.
    most_active, most_standby = ((s / visits.clip(min=1)).max(axis=1) for s in (active, standby))
    steps = [
        WeekStep(
            index * STEP_MINUTES * MINUTE_MS,
            requests[index].sum() / visits[index].sum(),
            most_active[index],
            most_standby[index],
        )
        for index in np.flatnonzero(visits.any(axis=1)).tolist()
    ]
    return Week(zone, steps)
