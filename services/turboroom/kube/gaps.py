"""Whether the gaps of a history may hide what a buffer is for."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import pairwise

from turboroom.kube.history import Gap
from turboroom.notices import Entry, Notice, catalogue

WEEK = 7 * 86_400
# Beyond either of these, a weekly peak may never have been seen.
MOST_GAP_SHARE, MOST_UNSEEN_SECONDS = 0.05, 600


def about_holes(holes: Sequence[Gap]) -> list[Notice]:
    """Nobody noticed these, so their true number and length are not known."""
    return [_notice(catalogue.HOLE_IN_HISTORY, holes)] if holes else []


def about_gaps(gaps: Sequence[Gap], since: float, until: float) -> list[Notice]:
    if not (gaps := within(gaps, since, until)):
        return []
    is_short = (
        _seconds(gaps) <= MOST_GAP_SHARE * (until - since)
        and unseen_seconds(gaps, since, until) <= MOST_UNSEEN_SECONDS
    )
    return [_notice(catalogue.SHORT_GAP if is_short else catalogue.GAP_IN_HISTORY, gaps)]


def within(gaps: Sequence[Gap], since: float, until: float) -> list[Gap]:
    """Rising, and apart from each other."""
    found = []
    for gap in sorted(gaps):
        if (start := max(gap.start, since)) < (end := min(gap.end, until)):
            found.append(Gap(start, end))
            since = end
    return found


def _notice(entry: Entry, gaps: Sequence[Gap]) -> Notice:
    longest = max(gaps, key=lambda gap: gap.end - gap.start)
    start = f"{datetime.fromtimestamp(longest.start, UTC):%Y-%m-%d %H:%M} UTC"
    when = catalogue.SEVERAL_GAPS if len(gaps) > 1 else catalogue.ONE_GAP
    return entry(gap_seconds=_seconds(gaps), when=when(gap_count=len(gaps), start=start))


def _seconds(gaps: Sequence[Gap]) -> float:
    return sum(gap.end - gap.start for gap in gaps)


def unseen_seconds(gaps: Sequence[Gap], since: float, until: float) -> float:
    """The time of the week that lies in a gap in each of the history's weeks."""

    def edges(start: float, end: float, step: int) -> Iterator[tuple[float, int]]:
        # A stretch covers a time of the week once for each week's end that it passes.
        yield 0, step * int((end - since) // WEEK - (start - since) // WEEK)
        yield (start - since) % WEEK, step
        yield (end - since) % WEEK, -step

    steps = [*edges(since, until, 1), *(edge for gap in gaps for edge in edges(*gap, -1))]
    week_count, unseen, length = 0, 0.0, min(until - since, WEEK)
    for (time, step), (later, _) in pairwise([*sorted(steps), (length, 0)]):
        week_count += step
        unseen += 0 if week_count else later - time
    return unseen
