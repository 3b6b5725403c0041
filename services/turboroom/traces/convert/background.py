"""The pods that are no requests, but take room in the same node pool."""

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.runtime.durations import MAX_MS
from turboroom.traces.census import Census
from turboroom.traces.census.codes import Places, Times
from turboroom.traces.convert.scan import Integers
from turboroom.traces.measure.pool import Pool
from turboroom.traffic.messages import extend


def background_in(pool: Pool, own: Places, span: tuple[float, float]) -> Places:
    """Sizes must be known, since a pod with none would count as a usual one."""
    pods, requests = pool.census.pods, pool.census.requests
    places = pool.stays.pod[~pool.stays.is_chosen & ~pool.stays.is_balloon]
    is_there = ~(pods.arrival[places] > span[1]) & ~(requests.ended[places] <= span[0])
    is_there &= pods.has_size[places] & ~requests.is_replacement[places]
    return places.compress(is_there & (pods.has_size[own].mean() > 0.5))


def list_background(
    message: pb.Background, census: Census, places: Places, kinds: Places, origin: float
) -> None:
    pods, ended = census.pods, census.requests.ended[places]
    asked = pods.asked[places]
    ready = pods.since[places] + np.nan_to_num(pods.start_seconds[places])
    served = ended - ready - census.requests.later_wait_seconds[places]
    is_running = ~(asked >= origin)
    order = np.lexsort((kinds, served, asked))
    later = order[~is_running[order]]
    extend(message.arrivals.time_ms, _in_ms(asked[later] - origin))
    extend(message.arrivals.duration_ms, _in_ms(served[later]))
    extend(message.arrivals.kind, kinds[later])
    running = np.lexsort((kinds, ended))
    running = running[is_running[running]]
    extend(message.running_ms, _in_ms(ended[running] - origin))
    extend(message.running_kind, kinds[running])


def _in_ms(seconds: Times) -> Integers:
    """NaN is a pod that never ends."""
    return np.nan_to_num(1000 * seconds, nan=MAX_MS).clip(0, MAX_MS).round().astype(np.int64)
