"""`kubectl get pods,nodes,nodepools,nodeclaims -o json`, and a watch of one kind."""

from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from msgspec.structs import replace

from turboroom.core.paths import dig, text_at
from turboroom.kube.gaps import about_holes
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.karpenter import KINDS, KarpenterObjects
from turboroom.kube.lives import NodeLife, PodLife, merged
from turboroom.kube.sightings import node_life, pod_life
from turboroom.kube.times import read_time
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.formats.holes import silences_around
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import ReadingNotes, pod_table
from turboroom.traces.formats.source import Source
from turboroom.traces.inference.names import listing
from turboroom.traces.problems import counted
from turboroom.traces.table import Table

# A watch's first new pod may come this long after its start, and its listing still be trusted.
_LEAD_SECONDS = 600


def recognizes(first_values: Sequence[Any]) -> bool:
    return any(map(_is_entry, first_values))


def _is_entry(value: Any) -> bool:
    body = dig(value, "object") or value
    # The items of the API's own PodList have no kind.
    return text_at(body, "kind") in ("Pod", *KINDS) or bool(
        dig(body, "metadata", "creationTimestamp") and not dig(body, "kind")
    )


def read(records: Iterable[Record], source: Source) -> Table:
    notes = ReadingNotes(source.options.skip_bad_rows)
    stream = _Stream()
    other_kinds: set[str] = set()
    for line, value in records:
        body, event = dig(value, "object") or value, text_at(value, "type")
        kind = text_at(body, "kind") or "Pod"
        if not isinstance(body, dict):
            notes.bad(line, "it is not a JSON record")
        elif event in ("BOOKMARK", "ERROR"):
            notes.left_out["other_entry"] += 1
            stream.was_interrupted |= event == "ERROR"
        elif kind not in ("Pod", "Node", *KINDS):
            notes.left_out["other_entry"] += 1
            other_kinds.add(kind)
        else:
            try:
                if kind in KINDS:
                    stream.karpenter.add(body)
                elif kind == "Node":
                    stream.add_node(body, event)
                else:
                    notes.left_out["repeated"] += stream.add_pod(body, event)
            except ValueError as error:
                notes.bad(line, f"{kind.lower()} {show(dig(body, 'metadata', 'name'))}: {error}")
    if other_kinds:
        what = catalogue.OTHER_KINDS(kinds=listing(sorted(other_kinds)))
        notes.warnings.append(catalogue.NOT_READ(what=what))
    return pod_table(stream.history(), notes, source)


class _Stream:
    """Objects in the order in which they were seen. They carry no time of their own."""

    def __init__(self) -> None:
        self.was_interrupted, self.karpenter = False, KarpenterObjects()
        self._pods: dict[object, PodLife] = {}
        self._nodes: dict[object, NodeLife] = {}
        self._now = 0.0  # The latest time that any pod has shown.
        self._listed_at: float | None = None  # The same when a watch's first listing was over.
        self._first_new: float | None = None
        self._untimed_count = 0
        self._has_changes = False
        # Of the pods that were seen being created, and of those that only turned up later.
        self._creations: list[float] = []
        self._missed_creations: list[float] = []

    def add_pod(self, body: Any, event: str) -> bool:
        """Returns whether it was seen before."""
        created = read_time(dig(body, "metadata", "creationTimestamp"), "creationTimestamp")
        pod = pod_life(body)
        # StatefulSets reuse names.
        identity = pod.uid or (pod.namespace, pod.name or object(), created)
        before = self._pods.get(identity)
        is_new = event == "ADDED" and _is_untouched(body)
        if self._listed_at is None and (is_new or event in ("MODIFIED", "DELETED")):
            self._listed_at = self._now
        if is_new and self._first_new is None:
            self._first_new = created
        self.was_interrupted |= bool(before) and event == "ADDED"
        self._has_changes |= event in ("MODIFIED", "DELETED")
        # A gated pod has a condition from its creation on, so it is never untouched.
        if event == "ADDED" and dig(body, "status", "phase") in ("Pending", None):
            self._creations += [created] if self._first_new else []
        elif not before and self._has_changes:
            self._missed_creations.append(created)

        grace = dig(body, "metadata", "deletionGracePeriodSeconds")
        asked = pod.deleted and pod.deleted - (grace if isinstance(grace, int) else 0)
        self._now = max(self._now, created, *filter(None, [pod.ready, pod.finished, asked]))
        if before and pod.unschedulable:  # The condition keeps its time from when it was gated.
            first_seen = before.unschedulable or max(pod.unschedulable, self._now)
            pod = replace(pod, unschedulable=first_seen)
        pod = merged(before, pod) if before else pod
        if event == "DELETED" and not pod.ended:
            pod = replace(pod, deleted=self._now)
            self._untimed_count += 1
        self._pods[identity] = pod
        return bool(before)

    def add_node(self, body: Any, event: str) -> None:
        node = node_life(body)
        identity = node.name, node.created
        node = merged(self._nodes.get(identity, node), node)
        self._nodes[identity] = replace(node, deleted=node.retired) if event == "DELETED" else node

    def history(self) -> History:
        start = None
        if self._first_new is not None:
            start = min(max(self._listed_at or 0, self._first_new - _LEAD_SECONDS), self._first_new)
        times = sorted([*self._creations, self._now])
        holes = silences_around(self._missed_creations, times)
        return History(
            "pod list" if self._listed_at is None else "watch of pods",
            list(self._pods.values()),
            self.karpenter.with_orders(self._nodes.values()),
            start,
            self._now or None,
            gaps=holes,
            caveats=list(map(Caveat.of, self._notices(holes))),
            pools=self.karpenter.pools,
            holes=holes,
            lacks_deleted_pods=self._first_new is None,
            lacks_ends=self.was_interrupted or bool(self._untimed_count),
        )

    def _notices(self, holes: Sequence[Gap]) -> Iterator[Notice]:
        if self._first_new is None:
            yield catalogue.DELETED_PODS_MISSING()
        yield from about_holes(holes)
        if self.was_interrupted:
            yield catalogue.WATCH_INTERRUPTED()
        if self._untimed_count:
            why = catalogue.UNTIMED_DELETIONS(pods=counted(self._untimed_count, "pod"))
            yield catalogue.ENDS_TOO_EARLY(why=why)


def _is_untouched(body: Any) -> bool:
    """As a pod is when a watch sees it being created."""
    return dig(body, "status", "phase") == "Pending" and not dig(body, "status", "conditions")
