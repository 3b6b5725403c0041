"""Simulates a plan's comparisons. Buffers that several of them share are simulated once."""

import statistics
from collections import defaultdict
from collections.abc import Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.kube.sizes import NO_SIZE, FrozenSize
from turboroom.optimizer.checks.comparisons import (
    NO_BUFFERS,
    Stress,
    Trial,
    alternatives,
    stresses,
)
from turboroom.optimizer.checks.incidents import find_incidents
from turboroom.optimizer.checks.spending import spending_of, step_ms_for, uses_in
from turboroom.optimizer.domain.plan import Comparison, Incidents, SizeResult, Spending
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.search.buffers import Searched
from turboroom.traffic.arrivals import Arrivals

_IN_DETAIL = ("best", "current", "buffer_alone", "whole_nodes")
COMPARISON_STEPS = 400_000  # What the runs of a comparison that decides nothing may take.


class Details(NamedTuple):
    """What takes each request's latency to work out."""

    late_share: float  # The mean of the runs.
    sizes: list[SizeResult]  # Likewise, as is the next.
    spending: Spending
    incidents: Incidents  # Of the first run, as is the next.
    peak_node_count: int | None


class Assessment(NamedTuple):
    comparisons: list[Comparison]
    best: Details
    today: Details | None
    is_sized_for_the_start: bool


def assess(
    model: Model, runs: Runs, found: Searched, rivals: list[Trial], question: Question, work: Work
) -> Assessment:
    """The rivals have runs of their own."""
    interrupt = work.interrupt
    reached = [*found.verdicts, found.active_only, found.choice and found.choice.constant]
    known: dict[Sizing, Verdict] = {each.outcome.buffers: each for each in reached if each}
    few = runs.first_few(COMPARISON_STEPS) if runs.first.capacity.needs_margin else runs
    trials = [Trial("best", "Best", few, found.sizing), *alternatives(few, found, rivals)]
    changes = [*stresses(runs, found, question)]

    def under(stress: Stress) -> Verdict:
        each = [model.judge(stress.change(run), found.sizing, interrupt) for run in few.scenarios]
        return combined(each, few.needed)

    def tried(trial: Trial) -> tuple[Verdict, Details | None]:
        if trial.name in _IN_DETAIL:
            return _in_detail(model, trial, interrupt)
        if trial.sizing in known:
            return known[trial.sizing], None
        each = [model.judge(run, trial.sizing, interrupt) for run in few.scenarios]
        return combined(each, few.needed), None

    def key(trial: Trial) -> object:
        return id(trial.runs), trial.sizing

    distinct: dict[object, Trial] = {}
    for trial in sorted(trials, key=lambda trial: trial.name not in _IN_DETAIL):
        distinct.setdefault(key(trial), trial)
    with work.pool(RUNS_AT_ONCE) as pool:
        stressed = [pool.submit(under, stress) for stress in changes]
        started = {name: pool.submit(tried, trial) for name, trial in distinct.items()}
        jobs: list[Future[Any]] = [*stressed, *started.values()]
        for done, job in enumerate(jobs, 1):
            job.result()
            work.on_progress(done / len(jobs))
    results = {trial.name: started[key(trial)].result() for trial in trials}

    comparisons = []
    for trial in trials[1:]:
        verdict, details = results[trial.name]
        if trial.name != "no_margin" or verdict.outcome.total_pods < found.best.outcome.total_pods:
            late_share = details.late_share if details else None
            pod = trial.runs.first.capacity.buffer_size
            pod = NO_SIZE if pod == runs.first.capacity.buffer_size else pod
            comparisons.append(Comparison(trial.name, trial.title, verdict, False, late_share, pod))
    for stress, job in zip(changes, stressed, strict=True):
        comparisons.append(Comparison(stress.name, stress.title, job.result(), is_stress=True))
    _, best = results["best"]
    assert best
    may_fill_up = runs.first.capacity.reuses_room and any(found.best.outcome.buffers)
    may_fill_up &= not runs.first.arrivals.running
    return Assessment(
        comparisons,
        best,
        results["current"][1] if "current" in results else None,
        may_fill_up and _waits_mostly_at_the_start(model, runs.first, interrupt),
    )


def _waits_mostly_at_the_start(model: Model, scenario: Scenario, interrupt: Interrupt) -> bool:
    """With reuse and no buffer, steady traffic waits only until the first pods finish."""
    capacity, arrivals = scenario.capacity, scenario.arrivals
    opening_ms = np.median(arrivals.durations_ms[:1000]) + 2 * capacity.scale_up_range_ms[1]
    opening = int(np.searchsorted(arrivals.times_ms, opening_ms))
    # If over 1% wait, fewer than half as many cannot be most of them.
    p99_ms = model.judge(scenario, NO_BUFFERS, interrupt).outcome.latency.p99_ms
    if 2 * opening >= len(arrivals) or (
        p99_ms > capacity.active_latency_ms and 200 * opening < len(arrivals)
    ):
        return False
    waits = (
        model.simulate(scenario, NO_BUFFERS, interrupt).latencies_ms > capacity.active_latency_ms
    )
    return bool(2 * waits[:opening].sum() > waits.sum())


def _in_detail(model: Model, trial: Trial, interrupt: Interrupt) -> tuple[Verdict, Details]:
    verdicts, shares, uses = [], [], []
    step_ms = step_ms_for(trial.runs.first.window_ms)
    counts: dict[FrozenSize, NDArray[np.int64]] = defaultdict(lambda: np.zeros(2, np.int64))
    # The first run comes last, so that only its latencies are kept.
    for run in reversed(trial.runs.scenarios):
        simulation = model.simulate(run, trial.sizing, interrupt, step_ms)
        uses.append(uses_in(simulation, run.capacity))
        limit_ms = min(target.max_latency_ms for target in run.targets)
        verdicts.append(simulation.verdict)
        is_late = simulation.latencies_ms > limit_ms
        shares.append(np.count_nonzero(is_late) / len(run.arrivals))
        for size, both in _counts_by_size(run.arrivals, is_late):
            counts[size] += both
    buffers = simulation.verdict.outcome.buffers
    incidents = find_incidents(run, buffers, simulation.latencies_ms, interrupt)
    sizes = [
        SizeResult(size, round(int(count) / len(shares)), float(late / count))
        for size, (count, late) in sorted(counts.items(), key=lambda each: -each[1][0])
    ]
    spending = spending_of(uses, step_ms, run.window_ms)
    details = Details(
        statistics.fmean(shares), sizes, spending, incidents, simulation.peak_node_count
    )
    return combined(verdicts[::-1], trial.runs.needed), details


def _counts_by_size(
    arrivals: Arrivals, is_late: NDArray[np.bool_]
) -> Iterator[tuple[FrozenSize, tuple[int, int]]]:
    """The requests and the late ones, for each kind that has a size."""
    if any(kind.size for kind in arrivals.kinds):
        both = arrivals.kind_of, arrivals.kind_of[is_late]
        counts, late = (np.bincount(each, minlength=len(arrivals.kinds)).tolist() for each in both)
        for kind, count, late_count in zip(arrivals.kinds, counts, late, strict=True):
            if count and kind.size:
                yield kind.size, (count, late_count)
