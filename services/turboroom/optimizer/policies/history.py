"""The history, cut into parts, and what any policy does in each of them."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.incidents import find_incidents
from turboroom.optimizer.domain.plan import Stretch
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.results import PodStates, Verdict
from turboroom.optimizer.domain.scenario import Buffers, Scenario, Target, step_count
from turboroom.optimizer.models.interface import Model, Simulation
from turboroom.optimizer.models.latencies import ListedLatencies
from turboroom.optimizer.models.verdicts import verdict_at_cost
from turboroom.runtime.durations import DAY_MS
from turboroom.traffic.arrivals import Milliseconds

FEWEST_PARTS, _MOST_PARTS = 3, 5
_IDLE_SHARE, _FEWEST_A_DAY = 0.05, 3  # Of a busy day's requests: of the average day's, and in all.
_DAYS_AHEAD = 14
_LONG_STEPS = 150_000
_DRAWS, _CONFIDENCE = 1000, 0.95

Counts = NDArray[np.int64]
Parts = NDArray[np.bool_]  # Which of them are meant.


class Record(NamedTuple):
    late_counts: Counts  # By target and day.
    total_pods: float


def day_count(scenario: Scenario) -> int:
    """Up to the last request, since a longer window adds nothing to learn from."""
    return round(int(scenario.arrivals.times_ms[-1]) / DAY_MS)


def busy_days(scenario: Scenario) -> NDArray[np.intp]:
    """The days, from time 0, with enough requests to say anything of a policy."""
    counts = np.bincount(scenario.arrivals.times_ms // DAY_MS)
    return np.flatnonzero(counts >= max(_IDLE_SHARE * counts.mean(), _FEWEST_A_DAY))


class History:
    """The parts are runs of whole days, about a week each, with equally many busy ones."""

    def __init__(self, model: Model, scenario: Scenario, interrupt: Interrupt) -> None:
        self.model, self.scenario, self.interrupt = model, scenario, interrupt
        busy = busy_days(scenario)
        self.part_count = min(max(round(len(busy) / 7), FEWEST_PARTS), _MOST_PARTS)
        self.first_days = busy[np.arange(self.part_count) * len(busy) // self.part_count]
        self.first_days[0] = 0
        self._part_of_day = self.first_days.searchsorted(np.arange(busy[-1] + 1), "right") - 1
        times_ms = scenario.arrivals.times_ms
        self._firsts = np.append(times_ms.searchsorted(self.first_days * DAY_MS), len(times_ms))
        self._request_counts = self._by_day(times_ms)
        self.all_parts = np.ones(self.part_count, bool)
        self.all_but_one: list[Parts] = list(~np.eye(self.part_count, dtype=bool))
        self._records: dict[Sizing, Record] = {}
        self._simulated: list[Sizing] = []  # Threads may append, but not add.

    @property
    def simulation_count(self) -> int:
        return len(set(self._simulated))

    @property
    def is_long(self) -> bool:
        """Then a run in a cluster is dear, and says enough for fewer to do."""
        return self.scenario.capacity.needs_margin and step_count(self.scenario) > _LONG_STEPS

    def run(self, sizing: Sizing) -> Simulation:
        self._simulated.append(sizing)
        return self.model.simulate(self.scenario, sizing, self.interrupt)

    def record(self, sizing: Sizing) -> Record:
        if sizing not in self._records:
            simulation = self.run(sizing)
            times_ms, latencies_ms = self.scenario.arrivals.times_ms, simulation.latencies_ms
            late_counts = [
                self._by_day(times_ms[latencies_ms > target.max_latency_ms])
                for target in self.scenario.targets
            ]
            total_pods = simulation.verdict.outcome.total_pods
            self._records[sizing] = Record(np.array(late_counts), total_pods)
        return self._records[sizing]

    def holds(self, sizing: Sizing, parts: Parts) -> bool:
        days = parts[self._part_of_day]
        return self._meets(self.record(sizing).late_counts[:, days], self._request_counts[days])

    def holds_in_turn(self, sizings: Sequence[Sizing], steadily: bool) -> bool:
        """Over the whole history, if each part has its own sizing."""
        late_counts = self._late_in_turn(sizings)
        each = zip(self.scenario.targets, late_counts, strict=True)
        return self._meets(late_counts, self._request_counts) and (
            not steadily or all(is_steady(*pair, self._request_counts) for pair in each)
        )

    def late_shares_in_turn(self, sizings: Sequence[Sizing]) -> tuple[float, ...]:
        return tuple(
            (self._late_in_turn(sizings).sum(axis=1) / self._request_counts.sum()).tolist()
        )

    def saving_by_chance(self, constant: Buffers) -> float:
        """What it would save to run the next smaller buffers at random times, as targets allow."""
        strides, own = self.scenario.strides, self.record(constant)
        count, late = len(self.scenario.arrivals), own.late_counts.sum(axis=1)
        spare = np.array([target.allowed_late(count) for target in self.scenario.targets]) - late
        savings = [0.0]
        for less in ((strides.active, 0), (0, strides.standby)):
            smaller = Buffers(constant.active - less[0], constant.standby - less[1])
            if smaller.standby >= 0 and smaller.active >= self.scenario.least_active:
                other = self.record(smaller)
                share = np.min(spare / (other.late_counts.sum(axis=1) - late).clip(min=1e-9))
                savings.append(float(share.clip(0, 1)) * (own.total_pods - other.total_pods))
        return max(savings)

    def judge_in_turn(self, sizings: Sequence[Sizing]) -> tuple[Verdict, Stretch | None]:
        """The same in full, and the worst hour."""
        scenario, capacity = self.scenario, self.scenario.capacity
        latencies_ms, pod_ms, most = [], [], Buffers(0, 0)
        days = [*self.first_days.tolist(), None]
        for part, sizing in enumerate(sizings):
            if not part or sizing != sizings[part - 1]:
                found = self.model.simulate(scenario, sizing, self.interrupt, DAY_MS)
            assert found.pod_ms is not None
            latencies_ms.append(found.latencies_ms[self._firsts[part] : self._firsts[part + 1]])
            pod_ms.append(found.pod_ms[days[part] : days[part + 1]].sum(axis=0, dtype=float))
            most = Buffers(*map(max, most, found.verdict.outcome.buffers))
        pods = PodStates(*(np.sum(pod_ms, axis=0) / scenario.window_ms).tolist())
        overhead = sum(pods._replace(serving=0, suspended=pods.suspended * capacity.standby_cost))
        all_ms = np.concatenate(latencies_ms)
        latencies = ListedLatencies.of(all_ms, capacity.active_latency_ms, self.interrupt)
        verdict = verdict_at_cost(scenario, most, latencies, pods.serving, overhead)
        return verdict, find_incidents(scenario, most, all_ms, self.interrupt).worst_hour

    def _late_in_turn(self, sizings: Sequence[Sizing]) -> Counts:
        return np.choose(self._part_of_day, [self.record(each).late_counts for each in sizings])

    def _meets(self, late_counts: Counts, request_counts: Counts) -> bool:
        count = int(request_counts.sum())
        allowed = [max(target.allowed_late(count), 0) for target in self.scenario.targets]
        return bool(np.all(late_counts.sum(axis=1) <= allowed))

    def _by_day(self, times_ms: Milliseconds) -> Counts:
        later_starts_ms = np.arange(1, len(self._part_of_day)) * DAY_MS
        return np.diff(times_ms.searchsorted(later_starts_ms), prepend=0, append=len(times_ms))


def is_steady(target: Target, late_counts: Counts, request_counts: Counts) -> bool:
    """Whether the next weeks are unlikely to miss by much, to judge from how these days differ.

    A target can be met only because busy days outweigh quiet ones on which most are late.
    """
    known = len(request_counts)
    # Fewer days are drawn than lie ahead, since the known ones are only a sample too.
    drawn = math.ceil(1 / (1 / _DAYS_AHEAD + 1 / known))
    days = np.random.default_rng(0).integers(known, size=(_DRAWS, drawn))
    shares = late_counts[days].sum(axis=1) / request_counts[days].sum(axis=1).clip(min=1)
    return bool(np.mean(shares <= target.near_miss_share) >= _CONFIDENCE)
