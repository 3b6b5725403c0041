"""A model that runs nothing twice, for the searches and the checks of one plan."""

import weakref
from concurrent.futures import Executor

from turboroom.core.interrupt import Interrupt
from turboroom.kube.sizes import NO_SIZE
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Runs, Scenario, step_count
from turboroom.optimizer.models.interface import Model, Prepared, Simulation

# Shorter runs can come in such numbers that their verdicts would fill the memory.
_LONG_STEPS, _MOST_KEPT = 10_000, 10_000


class Remembering(Model):
    def __init__(self, model: Model) -> None:
        self._model = model
        self._verdicts: dict[object, tuple[weakref.ref[object], Verdict]] = {}

    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        simulation = self._model.simulate(scenario, sizing, interrupt, step_ms)
        self._keep(scenario, sizing, simulation.verdict)
        return simulation

    def judge(self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt) -> Verdict:
        known = self._verdicts.get(_key(scenario, sizing)) if self._verdicts else None
        if known and known[0]() is scenario.arrivals:
            return known[1]
        return self._keep(scenario, sizing, self._model.judge(scenario, sizing, interrupt))

    def prepare(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> Prepared:
        return self._model.prepare(runs, pool, interrupt)

    def _keep(self, scenario: Scenario, sizing: Sizing, verdict: Verdict) -> Verdict:
        if len(self._verdicts) < _MOST_KEPT or step_count(scenario) >= _LONG_STEPS:
            self._verdicts[_key(scenario, sizing)] = weakref.ref(scenario.arrivals), verdict
        return verdict


def _key(run: Scenario, sizing: Sizing) -> object:
    """Arrivals are told apart by their identity, which may pass to others once they are gone."""
    capacity = run.capacity.with_buffer_pod(NO_SIZE) if sizing == (0, 0) else run.capacity
    times = run.window_ms, run.start_time_ms
    return id(run.arrivals), capacity, times, run.targets, run.has_margin, sizing
