"""A snapshot in words: which requests wait, and how much room a node could make for them."""

from turboroom.kube.sizes import Size
from turboroom.notices import listed
from turboroom.optimizer.domain.nodes import PODS
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.snapshots import NodeView, Snapshot, Snapshots


def why_they_wait(snapshot: Snapshot, within: Snapshots) -> str:
    """Empty if no request does."""
    if not snapshot.waiting_request_count:
        return ""
    return " ".join(filter(None, (_about_room(snapshot, within), _about_coming(snapshot))))


def _about_room(snapshot: Snapshot, within: Snapshots) -> str:
    nodes = [node for node, _ in snapshot.nodes if node.takes_pods]
    if not nodes:
        return "No node is ready."
    first = within.resources[0]
    room = max((_room_on(node, within) for node in nodes), key=lambda each: each.get(first, 0))
    if not any(room.get(name) for name in within.resources):
        return "Every ready node is full."
    has_balloons = any(within.looks[at].role == "balloon" for n in nodes for at, _ in n.pods)
    return (
        "A pod needs all its room on one node. The roomiest has "
        f"{size_in_words(room)}{' once its balloons are gone' if has_balloons else ''}."
    )


def _room_on(node: NodeView, within: Snapshots) -> Size:
    """With that of its balloons, which any pod may preempt."""
    pods = [(within.looks[at], count) for at, count in node.pods]
    whole = within.types[node.type].room

    def taken(name: str) -> float:
        sizes = ((look.size | {PODS: 1}, count) for look, count in pods if look.role != "balloon")
        return sum(size.get(name, 0) * count for size, count in sizes)

    names = whole.keys() & {*within.resources, *(name for _, size in within.looks for name in size)}
    return {name: max(round(whole[name] - taken(name), 6), 0) for name in names}


def _about_coming(snapshot: Snapshot) -> str:
    parts = [
        f"{count:,} {'node is' if count == 1 else 'nodes are'} {state}"
        for state in ("booting", "resuming")
        if (count := sum(alike for node, alike in snapshot.nodes if node.state == state))
    ]
    return f"{listed(parts)}." if parts else "No node is on its way."
