"""Which nodes make a pool.

A *family* is the pods that can be expected to run on the same nodes.

- A node's pool is its label from Karpenter, or else that of GKE, EKS or AKS.
- Two labels make one pool if a notable share of one's pods are of families that run on the other,
  as with spot and on-demand nodes.
- Nodes with no label make one pool, unless different families kept to different nodes at the same
  time. Each such set is named after a workload.
"""

from collections import Counter
from collections.abc import Hashable, Iterable
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from turboroom.kube.lives import PodLife
from turboroom.kube.sizes import is_extended
from turboroom.traces.census.codes import Coded, Places, coded, combined
from turboroom.traces.census.nodes import NO_NODE, Nodes
from turboroom.traces.census.pods import Pods

NO_POOL = -1
JOINER = "+"  # In the name of a pool of several labels. No label's value can have it.

_LEAST_FAMILY = 20  # An owner with fewer pods shows too little of where they may run.
_NOTABLE_SHARE = 0.1


class Pools(NamedTuple):
    names: list[str]
    is_labelled: list[bool]
    of_node: Places
    of_pod: Places  # One with no node has that of its family.
    labels: Coded[str]  # For each pod: its node's own label, or else its pool's name.


class _Unions:
    def __init__(self, count: int) -> None:
        self._above = list(range(count))

    def join(self, pairs: Iterable[tuple[int, int]]) -> Places:
        """Returns each one's leader."""
        for one, other in pairs:
            self._above[self._leader(one)] = self._leader(other)
        return np.array(list(map(self._leader, range(len(self._above)))), np.intp)

    def _leader(self, member: int) -> int:
        above = self._above
        while above[member] != member:
            above[member] = member = above[above[member]]
        return member


def pools_of(pods: Pods, nodes: Nodes) -> Pools:
    families = _families(pods)
    labels = coded((each.cluster, each.pool) if each else ("", "") for each in nodes.records)
    has_label = labels.each(lambda label: bool(label[1]))
    is_placed = nodes.of_pod != NO_NODE
    # What runs in kube-system runs anywhere.
    tenants = np.flatnonzero(is_placed & (~pods.has_role | pods.is_balloon))
    node, family = nodes.of_pod[tenants], families.codes[tenants]

    known = has_label[node]
    homes = _commonest(family[known], labels.codes[node[known]], len(families.values))
    joined = _joined_labels(homes[family[known]], labels.codes[node[known]], len(labels.values))
    # A log may lack the labels of an older node.
    has_home = homes[family] != NO_POOL
    guessed = _commonest(node[has_home], homes[family[has_home]], len(has_label))
    label = np.where(has_label, labels.codes, guessed)
    unlabelled = label[node] == NO_POOL
    shared = _sharing(node[unlabelled], family[unlabelled], len(has_label), len(homes))
    keys = np.where(label == NO_POOL, len(joined) + shared, np.append(joined, 0)[label])
    keys, of_node = np.unique(keys, return_inverse=True)

    of_pod = np.append(_commonest(family, of_node[node], len(homes)), NO_POOL)[families.codes]
    of_pod[is_placed] = of_node[nodes.of_pod[is_placed]]
    usual = _commonest(of_node[node], family, len(keys))
    parts: dict[int, list[str]] = {}
    for leader, (_, name) in zip(joined.tolist(), labels.values, strict=True):
        parts.setdefault(leader, []).append(name)
    names = _distinct(
        JOINER.join(sorted(parts[key])) if key in parts else _named_after(families, each)
        for key, each in zip(keys.tolist(), usual.tolist(), strict=True)
    )
    own = np.append(label, NO_POOL)[nodes.of_pod]
    texts = [*(name for _, name in labels.values), *(n.partition(JOINER)[0] for n in names), ""]
    codes = np.where(own == NO_POOL, len(labels.values) + of_pod % (len(names) + 1), own)
    return Pools(names, [key in parts for key in keys], of_node, of_pod, Coded(texts, codes))


