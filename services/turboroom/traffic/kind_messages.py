"""Between the messages for kinds of pods and plain data."""

from collections.abc import Sequence
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.runtime.errors import over_limit
from turboroom.runtime.fields import duration_ms, in_range, known_enum
from turboroom.traffic.kinds import MAX_KINDS, ONE_KIND, Kinds, Owner, PodKind
from turboroom.traffic.sizes import read_quantities, writable

_OWNERS: dict[int, Owner] = {pb.OWNER_JOB: Owner.JOB, pb.OWNER_REPLICA_SET: Owner.REPLICA_SET}


def read_kinds(messages: Sequence[pb.PodKind], path: str) -> Kinds:
    if len(messages) > MAX_KINDS:
        raise over_limit(path, f"there are {len(messages):,}; the limit is {MAX_KINDS}")
    return tuple(_kind(each, f"{path}[{at}]") for at, each in enumerate(messages)) or ONE_KIND


def kind_message(kind: PodKind) -> pb.PodKind:
    """Of what a file can show."""
    owner = pb.Owner.Value(f"OWNER_{kind.owner.name}") if kind.owner is not Owner.NONE else None
    return pb.PodKind(
        requests=writable(kind.size),
        priority=kind.priority,
        owner=owner,  # type: ignore[arg-type]
        image=kind.image,
        background=kind.is_background,
        evictable_by_cluster_autoscaler=kind.autoscaler_may_evict,
        evictable_by_karpenter=kind.karpenter_may_evict,
        pull_share=kind.pull_share if kind.pull_share < 1 else None,
        never_preempts=kind.never_preempts,
    )


def _kind(message: pb.PodKind, path: str) -> PodKind:
    def optional(name: Any) -> Any:
        return getattr(message, name) if message.HasField(name) else None

    share = optional("pull_share")
    return PodKind(
        read_quantities(message.requests, f"{path}.requests"),
        message.priority,
        _OWNERS.get(known_enum(message, "owner", path), Owner.NONE),
        optional("evictable"),
        duration_ms(message, "extra_start", path, 0),
        message.image,
        duration_ms(message, "pull_time", path) if message.HasField("pull_time") else None,
        message.background,
        1 if share is None else in_range(share, f"{path}.pull_share", 0, 1),
        optional("evictable_by_cluster_autoscaler"),
        optional("evictable_by_karpenter"),
        message.never_preempts,
    )
