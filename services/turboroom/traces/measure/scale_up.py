"""How long it takes from a node's order until it takes pods.

A NodeClaim gives the order's time. Without one, a pod's wait understates the scale-up, since the
node may have been ordered for an earlier pod or for a balloon. So the autoscaler's own sum is done
again: the waiting pods need so many nodes, less those on their way. The n-th node to arrive is set
against the moment at which n were first needed.
"""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import BATCH_SECONDS, HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS
from turboroom.kube.lives import Autoscaler
from turboroom.traces.census.codes import Mask, Places, Times
from turboroom.traces.measure.estimates import Spread, Unknown, spread_of, sum_between
from turboroom.traces.measure.orders import seconds_since_need
from turboroom.traces.measure.pool import LONGEST_SCALE_UP_SECONDS, Pool

_LEAST_SAMPLES = 3
_MOST_SAMPLES = 2000
_MOST_UNEXPLAINED_SHARE = 1 / 5
_WIDEST_HALF = 0.8  # Of the mean: the slowest takes nine times as long as the quickest.
# An arrival that is known only to lie within so many seconds still gives a sample.
_MOST_DOUBT_SECONDS = 30
_REACTION_SECONDS: dict[Autoscaler | None, float] = {
    Autoscaler.KARPENTER: BATCH_SECONDS,
    Autoscaler.GKE: 0,
}


class HiddenDemand(Unknown):
    """Nodes came for pods that the history does not show."""


class _Arrivals(NamedTuple):
    """Of the new nodes, by rising time."""

    node: Places
    time: Times
    is_timed: Mask  # If not, the time is only the latest possible.
    registered: Times
    slots: Times  # What it was ordered for.


def from_orders(pool: Pool) -> Spread | None:
    arrivals = _arrivals(pool, spreads=False)
    seconds = arrivals.time - pool.node_times["ordered"][arrivals.node]
    seconds = seconds[arrivals.is_timed & (seconds > 0)]
    return _as_seen(seconds) if len(seconds) >= _LEAST_SAMPLES else None


def scale_up_time(pool: Pool, slots: int | None, spreads: bool, interrupt: Interrupt) -> Spread:
    """With no `slots`, nodes or pods differ, and the sum gives only a first idea."""
    arrivals = _arrivals(pool, spreads)
    needs = _needs(pool, arrivals.time, np.full(len(arrivals.time), slots or arrivals.slots))
    interrupt.check()
    # An order may have been met by a node that no pod used. Its need must not go to a later node.
    rough = [_seconds_needed(need, LONGEST_SCALE_UP_SECONDS) for need in needs]
    usual = float(np.median([*filter(None, rough)] or [0]))
    reaction = _REACTION_SECONDS.get(pool.autoscaler, HALF_A_LOOP_SECONDS)
    if slots or not usual or not all(pool.rooms[node] for node in arrivals.node):
        seconds = np.array([_seconds_needed(need, 2 * usual) for need in needs])
        sampled = np.arange(len(arrivals.node))[-_MOST_SAMPLES:]
    else:
        sampled, seconds = seconds_since_need(pool, arrivals.node, arrivals.time, usual, reaction)
    times = arrivals.time[sampled]

    # The others were on their way, or asleep, before any pod needed them.
    is_explained = (seconds > usual / 3) & (times - seconds <= arrivals.registered[sampled])
    others = int(np.count_nonzero(~is_explained))
    if len(times) >= _LEAST_SAMPLES and others > _MOST_UNEXPLAINED_SHARE * len(times):
        raise HiddenDemand(
            f"{others:,} of {len(times):,} new nodes came with no pod waiting for them, as for "
            "a CapacityBuffer, or for balloons that it lacks"
        )
    is_sample = is_explained & arrivals.is_timed[sampled]
    if np.count_nonzero(is_sample) < _LEAST_SAMPLES:
        raise Unknown("it shows too few new nodes that pods were waiting for")
    return _as_range((times - seconds)[is_sample], np.maximum(seconds[is_sample] - reaction, 1))


def _arrivals(pool: Pool, spreads: bool) -> _Arrivals:
    stays, firsts, created = pool.stays, pool.firsts, pool.node_times["created"]
    was_awaited = firsts.wait > NO_WAIT_SECONDS
    lags = (firsts.since - created)[pool.is_new & was_awaited & ~np.isnan(created)]
    # The lag comes first: a scrape sees readiness late, and a ready node may still be tainted.
    guesses = [created + np.median(lags)] if len(lags) else []
    guesses.append(pool.node_times["ready"])
    if spreads:  # Then the scheduler takes an empty node at once, so none was there at these times.
        passed_over = np.sort(np.append(np.delete(stays.since, pool.edges[:-1]), -math.inf))
        before = passed_over[(np.searchsorted(passed_over, firsts.since) - 1).clip(min=0)]
        is_near = before >= firsts.since - _MOST_DOUBT_SECONDS
        guesses.append(np.where(is_near, (before + firsts.since) / 2, np.nan))
    times = np.where(was_awaited, firsts.since, np.nan)
    for guess in guesses:
        times = np.where(np.isnan(times), guess, times)

    at_once = stays.since <= firsts.since[stays.node] + NO_WAIT_SECONDS
    taken = np.bincount(stays.node, stays.slots * (at_once & (stays.wait > NO_WAIT_SECONDS)))
    is_timed, times = ~np.isnan(times), np.fmin(times, firsts.since)
    new = np.flatnonzero(pool.is_new)
    new = new[np.argsort(times[new], kind="stable")]
    registered = np.nan_to_num(created[new], nan=math.inf)
    return _Arrivals(
        new, times[new], is_timed[new], registered, np.where(was_awaited, taken, 0.0)[new]
    )


def _needs(pool: Pool, arrivals: Times, rooms: Times) -> NDArray[np.bool_]:
    """For each of the last nodes: whether it was needed 1, 2, 3 and so on seconds before."""
    waits = pool.stays.only((pool.stays.wait > NO_WAIT_SECONDS) & (pool.stays.since > pool.start))
    starts, ends, sizes = waits.since - waits.wait, waits.since, waits.slots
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


def _as_seen(seconds: Times) -> Spread:
    """The model draws evenly from a range, which must have the samples' mean and their tail."""
    seen = spread_of(seconds, 2, 98)
    return seen._replace(low=min(max(2 * float(seconds.mean()) - seen.high, seen.low), seen.median))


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
