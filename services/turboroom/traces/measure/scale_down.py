"""How long an unneeded node stays, and whether its pods are evicted.

Under the Cluster Autoscaler, the delay is the 5th percentile of how long removed nodes had been
unneeded. Under Karpenter, it is the likeliest time since a removed node's last pod came or went,
less the time that validation takes.
"""

import math

import numpy as np

from turboroom.kube.history import HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS, VALIDATION_SECONDS
from turboroom.kube.lives import Autoscaler, PodLife
from turboroom.kube.pod_specs import may_evict
from turboroom.kube.sizes import is_gpu
from turboroom.traces.census.codes import Mask, Places, Times
from turboroom.traces.measure.estimates import Spread, Unknown, spread_of, sum_between
from turboroom.traces.measure.pool import Pool

# With fewer removals, none need have come as early as it could, or have had pods.
SURE_REMOVALS = 5
_REMOVALS_AGAINST_RULES = 20
_DRAINED_SHARE = 0.1  # A few nodes go with their pods in any cluster, as in an upgrade.
_KARPENTER_TURN_SECONDS = 20  # Its loop sleeps, and drops an event soon after another.
_MOST_NODES = 1000
_NOTICE_SECONDS = 5  # From the taint to the deletion.


def evicts_pods(pool: Pool, knows_ends: bool) -> tuple[bool, int]:
    """With the number of samples. The pods' own rules decide, unless the nodes clearly say no."""
    by_rules = _allowed_by_rules(pool)
    try:
        if not knows_ends:
            raise Unknown("it does not show when pods freed their room")
        seen, count = _went_with_pods(pool)
    except Unknown:
        if by_rules is None:
            raise
    else:
        # A disruption budget may protect pods, and a flag of the autoscaler may let it evict more.
        is_clear = count >= _REMOVALS_AGAINST_RULES and not only_when_empty(pool)
        if by_rules is None or (is_clear and seen != by_rules.any()):
            return seen, count
    if by_rules.any() != by_rules.all():
        raise Unknown(f"each pod has its own rule, and {by_rules.mean():.0%} of them can be")
    return bool(by_rules.any()), len(by_rules)


def only_when_empty(pool: Pool) -> bool:
    """Whether Karpenter removed many nodes, and none with a pod, though it could move some."""
    if pool.autoscaler is not Autoscaler.KARPENTER or pool.census.history.lacks_ends:
        return False
    removed, stays = _removed(pool), pool.stays
    is_movable = pool.census.pods.shapes.each(lambda pod: may_evict(Autoscaler.KARPENTER, pod))
    is_drained = stays.until > pool.gone[stays.node] - NO_WAIT_SECONDS
    return (
        len(removed) >= _REMOVALS_AGAINST_RULES
        and is_movable[stays.pod].sum() >= len(removed)
        and not np.isin(removed, stays.node[is_drained]).any()
    )


def _allowed_by_rules(pool: Pool) -> Mask | None:
    def allowed(pod: PodLife) -> bool | None:
        answers = {may_evict(each, pod) for each in Autoscaler if pool.autoscaler in (each, None)}
        return answers.pop() if len(answers) == 1 else None

    shapes, stays = pool.census.pods.shapes.by(allowed), pool.stays
    rules = np.array(shapes.values, float)[shapes.codes[stays.pod]]
    if np.isnan(rules[stays.is_chosen]).mean() > 0.5:
        return None
    return np.asarray(rules[~stays.is_balloon & ~np.isnan(rules)] > 0)


def _went_with_pods(pool: Pool) -> tuple[bool, int]:
    removed, stays = _removed(pool), pool.stays
    is_drained = stays.is_chosen & (stays.until > pool.gone[stays.node] - NO_WAIT_SECONDS)
    count = int(np.isin(removed, stays.node[is_drained]).sum())
    if count >= _drained_at_least(removed) or (not count and len(removed) >= SURE_REMOVALS):
        return count > 0, len(removed)
    raise Unknown("too few nodes were removed to tell")


def scale_down_delay(pool: Pool) -> Spread:
    """Many things keep a node for longer than the delay, so its low end is the estimate."""
    removed = _removed(pool)
    retired = pool.gone - _NOTICE_SECONDS * np.isnan(pool.node_times["retired"])
    if pool.autoscaler is Autoscaler.KARPENTER:
        return _after_the_last_event(pool, removed, retired)
    idle = retired[removed] - _last_needed(pool, removed) - HALF_A_LOOP_SECONDS
    if not len(idle := idle[(idle >= 0) & (idle < math.inf)]):
        raise Unknown("no unneeded node was removed")
    return spread_of(idle, 5, 95)


def _last_needed(pool: Pool, removed: Places) -> Times:
    """Until its last real pod ended, or where pods are evicted, while it was over half full."""
    stays, pods = pool.stays, pool.census.pods
    is_real = ~stays.is_balloon & ~pods.has_role[stays.pod]
    found = np.maximum.reduceat(np.where(is_real, stays.until, -math.inf), pool.edges[:-1])[removed]
    if np.count_nonzero(found > pool.gone[removed] - NO_WAIT_SECONDS) < _drained_at_least(removed):
        return np.asarray(found)
    found[:] = np.nan
    for at, node in list(enumerate(removed.tolist()))[-_MOST_NODES:]:
        own, room = pool.stays_on(node), pool.rooms[node]
        sizes = [pods.sizes.values[code] for code in pods.sizes.codes[own.pod].tolist()]
        ends = own.until[own.until < pool.gone[node] - NO_WAIT_SECONDS]
        for name in [*filter(is_gpu, room)] or {"cpu", "memory"} & room.keys():
            amounts = np.array([size.get(name, 0) for size in sizes])
            was_full = sum_between(ends - 1e-3, own.since, own.until, amounts) > room[name] / 2
            found[at] = np.fmax.reduce(ends[was_full], initial=found[at])
    return np.asarray(found)


def _after_the_last_event(pool: Pool, removed: Places, retired: Times) -> Spread:
    """Karpenter misses some events, and then is early. So the likeliest figure is the estimate."""
    stays = pool.stays
    before = retired[stays.node] - NO_WAIT_SECONDS
    events = np.where(stays.until < before, stays.until, np.minimum(stays.since, before))
    idle = np.sort((retired - np.maximum.reduceat(events, pool.edges[:-1]))[removed])
    if not len(idle := idle[idle < math.inf] - HALF_A_LOOP_SECONDS - VALIDATION_SECONDS):
        raise Unknown("no unneeded node was removed")
    ends = np.searchsorted(idle, idle + _KARPENTER_TURN_SECONDS)
    first = int(np.argmax(ends - np.arange(len(idle))))
    found = spread_of(idle.clip(min=0), 5, 95)
    likeliest = max(float(np.median(idle[first : ends[first]])), 0)
    return found._replace(low=likeliest, high=max(found.high, likeliest))


def _drained_at_least(removed: Places) -> float:
    """For pods to count as evicted."""
    return max(_DRAINED_SHARE * len(removed), 2)


def _removed(pool: Pool) -> Places:
    if not pool.has_record.any():
        raise Unknown("it does not show when nodes were removed")
    removed = np.flatnonzero(pool.has_record & (pool.gone > pool.start) & (pool.gone < math.inf))
    # Where the autoscaler's mark is usually seen, a node without it was lost in another way.
    marked = removed[~np.isnan(pool.node_times["retired"][removed])]
    return marked if 2 * len(marked) >= len(removed) else removed
