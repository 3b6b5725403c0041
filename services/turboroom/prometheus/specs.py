"""Makes pods' specs of what the series show. What one pod shows may tell more of another."""

from collections.abc import Sequence

from turboroom.kube.lives import Autoscaler, NodeLife, PodSpec, Toleration
from turboroom.kube.pod_specs import DO_NOT_DISRUPT, own_tolerations, protections_in
from turboroom.kube.sightings import NODE_LABELS
from turboroom.prometheus import queries
from turboroom.prometheus.queries import Metric
from turboroom.prometheus.records import Facts, PodRecord
from turboroom.prometheus.spelling import spellings

_USUAL_SELECTORS = (
    *NODE_LABELS,
    *("kubernetes.io/os", "kubernetes.io/arch", "kubernetes.io/hostname"),
    *("topology.kubernetes.io/zone", "topology.kubernetes.io/region"),
    *("cloud.google.com/gke-accelerator", "cloud.google.com/compute-class"),
    *("cloud.google.com/machine-family", "nvidia.com/gpu.present", "nvidia.com/gpu.product"),
)


class Specs:
    def __init__(self, pods: Sequence[PodRecord], nodes: Sequence[NodeLife]) -> None:
        facts = frozenset().union(*{pod.facts for pod in pods})
        # A pool's label often has the key of its taint.
        taints = sorted(key for key, *_ in _of(facts, queries.TOLERATIONS))
        self._selector_keys = spellings([*taints, *_USUAL_SELECTORS])
        self.unknown_keys = sorted(
            {name for name, _ in _of(facts, queries.NODE_SELECTOR) if not self._key(name)}
        )
        # Only a pod that has an annotation proves that it is on the allow-list.
        shown = {key for key, value in _of(facts, queries.ANNOTATIONS) if value}
        is_karpenter = any(node.autoscaler is Autoscaler.KARPENTER for node in nodes)
        self._shows_protections = DO_NOT_DISRUPT in shown if is_karpenter else bool(shown)
        # The scheduler is scraped at other moments, so it misses other pods.
        self._priorities = {p.priority_class: p.priority for p in pods if p.priority is not None}
        self._made: dict[tuple[Facts, int], PodSpec | None] = {}

    def of(self, pod: PodRecord) -> PodSpec | None:
        by_class = self._priorities.get(pod.priority_class, 0)
        key = pod.facts, by_class if pod.priority is None else pod.priority
        if key not in self._made:
            self._made[key] = self._spec(*key) if any(key) else None
        return self._made[key]

    def _spec(self, facts: Facts, priority: int) -> PodSpec:
        selector = ((self._key(name), value) for name, value in _of(facts, queries.NODE_SELECTOR))
        annotations = {key: value for key, value in _of(facts, queries.ANNOTATIONS)}  # noqa: C416
        is_shown = annotations and self._shows_protections
        return PodSpec(
            priority=priority,
            images=tuple(image for (image,) in _of(facts, queries.IMAGES)),
            node_selector=tuple(sorted((key, value) for key, value in selector if key)),
            tolerations=own_tolerations(Toleration(*t) for t in _of(facts, queries.TOLERATIONS)),
            protections=protections_in(annotations) if is_shown else None,
        )

    def _key(self, spelled: str) -> str:
        """Empty if it is not known. With a wrong one, a buffer's pod would fit no node."""
        return self._selector_keys.get(spelled, "" if "_" in spelled else spelled)


def _of(facts: Facts, metric: Metric) -> list[tuple[str, ...]]:
    return sorted(values for each, values in facts if each is metric)
