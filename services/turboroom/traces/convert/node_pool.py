"""What a buffer's pod needs, to run where the requests ran."""

from collections import Counter

from msgspec.structs import asdict

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.lives import Toleration
from turboroom.traces.census.codes import Places
from turboroom.traces.measure.pool import Pool

_MOST_ENTRIES = 50


def node_pool(pool: Pool, requests: Places) -> pb.NodePool:
    selector, tolerations = Counter[tuple[str, str]](), Counter[Toleration]()
    known = [(pod.spec, n) for pod, n in pool.census.pods.shapes.counts(requests) if pod.spec]
    for spec, count in known:
        selector.update(dict.fromkeys(spec.node_selector, count))
        tolerations.update(dict.fromkeys(spec.tolerations, count))
    half = sum(count for _, count in known) / 2
    usual_selector = [each for each, n in selector.most_common(_MOST_ENTRIES) if n > half]
    usual_tolerations = [each for each, n in tolerations.most_common(_MOST_ENTRIES) if n > half]

    labels = {(each.pool_label, each.pool) for each in pool.records if each and each.pool}
    labels = labels if len({key for key, _ in labels}) == 1 else set()
    return pb.NodePool(
        label=next((_text(key) for key, _ in labels), ""),
        names=sorted(_text(name) for _, name in labels)[:_MOST_ENTRIES],
        node_selector={_text(key): _text(value) for key, value in usual_selector},
        tolerations=[
            pb.Toleration(**{name: _text(value) for name, value in asdict(each).items()})
            for each in sorted(usual_tolerations)
        ],
    )


def _text(text: str) -> str:
    return text[:400].encode(errors="replace").decode()
