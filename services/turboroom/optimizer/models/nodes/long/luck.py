"""Looks beside the frontier for buffers that are cheaper and, by luck, still valid."""

import math
import statistics

from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.nodes.long.trials import Trials
from turboroom.optimizer.search.contour import cheapest

_SAVING = 0.004  # Of the best plan's cost.
_ROUND = 6
_MOST_MISSES = 36
# Luck is given up once the nearest miss is so many times further from valid than from the median.
_HOPELESS = 1.5


def try_for_luck(trials: Trials) -> None:
    misses: list[float] = []  # Since the best last changed.
    while _has_hope(misses):
        best = cheapest(trials.valid)
        cost = trials.valid[best] * (1 - _SAVING)
        cheaper = [point for point, total in trials.total_pods.items() if total <= cost]
        nearest = min(cheaper, key=lambda point: max(trials.lateness[point]), default=best)
        around = _at_cost(cost, nearest if misses else best, trials)
        points = [point for point in around if point not in trials.verdicts][:_ROUND]
        if not points:
            return
        trials.run(points)
        misses += [max(trials.lateness[point]) for point in points]
        if cheapest(trials.valid) != best:
            misses = []


def _has_hope(misses: list[float]) -> bool:
    if not misses:
        return True
    scatter = statistics.median_high(misses) - min(misses)
    return len(misses) < _MOST_MISSES and min(misses) - 1 <= _HOPELESS * scatter


def _at_cost(cost: float, centre: Buffers, trials: Trials) -> list[Buffers]:
    """Buffers that should cost just under so much, at all scales of distance from the centre."""
    per_active, per_standby = _slopes(centre, trials)
    slots, found = trials.pods_per_node, []
    steps = [0, slots, 1, 2 * slots, 4 * slots, slots // 2, 8 * slots, 3 * slots, 2, 6 * slots]
    for step in [*steps, 16 * slots, 3, 12 * slots, 5 * slots]:
        for standby in (centre.standby - step, centre.standby + step):
            within = min(max(standby, 0), trials.most.standby)
            room = cost - trials.total_pods[centre] - per_standby * (within - centre.standby)
            if (active := centre.active + math.floor(room / per_active)) >= 0:
                found.append(Buffers(min(active, trials.most.active), within))
    return list(dict.fromkeys(found))


def _slopes(centre: Buffers, trials: Trials) -> tuple[float, float]:
    """What an active and a standby pod cost, by least squares that favour the near trials."""
    # A faint start at 1 and 0.1 settles what the trials leave open.
    aa, ss, both, a_cost, s_cost = 1e-3, 1e-3, 0.0, 1e-3, 1e-4
    for point, total in trials.total_pods.items():
        a, s = point.active - centre.active, point.standby - centre.standby
        far = 1 + (a * a + s * s) / (2 * trials.pods_per_node) ** 2
        weight, cost = 1 / (far * far), total - trials.total_pods[centre]
        aa, ss, both = aa + weight * a * a, ss + weight * s * s, both + weight * a * s
        a_cost, s_cost = a_cost + weight * a * cost, s_cost + weight * s * cost
    determinant = aa * ss - both * both
    per_active = (a_cost * ss - s_cost * both) / determinant
    return max(per_active, 0.1), (s_cost * aa - a_cost * both) / determinant
