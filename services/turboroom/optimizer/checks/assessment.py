"""Simulates a plan's comparisons. Buffers that several of them share are simulated once."""

from collections.abc import Mapping
from concurrent.futures import Future
from typing import Any, NamedTuple

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.comparisons import (
    ALTERNATIVES,
    NO_BUFFERS,
    STRESSES,
    Basis,
    Stress,
)
from turboroom.optimizer.checks.incidents import find_incidents, waits_mostly_at_the_start
from turboroom.optimizer.domain.plan import Comparison, Incidents
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work


class Details(NamedTuple):
    """What takes each request's latency to work out. They are of the first run."""

    incidents: Incidents
    peak_node_count: int | None
    waits_mostly_at_the_start: bool


class Assessment(NamedTuple):
    comparisons: list[Comparison]
    best: Details
    current: Details | None
    is_sized_for_the_start: bool

    def verdict_of(self, name: str) -> Verdict | None:
        return next((each.verdict for each in self.comparisons if each.name == name), None)


def assess(
    model: Model[Any], basis: Basis, verdicts: Mapping[Sizing, Verdict], work: Work
) -> Assessment:
    """`verdicts` are those that the search has already reached."""
    runs, interrupt = basis.runs, work.interrupt
    stresses = [each for each in STRESSES if each.applies_to(basis)]
    alternatives = {each: buffers for each in ALTERNATIVES if (buffers := each.buffers(basis))}
    checks_the_start = runs.first.cluster.reuses_room and any(basis.most)
    in_detail = {basis.best, basis.current, NO_BUFFERS if checks_the_start else None}

    def under(stress: Stress) -> Verdict:
        each = [model.judge(stress.change(run), basis.best, interrupt) for run in runs.scenarios]
        return combined(each, runs.needed)

    def trial(buffers: Sizing) -> tuple[Verdict, Details | None]:
        each, details = [], None
        if buffers in in_detail:
            first, details = _inspect(model, runs.first, buffers, interrupt)
            each.append(first)
        if buffers in verdicts:
            return verdicts[buffers], details
        each += [model.judge(run, buffers, interrupt) for run in runs.scenarios[len(each) :]]
        return combined(each, runs.needed), details

    wanted = dict.fromkeys([basis.best, *alternatives.values()])
    with work.pool(RUNS_AT_ONCE) as pool:
        stressed = [pool.submit(under, stress) for stress in stresses]
        tried = {buffers: pool.submit(trial, buffers) for buffers in wanted}
        jobs: list[Future[Any]] = [*stressed, *tried.values()]
        for done, job in enumerate(jobs, 1):
            job.result()
            work.on_progress(done / len(jobs))
        results = {buffers: job.result() for buffers, job in tried.items()}
        costs = {buffers: verdict.outcome.total_pods for buffers, (verdict, _) in results.items()}
        comparisons = [
            Comparison(each.name, each.title, results[buffers][0])
            for each, buffers in alternatives.items()
            if not each.only_if_cheaper or costs[buffers] < costs[basis.best]
        ] + [
            Comparison(each.name, each.title(runs.first.cluster), job.result(), each.assumption)
            for each, job in zip(stresses, stressed, strict=True)
        ]
    details = {buffers: found for buffers, (_, found) in results.items() if found}
    return Assessment(
        comparisons,
        details[basis.best],
        details[basis.current] if basis.current else None,
        checks_the_start and details[NO_BUFFERS].waits_mostly_at_the_start,
    )


def _inspect(
    model: Model[Any], scenario: Scenario, sizing: Sizing, interrupt: Interrupt
) -> tuple[Verdict, Details]:
    simulation = model.simulate(scenario, sizing, interrupt)
    buffers = simulation.verdict.outcome.buffers
    return simulation.verdict, Details(
        find_incidents(scenario, buffers, simulation.latencies_ms, interrupt),
        simulation.peak_node_count,
        not any(buffers) and waits_mostly_at_the_start(scenario, simulation.latencies_ms),
    )
