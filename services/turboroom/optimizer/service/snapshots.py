"""Turns a cluster's snapshots into their message."""

from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.sizes import Size
from turboroom.optimizer.domain.nodes import PODS
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.snapshots import NodeView, PodCounts, Snapshot, Snapshots
from turboroom.optimizer.report.snapshots import why_they_wait


def snapshots_message(found: Snapshots) -> pb.Snapshots:
    views = dict.fromkeys(node for step in found.steps for node, _ in step.nodes)
    places = {view: place for place, view in enumerate(views)}

    def step_message(step: Snapshot) -> pb.Snapshot:
        counts = [count for _, count in step.nodes]
        return pb.Snapshot(
            time_seconds=step.time_ms / 1000,
            nodes=[places[node] for node, _ in step.nodes],
            node_counts=counts if sum(counts) > len(counts) else [],
            other_node_count=step.other_node_count,
            other_pods=_flat(step.other_pods),
            waiting_pods=_flat(step.waiting),
            waiting_request_count=step.waiting_request_count,
            explanation=why_they_wait(step, found),
        )

    names = found.resources
    return pb.Snapshots(
        resources=names,
        pods=[
            pb.PodView(
                role=pb.PodRole.Value(f"POD_ROLE_{role.upper()}"),
                size=size_in_words(size) if size else "",
                amounts=_amounts(size | {PODS: 1}, names),
            )
            for role, size in found.looks
        ],
        types=[
            pb.NodeTypeView(name=each.name, amounts=_amounts(each.room, names))
            for each in found.types
        ],
        nodes=map(_node_message, views),
        steps=map(step_message, found.steps),
    )


def _node_message(node: NodeView) -> pb.NodeView:
    state = pb.NodeState.Value(f"NODE_STATE_{node.state.upper()}")
    return pb.NodeView(state=state, type=node.type, pods=_flat(node.pods))


def _amounts(size: Size, names: Sequence[str]) -> list[float]:
    return [size.get(name, 0) for name in names]


def _flat(pods: PodCounts) -> list[int]:
    return [number for pair in pods for number in pair]
