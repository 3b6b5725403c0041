"""Nodes can be full with room to spare, as under anti-affinity or with host ports.

The model then counts each of the buffer's pods towards a node's limit. A real one lacks the pods'
rule, and would sit in the spare room. The two agree only if it is too large for that.
"""

from turboroom.kube.sizes import FrozenSize
from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.nodes import PODS
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.settings import Measurements

_NOTABLE_RATIO = 1.15  # The count that was measured may be a little low.


def beyond_spare_room(cluster: Cluster, found: Measurements) -> tuple[Cluster, list[Notice]]:
    """With a buffer's pod that is large enough, unless one was given."""
    size = cluster.mix.commonest
    if not (found.node_types and found.pods_per_node and size and cluster.mix.has_one_size):
        return cluster, []
    (seen, *others), count = found.node_types[0], found.pods_per_node[0]
    if others or seen.count_of(size) <= _NOTABLE_RATIO * count:
        return cluster, []
    names = [name for name in size if name in seen.room and name != PODS]
    scarce = min(names, key=lambda name: seen.room[name] / size[name])
    spare = seen.room[scarce] - count * size[scarce]
    if cluster.buffer_size.get(scarce, 0) > spare:
        return cluster, []
    words = size_in_words({scarce: spare})
    larger = FrozenSize({**size, scarce: (spare // size[scarce] + 1) * size[scarce]})
    if cluster.buffer_pod or not any(each.count_of(larger) for each in cluster.types):
        return cluster, [catalogue.BUFFER_IN_SPARE_ROOM(spare=words)]
    return cluster.with_buffer_pod(larger), [catalogue.BUFFER_POD_ENLARGED(spare=words)]
