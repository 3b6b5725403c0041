"""Histories whose truth is known: the recordings', and those of the model's twin."""

import functools
from math import inf

from msgspec.structs import replace

from support.checks import ROOT
from support.exports import read
from support.recordings import rows, run_of, scenario, true_cluster
from support.twin import run_twin
from turboroom.kube import history_file
from turboroom.kube.history import History
from turboroom.kube.lives import Autoscaler, NodeLife, PodLife
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.steps import steps_in

ZERO = 1798274405.903  # Time 0 of the files in cases/history/real-exports.
ONE_SLOT = {"cpu": 1.0}


def saved(history):
    return b"".join(history_file.to_lines(history))


@functools.cache
def real_export(name):
    """The reply for an audit log or a watch of a real API server, with 37 balloons."""
    return read((ROOT / "tests/cases/history/real-exports" / name).read_bytes())


def in_pool(history, name, label="karpenter.sh/nodepool"):
    """The same pods and nodes in a namespace and a node pool of that name."""
    marks = {"pool": name, "pool_label": label} if label else {}
    pods = [replace(pod, namespace=name, node=pod.node and name + pod.node) for pod in history.pods]
    nodes = [replace(node, name=name + node.name, **marks) for node in history.nodes]
    return History(history.source, pods, nodes, history.start)


def joined(*histories):
    pods = [pod for each in histories for pod in each.pods]
    return History("test", pods, [node for each in histories for node in each.nodes], ZERO)


def _at(seconds):
    return ZERO + float(seconds) if seconds else None


def recorded_history(folder):
    """From the tables of a recording, which lack its balloons. It says nothing of the orders."""
    pods = [
        PodLife(
            "default",
            row["name"],
            created=_at(row["created_s"]),
            scheduled=_at(row["bound_s"]),
            deleted=_at(row["ended_s"]),
            node=row["node"],
            ready=_at(row.get("ready_s")),
            size={"cpu": float(row["cpu"]), "memory": 2**30 * float(row["memory_gi"])},
        )
        for row in rows(folder / "pods.csv")
    ]
    rooms = {
        each["name"]: {"cpu": each["cpu"], "memory": 2**30 * each["memory_gi"]}
        for each in run_of(folder)["node_types"]
    }
    nodes = [
        NodeLife(
            row["name"],
            created=_at(row["ready_s"]),
            deleted=_at(row["deleted_s"]),
            allocatable=rooms[row["type"]],
        )
        for row in rows(folder / "nodes.csv")
    ]
    return History("recording", pods, nodes)


def simulated_history(case, buffers, has_sizes=False):
    """With sizes, it also has the nodes' rooms and their autoscaler."""
    run = run_twin(case, steps_in(case, buffers))

    def at(ms):
        return ZERO + ms / 1000 if ms is not None and ms < inf else None

    def amounts(row):
        return {"cpu": row[0] / 1000, "memory": float(row[1])}

    def marks(node):
        autoscaler = Autoscaler(case.cluster.system.value)
        return (amounts(node.type.room), autoscaler) if has_sizes else ()

    def life(stay):
        facts = {"created": at(stay.created), "scheduled": at(stay.bound), "deleted": at(stay.ends)}
        if not stay.pod.is_balloon:
            facts |= {"ready": at(stay.starts)}
        name = "balloon" if stay.pod.is_balloon else f"job-{stay.turn}"
        size = amounts(stay.pod.kind.size) if has_sizes else ONE_SLOT
        return PodLife("shop", name, size=size, node=f"node-{stay.node.serial}", **facts)

    nodes = [
        NodeLife(
            f"node-{node.serial}",
            "",
            joined,
            joined,
            at(node.retired_at),
            at(node.deleted_at),
            *marks(node),
        )
        for node in run.all_nodes
        if node.is_ready
        for joined in [at(node.ready_at or -3_600_000)]
    ]
    return History("simulation", [*map(life, run.stays)], nodes, ZERO)


def like_the_recording(name):
    """Its traffic and its cluster, with no buffer."""
    folder = ROOT / "tests/recordings" / name
    return simulated_history(
        scenario(folder, true_cluster(run_of(folder))), Buffers(0, 0), has_sizes=True
    )
