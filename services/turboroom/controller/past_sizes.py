"""What is assumed of the buffers before the controller saw them. Nothing here has an effect."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import zip_longest

from msgspec import structs

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller.advice import DAY, DISAGREES, Advice
from turboroom.controller.store.sizes import SizeChange
from turboroom.kube.times import format_time

# With so much, the check against history has enough pods without any assumption.
_ENOUGH_SECONDS = 2 * DAY


def assumed(
    seen: Sequence[SizeChange], first_balloon: float | None, traffic: pb.Traffic
) -> list[SizeChange]:
    """The first sizes that were seen held all along, or since the buffer had its first pod."""
    start = traffic.start_time.ToMilliseconds() / 1000
    last_pod = start + _last_request_ms(traffic) / 1000
    if not seen or not max(start, last_pod - _ENOUGH_SECONDS) < seen[0][0]:
        return []
    first_seen, sizes = seen[0]
    if not first_balloon or first_balloon <= start or not sizes.active:
        return [(start, sizes)]
    return [(start, sizes._replace(active=0)), (min(first_balloon, first_seen), sizes)]


def _last_request_ms(traffic: pb.Traffic) -> int:
    background = {number for number, kind in enumerate(traffic.kinds) if kind.background}
    arrivals = zip_longest(traffic.arrivals.time_ms, traffic.arrivals.kind, fillvalue=0)
    return max(time_ms for time_ms, kind in arrivals if kind not in background)


def owning_up_to(guesses: Sequence[SizeChange], advice: Advice) -> Advice:
    """The optimizer took them for facts, and so blames a setting if it disagrees."""
    if not guesses:
        return advice
    sizes = " and ".join(f"{each.active:,} from {format_time(since)}" for since, each in guesses)
    summary = advice.summary
    settings = (*summary.settings, f"Active buffer in the past: {sizes} (assumed)")
    message = summary.trust_message
    if summary.trust == DISAGREES:
        message = (
            f"the active buffer's past size is assumed to be {sizes}; if that is wrong, this "
            f"passes once the controller has seen the buffer for 2 days. Otherwise: {message}"
        )
    summary = structs.replace(summary, settings=settings, trust_message=message)
    return replace(advice, summary=summary)
