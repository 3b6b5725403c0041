"""The ends of a search: the verdicts on what it found, or the error if it found nothing."""

from typing import NamedTuple

from turboroom.optimizer.domain.results import TargetResult, Verdict
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.interface import Evaluator
from turboroom.optimizer.search.contour import cheapest
from turboroom.optimizer.search.draws import DrawEvaluator
from turboroom.runtime.errors import WrongState


class Found(NamedTuple):
    frontier: list[Verdict]
    best: Verdict
    active_only: Verdict | None
    is_thinned: bool
    without_margin: Buffers | None = None  # The cheapest that meet the targets in the first run.
    simulation_count: int = 0  # Of those that no evaluator has counted.


def judged(
    evaluator: Evaluator,
    frontier: list[Buffers],
    best: Buffers,
    active_only: Buffers | None,
    is_thinned: bool,
) -> Found:
    wanted = list(dict.fromkeys([*frontier, best, active_only or best]))
    verdicts = dict(zip(wanted, evaluator.verdicts(wanted), strict=True))
    alone = verdicts[active_only] if active_only else None
    return Found([verdicts[point] for point in frontier], verdicts[best], alone, is_thinned)


def from_draws(evaluator: DrawEvaluator) -> Found | None:
    tallies = evaluator.tallies
    if not (valid := [point for point in tallies if evaluator.is_valid(point)]):
        return None
    totals = dict(zip(valid, evaluator.total_pods(valid), strict=True))
    best, alone = cheapest(totals), {each: totals[each] for each in valid if not each.standby}
    active_only = cheapest(alone) if alone else None
    frontier: list[Buffers] = []
    for point in sorted(valid):
        if point in (best, active_only) or not frontier or point.standby < frontier[-1].standby:
            frontier.append(point)
    found = judged(evaluator, frontier, best, active_only, is_thinned=False)
    if_first = {
        point: each.total_pods[0]
        for point, each in tallies.items()
        if each.meets_first_draw and sum(point) <= sum(best)
    }
    return found._replace(without_margin=cheapest(if_first) if if_first else best)


class NoRoomForAMargin(WrongState):
    """The largest buffers meet the targets, but only just."""


def out_of_reach(evaluator: Evaluator, most: Buffers, is_certain: bool = True) -> WrongState:
    """It is certain only if every pair of buffers up to `most` is ruled out."""
    why = f"with {most.active:,} active and {most.standby:,} standby pods"
    if not is_certain:
        why += " (there are too many smaller buffers to try them all)"
    if (verdict := evaluator.verdicts([most])[0]).is_met and not verdict.is_safe:
        return NoRoomForAMargin("TARGET_UNREACHABLE", f"the targets are only just met {why}")
    for index, result in enumerate(verdict.results):
        if not result.met:
            return unreachable(index, result, why, is_certain)
    return WrongState("TARGET_UNREACHABLE", f"too few runs meet all targets at once, even {why}")


def unreachable(index: int, result: TargetResult, why: str, is_certain: bool = True) -> WrongState:
    if is_certain:
        message = f"no buffer reaches {result.target}; the lowest reachable {result}, {why}"
    else:
        message = f"no buffer that was tried reaches {result.target}; {result} {why}"
    return WrongState(
        "TARGET_UNREACHABLE",
        message,
        field=f"targets[{index}].max_latency",
        percentile=f"{result.target.percentile:.12g}",
        reachable_ms=str(result.latency_ms),
    )
