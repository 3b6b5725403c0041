"""Which setting best explains why the model disagrees with the history."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from turboroom.optimizer.checks.replay import Replay, distance
from turboroom.optimizer.domain import settings
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS, MAX_PODS_PER_NODE
from turboroom.optimizer.domain.plan import HistoryCheck, Suspect
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.domain.settings import Origin, Setting
from turboroom.runtime.durations import DAY_MS, MINUTE_MS, format_ms, format_range

# A change explains the difference if it leaves no more than this share of it.
_EXPLAINED = 0.6
# A later guess displaces an earlier one only if it leaves no more than this share of its rest.
_CLEARLY_BETTER = 0.5


class _Guess(NamedTuple):
    field: str
    change: str
    cluster: Cluster
    buffers: Sizing


def likeliest(
    replay: Replay, buffers: Sizing, known: Sequence[Setting], check: HistoryCheck, run_count: int
) -> Suspect | None:
    """A given figure that the history itself contradicts comes before any guess."""
    contradicted = [
        _Guess(each.field, f"the measured {found.value}", found.cluster, buffers)
        for each in known
        if (found := each.contradiction)
    ]
    measured = {each.field for each in known if each.origin is Origin.MEASURED}
    guesses = [
        each for each in _guesses(replay.scenario.cluster, buffers) if each.field not in measured
    ]

    def tried(guess: _Guess) -> HistoryCheck:
        return replay.check(
            replace(replay.scenario, cluster=guess.cluster), guess.buffers, run_count
        )

    def best_of(group: list[_Guess], to_beat: float, bar_for_others: float) -> Suspect | None:
        best: Suspect | None = None
        for done, guess in enumerate(group, 1):
            result = tried(guess)
            bar = bar_for_others if best and best.field != guess.field else 1
            if distance(result) < bar * to_beat:
                best, to_beat = Suspect(guess.field, guess.change, result.agrees), distance(result)
            replay.work.on_progress(done / len(group))
        return best

    suspect = best_of(contradicted, distance(check), 1)
    if suspect or replay.observed.shares_nodes:  # Then the other pods are likelier than any guess.
        return suspect
    return best_of(guesses, _EXPLAINED * distance(check), _CLEARLY_BETTER)


def _guesses(cluster: Cluster, buffers: Sizing) -> Iterator[_Guess]:
    """From the setting that people most often have wrong."""
    for factor in (2, 1.5, 3, 0.67, 0.5) if cluster.scale_up_range_ms[1] < DAY_MS else ():
        other = cluster.with_scale_up_times(factor)
        # The older models need a resume to be the quicker.
        if other.autoscaler or other.scale_up_latency_ms >= other.resume_range_ms[1]:
            yield _Guess(settings.SCALE_UP, format_range(other.scale_up_range_ms), other, buffers)
    if isinstance(buffers, Buffers):
        yield from _other_buffers(cluster, buffers)
    if not cluster.autoscaler or not cluster.nodes:
        return
    delay_ms, slots = cluster.nodes.scale_down_delay_ms, cluster.nodes.pods_per_node
    for ms in (0, 2 * MINUTE_MS, 10 * MINUTE_MS, 30 * MINUTE_MS):
        if ms != delay_ms:
            other = cluster.with_nodes(scale_down_delay_ms=ms)
            yield _Guess(settings.SCALE_DOWN_DELAY, format_ms(ms), other, buffers)
    for count in (slots // 2, 2 * slots):
        if 1 <= count <= MAX_PODS_PER_NODE:
            other = cluster.with_nodes(pods_per_node=count)
            yield _Guess(settings.PODS_PER_NODE, f"{count:,}", other, buffers)
    placement = cluster.autoscaler.placement.other
    other = cluster.with_rules(placement=placement)
    yield _Guess(settings.PLACEMENT, placement.value, other, buffers)


def _other_buffers(cluster: Cluster, buffers: Buffers) -> Iterator[_Guess]:
    for active in dict.fromkeys([0, buffers.active // 2, max(2 * buffers.active, 1)]):
        if active != buffers.active and active <= MAX_BUFFER_PODS:
            yield _Guess("current", f"{active:,} active", cluster, buffers._replace(active=active))
