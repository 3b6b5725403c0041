"""One scenario, or several seeded runs of it that a plan must hold in."""

import statistics
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import (
    Buffers,
    Latency,
    Outcome,
    Scenario,
    TargetResult,
    Verdict,
)
from turboroom.optimizer.models.nodes.simulation import NodeSimulation
from turboroom.optimizer.models.pods.evaluators import Evaluator
from turboroom.optimizer.models.pods.simulation import Simulation, without_buffers

T = TypeVar("T")


def simulation(
    scenario: Scenario, buffers: Buffers, interrupt: Interrupt
) -> Simulation | NodeSimulation:
    return (NodeSimulation if scenario.cluster.nodes else Simulation)(scenario, buffers, interrupt)


@dataclass(frozen=True)
class Runs:
    scenarios: Sequence[Scenario]
    needed: int = 1  # How many must meet all targets.

    @property
    def first(self) -> Scenario:
        return self.scenarios[0]

    def judge(
        self,
        buffers: Buffers,
        interrupt: Interrupt,
        change: Callable[[Scenario], Scenario] = lambda scenario: scenario,
    ) -> Verdict:
        def judge_one(scenario: Scenario) -> Verdict:
            if not any(buffers) and not scenario.cluster.nodes:
                return without_buffers(scenario, interrupt)
            return simulation(scenario, buffers, interrupt).verdict

        return combined([judge_one(change(each)) for each in self.scenarios], self.needed)


def combined(verdicts: Sequence[Verdict], needed: int) -> Verdict:
    """Mean costs, and for each latency the least that `needed` of the runs keep to."""
    if len(verdicts) == 1:
        return verdicts[0]
    first, outcomes = verdicts[0], [each.outcome for each in verdicts]
    figures = zip(*(each.latency for each in outcomes), strict=True)
    outcome = Outcome(
        first.outcome.buffers,
        round(statistics.fmean(each.request_count for each in outcomes)),
        Latency(*(sorted(values)[needed - 1] for values in figures)),
        statistics.fmean(each.serving_pods for each in outcomes),
        statistics.fmean(each.overhead_pods for each in outcomes),
    )
    results = tuple(
        TargetResult(same[0].target, sorted(each.latency_ms for each in same)[needed - 1])
        for same in zip(*(each.results for each in verdicts), strict=True)
    )
    return Verdict(outcome, first.dispatch, results, (sum(v.is_met for v in verdicts), needed))


class RunsEvaluator:
    """An Evaluator over all runs. Each run's own takes only buffers within that run's peak."""

    def __init__(
        self, runs: Runs, evaluators: Sequence[tuple[Evaluator, int]], interrupt: Interrupt
    ) -> None:
        self._runs, self._evaluators, self._interrupt = runs, evaluators, interrupt
        self.simulation_count = 0

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        met, missed = [0] * len(candidates), [0] * len(candidates)
        needed, spare = self._runs.needed, len(self._evaluators) - self._runs.needed
        for scenario, (evaluator, peak) in zip(self._runs.scenarios, self._evaluators, strict=True):
            undecided = [
                i for i in range(len(candidates)) if met[i] < needed and missed[i] <= spare
            ]
            asked = [candidates[index] for index in undecided]
            if not scenario.cluster.nodes:  # There, pods beyond the peak change no latency.
                asked = [Buffers(min(a, peak), min(s, peak)) for a, s in asked]
            self.simulation_count += len(asked)
            for index, is_valid in zip(undecided, evaluator.valid(asked), strict=True):
                (met if is_valid else missed)[index] += 1
        return [count >= needed for count in met]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        found = self._of_each_run(
            candidates, lambda e: e.total_pods, lambda v: v.outcome.total_pods
        )
        return [statistics.fmean(totals) for totals in found]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        found = self._of_each_run(candidates, lambda e: e.verdicts, lambda verdict: verdict)
        return [combined(verdicts, self._runs.needed) for verdicts in found]

    def focus(self, least_active: int) -> None:
        for evaluator, peak in self._evaluators:
            evaluator.focus(min(least_active, peak))

    def _of_each_run(
        self,
        candidates: Sequence[Buffers],
        method: Callable[[Evaluator], Callable[[Sequence[Buffers]], list[T]]],
        from_verdict: Callable[[Verdict], T],
    ) -> list[list[T]]:
        found: dict[Buffers, list[T]] = {buffers: [] for buffers in candidates}
        for scenario, (evaluator, peak) in zip(self._runs.scenarios, self._evaluators, strict=True):
            within = [each for each in found if scenario.cluster.nodes or max(each) <= peak]
            known = dict(zip(within, method(evaluator)(within), strict=True))
            for buffers in found.keys() - known.keys():
                known[buffers] = from_verdict(
                    simulation(scenario, buffers, self._interrupt).verdict
                )
            for buffers, results in found.items():
                results.append(known[buffers])
            self.simulation_count += len(found)
        return [found[buffers] for buffers in candidates]
