"""What tighter and looser targets would cost, under the plan's settings."""

from dataclasses import replace
from functools import partial

from turboroom.optimizer.checks.assessment import COMPARISON_STEPS
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Target
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.estimates import estimate_buffers
from turboroom.runtime.durations import MAX_MS

_SHIFTS_MS = -10_000, 10_000
_TOLERANCE = 0.01  # Of the cost.


def for_other_targets(runs: Runs, near: Buffers, work: Work) -> list[Verdict]:
    """By rising limits. `near` are the best constant buffers for the plan's own targets."""
    few, own = runs.first_few(COMPARISON_STEPS), runs.first.targets
    start_ms = runs.first.capacity.active_latency_ms

    def shifted(by_ms: int) -> tuple[Target, ...]:
        limits_ms = (min(max(each.max_latency_ms + by_ms, start_ms), MAX_MS) for each in own)
        return tuple(map(Target, (each.percentile for each in own), limits_ms))

    estimate = partial(estimate_buffers, tolerance=_TOLERANCE, tries_near=True)
    jobs = [
        partial(estimate, few.changed(partial(replace, targets=targets)), near)
        for targets in map(shifted, _SHIFTS_MS)
        if targets != own
    ]
    return [verdict for verdict, _ in work.spread(jobs) if verdict]
