"""Tries buffers on one draw after another, and only on as many as a decision takes."""

import collections
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario, step_count
from turboroom.optimizer.models.interface import Model

# Steps in one task: enough to outweigh its hand-over to a thread.
_TASK_STEPS = 20_000
# A run takes some 40 bytes a request, so that many may be under way at once.
_REQUESTS_AT_ONCE = 50_000_000


@dataclass
class Tally:
    """Of the first draws of one pair of buffers."""

    total_pods: list[float] = field(default_factory=list)
    missed_count: int = 0
    meets_first_draw: bool = False  # Without the margin.
    strain: float = 0  # In the first draw.
    worst_strain: float = 0
    verdicts: list[Verdict] = field(default_factory=list)  # Until it has had all, or is invalid.
    verdict: Verdict | None = None  # Over all draws.

    @property
    def draw_count(self) -> int:
        return len(self.total_pods)


class DrawEvaluator:
    def __init__(self, model: Model, runs: Runs, pool: Executor, interrupt: Interrupt) -> None:
        self._model, self._runs, self._pool, self._interrupt = model, runs, pool, interrupt
        self._slots = threading.Semaphore(max(1, _REQUESTS_AT_ONCE // len(runs.first.arrivals)))
        self.draw_count, self.spare_count = len(runs.scenarios), len(runs.scenarios) - runs.needed
        self.tallies: dict[Buffers, Tally] = collections.defaultdict(Tally)
        self.simulation_count = 0

    def valid(self, candidates: Sequence[Buffers]) -> list[bool]:
        self.race(candidates, lambda _: True)
        return [self.is_valid(each) for each in candidates]

    def total_pods(self, candidates: Sequence[Buffers]) -> list[float]:
        return [verdict.outcome.total_pods for verdict in self.verdicts(candidates)]

    def verdicts(self, candidates: Sequence[Buffers]) -> list[Verdict]:
        for buffers in candidates:
            tally = self.tallies[buffers]
            if not tally.verdict and len(tally.verdicts) < tally.draw_count:
                del self.tallies[buffers]  # It was invalid, and its verdicts were let go.
        self.draw(dict.fromkeys(candidates, self.draw_count))
        return [verdict for each in candidates if (verdict := self.tallies[each].verdict)]

    def focus(self, least_active: int) -> None:
        pass

    def is_valid(self, buffers: Buffers) -> bool:
        verdict = self.tallies[buffers].verdict
        return verdict is not None and verdict.is_safe

    def race(self, candidates: Sequence[Buffers], is_hopeful: Callable[[Tally], bool]) -> None:
        """Draws in growing rounds, until each has had all, is invalid or is given up."""
        while wanted := {
            buffers: tally.draw_count + 2 * (1 + tally.draw_count // 8)
            for buffers in candidates
            if not (tally := self.tallies[buffers]).verdict
            and tally.missed_count <= self.spare_count
            and is_hopeful(tally)
        }:
            self.draw(wanted)

    def draw(self, wanted: Mapping[Buffers, int]) -> None:
        """Brings each pair of buffers up to so many draws."""
        jobs = [
            (buffers, scenario)
            for buffers, count in wanted.items()
            for scenario in self._runs.scenarios[self.tallies[buffers].draw_count : count]
        ]
        self.simulation_count += len(jobs)
        size = max(1, _TASK_STEPS // step_count(self._runs.first))
        tasks = [jobs[first : first + size] for first in range(0, len(jobs), size)]
        for verdicts in (self._pool.map if len(tasks) > 1 else map)(self._judge, tasks):
            for verdict in verdicts:
                self._count(verdict)
        for tally in map(self.tallies.__getitem__, wanted):
            if len(tally.verdicts) == self.draw_count:
                tally.verdict = combined(tally.verdicts, self._runs.needed)
            if tally.verdict or tally.missed_count > self.spare_count:
                tally.verdicts.clear()  # A full grid's would fill the memory.

    def _judge(self, jobs: Sequence[tuple[Buffers, Scenario]]) -> list[Verdict]:
        with self._slots:
            return [self._model.judge(run, each, self._interrupt) for each, run in jobs]

    def _count(self, verdict: Verdict) -> None:
        tally = self.tallies[verdict.outcome.buffers]
        if not tally.draw_count:
            tally.meets_first_draw, tally.strain = verdict.is_met, verdict.strain
        tally.worst_strain = max(tally.worst_strain, verdict.strain)
        tally.total_pods.append(verdict.outcome.total_pods)
        tally.missed_count += not verdict.is_safe
        tally.verdicts.append(verdict)
