"""What a buffer's pod needs, to keep room that every request can use.

That is their pool, every node selector and required affinity that a notable share of them have, and
the tolerations of the pod that tolerates least.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from itertools import compress
from operator import methodcaller

import numpy as np
from msgspec.structs import asdict

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.affinities import all_of, in_words, of_label
from turboroom.kube.lives import Affinity, PodSpec, Toleration
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import shorten
from turboroom.traces.census.codes import Coded, Mask, Places
from turboroom.traces.census.nodes import NO_NODE
from turboroom.traces.measure.pool import Pool

_MOST_ENTRIES, _MOST_IMAGES, _MOST_TYPES = 50, 10, 100
_NOTABLE_SHARE = 0.005
_LINUX = of_label("kubernetes.io/os", "linux")


def node_pool(pool: Pool, requests: Places, notices: list[Notice]) -> pb.NodePool:
    labels = {(each.pool_label, each.pool) for each in pool.records if each and each.pool}
    labels = labels if len({key for key, _ in labels}) == 1 else set()
    of_every_node = [_LINUX, *(of_label(*each) for each in labels if len(labels) == 1)]

    census = pool.census
    placed = requests[census.nodes.of_pod[requests] != NO_NODE]
    used, codes = np.unique(census.placements.codes[placed], return_inverse=True)
    specs = Coded([census.placements.values[code] for code in used.tolist()], codes)
    needs, on_such_nodes = _met_together(specs, census.nodes.of_pod[placed], of_every_node, notices)

    selector = {
        of_label(*pair): pair for each in specs.values if each for pair in each.node_selector
    }
    message = _message(
        labels,
        [selector[need] for need in needs if need in selector],
        all_of([need for need in needs if need not in selector], _MOST_ENTRIES),
        _fewest_tolerations(specs.counts(np.flatnonzero(on_such_nodes))),
    )
    run = Counter(
        each.instance_type for each in compress(pool.records, pool.may_be_ordered) if each
    )
    named = (name for each in pool.stated for name in each.named_types)
    types = dict.fromkeys(filter(None, [*dict(run.most_common()), *named]))
    message.instance_types.extend(map(_text, [*types][:_MOST_TYPES]))
    latest = requests[np.argsort(census.pods.asked[requests])][-max(len(requests) // 4, 100) :]
    images, message.image_share = _commonest_images(census.images.counts(latest))
    message.images.extend(map(_text, images))
    return message


def _commonest_images(counts: Sequence[tuple[tuple[str, ...], int]]) -> tuple[list[str], float]:
    """With the share of the pods that need no other."""
    found: dict[str, None] = {}
    served, known = 0, [(images, count) for images, count in counts if images]
    for images, count in sorted(known, key=lambda each: -each[1]):
        if not found or len(found.keys() | images) <= _MOST_IMAGES:
            found |= dict.fromkeys(images)
            served += count
    return [*found][:_MOST_ENTRIES], served / sum(count for _, count in known) if known else 0


def _met_together(
    specs: Coded[PodSpec | None],
    nodes: Places,
    of_every_node: Collection[Affinity],
    notices: list[Notice],
) -> tuple[list[Affinity], Mask]:
    """The pods' needs that some nodes meet all at once, and the pods that ran on those nodes.

    The nodes' labels are not known. But a node meets the needs of each pod that ran on it.
    """
    needs, counts = specs.by(_needs_of), Counter[Affinity]()
    for own, count in needs.counts(np.arange(len(nodes))):
        counts.update(dict.fromkeys(own, count))
    met: list[Affinity] = []
    on_such_nodes = np.ones(len(nodes), bool)
    for need, count in counts.most_common(_MOST_ENTRIES):
        if count < _NOTABLE_SHARE * len(nodes):
            break
        if need not in of_every_node:
            its_nodes = nodes[needs.each(methodcaller("count", need))]
            if not (fewer := on_such_nodes & np.isin(nodes, its_nodes)).any():
                last = next(each for each in reversed(met) if each not in of_every_node)
                one, other = (shorten(in_words(each)) for each in (last, need))
                notices.append(catalogue.PODS_NEED_OTHER_NODES(one=one, other=other))
                break
            on_such_nodes = fewer
        met.append(need)
    return met, on_such_nodes


def _needs_of(spec: PodSpec | None) -> tuple[Affinity, ...]:
    if not spec:
        return ()
    return *(of_label(*pair) for pair in spec.node_selector), *filter(None, [spec.node_affinity])


def _fewest_tolerations(counts: Sequence[tuple[PodSpec | None, int]]) -> tuple[Toleration, ...]:
    """Those of one real pod, unmixed. With more, a buffer could go where some pods cannot."""
    least = _NOTABLE_SHARE * max((count for _, count in counts), default=0)
    usual = (spec.tolerations for spec, count in counts if spec and count >= least)
    return min(usual, key=len, default=())


def _message(
    labels: Collection[tuple[str, str]],
    selector: Collection[tuple[str, str]],
    affinity: Affinity,
    tolerations: tuple[Toleration, ...],
) -> pb.NodePool:
    message = pb.NodePool(
        label=next((_text(key) for key, _ in labels), ""),
        names=sorted(_text(name) for _, name in labels)[:_MOST_ENTRIES],
        node_selector={_text(key): _text(value) for key, value in selector},
        tolerations=[
            pb.Toleration(**{name: _text(value) for name, value in asdict(each).items()})
            for each in tolerations[:_MOST_ENTRIES]
        ],
    )
    for term in affinity:
        expressions = message.affinity.add().match_expressions
        for each in term:
            key, operator, *values = map(_text, (each.key, each.operator, *each.values))
            expressions.add(key=key, operator=operator, values=values)
    return message


def _text(text: str) -> str:
    return text[:400].encode(errors="replace").decode()
