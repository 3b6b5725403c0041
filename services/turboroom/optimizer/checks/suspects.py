"""Which setting best explains why the model disagrees with the history.

It changes one setting at a time, and names the change that brings the model nearest.
"""

from collections.abc import Iterator
from typing import NamedTuple

from turboroom.optimizer.checks.replay import Replay, distance
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.plan import HistoryCheck, Suspect
from turboroom.optimizer.domain.policy import Sizing, Steps
from turboroom.optimizer.domain.question import Past
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.domain.settings import SCALE_UP
from turboroom.runtime.durations import DAY_MS, format_range

# A change explains the difference if it leaves no more than this share of it.
_EXPLAINED = 0.6
# A later guess displaces an earlier one only if it leaves no more than this share of its rest.
_CLEARLY_BETTER = 0.5


class _Guess(NamedTuple):
    field: str
    change: str
    capacity: Capacity
    buffers: Sizing


def likeliest(
    replay: Replay, past: Past, measured: set[str], check: HistoryCheck, run_count: int
) -> Suspect | None:
    """Buffers that the history itself shows come before any guess. No measured field is doubted."""
    capacity = replay.scenario.capacity

    def best_of(group: list[_Guess], to_beat: float) -> Suspect | None:
        best: Suspect | None = None
        for done, guess in enumerate(group, 1):
            result = replay.check(guess.capacity, guess.buffers, run_count)
            bar = _CLEARLY_BETTER if best and best.field != guess.field else 1
            if distance(result) < bar * to_beat:
                best, to_beat = Suspect(guess.field, guess.change, result.agrees), distance(result)
            replay.work.on_progress(done / len(group))
        return best

    if isinstance(seen := past.overruled, Buffers | Steps):
        count = (seen.most if isinstance(seen, Steps) else seen).active
        change = f"the history's own balloons, a buffer of {count:,},"
        if suspect := best_of([_Guess("current", change, capacity, seen)], distance(check)):
            return suspect
    if replay.observed.shares_nodes:  # The other pods are likelier than any guess.
        return None
    guesses = [each for each in _guesses(capacity, past.buffers) if each.field not in measured]
    return best_of(guesses, _EXPLAINED * distance(check))


def _guesses(capacity: Capacity, buffers: Sizing) -> Iterator[_Guess]:
    """From the setting that people most often have wrong."""
    for factor in (2, 1.5, 3, 0.67, 0.5) if capacity.scale_up_range_ms[1] < DAY_MS else ():
        other = capacity.with_scale_up_times(factor)
        if not other.has_standby_tier or other.scale_up_latency_ms >= other.resume_range_ms[1]:
            change = f"scale-ups of {format_range(other.scale_up_range_ms)}"
            yield _Guess(SCALE_UP, change, other, buffers)
    if isinstance(buffers, Buffers):
        # A CapacityBuffer leaves no balloons, so it may be of any size.
        unseen = [nodes * capacity.pods_bought_together for nodes in (1, 2, 4, 8)]
        counts = [0, buffers.active // 2, 2 * buffers.active] if buffers.active else unseen
        for active in dict.fromkeys(count for count in counts if count <= MAX_BUFFER_PODS):
            change = f"a buffer of {active:,} today"
            yield _Guess("current", change, capacity, buffers._replace(active=active))
    for variation in capacity.guesses():
        yield _Guess(*variation, buffers)
