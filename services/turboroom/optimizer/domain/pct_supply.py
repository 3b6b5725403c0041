"""The join: how many pods that need PCT cores fit on the nodes. Nothing here has an effect."""

from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2 import MODE_DISABLED
from turboroom.runtime.errors import Unavailable, WrongState, bad_field, show, suggestion
from turboroom.runtime.fields import in_range
from turboroom.runtime.pct_nodes import NodeReply

MAX_CORES_PER_POD = 4096
_NAMES_SHOWN = 10


def check_demand(demand: pb.PctDemand) -> None:
    if not demand.class_name:
        raise bad_field("cluster.pct.class_name", "name the class of the cores (--pct-class)")
    if not demand.cores_per_pod:
        raise bad_field("cluster.pct.cores_per_pod", "say how many cores a pod needs (--pct-cores)")
    in_range(demand.cores_per_pod, "cluster.pct.cores_per_pod", 1, MAX_CORES_PER_POD)


def supply_of(replies: Sequence[NodeReply], demand: pb.PctDemand) -> pb.PctSupply:
    """Still without the nodes that a plan needs."""
    if not replies:
        raise WrongState(
            "NO_PCT_NODES", "cluster.pct needs nodes to ask; give them with --pct-node"
        )
    nodes = [_node(reply, demand) for reply in replies]
    fitting = [node for node in nodes if node.pod_count]
    if not fitting:
        if not any(reply.status for reply in replies):
            raise Unavailable("NO_PCT_NODES", f"no PCT node answered: {_problems(nodes)}")
        raise WrongState("NO_PCT_ROOM", f"such a pod fits on no PCT node: {_problems(nodes)}")
    return pb.PctSupply(
        pods_per_node=min(node.pod_count for node in fitting),
        node_count=len(fitting),
        free_pod_count=sum(node.free_pod_count for node in fitting),
        nodes=nodes,
    )


def warnings(supply: pb.PctSupply) -> list[str]:
    found = []
    if left_out := [node for node in supply.nodes if node.problem]:
        found.append(f"some PCT nodes are not counted: {_problems(left_out)}")
    if (most := max(node.pod_count for node in supply.nodes)) > supply.pods_per_node:
        found.append(f"PCT nodes hold {supply.pods_per_node} to {most} such pods; the least counts")
    if supply.needed_node_count > supply.node_count:
        found.append(
            f"these buffers need {supply.needed_node_count:,} PCT nodes at their peak, but the "
            f"cluster has {supply.node_count:,}; the latencies hold only if it can grow"
        )
    return found


def pods_within(cores_by_package: Sequence[int], cores_per_pod: int, largest_package: int) -> int:
    """A pod stays within one package, near its memory, unless it is larger than any."""
    if cores_per_pod > largest_package:
        return sum(cores_by_package) // cores_per_pod
    return sum(cores // cores_per_pod for cores in cores_by_package)


def _node(reply: NodeReply, demand: pb.PctDemand) -> pb.PctNode:
    if not (status := reply.status):
        return pb.PctNode(address=reply.address, problem=reply.problem)
    node = pb.PctNode(address=reply.address, name=status.node_name, emulated=status.emulated)
    classes = {each.name: each for each in status.classes if each.HasField("clos_id")}
    if status.mode == MODE_DISABLED or not classes:
        node.problem = "PCT is disabled"
    elif demand.class_name not in classes:
        node.problem = (
            f"it has no class {show(demand.class_name)} ({suggestion(demand.class_name, classes)})"
        )
    else:
        packages, size = classes[demand.class_name].packages, demand.cores_per_pod
        cores = [each.core_count for each in packages]
        largest = max(cores, default=0)
        node.pod_count = pods_within(cores, size, largest)
        node.free_pod_count = pods_within(
            [each.free_core_count for each in packages], size, largest
        )
        node.problem = "" if node.pod_count else f"it has only {sum(cores)} such cores"
    return node


def _problems(nodes: Sequence[pb.PctNode]) -> str:
    named = [f"{node.name} ({node.address})" if node.name else node.address for node in nodes]
    shown = [f"{name}: {node.problem}" for name, node in zip(named, nodes, strict=True)]
    more = f"; and {len(shown) - _NAMES_SHOWN:,} more" * (len(shown) > _NAMES_SHOWN)
    return "; ".join(shown[:_NAMES_SHOWN]) + more
