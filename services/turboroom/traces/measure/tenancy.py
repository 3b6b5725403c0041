"""Whose the nodes were, and how many there were. The model has one pool, for the chosen alone."""

import math
from itertools import pairwise

from turboroom.traces.measure.pool import Node, Pool

_LARGE_SHARE = 0.1

Span = tuple[float, float]


def is_split(pool: Pool) -> bool:
    """Whether two large parts of the pods ran at the same time, and never on each other's nodes."""
    leaders: dict[object, object] = {}

    def leader(member: object) -> object:
        while (above := leaders.setdefault(member, member)) != member:
            leaders[member] = member = leaders.setdefault(above, above)
        return member

    for number, node in enumerate(pool.nodes):
        for stay in node.stays:
            if stay.is_chosen or stay.is_placeholder:
                family = stay.pod.workload if stay.pod.owner_kind else stay.pod.namespace
                leaders[leader(number)] = leader((stay.pod.cluster, family))

    parts: dict[object, list[Node]] = {}
    for number, node in enumerate(pool.nodes):
        parts.setdefault(leader(number), []).append(node)
    times = [
        [stay.since for node in nodes for stay in node.stays if stay.is_chosen]
        for nodes in parts.values()
        if len(nodes) > 1
    ]
    least = max(_LARGE_SHARE * sum(stay.is_chosen for stay in pool.stays), 1)
    spans = sorted((min(each), max(each)) for each in times if len(each) >= least)
    return any(later[0] < earlier[1] for earlier, later in pairwise(spans))


def others_share(pool: Pool, span: Span) -> float:
    """Of the room that was used, what neither the chosen pods nor balloons took."""
    loads = [(each, each.slots * _within(span, each.since, each.until)) for each in pool.stays]
    others = sum(load for each, load in loads if not each.is_chosen and not each.is_placeholder)
    return others and others / sum(load for _, load in loads)


def mean_node_count(pool: Pool, span: Span) -> float | None:
    """None unless every node's life is known."""
    records = [node.record for node in pool.nodes if node.record]
    if span[0] == span[1] or len(records) < len(pool.nodes):
        return None
    lives = [(each.ready or each.created or 0, each.deleted or math.inf) for each in records]
    return sum(_within(span, *life) for life in lives) / (span[1] - span[0])


def node_count_at(pool: Pool, time: float) -> int:
    def joined(node: Node) -> float:
        return min(node.stays[0].since, (node.record and node.record.created) or math.inf)

    return sum(joined(node) < time < node.gone for node in pool.nodes)


def _within(span: Span, since: float, until: float) -> float:
    return max(min(until, span[1]) - max(since, span[0]), 0)
