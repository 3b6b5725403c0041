"""Finds the frontier: the least valid standby count for each active count."""

from collections.abc import Callable, Iterable

from turboroom.optimizer.model import Buffers, Outcome

COST_TIE = 1e-9

IsValid = Callable[[Buffers], bool]
OnProgress = Callable[[float], None]


def trace_contour(is_valid: IsValid, most: int, on_progress: OnProgress) -> list[Buffers]:
    """Assumes that more pods never hurt, and that `most` of both kinds is valid."""
    first = _least(lambda active: is_valid(Buffers(active, most)), most, most)
    last = _least(lambda active: is_valid(Buffers(active, 0)), most, most)
    frontier = []
    standby = most
    for active in range(first or 0, most + 1):
        found = _least(lambda s, a=active: is_valid(Buffers(a, s)), standby, most)  # type: ignore[misc]
        if found is not None:
            standby = found
            frontier.append(Buffers(active, standby))
        if found == 0:
            break
        on_progress(len(frontier) / max(len(frontier), (last or most) - (first or 0) + 1))
    return frontier


def _least(holds: Callable[[int], bool], guess: int, most: int) -> int | None:
    """The least count that holds, searched in growing steps from a guess."""
    if not holds(guess):
        return _least(holds, most, most) if guess < most else None
    high, step = guess, 1
    while high >= step and holds(high - step):
        high, step = high - step, step * 2
    low = max(high - step, -1)
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def cheapest(outcomes: Iterable[Outcome]) -> Outcome:
    """Ties go to fewer active, then fewer standby pods."""
    candidates = list(outcomes)
    lowest = min(outcome.total_pods for outcome in candidates)
    tied = [outcome for outcome in candidates if outcome.total_pods <= lowest + COST_TIE]
    return min(tied, key=lambda outcome: outcome.buffers)
