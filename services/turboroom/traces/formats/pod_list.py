"""`kubectl get pods -o json`, with or without `--watch`."""

from collections.abc import Iterable, Sequence
from datetime import datetime, timedelta
from typing import Any

from turboroom.kube.objects import dig, list_at, text_at
from turboroom.runtime.errors import show
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import Pod, ReadingNotes, describe, pod_table, read_time
from turboroom.traces.formats.source import Source
from turboroom.traces.inference.names import listing
from turboroom.traces.table import Table

_MISSING = (
    "a pod list lacks the pods that were deleted before it was made or its watch began, so it "
    "shows too few requests; an audit log has them all"
)


def recognizes(first_values: Sequence[Any]) -> bool:
    return any(map(_is_entry, first_values))


def _is_entry(value: Any) -> bool:
    body = dig(value, "object") or value
    # The items of the API's own PodList have no kind.
    return text_at(body, "kind") == "Pod" or bool(
        dig(body, "metadata", "creationTimestamp") and not dig(body, "kind")
    )


def read(records: Iterable[Record], source: Source) -> Table:
    notes = ReadingNotes(source.options.skip_bad_rows)
    return pod_table(_pods(records, notes), notes, source)


def _pods(records: Iterable[Record], notes: ReadingNotes) -> Iterable[Pod]:
    notes.format = "pod list"
    notes.warnings.append(_MISSING)
    pods: dict[object, Pod] = {}
    other_kinds: set[str] = set()
    for line, value in records:
        body = dig(value, "object") or value
        if not isinstance(body, dict):
            notes.bad(line, "it is not a JSON record")
        elif text_at(value, "type") in ("BOOKMARK", "ERROR"):
            notes.left_out["other_entry"] += 1
        elif (kind := text_at(body, "kind")) not in ("Pod", ""):
            notes.left_out["other_entry"] += 1
            other_kinds.add(kind)
        else:
            namespace, name = (text_at(body, "metadata", key) for key in ("namespace", "name"))
            try:
                created = read_time(dig(body, "metadata", "creationTimestamp"), "creationTimestamp")
                pod = describe(line, created, body, namespace, name)
                pod.ended = _end(body)
            except (ValueError, OverflowError) as error:
                notes.bad(line, f"pod {show(name)}: {error}")
                continue
            # StatefulSets reuse names.
            identity = text_at(body, "metadata", "uid") or (namespace, name or object(), created)
            if before := pods.get(identity):
                notes.left_out["repeated"] += 1
                pod.ended = min(filter(None, [pod.ended, before.ended]), default=None)
            pods[identity] = pod
    if other_kinds:
        notes.warnings.append(f"objects of kind {listing(sorted(other_kinds))} are left out")
    return pods.values()


def _end(body: Any) -> datetime | None:
    if dig(body, "status", "phase") in ("Succeeded", "Failed"):
        statuses = list_at(body, "status", "containerStatuses")
        times = [dig(each, "state", "terminated", "finishedAt") for each in statuses]
        # An evicted pod's containers may have no such time.
        conditions = list_at(body, "status", "conditions")
        times = [*filter(None, times)] or [dig(each, "lastTransitionTime") for each in conditions]
        known = [*filter(None, times)] or [dig(body, "metadata", "creationTimestamp")]
        return max(read_time(time, "finishedAt") for time in known)
    if deadline := dig(body, "metadata", "deletionTimestamp"):
        grace = dig(body, "metadata", "deletionGracePeriodSeconds")
        seconds = grace if isinstance(grace, int) else 0
        return read_time(deadline, "deletionTimestamp") - timedelta(seconds=seconds)
    return None
