"""Simulates a plan's comparisons. Buffers that several of them share are simulated once."""

import statistics
from concurrent.futures import Future
from typing import Any, NamedTuple

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.comparisons import (
    NO_BUFFERS,
    Stress,
    Trial,
    alternatives,
    stresses,
)
from turboroom.optimizer.checks.incidents import find_incidents, waits_mostly_at_the_start
from turboroom.optimizer.domain.plan import Comparison, Incidents
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Runs
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.search.buffers import Searched

_IN_DETAIL = ("best", "current", "whole_nodes")


class Details(NamedTuple):
    """What takes each request's latency to work out."""

    late_share: float  # The mean of the runs. The others are of the first.
    incidents: Incidents
    peak_node_count: int | None


class Assessment(NamedTuple):
    comparisons: list[Comparison]
    best: Details
    today: Details | None
    is_sized_for_the_start: bool


def assess(
    model: Model, runs: Runs, found: Searched, today: Trial | None, question: Question, work: Work
) -> Assessment:
    interrupt = work.interrupt
    reached = [*found.verdicts, found.active_only, found.choice and found.choice.constant]
    known: dict[Sizing, Verdict] = {each.outcome.buffers: each for each in reached if each}
    trials = [Trial("best", "Best", runs, found.sizing), *alternatives(runs, found, today)]
    changes = [*stresses(runs, found, question)]

    def under(stress: Stress) -> Verdict:
        each = [model.judge(stress.change(run), found.sizing, interrupt) for run in runs.scenarios]
        return combined(each, runs.needed)

    def tried(trial: Trial) -> tuple[Verdict, Details | None]:
        if trial.name in _IN_DETAIL:
            return _in_detail(model, trial, interrupt)
        if trial.sizing in known:
            return known[trial.sizing], None
        each = [model.judge(run, trial.sizing, interrupt) for run in runs.scenarios]
        return combined(each, runs.needed), None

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
            comparisons.append(Comparison(trial.name, trial.title, verdict, False, late_share))
    for stress, job in zip(changes, stressed, strict=True):
        comparisons.append(Comparison(stress.name, stress.title, job.result(), is_stress=True))
    _, best = results["best"]
    assert best
    may_fill_up = runs.first.capacity.reuses_room and any(found.best.outcome.buffers)
    return Assessment(
        comparisons,
        best,
        results["current"][1] if today else None,
        may_fill_up
        and waits_mostly_at_the_start(
            runs.first, model.simulate(runs.first, NO_BUFFERS, interrupt).latencies_ms
        ),
    )


def _in_detail(model: Model, trial: Trial, interrupt: Interrupt) -> tuple[Verdict, Details]:
    verdicts, shares = [], []
    # The first run comes last, so that only its latencies are kept.
    for run in reversed(trial.runs.scenarios):
        simulation = model.simulate(run, trial.sizing, interrupt)
        limit_ms = min(target.max_latency_ms for target in run.targets)
        verdicts.append(simulation.verdict)
        shares.append(np.count_nonzero(simulation.latencies_ms > limit_ms) / len(run.arrivals))
    buffers = simulation.verdict.outcome.buffers
    incidents = find_incidents(run, buffers, simulation.latencies_ms, interrupt)
    details = Details(statistics.fmean(shares), incidents, simulation.peak_node_count)
    return combined(verdicts[::-1], trial.runs.needed), details
