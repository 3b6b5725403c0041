"""Checks a request to tune, and works out what the cluster allows of it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.sightings import CAPACITY_TYPE_LABEL, POOL_LABELS
from turboroom.notices import Notice, catalogue, listed
from turboroom.optimizer.domain.cluster import Cluster, Placement, System
from turboroom.optimizer.domain.tuning import (
    DELAY,
    PACKING,
    POLICY,
    PULLING,
    TYPES,
    Knob,
    Limits,
    Tuning,
)
from turboroom.optimizer.exports import EXPORTS
from turboroom.optimizer.service.capacities import CONSOLIDATIONS, PLACEMENTS
from turboroom.optimizer.service.node_types import check_that_pods_fit
from turboroom.optimizer.service.setup import Setup
from turboroom.runtime.errors import bad_field, bad_value, shorten
from turboroom.runtime.fields import duration_ms, in_range, known_enum

_KNOBS: dict[int, Knob] = {pb.Knob.Value(f"KNOB_{each.name}"): each for each in Knob}
_MOST = 10**15
_MAKE = "tune.make"
_LEAST_IMAGE_SHARE = 0.98
# A node of any type can have these.
_LABELS_OF_ANY_TYPE = {
    *POOL_LABELS,
    CAPACITY_TYPE_LABEL,
    "kubernetes.io/os",
    "topology.kubernetes.io/zone",
    "topology.kubernetes.io/region",
}


def knobs_to_settle(request: pb.OptimizeRequest) -> frozenset[Knob]:
    """Those that it asks for, whatever the cluster allows."""
    if not request.HasField("tune"):
        return frozenset()
    for index, number in enumerate(request.tune.only):
        if number not in _KNOBS:
            accepted = " or ".join(each.value for each in Knob)
            raise bad_value(f"tune.only[{index}]", number, accepted)
    return frozenset([_KNOBS[number] for number in request.tune.only] or Knob)


def read_tuning(
    request: pb.OptimizeRequest, pool: pb.NodePool, setup: Setup
) -> tuple[Tuning | None, list[Notice]]:
    if not (asked := knobs_to_settle(request)):
        return None, []
    if not isinstance(cluster := setup.capacity, Cluster):
        raise bad_field("tune", "it is for a cluster, and this is a pool of single-use pods")
    if request.full_grid:
        raise bad_field("tune", "give either this or full_grid, not both")
    if request.export_format and not EXPORTS[request.export_format].can_have_changes:
        raise bad_field("tune", f"the format {request.export_format} cannot hold a plan's changes")

    def limit(name: Any) -> int | None:
        count = int(getattr(request.tune, name))
        return in_range(count, f"tune.{name}", 0, _MOST) if request.tune.HasField(name) else None

    hindrances = {k: why for k, why in _hindrances(request, pool, setup, cluster) if k in asked}
    notices = [*filter(None, hindrances.values())]
    known = {each.instance_type for each in cluster.known_types}
    unknown = [shorten(name) for name in pool.instance_types if name not in known]
    if known and unknown and cluster.system is System.KARPENTER:
        notices.append(catalogue.TYPES_OF_UNKNOWN_SIZE(types=listed(unknown, most=3)))
    nodes = request.cluster.nodes
    tuning = Tuning(
        asked - hindrances.keys(),
        Limits(limit("max_evictions"), limit("max_node_starts")),
        nodes.scale_down_delay.ToMilliseconds() if nodes.HasField("scale_down_delay") else None,
        (*_chosen(request.tune.make, cluster),) if request.tune.HasField("make") else None,
    )
    return tuning, notices


def _chosen(changes: pb.Changes, cluster: Cluster) -> Iterator[tuple[str, object]]:
    for name in "consolidation", "placement":
        known_enum(changes, name, _MAKE)
    if changes.HasField("scale_down_delay"):
        yield DELAY.field, duration_ms(changes, "scale_down_delay", _MAKE, 0)
    if changes.consolidation:
        if cluster.system is not System.KARPENTER:
            raise bad_field(f"{_MAKE}.consolidation", "only Karpenter has it")
        yield POLICY.field, CONSOLIDATIONS[changes.consolidation]
    if changes.types:
        known = [each.name for each in cluster.known_types]
        if unknown := [name for name in changes.types if name not in known]:
            accepted = listed(known, most=8) if known else "a type that tuning may choose"
            raise bad_value(f"{_MAKE}.types", unknown[0], accepted)
        types = tuple(each for each in cluster.known_types if each.name in changes.types)
        check_that_pods_fit(replace(cluster, node_types=types))
        yield TYPES.field, types
    if changes.placement:
        yield PACKING.field, PLACEMENTS[changes.placement]
    if changes.HasField("pre_pulled"):
        yield PULLING.field, changes.pre_pulled


def _hindrances(
    request: pb.OptimizeRequest, pool: pb.NodePool, setup: Setup, cluster: Cluster
) -> Iterator[tuple[Knob, Notice | None]]:
    """The knobs that are left alone. To name one is to say that the cluster allows it."""
    is_named = bool(request.tune.only)
    if not (is_named or request.cluster.placement or cluster.system is System.GKE):
        is_spread = cluster.placement is Placement.SPREAD
        yield Knob.PLACEMENT, catalogue.PACKING_NOT_TRIED() if is_spread else None

    reasons = {each.reason for each in setup.notices}
    if catalogue.BUFFER_IN_SPARE_ROOM.reason in reasons or request.cluster.HasField("pct"):
        yield Knob.TYPES, catalogue.TYPES_NOT_TRIED(why=catalogue.TYPES_HOLD_UNKNOWN_COUNTS())
    elif len({each.instance_type for each in cluster.known_types}) < 2:
        yield Knob.TYPES, catalogue.TYPES_NOT_TRIED(why=catalogue.ONE_TYPE_KNOWN())
    elif not is_named and (keys := _keys_that_may_need_a_type(pool)):
        yield Knob.TYPES, catalogue.TYPES_MAY_BE_NEEDED(label=shorten(keys[0]))

    has_pulls = cluster.pull_ms or any(each.HasField("pull_time") for each in request.traffic.kinds)
    if not has_pulls:
        yield Knob.PULL, catalogue.NO_PULL_KNOWN() if is_named else None
    elif 0 < pool.image_share < _LEAST_IMAGE_SHARE:
        figures = {"image_count": len(pool.images), "pod_share": pool.image_share}
        yield Knob.PULL, catalogue.TOO_MANY_IMAGES((), **figures)


def _keys_that_may_need_a_type(pool: pb.NodePool) -> list[str]:
    """The model does not know which types have which labels."""
    of_affinity = (each.key for term in pool.affinity for each in term.match_expressions)
    return sorted({*pool.node_selector, *of_affinity} - _LABELS_OF_ANY_TYPE - {pool.label})
