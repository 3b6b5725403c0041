"""How long it takes from a node's order until it takes pods.

A pod's wait understates this, since the node may have been ordered for an earlier pod or for a
balloon. So the autoscaler's own sum is done again: the waiting pods need so many nodes, less those
on their way. The n-th node to arrive is set against the moment at which n were first needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS
from turboroom.traces.measure.estimates import Spread, Times, Unknown, sum_between
from turboroom.traces.measure.pool import LONGEST_SCALE_UP_SECONDS, Node, Pool

_LEAST_SAMPLES = 3
_MOST_SAMPLES = 2000
_MOST_UNEXPLAINED_SHARE = 1 / 5
_WIDEST_HALF = 0.8  # Of the mean: the slowest takes nine times as long as the quickest.
# An arrival that is known only to lie within so many seconds still gives a sample.
_MOST_DOUBT_SECONDS = 30


class HiddenDemand(Unknown):
    """Nodes came for pods that the history does not show."""


class _Arrival(NamedTuple):
    time: float
    is_timed: bool  # If not, the time is only the latest possible.
    registered: float
    slots: float = 0  # What it was ordered for.


def scale_up_time(pool: Pool, slots: int | None, spreads: bool, interrupt: Interrupt) -> Spread:
    """With no `slots`, nodes or pods differ, and a node counts for the waiting pods it took."""
    arrivals = sorted(_arrivals(pool, spreads))
    rooms = np.array([slots or each.slots for each in arrivals])
    needs = _needs(pool, np.array([each.time for each in arrivals]), rooms)
    arrivals = arrivals[-_MOST_SAMPLES:]
    interrupt.check()

    # An order may have been met by a node that no pod used. Its need must not go to a later node.
    rough = [_seconds_needed(need, LONGEST_SCALE_UP_SECONDS) for need in needs]
    usual = float(np.median([*filter(None, rough)] or [0]))
    needed = [_seconds_needed(need, 2 * usual) for need in needs]
    # The others were on their way, or asleep, before any pod needed them.
    explained = [
        (arrival, seconds)
        for arrival, seconds in zip(arrivals, needed, strict=True)
        if seconds > usual / 3 and arrival.time - seconds <= arrival.registered
    ]
    others = len(arrivals) - len(explained)
    if len(arrivals) >= _LEAST_SAMPLES and others > _MOST_UNEXPLAINED_SHARE * len(arrivals):
        raise HiddenDemand(
            f"{others:,} of {len(arrivals):,} new nodes came with no pod waiting for them, as for "
            "a CapacityBuffer, or for balloons that it lacks"
        )
    timed = [(arrival.time, seconds) for arrival, seconds in explained if arrival.is_timed]
    if len(timed) < _LEAST_SAMPLES:
        raise Unknown("it shows too few new nodes that pods were waiting for")
    times, seconds = np.array(timed).T
    orders, seconds = times - seconds, np.maximum(seconds - HALF_A_LOOP_SECONDS, 1)
    if slots:
        return _as_range(orders, seconds)
    # Which pods a node came for is then a guess, whose errors widen the tails. In an even range,
    # the quartiles lie half way to the ends.
    first, median, third = np.percentile(seconds, [25, 50, 75]).tolist()
    return Spread(max(2 * first - median, 1), median, 2 * third - median, len(seconds))


def _arrivals(pool: Pool, spreads: bool) -> list[_Arrival]:
    new = [node for node in pool.nodes if node.is_new]
    lags = [
        node.stays[0].since - node.record.created
        for node in new
        if node.record and node.record.created and node.stays[0].wait > NO_WAIT_SECONDS
    ]
    usual_lag = float(np.median(lags)) if lags else None
    # A scheduler that spreads takes an empty node at once, so none was there at these times.
    passed_over = np.sort([stay.since for node in pool.nodes for stay in node.stays[1:]])

    def arrival(node: Node) -> _Arrival:
        first, record = node.stays[0], node.record
        registered = (record and record.created) or math.inf
        if first.wait > NO_WAIT_SECONDS:
            at_once = (each for each in node.stays if each.since <= first.since + NO_WAIT_SECONDS)
            taken = sum(each.slots for each in at_once if each.wait > NO_WAIT_SECONDS)
            return _Arrival(first.since, True, registered, taken)
        # The lag comes first: a scrape sees readiness late, and a ready node may still be tainted.
        if registered < math.inf and usual_lag is not None:
            return _Arrival(min(registered + usual_lag, first.since), True, registered)
        if record and record.ready:
            return _Arrival(min(record.ready, first.since), True, registered)
        before = passed_over[: np.searchsorted(passed_over, first.since)]
        if spreads and len(before) and first.since - before[-1] <= _MOST_DOUBT_SECONDS:
            return _Arrival((before[-1] + first.since) / 2, True, registered)
        return _Arrival(first.since, False, registered)

    return list(map(arrival, new))


def _needs(pool: Pool, arrivals: Times, rooms: Times) -> NDArray[np.bool_]:
    """For each of the last nodes: whether it was needed 1, 2, 3 and so on seconds before."""
    waits = [each for each in pool.stays if each.wait > NO_WAIT_SECONDS and each.since > pool.start]
    ends = np.array([stay.since for stay in waits])
    starts = ends - [stay.wait for stay in waits]
    sizes = np.array([stay.slots for stay in waits])
    numbers = np.arange(len(arrivals))[-_MOST_SAMPLES:, None]
    moments = arrivals[numbers] - np.arange(1, LONGEST_SCALE_UP_SECONDS)
    waiting, room_before = sum_between(moments, starts, ends, sizes), np.append(0, rooms.cumsum())
    # The nodes that are ahead of it and still on their way take the first of the waiting pods.
    ahead = room_before[numbers] - room_before[np.searchsorted(arrivals, moments, side="right")]
    found: NDArray[np.bool_] = waiting > ahead + 1e-6
    return found


def _seconds_needed(need: NDArray[np.bool_], most_seconds: float) -> float:
    """Since the first spell of need that reaches into the last `most_seconds`. 0: there is none."""
    edges = np.flatnonzero(np.diff(need, prepend=False, append=False))
    spells = [(near, far) for near, far in edges.reshape(-1, 2).tolist() if near < most_seconds]
    # The autoscaler has more likely than not missed a shorter one.
    return max((far for near, far in spells if far - near >= HALF_A_LOOP_SECONDS), default=0)


def _as_range(orders: Times, seconds: Times) -> Spread:
    """Nodes overtake each other, so pairing them in order keeps the mean but narrows the range.

    The model draws evenly from a range. This finds the one whose draws, paired in the same way,
    vary as much as the samples do.
    """
    mean, orders = float(seconds.mean()), np.sort(orders)
    draws = np.random.default_rng(0).uniform(-1, 1, (20, len(orders)))
    half_widths = np.linspace(0, mean, 30)
    deviations = [
        (np.sort(orders + half * draws) - orders).std(axis=1).mean() for half in half_widths
    ]
    half = float(np.interp(seconds.std(), deviations, half_widths))
    if half > _WIDEST_HALF * mean:
        raise Unknown("its scale-ups differ too much to be of one kind of node")
    # A long tail must not be averaged away.
    high = max(mean + half, float(np.percentile(seconds, 95)))
    return Spread(mean - half, float(np.median(seconds)), high, len(seconds))
