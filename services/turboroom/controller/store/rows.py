"""Reads the rows of pods and nodes. One that is damaged is a StoreError."""

from typing import Any

from msgspec.structs import replace

from turboroom.controller.store.database import Database
from turboroom.kube.lives import NodeLife, PodLife, PodSpec

# The columns to select. As bytes, so that damaged text fails in its own row.
NODE = "id, CAST(life AS BLOB)"
POD = f"{NODE}, pods.spec, (SELECT CAST(spec AS BLOB) FROM specs WHERE specs.id = pods.spec)"


def pod_in(db: Database, row: Any) -> PodLife:
    row_id, life, spec_id, spec = row[:4]
    pod = db.decoded(PodLife, life, "pods", row_id)
    return replace(pod, spec=db.decoded(PodSpec, spec, "specs", spec_id)) if spec else pod


def node_in(db: Database, row: Any) -> NodeLife:
    return db.decoded(NodeLife, row[1], "nodes", row[0])
