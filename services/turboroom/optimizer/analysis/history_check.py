"""Sets what the model says of the buffers of that time beside what really happened.

The history is one draw of chance, so it is compared with the range of many runs. Waits are those
for room alone: the time to start is the same whatever the buffers are.
"""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.optimizer.analysis.timeline import PodStates
from turboroom.optimizer.domain.percentiles import rank
from turboroom.optimizer.domain.plan import HistoryCheck, Waits
from turboroom.optimizer.domain.results import TargetResult
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.traffic.arrivals import Milliseconds
from turboroom.traffic.sources import Observed, seed_of_run

# Object times are whole seconds, and a real scheduler takes a moment, which the model's does not.
_NO_WAIT_MS = 1000
_LEAST_LATE_AFTER_MS = 2000
# A figure may lie outside the runs' range by this much, or by this share of itself.
_SLACK = Waits(late_share=0.005, p90_ms=3000, p99_ms=3000, mean_ms=100, node_count=0.5)
_SLACK_SHARE = Waits(late_share=0.2, p90_ms=0.2, p99_ms=0.2, mean_ms=0.2, node_count=0.1)


class _Run(NamedTuple):
    waits: Waits
    results: list[TargetResult]


@dataclass(frozen=True)
class Replay:
    """The history's requests, ready to be run under any settings."""

    model: Model[Any]
    scenario: Scenario
    observed: Observed
    work: Work

    @property
    def late_after_ms(self) -> int:
        tightest_ms = min(target.max_latency_ms for target in self.scenario.targets)
        return max(tightest_ms - self.scenario.cluster.active_latency_ms, _LEAST_LATE_AFTER_MS)

    @property
    def is_known(self) -> NDArray[np.bool_]:
        return self.observed.waits_ms >= 0

    @property
    def node_count(self) -> float:
        """Only the autoscaler model has nodes that can be compared with real ones."""
        return (self.scenario.cluster.autoscaler and self.observed.mean_node_count) or 0

    def check(self, scenario: Scenario, buffers: Buffers, run_count: int) -> HistoryCheck:
        waits_ms = self.observed.waits_ms
        real = self._summed_up(np.where(waits_ms > _NO_WAIT_MS, waits_ms, 0), self.node_count)
        numbers = range(run_count if scenario.cluster.is_random else 1)
        with self.work.pool(RUNS_AT_ONCE) as pool:
            runs = list(pool.map(lambda number: self._run(scenario, buffers, number), numbers))
        figures = np.array([run.waits for run in runs])
        least, most = Waits(*figures.min(axis=0).tolist()), Waits(*figures.max(axis=0).tolist())
        return HistoryCheck(
            request_count=int(self.is_known.sum()),
            run_count=len(runs),
            late_after_ms=self.late_after_ms,
            observed=real.waits,
            predicted=Waits(*np.median(figures, axis=0).tolist()),
            least=least,
            most=most,
            off_figures=_off_figures(real.waits, least, most),
            wrongly_met=[
                result
                for index, result in enumerate(real.results)
                if not result.met and all(run.results[index].met for run in runs)
            ],
        )

    def _run(self, scenario: Scenario, buffers: Buffers, number: int) -> _Run:
        cluster = replace(scenario.cluster, seed=seed_of_run(scenario.cluster.seed, number))
        step_ms = scenario.window_ms if self.node_count else None
        simulation = self.model.simulate(
            replace(scenario, cluster=cluster), buffers, self.work.interrupt, step_ms
        )
        node_count = 0.0
        if simulation.pod_ms is not None and cluster.nodes:
            slots = PodStates(*(simulation.pod_ms.sum(axis=0) / scenario.window_ms).tolist())
            on_nodes = slots.active + slots.free + slots.starting + slots.serving
            node_count = on_nodes / cluster.nodes.pods_per_node
        return self._summed_up(simulation.latencies_ms - cluster.active_latency_ms, node_count)

    def _summed_up(self, waits_ms: Milliseconds, node_count: float) -> _Run:
        waits_ms = np.sort(waits_ms[self.is_known])
        late_share = float(np.mean(waits_ms > self.late_after_ms))
        p90_ms, p99_ms = at_percentile(waits_ms, 90), at_percentile(waits_ms, 99)
        mean_ms = float(waits_ms[waits_ms > _LEAST_LATE_AFTER_MS].sum(dtype=float)) / len(waits_ms)
        start_ms = self.scenario.cluster.active_latency_ms
        return _Run(
            Waits(late_share, p90_ms, p99_ms, mean_ms, node_count),
            [
                TargetResult(target, at_percentile(waits_ms, target.percentile) + start_ms)
                for target in self.scenario.targets
            ],
        )


def at_percentile(sorted_ms: Milliseconds, percentile: float) -> int:
    return int(sorted_ms[rank(percentile, len(sorted_ms)) - 1])


def _off_figures(real: Waits, least: Waits, most: Waits) -> list[str]:
    figures = zip(Waits._fields, real, least, most, _SLACK, _SLACK_SHARE, strict=True)
    return [
        name
        for name, value, low, high, slack, share in figures
        if max(low - value, value - high) > max(slack, share * value)
    ]


def distance(check: HistoryCheck) -> float:
    """How far the prediction is from what happened, with each figure in units of its slack."""
    figures = zip(check.observed, check.predicted, _SLACK, _SLACK_SHARE, strict=True)
    return sum(
        abs(real - predicted) / max(slack, share * max(real, predicted))
        for real, predicted, slack, share in figures
    )
