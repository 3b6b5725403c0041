"""Judges buffers over several runs of a scenario."""

import statistics
from collections.abc import Iterator, Sequence
from typing import TypeVar

from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.interface import Evaluator

T = TypeVar("T")


class RunsEvaluator:
    """Buffers are valid if they are so in `needed` of the runs. Costs are the mean."""

    def __init__(self, evaluators: Sequence[Evaluator], needed: int) -> None:
        self._evaluators, self._needed = evaluators, needed
        self.simulation_count = 0

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        met, missed = [0] * len(candidates), [0] * len(candidates)
        needed, spare = self._needed, len(self._evaluators) - self._needed
        for evaluator in self._evaluators:
            undecided = [
                i for i in range(len(candidates)) if met[i] < needed and missed[i] <= spare
            ]
            self.simulation_count += len(undecided)
            found = evaluator.valid([candidates[index] for index in undecided])
            for index, is_valid in zip(undecided, found, strict=True):
                (met if is_valid else missed)[index] += 1
        return [count >= needed for count in met]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        by_run = [evaluator.total_pods(candidates) for evaluator in self._evaluators]
        return [statistics.fmean(totals) for totals in self._by_candidate(by_run)]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        by_run = [evaluator.verdicts(candidates) for evaluator in self._evaluators]
        return [combined(verdicts, self._needed) for verdicts in self._by_candidate(by_run)]

    def focus(self, least_active: int) -> None:
        for evaluator in self._evaluators:
            evaluator.focus(least_active)

    def _by_candidate(self, by_run: list[list[T]]) -> Iterator[Sequence[T]]:
        self.simulation_count += sum(map(len, by_run))
        return zip(*by_run, strict=True)
