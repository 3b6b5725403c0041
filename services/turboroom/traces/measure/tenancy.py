"""Whose the nodes were, and how many there were."""

import math

import numpy as np

from turboroom.traces.census.codes import Places, Times
from turboroom.traces.measure.pool import Pool

Span = tuple[float, float]


def others_share(pool: Pool, span: Span, background: Places) -> float:
    """Of the room that was used, what was taken by pods that the model will not have."""
    stays = pool.stays
    loads = stays.slots * _within(span, stays.since, stays.until)
    is_known = stays.is_chosen | stays.is_balloon | np.isin(stays.pod, background)
    others = float(loads[~is_known].sum())
    return others and min(others / float(loads.sum()), 1)


def mean_node_count(pool: Pool, span: Span) -> float | None:
    """None unless every node's life is known."""
    if span[0] == span[1] or not pool.has_record.all():
        return None
    ready = pool.node_times["ready"]
    joined = np.nan_to_num(np.where(np.isnan(ready), pool.node_times["created"], ready))
    deleted = np.nan_to_num(pool.node_times["deleted"], nan=math.inf)
    return float(_within(span, joined, deleted).sum()) / (span[1] - span[0])


def node_count_at(pool: Pool, time: float) -> int:
    joined = np.fmin(pool.firsts.since, pool.node_times["created"])
    return int(np.count_nonzero((joined < time) & (time < pool.gone)))


def _within(span: Span, since: Times, until: Times) -> Times:
    found: Times = (np.minimum(until, span[1]) - np.maximum(since, span[0])).clip(min=0)
    return found
