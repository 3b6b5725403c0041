"""How long a pod takes from its scheduling until it is ready, with its image and without.

The pull is the median start of the first pod with an image on each new node, less the median start
on a warm node.
"""

from typing import NamedTuple

import numpy as np

from turboroom.traces.census.codes import Coded, Places, Times, combined
from turboroom.traces.measure.estimates import Spread, Unknown, spread_of
from turboroom.traces.measure.pool import Pool

_LEAST_SAMPLES = 3
_MOST_IMAGES = 3  # Each makes kinds of its own. The others count as one.
_COMMON_SHARE = 0.02
_ALIKE_SHARE = 0.85

Images = tuple[str, ...]


class Starts(NamedTuple):
    warm: Times
    cold: Times  # Of the first pod with the slowest image on each new node.
    pull_shares: dict[Images, float]  # Of that pull, for the commonest. Empty: all are the same.


def starts_in(pool: Pool) -> Starts:
    """The first with an image on a new node pulls it. Those that join it wait for a part."""
    pods = pool.census.pods
    stays = pool.stays.only(~np.isnan(pods.start_seconds[pool.stays.pod]) & ~pool.stays.is_balloon)
    seconds, images = pods.start_seconds[stays.pod], pool.census.images
    codes = images.codes[stays.pod]
    groups = combined(stays.node, codes)
    first = stays.since[np.array(groups.values, np.intp)][groups.codes]
    warm_from = np.full(len(groups.values), np.inf)
    np.minimum.at(warm_from, groups.codes, stays.since + seconds)
    is_first, is_new = stays.since == first, pool.is_new[stays.node]
    is_cold = is_first & is_new
    is_warm = ~is_first & (stays.since >= warm_from[groups.codes])
    # An older node may have had the image or not. With only one, it is likely to have had it.
    is_warm |= ~is_new & (len(np.unique(codes[stays.is_chosen])) == 1)

    warm, cold = seconds[is_warm & stays.is_chosen], seconds[is_cold & stays.is_chosen]
    common = _common(images, stays.pod[stays.is_chosen]) + _common(images, stays.pod)
    common = list(dict.fromkeys(common))[:_MOST_IMAGES]
    of_image = {images.values[code]: seconds[is_cold & (codes == code)] for code in common}
    of_image[()] = seconds[is_cold & ~np.isin(codes, common)]
    medians = {k: np.median(its) for k, its in of_image.items() if len(its) >= _LEAST_SAMPLES}
    if len(common) < 2 or not medians or not len(warm):
        return Starts(warm, cold, {})
    slowest, usual = max(medians, key=medians.__getitem__), np.median(warm)
    longest = max(medians[slowest] - usual, 1e-9)
    shares = {each: (medians.get(each, medians[slowest]) - usual) / longest for each in of_image}
    shares = {k: 1 if its > _ALIKE_SHARE else round(max(its, 0), 2) for k, its in shares.items()}
    return Starts(warm, of_image[slowest], shares)


def start_time(seconds: Times) -> Spread:
    if len(seconds) < _LEAST_SAMPLES:
        raise Unknown("too few such pods show when they were ready")
    return spread_of(seconds, 10, 90)


def _common(images: Coded[Images], places: Places) -> list[int]:
    counts = np.bincount(images.codes[places])
    codes = np.argsort(-counts, kind="stable")[: _MOST_IMAGES + 1].tolist()
    return [c for c in codes if images.values[c] and counts[c] >= _COMMON_SHARE * len(places)]
