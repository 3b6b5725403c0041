"""Audit logs: Kubernetes' own, and Google's Cloud Logging.

Entries hold addresses and environment values. Nothing but the lives of pods and nodes, and the
settings of NodePools, is kept.
"""

from collections.abc import Iterable, Iterator, Sequence
from functools import reduce
from typing import Any, Generic, NamedTuple

from msgspec.structs import replace

from turboroom.core.paths import dig, list_at, text_at
from turboroom.core.sharing import Sharer
from turboroom.kube.gaps import about_holes
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.karpenter import KarpenterObjects
from turboroom.kube.lives import POD_COMMONS, Life, NodeLife, PodLife, merged
from turboroom.kube.sightings import node_life, pod_life
from turboroom.kube.times import read_time
from turboroom.notices import catalogue
from turboroom.traces.formats.audit_entries import (
    Entry,
    is_entry,
    is_from_cloud_logging,
    read_entry,
)
from turboroom.traces.formats.holes import Logged, find_holes
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import ReadingNotes, finish_unknown, pod_table
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import counted
from turboroom.traces.table import Table

# A log without bodies still says who made a pod.
_OWNER_BY_CREATOR = {
    "daemon-set-controller": "DaemonSet",
    "replicaset-controller": "ReplicaSet",
    "statefulset-controller": "StatefulSet",
    "job-controller": "Job",
}
_ENDINGS = "delete", "evict"
_NODE_USER = "system:node:"
_LONGEST_GRACE_SECONDS = 10**8
_NO_GRACE = catalogue.GRACE_PERIOD_UNKNOWN
_IN_BULK = Caveat.of(catalogue.DELETED_IN_BULK())


class _Event(NamedTuple, Generic[Life]):
    time: float
    action: str
    sighting: Life
    has_status: bool = False
    stated_creation: float | None = None


_Events = dict[tuple[str, str, str], list[_Event[Life]]]  # By cluster, namespace and name.


def recognizes(first_values: Sequence[Any]) -> bool:
    return any(map(is_entry, first_values))


def read(records: Iterable[Record], source: Source) -> Table:
    notes = ReadingNotes(source.options.skip_bad_rows)
    pod_events: _Events[PodLife] = {}
    node_events: _Events[NodeLife] = {}
    karpenter, sharer = KarpenterObjects(), Sharer(*POD_COMMONS, "name", "uid", "owner_name")
    times: dict[str, list[float]] = {}  # By cluster.
    for line, time, entry in _entries(records, notes):
        key = entry.cluster, entry.namespace, entry.name
        try:
            if entry.resource not in ("pods", "nodes"):
                karpenter.add(entry.body, entry.cluster, time)
                continue
            times.setdefault(entry.cluster, []).append(time)
            if entry.resource == "nodes":
                node_event = _node_event(time, entry)
                node_events.setdefault(key, []).append(node_event)
            else:
                pod_event = _pod_event(time, entry)  # First, so that a bad one leaves no trace.
                sharer.share(pod_event.sighting)
                pod_events.setdefault(key, []).append(pod_event)
        except ValueError as error:
            notes.bad(line, error)

    nodes = [_joined(life) for events in node_events.values() for life in _lives(events)]
    pods: list[PodLife] = []
    holes: list[Gap] = []
    for cluster, logged in _pods(pod_events, notes).items():
        its_holes, its_pods = find_holes(logged, sorted(times[cluster]))
        notes.left_out["other_entry"] += len(logged) - len(its_pods)
        holes += its_holes
        pods += its_pods
    if not notes.has_ends:
        notes.left_out["already_running"] += sum(not pod.created for pod in pods)
        pods = [pod for pod in pods if pod.created]
    end = max((each.time for events in pod_events.values() for each in events), default=None)
    history = History(
        notes.format,
        pods,
        karpenter.with_orders(nodes),
        pools=karpenter.pools,
        end=end,
        gaps=holes,
        caveats=[*map(Caveat.of, about_holes(holes)), *notes.caveats],
        lacks_ends=any(each.reason != _NO_GRACE.reason for each in notes.caveats),
        holes=holes,
    )
    return pod_table(history, notes, source)


def _entries(records: Iterable[Record], notes: ReadingNotes) -> Iterator[tuple[int, float, Entry]]:
    """Those that changed something, each once, with their lines and times."""
    seen: set[object] = set()
    for line, value in records:
        if not isinstance(value, dict):
            notes.bad(line, "it is not a JSON record")
            continue
        is_cloud = is_from_cloud_logging(value)
        notes.format = "Cloud Logging audit log" if is_cloud else "Kubernetes audit log"
        entry = read_entry(value)
        action = entry.action if entry and entry.resource == "pods" else ""
        if not entry or entry.is_refused:
            notes.left_out["refused" if action == "create" else "other_entry"] += 1
            continue
        try:
            time = read_time(entry.time, "the entry's time")
        except ValueError as error:
            notes.bad(line, error)
            continue
        uid = text_at(entry.body, "metadata", "uid") if action == "create" else ""
        marks = {uid, entry.id and (entry.id, time, entry.name)} - {""}
        if marks & seen:
            notes.left_out["repeated"] += 1
            continue
        seen |= marks
        notes.left_out["other_entry"] += action not in ("create", *_ENDINGS)
        if action != "deletecollection":
            yield line, time, entry
        elif dig(entry.response, "items") is None and _IN_BULK not in notes.caveats:
            notes.caveats.append(_IN_BULK)
        for pod in list_at(entry.response, "items"):
            name = text_at(pod, "metadata", "name")
            yield line, time, entry._replace(action="delete", name=name, response=pod)


