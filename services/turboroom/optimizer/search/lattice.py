"""The search for a cluster with short traffic, where both cost and validity are noisy.

More buffer can hurt here, so nothing is inferred from a neighbour. A lattice of candidates gets
one draw each. Then, from the cheapest up, each races the best so far: it gets more draws until it
is clearly invalid, is clearly dearer, or has had them all. The lattice is then made finer around
the best. Most such traffic affords a lattice that holds every pair of buffers from the start.

Once there is a plan, two shortcuts apply. The end of a row is left out after a stretch that is
clearly dearer and still rising. And so is the race of a candidate whose first draw is far worse
than the worst draw of that plan.
"""

import math
import statistics
from collections.abc import Callable, Sequence
from itertools import pairwise

from opentelemetry import trace

from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers, Runs, step_count
from turboroom.optimizer.models.work import OnProgress, part_of
from turboroom.optimizer.search.contour import spread
from turboroom.optimizer.search.draws import DrawEvaluator, Tally
from turboroom.optimizer.search.grid import counts_to_try

_LATTICE_STEPS = 4_000_000  # What the first draws of one lattice may take.
_LEAST_LINES = 9, 5  # Of a lattice without standby pods, and on each axis of one with them.
_STANDARD_ERRORS = 3  # By which a candidate must be dearer to be given up.
_TOLERANCE = 0.0025  # A saving of less than this share of the overhead is not looked for.
_STRETCH = 6  # Points of a row.
_FAR_WORSE = 1.3  # Times the strain.
_MOST_MOVES = 3  # Of a lattice, before it is made finer.

_tracer = trace.get_tracer(__name__)


