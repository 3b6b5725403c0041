"""Where a pod may run, and whether an autoscaler may evict it."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from turboroom.core.paths import dig, list_at, mapping_at, text_at
from turboroom.kube.lives import (
    Affinity,
    Autoscaler,
    PodLife,
    PodSpec,
    Protection,
    Requirement,
    Rule,
    Toleration,
)

SAFE_TO_EVICT = "cluster-autoscaler.kubernetes.io/safe-to-evict"
DO_NOT_DISRUPT = "karpenter.sh/do-not-disrupt"
# The Cluster Autoscaler knows that these make a pod again.
REPLACING_OWNERS = ("ReplicaSet", "Job", "StatefulSet", "ReplicationController")

_SAFE_VOLUMES = f"{SAFE_TO_EVICT}-local-volumes"
_GIVEN_TO_EVERY_POD = ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
_REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
_AFFINITIES = {
    "nodeAffinity": Rule.NODE_AFFINITY,
    "podAffinity": Rule.POD_AFFINITY,
    "podAntiAffinity": Rule.ANTI_AFFINITY,
}


def pod_spec(body: Any) -> PodSpec:
    spec, annotations = mapping_at(body, "spec"), mapping_at(body, "metadata", "annotations")
    priority = spec.get("priority")
    tolerations = (
        Toleration(*(text_at(each, name) for name in Toleration.__struct_fields__))
        for each in list_at(spec, "tolerations")
    )
    protections = protections_in(annotations)
    if _has_local_storage(spec, text_at(annotations, _SAFE_VOLUMES).split(",")):
        protections += (Protection.LOCAL_STORAGE,)
    containers = *list_at(spec, "initContainers"), *list_at(spec, "containers")
    return _shared(
        PodSpec(
            priority if type(priority) is int and abs(priority) < 2**31 else 0,
            tuple(sorted({text_at(each, "image") for each in containers})),
            tuple(sorted((key, str(its)) for key, its in mapping_at(spec, "nodeSelector").items())),
            own_tolerations(tolerations),
            tuple(dict.fromkeys(_rules(spec))),
            protections,
            _node_affinity(spec),
            never_preempts=text_at(spec, "preemptionPolicy") == "Never",
        )
    )


@functools.lru_cache(4096)
def _shared(spec: PodSpec) -> PodSpec:
    """An equal one that is in memory already, if there is any."""
    return spec


def requirements_in(holder: Any, *path: str) -> tuple[Requirement, ...]:
    return tuple(
        Requirement(
            text_at(each, "key"), text_at(each, "operator"), (*map(str, list_at(each, "values")),)
        )
        for each in list_at(holder, *path)
    )


def _node_affinity(spec: Any) -> Affinity:
    """One that names a node, as a DaemonSet's pod has, is of no use to any other pod."""
    terms = list_at(spec, "affinity", "nodeAffinity", _REQUIRED, "nodeSelectorTerms")
    return tuple(filter(None, (requirements_in(term, "matchExpressions") for term in terms)))


def own_tolerations(tolerations: Iterable[Toleration]) -> tuple[Toleration, ...]:
    return tuple(sorted({each for each in tolerations if each.key not in _GIVEN_TO_EVERY_POD}))


def protections_in(annotations: Mapping[str, Any]) -> tuple[Protection, ...]:
    is_safe = text_at(annotations, SAFE_TO_EVICT)
    has = {
        Protection.SAFE_TO_EVICT: is_safe == "true",
        Protection.NOT_SAFE_TO_EVICT: is_safe in ("false", "on-completion"),
        # A duration protects only a pod's start, and is meant to cover its work.
        Protection.DO_NOT_DISRUPT: text_at(annotations, DO_NOT_DISRUPT) not in ("", "false"),
    }
    return tuple(each for each in has if has[each])


def may_evict(autoscaler: Autoscaler, pod: PodLife) -> bool | None:
    """None if the source does not show what protects it. No source shows disruption budgets."""
    if not pod.spec or (protections := pod.spec.protections) is None:
        return None
    if autoscaler is Autoscaler.KARPENTER:
        return Protection.DO_NOT_DISRUPT not in protections
    if Protection.SAFE_TO_EVICT in protections:
        return True
    is_protected = {Protection.NOT_SAFE_TO_EVICT, Protection.LOCAL_STORAGE} & {*protections}
    return pod.owner_kind in REPLACING_OWNERS and not is_protected


def _has_local_storage(spec: Any, safe_names: list[str]) -> bool:
    def is_local(volume: Any) -> bool:
        directory = dig(volume, "emptyDir")
        is_on_disk = directory is not None and text_at(directory, "medium") != "Memory"
        return is_on_disk or dig(volume, "hostPath") is not None

    volumes = list_at(spec, "volumes")
    return any(is_local(each) and text_at(each, "name") not in safe_names for each in volumes)


def _rules(spec: Any) -> Iterator[Rule]:
    """Preferences never keep a pod waiting, so they do not count."""
    yield from (rule for key, rule in _AFFINITIES.items() if dig(spec, "affinity", key, _REQUIRED))
    for each in list_at(spec, "topologySpreadConstraints"):
        if text_at(each, "whenUnsatisfiable") != "ScheduleAnyway":
            is_by_zone = text_at(each, "topologyKey").endswith("/zone")
            yield Rule.ZONE_SPREAD if is_by_zone else Rule.OTHER_SPREAD
    ports = (port for each in list_at(spec, "containers") for port in list_at(each, "ports"))
    if any(dig(port, "hostPort") for port in ports):
        yield Rule.HOST_PORTS
    if any(dig(each, "persistentVolumeClaim") for each in list_at(spec, "volumes")):
        yield Rule.VOLUMES
    if list_at(spec, "resourceClaims"):
        yield Rule.DEVICE_CLAIMS
