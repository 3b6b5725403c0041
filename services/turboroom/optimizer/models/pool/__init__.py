"""The pod model: pods are bought one at a time, and used once."""

from concurrent.futures import Executor
from dataclasses import replace
from typing import Any

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.cluster import Cluster, Dispatch, Nodes
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, Scenario
from turboroom.optimizer.models.assumptions import about_latencies, about_standby
from turboroom.optimizer.models.interface import Evaluator, Found, Model, Simulation
from turboroom.optimizer.models.pool.evaluators import BeyondThePeak, best_evaluator
from turboroom.optimizer.models.pool.search import search_contour, search_smaller_standby
from turboroom.optimizer.models.pool.simulation import simulate_pods, without_buffers
from turboroom.optimizer.search.runs import RunsEvaluator
from turboroom.optimizer.models.work import OnProgress


class PodModel(Model[Evaluator]):
    def __init__(self, node_model: Model[Any]) -> None:
        """Policies run in the node model, which with nodes of one pod is the rule first ready."""
        self._node_model = node_model

    def applies_to(self, cluster: Cluster) -> bool:
        return True

    def simulate(
        self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt, step_ms: int | None = None
    ) -> Simulation:
        if not isinstance(sizing, Buffers):
            found = self._node_model.simulate(_on_nodes(scenario), sizing, interrupt, step_ms)
            return found._replace(peak_node_count=None)
        return simulate_pods(scenario, sizing, interrupt, step_ms)

    def judge(self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt) -> Verdict:
        if sizing == Buffers(0, 0):
            return without_buffers(scenario, interrupt)
        return super().judge(scenario, sizing, interrupt)

    def run(self, scenario: Scenario, sizing: Sizing, interrupt: Interrupt) -> Simulation:
        if not isinstance(sizing, Buffers):
            return self._node_model.run(_on_nodes(scenario), sizing, interrupt)
        return simulate_pods(scenario, sizing, interrupt)

    def evaluator(self, runs: Runs, pool: Executor, interrupt: Interrupt) -> tuple[Evaluator, int]:
        found = [best_evaluator(scenario, pool, interrupt) for scenario in runs.scenarios]
        if len(found) == 1:
            return found[0]
        each = [
            BeyondThePeak(scenario, evaluator, peak, interrupt)
            for scenario, (evaluator, peak) in zip(runs.scenarios, found, strict=True)
        ]
        return RunsEvaluator(each, runs.needed), max(peak for _, peak in found)

    def search(
        self, evaluator: Evaluator, most: Buffers, runs: Runs, on_progress: OnProgress
    ) -> Found:
        # Without a bound on them, the most active pods make every start instant.
        if most.active == runs.first.bounds.active and not evaluator.valid([most])[0]:
            return search_smaller_standby(evaluator, most, runs.request_count, on_progress)
        return search_contour(evaluator, most, on_progress)

    def assumptions(self, scenario: Scenario) -> list[str]:
        return [
            about_latencies(scenario.cluster),
            about_standby(scenario.cluster),
            "Pods are of one size and are bought one at a time, and a finished pod's room is not "
            "used again. For steady churn that advises too much: try the node model.",
        ]


def _on_nodes(scenario: Scenario) -> Scenario:
    assert scenario.cluster.dispatch is Dispatch.FIRST_READY
    return replace(scenario, cluster=replace(scenario.cluster, nodes=Nodes()))
