"""Asks the PCT nodes what they have for a request's pods."""

from opentelemetry import trace

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2 import MODE_DISABLED
from turboroom.optimizer.domain.defaults import MAX_CORES_PER_POD
from turboroom.optimizer.domain.pct_supply import (
    ClassCores,
    PctDemand,
    PctNode,
    PctSupply,
    supply_of,
)
from turboroom.runtime.errors import WrongState, bad_field
from turboroom.runtime.fields import in_range
from turboroom.runtime.pct_nodes import NodeReply, PctNodes

_tracer = trace.get_tracer(__name__)


def ask_for_supply(cluster: pb.Cluster, nodes: PctNodes) -> PctSupply | None:
    if not cluster.HasField("pct"):
        return None
    demand = _read_demand(cluster.pct)
    with _tracer.start_as_current_span("pct.ask"):
        if not (replies := nodes.ask()):
            raise WrongState("NO_PCT_NODES", "cluster.pct needs PCT nodes, and none is known")
        return supply_of([_read_node(reply) for reply in replies], demand)


def supply_message(supply: PctSupply | None, needed_node_count: int | None) -> pb.PctSupply | None:
    if not supply:
        return None
    return pb.PctSupply(
        pods_per_node=supply.pods_per_node,
        node_count=supply.node_count,
        needed_node_count=needed_node_count or 0,
        free_pod_count=supply.free_pod_count,
        nodes=[
            pb.PctNode(
                address=node.address,
                name=node.name,
                pod_count=node.pod_count,
                free_pod_count=node.free_pod_count,
                emulated=node.emulated,
                problem=node.problem,
            )
            for node in supply.nodes
        ],
    )


def _read_demand(demand: pb.PctDemand) -> PctDemand:
    if not demand.class_name:
        raise bad_field("cluster.pct.class_name", "name the class of the cores")
    if not demand.cores_per_pod:
        raise bad_field("cluster.pct.cores_per_pod", "say how many cores a pod needs")
    cores = in_range(demand.cores_per_pod, "cluster.pct.cores_per_pod", 1, MAX_CORES_PER_POD)
    return PctDemand(demand.class_name, cores)


def _read_node(reply: NodeReply) -> PctNode:
    if not (status := reply.status):
        return PctNode(reply.address, problem=reply.problem)
    classes = {
        each.name: ClassCores(
            [package.core_count for package in each.packages],
            [package.free_core_count for package in each.packages],
        )
        for each in status.classes
        if each.HasField("clos_id") and status.mode != MODE_DISABLED
    }
    return PctNode(reply.address, status.node_name, status.emulated, classes)
