"""Whether a few bursts decide the size of a plan. If so, the next ones may well be larger."""

import numpy as np

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.incidents import spell_starts
from turboroom.optimizer.domain.scenario import Buffers, Scenario, Target
from turboroom.optimizer.models.interface import Model, Simulation

HANDFUL = 5
_MOST_HALVINGS = 3


def deciding_bursts(
    model: Model, scenario: Scenario, best: Buffers, interrupt: Interrupt
) -> int | None:
    """The buffers are halved until they miss a target. None if it takes more than a handful."""
    smaller = best
    for _ in range(_MOST_HALVINGS):
        if not any(smaller):
            break
        smaller = Buffers(smaller.active // 2, smaller.standby // 2)
        simulation = model.simulate(scenario, smaller, interrupt)
        if missed := simulation.verdict.missed:
            count = max(_spells_to_excuse(scenario, simulation, each.target) for each in missed)
            return count if count <= HANDFUL else None
    return None


def _spells_to_excuse(scenario: Scenario, simulation: Simulation, target: Target) -> int:
    """The fewest spells of late requests without which the target would be met."""
    late = scenario.arrivals.times_ms[simulation.latencies_ms > target.max_latency_ms]
    sizes = np.diff(spell_starts(late, scenario.capacity), append=len(late))
    too_many = len(late) - target.allowed_late(len(scenario.arrivals))
    return int(np.searchsorted(np.cumsum(np.sort(sizes)[::-1]), too_many)) + 1