def search_lattices(
    evaluator: DrawEvaluator, most: Buffers, runs: Runs, on_progress: OnProgress
) -> None:
    """What it finds is in the evaluator."""
    steps, strides = step_count(runs.first), runs.first.strides
    actives, standbys = counts_to_try(most, strides)
    point_count, middle = _LATTICE_STEPS // steps, 0.3 if most.standby else 1
    with _tracer.start_as_current_span("search.lattice"):
        lines = max(point_count, _LEAST_LINES[0]), 1
        alone = _zoom(evaluator, (actives, [0]), lines, None, part_of(on_progress, 0, middle))
        if most.standby:
            across = max(min(len(standbys), math.isqrt(point_count)), _LEAST_LINES[1])
            lines = max(point_count // across, _LEAST_LINES[1]), across
            _zoom(evaluator, (actives, standbys), lines, alone, part_of(on_progress, middle, 1))


def _zoom(
    evaluator: DrawEvaluator,
    axes: tuple[Sequence[int], Sequence[int]],
    lines: tuple[int, int],
    known: Verdict | None,
    on_progress: OnProgress,
) -> Verdict | None:
    """The best in ever finer lattices of so many lines. `known` is an earlier search's."""
    spans = [(0, len(axis) - 1) for axis in axes]  # As places on the axes.
    best: Verdict | None = None
    moves, widest = 0, max(map(len, axes))
    while True:
        places = [_lines_within(*span, count) for span, count in zip(spans, lines, strict=True)]
        rows = [[Buffers(axes[0][a], axes[1][s]) for a in places[0]] for s in places[1]]
        before, best = best, _race_rows(evaluator, rows, best, known)
        if not best:
            return None
        gaps = [max((b - a for a, b in pairwise(each)), default=0) for each in places]
        centre = [axis.index(count) for axis, count in zip(axes, best.outcome.buffers, strict=True)]
        is_at_an_edge = best is not before and any(
            at in span and 0 < at < len(axis) - 1
            for at, span, axis in zip(centre, spans, axes, strict=True)
        )
        moves = moves + 1 if is_at_an_edge and moves < _MOST_MOVES else 0
        if moves:
            reaches = [(high - low + 1) // 2 for low, high in spans]
        elif max(gaps) <= max(1, _TOLERANCE * best.outcome.overhead_pods / _stride(axes[0])):
            return best
        else:
            # The span at least halves, but keeps as much of its surroundings as the lines allow.
            reaches = [
                max(gap, min(count // 2, (high - low) // 4))
                for gap, count, (low, high) in zip(gaps, lines, spans, strict=True)
            ]
            on_progress(1 - math.log(max(gaps)) / math.log(widest))
        spans = [
            (max(at - reach, 0), min(at + reach, len(axis) - 1))
            for at, reach, axis in zip(centre, reaches, axes, strict=True)
        ]


def _stride(counts: Sequence[int]) -> int:
    return counts[1] - counts[0] if len(counts) > 1 else 1


def _lines_within(low: int, high: int, count: int) -> list[int]:
    return sorted({low, *spread(low, high, count - 2), high})


def _race_rows(
    evaluator: DrawEvaluator, rows: list[list[Buffers]], best: Verdict | None, known: Verdict | None
) -> Verdict | None:
    """The cheapest valid one of these and `best`. Each row is by rising active pods."""
    points: list[Buffers] = []
    while rows:
        new = [point for row in rows for point in row[:_STRETCH]]
        evaluator.draw(dict.fromkeys(new, 1))
        points += new
        if not (best or known) and all(evaluator.tallies[point].strain <= 1 for point in new):
            best, points = _race(evaluator, points, None, None), []
        rows = [
            row[_STRETCH:]
            for row in rows
            if row[_STRETCH:] and not _ends_its_row(evaluator, row[:_STRETCH], known or best)
        ]
    return _race(evaluator, points, best, known)


def _ends_its_row(evaluator: DrawEvaluator, stretch: list[Buffers], plan: Verdict | None) -> bool:
    tallies = [evaluator.tallies[point] for point in stretch]
    is_rising = tallies[-1].total_pods[0] > tallies[0].total_pods[0]
    return is_rising and not any(map(_may_be_cheaper_than(evaluator, plan), tallies))


def _race(
    evaluator: DrawEvaluator, points: list[Buffers], best: Verdict | None, known: Verdict | None
) -> Verdict | None:
    """The cheapest valid one of these and `best`. Each has had a draw."""
    may_be_cheaper, tallies = _may_be_cheaper_than(evaluator, best), evaluator.tallies
    most_strain = math.inf
    if plan := known or best:
        most_strain = _FAR_WORSE * max(tallies[plan.outcome.buffers].worst_strain, 1)

    def is_hopeful(tally: Tally) -> bool:
        most_missed = 2 + 2 * evaluator.spare_count * tally.draw_count / evaluator.draw_count
        may_hold = tally.missed_count <= most_missed and tally.strain <= most_strain
        return may_hold and may_be_cheaper(tally)

    for point in sorted(points, key=lambda point: (tallies[point].total_pods[0], point)):
        evaluator.race([point], is_hopeful)
        verdict = tallies[point].verdict
        is_cheaper = verdict and (not best or verdict.outcome.total_pods < best.outcome.total_pods)
        if verdict and verdict.is_safe and is_cheaper:
            best, may_be_cheaper = verdict, _may_be_cheaper_than(evaluator, verdict)
    return best


def _may_be_cheaper_than(evaluator: DrawEvaluator, best: Verdict | None) -> Callable[[Tally], bool]:
    if not best:
        return lambda _: True
    costs = evaluator.tallies[best.outcome.buffers].total_pods
    deviation = math.sqrt(2) * statistics.pstdev(costs)  # Of a difference.

    def may_be_cheaper(tally: Tally) -> bool:
        count, share = tally.draw_count, tally.draw_count / evaluator.draw_count
        excess = (sum(tally.total_pods) - sum(costs[:count])) / count
        doubt = _STANDARD_ERRORS * deviation * math.sqrt((1 - share) / count)
        return excess < doubt - _TOLERANCE * best.outcome.overhead_pods

    return may_be_cheaper
