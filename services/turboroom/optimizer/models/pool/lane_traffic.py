"""A scenario in the form that the lane kernels read. lanes.pyx explains the lags."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation.pool import scans
from turboroom.optimizer.domain.capacity import Dispatch
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.traffic.arrivals import Arrivals, Milliseconds

# 16-bit lanes are twice as many. They must hold any lag, and three times the peak.
NARROW_PEAK = 10_000
NARROW_LAG = 32_767

Lags = NDArray[np.signedinteger[Any]]


@dataclass(frozen=True)
class LaneTraffic:
    capacity: Pool
    window_ms: int
    limits: list[tuple[int, int]]  # A latency limit, and how many requests may pass it.
    times_ms: Milliseconds
    durations_ms: Milliseconds
    peak: int
    longest_lag: int
    first_to_outlast: int  # The requests before this one stop serving within the window.
    scale_up_lag: Lags
    resume_lag: Lags
    idle_lag: Lags
    idle_scale_up_lag: Lags
    # For tiered:
    standby_level: Lags | None = None
    # For first_ready. The last two have a row for each limit, of lags at the time that it is up.
    idle_resume_lag: Lags | None = None
    limit_scale_up_lag: Lags | None = None
    limit_resume_lag: Lags | None = None

    @property
    def lane_bits(self) -> int:
        return self.scale_up_lag.itemsize * 8


def prepare(scenario: Scenario, pool: Executor, interrupt: Interrupt) -> LaneTraffic:
    return _prepare(scenario, scenario.arrivals, np.int16, None, pool, interrupt)


def excerpt(
    scenario: Scenario, whole: LaneTraffic, least_active: int, pool: Executor, interrupt: Interrupt
) -> LaneTraffic:
    """Fewer requests, with the same late ones for any buffers of `least_active` or more."""
    capacity = scenario.pool
    needed = scans.needed_requests(
        whole.times_ms,
        whole.scale_up_lag,
        least_active,
        capacity.dispatch is Dispatch.TIERED,
        capacity.resume_latency_ms,
        capacity.scale_up_latency_ms,
        capacity.idle_timeout_ms,
        interrupt,
    )
    needed[0] = True  # The kernels need one request.
    if np.count_nonzero(needed) > 0.75 * len(needed):
        return whole
    kept = scenario.arrivals.only(needed)
    levels = None if whole.standby_level is None else whole.standby_level[needed]
    return _prepare(scenario, kept, whole.scale_up_lag.dtype.type, levels, pool, interrupt)


def _prepare(
    scenario: Scenario,
    arrivals: Arrivals,
    lag_type: type[np.signedinteger[Any]],
    levels: Lags | None,
    pool: Executor,
    interrupt: Interrupt,
) -> LaneTraffic:
    capacity, times = scenario.pool, arrivals.times_ms
    resume, scale_up = capacity.resume_latency_ms, capacity.scale_up_latency_ms
    idle = capacity.idle_timeout_ms

    def rows(*delays: int) -> tuple[Lags, list[Callable[[], int]]]:
        lags = np.empty((len(delays), len(times)), lag_type)
        pairs = zip(delays, lags, strict=True)
        return lags, [
            partial(scans.fill_lags, times, delay, row, interrupt) for delay, row in pairs
        ]

    first, jobs = rows(scale_up, idle + scale_up)
    highest_lag, longest_lag = pool.map(lambda job: job(), jobs)
    peak = highest_lag + 1
    if lag_type is np.int16 and (peak > NARROW_PEAK or longest_lag > NARROW_LAG):
        del first, jobs
        return _prepare(scenario, arrivals, np.int32, levels, pool, interrupt)

    limits = _limits(scenario)
    longest_life = arrivals.longest_duration_ms
    second, jobs = rows(resume, idle)
    traffic = LaneTraffic(
        capacity=capacity,
        window_ms=scenario.window_ms,
        limits=limits,
        times_ms=times,
        durations_ms=arrivals.durations_ms,
        peak=peak,
        longest_lag=longest_lag,
        first_to_outlast=int(np.searchsorted(times, scenario.window_ms - scale_up - longest_life)),
        scale_up_lag=first[0],
        idle_scale_up_lag=first[1],
        resume_lag=second[0],
        idle_lag=second[1],
    )
    work: list[Callable[[], object]] = []
    if capacity.dispatch is Dispatch.TIERED:
        if levels is None:
            levels = np.empty_like(first[0])
            work = [partial(scans.fill_standby_levels, first[0], levels, peak, interrupt)]
        traffic = replace(traffic, standby_level=levels)
    else:
        delays = [delay - limit_ms for delay in (scale_up, resume) for limit_ms, _ in limits]
        third, more = rows(idle + resume, *delays)
        work = [*more]
        traffic = replace(
            traffic,
            idle_resume_lag=third[0],
            limit_scale_up_lag=third[1 : 1 + len(limits)],
            limit_resume_lag=third[1 + len(limits) :],
        )
    list(pool.map(lambda job: job(), [*work, *jobs]))
    return traffic


def _limits(scenario: Scenario) -> list[tuple[int, int]]:
    """The strictest demand at each limit that a request can pass."""
    count = len(scenario.arrivals)
    allowed: dict[int, int] = {}
    for target in scenario.targets:
        if (limit_ms := target.max_latency_ms) < scenario.pool.scale_up_latency_ms:
            late = target.allowed_late(count)
            allowed[limit_ms] = min(late, allowed.get(limit_ms, late))
    return list(allowed.items())