def _pod_event(time: float, entry: Entry) -> _Event[PodLife]:
    seen = pod_life(entry.body)
    facts: dict[str, Any] = {
        "cluster": entry.cluster,
        "namespace": entry.namespace,
        "name": entry.name,
        "created": None,
    }
    if seen.ready == int(time):
        facts["ready"] = time
    if seen.unschedulable:  # The condition keeps its time from when the pod was only gated.
        facts["unschedulable"] = time
    if entry.action == "create":
        is_mirror = entry.user.startswith(_NODE_USER)
        by_creator = "Node" if is_mirror else _OWNER_BY_CREATOR.get(entry.user.split(":")[-1], "")
        facts |= {"created": time, "owner_kind": seen.owner_kind or by_creator}
    elif entry.action == "bind":
        facts |= {"scheduled": time, "node": text_at(entry.request, "target", "name")}
    elif entry.action in _ENDINGS:
        facts["evicted"] = time if entry.action == "evict" else seen.evicted
        grace = _grace_seconds(entry)
        facts["deleted"] = None if grace is None else time + grace
    has_status = bool(dig(entry.body, "status", "phase"))
    return _Event(time, entry.action, replace(seen, **facts), has_status, seen.created)


def _grace_seconds(entry: Entry) -> int | None:
    """How much longer a deleted pod may hold its room, if the entry says."""
    for stated in (
        dig(entry.response, "metadata", "deletionGracePeriodSeconds"),
        dig(entry.request, "gracePeriodSeconds"),
        dig(entry.request, "deleteOptions", "gracePeriodSeconds"),
    ):
        if str(stated).isdecimal():
            return min(int(stated), _LONGEST_GRACE_SECONDS)
    # A kubelet deletes a pod once it has stopped. A pod that is returned unmarked is gone.
    is_gone = entry.user.startswith(_NODE_USER) or text_at(entry.response, "metadata", "name")
    return 0 if is_gone else None


def _node_event(time: float, entry: Entry) -> _Event[NodeLife]:
    seen = replace(
        node_life(entry.body),
        cluster=entry.cluster,
        name=entry.name,
        deleted=time if entry.action == "delete" else None,
    )
    if entry.action == "create":
        seen = replace(seen, created=time)
    return _Event(time, entry.action, seen)


def _lives(events: list[_Event[Life]]) -> list[list[_Event[Life]]]:
    """The events of one name. Each creation begins a life; what comes before is an older one."""
    lives: list[list[_Event[Life]]] = []
    for event in sorted(events, key=lambda event: (event.time, event.action != "create")):
        if event.action == "create" or not lives:
            lives.append([])
        lives[-1].append(event)
    return lives


def _joined(life: list[_Event[Life]]) -> Life:
    return reduce(merged, (event.sighting for event in life))


def _pods(events_by_name: _Events[PodLife], notes: ReadingNotes) -> dict[str, list[Logged]]:
    """By cluster."""
    logged: dict[str, list[Logged]] = {}
    unseen_ends: list[PodLife] = []
    unseen_grace_count = 0
    for (cluster, _, name), events in events_by_name.items():
        lives = _lives(events)
        for life, successor in zip(lives, [*lives[1:], None], strict=True):
            pod = _joined(life)
            if _is_buffer_dry_run(pod, life):
                notes.left_out["other_entry"] += 1
                continue
            deletions = [event for event in life if event.action in _ENDINGS]
            if deletions and not pod.ended:
                pod = replace(pod, deleted=deletions[0].time)
                unseen_grace_count += not pod.role
            if successor and name:  # A name is free again only once its pod has gone.
                pod = merged(pod, PodLife(deleted=successor[0].time))
            if pod.ended and not pod.finished and not any(each.has_status for each in deletions):
                unseen_ends.append(pod)
            stated = next(filter(None, (each.stated_creation for each in life)), None)
            logged.setdefault(cluster, []).append(Logged(pod, life[0].time, life[-1].time, stated))

    pods = [each.pod for its_pods in logged.values() for each in its_pods]
    nameless = sum(not pod.name and not pod.role for pod in pods)
    notes.has_ends = any(pod.created and pod.ended for pod in pods) and not nameless
    if not notes.has_ends:
        lack = catalogue.NO_NAMES if nameless else catalogue.NO_DELETIONS
        notes.caveats.append(Caveat.of(catalogue.NO_ENDS(lack=lack(pods=counted(nameless, "pod")))))
        return logged
    notes.caveats += finish_unknown(unseen_ends)
    if unseen_grace_count:
        notes.caveats.append(Caveat.of(_NO_GRACE(pods=counted(unseen_grace_count, "deleted pod"))))
    return logged


def _is_buffer_dry_run(pod: PodLife, life: list[_Event[PodLife]]) -> bool:
    """The CapacityBuffer controller makes one on each reconcile. Older entries have no mark."""
    is_only_created = bool(pod.created) and (len(life) == 1 or not pod.name)
    return is_only_created and (pod.name or pod.name_prefix).startswith("fake-pod-")
