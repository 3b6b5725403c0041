"""What the record shows of a buffer's own pods. A CapacityBuffer has none."""

from collections.abc import Iterator

from turboroom.controller.selection import is_owned_by
from turboroom.controller.spec import Ref
from turboroom.controller.store.database import Database
from turboroom.controller.store.rows import POD, pod_in
from turboroom.kube.lives import PodLife

# Kubernetes begins a pod's name with at most so much of its owner's.
_PREFIX_LENGTH = 58


def first_creation(db: Database, namespace: str, ref: Ref) -> float | None:
    """None also if other pods have such names, and many of those came first."""
    first = next(_pods_of(db, namespace, ref, "1 ORDER BY created LIMIT 100"), None)
    return (first.created or 0) if first else None


def pending_count(db: Database, namespace: str, ref: Ref, created_before: float) -> int:
    # The plus signs keep SQLite to the index of nodes, in which these pods lie together.
    condition = "node = '' AND +deleted IS NULL AND +created < ?"
    pods = _pods_of(db, namespace, ref, condition, created_before)
    return sum(not (pod.scheduled or pod.ended) for pod in pods)


def _pods_of(
    db: Database, namespace: str, ref: Ref, condition: str, *values: object
) -> Iterator[PodLife]:
    prefix = f"{ref.name}-"[:_PREFIX_LENGTH]
    query = f"SELECT {POD} FROM pods WHERE namespace = ? AND name BETWEEN ? AND ? AND {condition}"
    for row in db.rows(query, namespace, prefix, f"{prefix}~", *values):
        if is_owned_by(pod := pod_in(db, row), ref.kind, ref.name):
            yield pod
