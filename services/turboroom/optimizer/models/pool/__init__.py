"""The pool model: pods are bought one at a time, and used once."""

from concurrent.futures import Executor

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.interface import Model, Prepared, Simulation
from turboroom.optimizer.models.pool.evaluators import BeyondThePeak, best_evaluator
from turboroom.optimizer.models.pool.events import simulate_events
from turboroom.optimizer.models.pool.random_delays import least_active
from turboroom.optimizer.models.pool.runs import RunsEvaluator
from turboroom.optimizer.models.pool.simulation import simulate_pods, without_buffers
from turboroom.traffic.arrivals import fullest_stretch


class PoolModel(Model):
    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        if isinstance(sizing, Buffers) and not scenario.pool.is_random:
            return simulate_pods(scenario, sizing, interrupt, step_ms)
        return simulate_events(scenario, sizing, interrupt, step_ms)

    def judge(self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt) -> Verdict:
        if sizing == Buffers(0, 0) and not scenario.pool.is_random:
            return without_buffers(scenario, interrupt)
        return super().judge(scenario, sizing, interrupt)

    def prepare(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> Prepared:
        if runs.first.pool.is_random:
            longest_ms = runs.first.pool.scale_up_range_ms[1]
            peak = max(
                fullest_stretch(scenario.arrivals.times_ms, longest_ms, interrupt)[1]
                for scenario in runs.scenarios
            )
            return Prepared(
                peak, least_active=lambda count: least_active(runs, peak, count, interrupt)
            )
        found = [best_evaluator(scenario, pool, interrupt) for scenario in runs.scenarios]
        if len(found) == 1:
            evaluator, peak = found[0]
            return Prepared(peak, evaluator)
        each = [
            BeyondThePeak(scenario, evaluator, peak, interrupt)
            for scenario, (evaluator, peak) in zip(runs.scenarios, found, strict=True)
        ]
        return Prepared(max(peak for _, peak in found), RunsEvaluator(each, runs.needed))