def apart(pools: Pools, nodes: Nodes, pods: Pods, chosen: Places) -> Places:
    """For each of the chosen pods, the pool that it is planned in.

    Without labels, that pods never met may be chance. So such nodes are a pool of their own only if
    there are several, and they ran a large part of the pods while others did too.
    """
    own = pools.of_pod[chosen]
    counts = np.bincount(own[own != NO_POOL], minlength=len(pools.names))
    if not counts.any():
        return own
    is_apart = np.array(pools.is_labelled)
    used = np.unique(nodes.of_pod[chosen])
    node_counts = np.bincount(pools.of_node[used[used != NO_NODE]], minlength=len(counts))
    large = np.flatnonzero((counts >= _NOTABLE_SHARE * len(chosen)) & (node_counts > 1))
    times = [np.nan_to_num(pods.since[chosen[own == pool]]) for pool in large]
    spans = sorted((each.min(), each.max()) for each in times)
    is_apart[large] |= any(later[0] < earlier[1] for earlier, later in pairwise(spans))
    return np.where((own != NO_POOL) & is_apart[own], own, counts.argmax())


def _families(pods: Pods) -> Coded[PodLife | str]:
    """Each has one of its pods, or the name of its namespace if its owners are small."""

    def where_it_may_run(pod: PodLife) -> Hashable:
        spec = pod.spec
        limits = spec and (spec.node_selector, spec.tolerations, spec.node_affinity)
        return pod.cluster, pod.namespace, limits if limits and any(limits) else None

    owners = pods.owners.codes
    is_large = np.bincount(owners)[owners] >= _LEAST_FAMILY
    is_large |= pods.is_balloon
    is_large &= pods.shapes.each(lambda pod: bool(pod.owner_kind))
    devices = pods.sizes.by(lambda size: frozenset(filter(is_extended, size)))
    places = pods.shapes.by(where_it_may_run)
    found = combined(places.codes, devices.codes, np.where(is_large, owners + 1, 0))
    firsts = ((pods.lives[first], is_large[first]) for first in found.values)
    return Coded([pod if is_owned else pod.namespace for pod, is_owned in firsts], found.codes)


def _commonest(keys: Places, values: Places, key_count: int) -> Places:
    """For each key. NO_POOL if it has none."""
    pairs = combined(keys, values)
    rows = np.array(pairs.values, np.intp)[np.argsort(np.bincount(pairs.codes), kind="stable")]
    found = np.full(key_count, NO_POOL)
    found[keys[rows]] = values[rows]  # The last is kept.
    return found


def _joined_labels(homes: Places, labels: Places, count: int) -> Places:
    """A label joins another where many of its pods are of families that mostly ran there."""
    totals, pairs = np.bincount(labels), combined(homes, labels)
    rows = np.array(pairs.values, np.intp)
    rows = rows[np.bincount(pairs.codes) >= _NOTABLE_SHARE * totals[labels[rows]]]
    return _Unions(count).join(zip(homes[rows].tolist(), labels[rows].tolist(), strict=True))


def _sharing(nodes: Places, families: Places, node_count: int, family_count: int) -> Places:
    """For each node, a number that it shares with all to which its families lead."""
    one = np.full(node_count, family_count)
    one[nodes] = families
    rows = combined(one[nodes], families).values
    pairs = zip(one[nodes[rows]].tolist(), families[rows].tolist(), strict=True)
    return _Unions(family_count + 1).join(pairs).take(one)


def _named_after(families: Coded[PodLife | str], family: int) -> str:
    found = "" if family == NO_POOL else families.values[family]
    return (found if isinstance(found, str) else found.workload).replace(JOINER, "") or "other"


def _distinct(names: Iterable[str]) -> list[str]:
    seen = Counter[str]()
    found = []
    for name in names:
        seen[name] += 1
        found.append(name if seen[name] == 1 else f"{name}-{seen[name]}")
    return found
