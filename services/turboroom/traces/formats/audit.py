"""Audit logs: Kubernetes' own, and Google's Cloud Logging.

Entries hold addresses and environment values. Nothing but what `Pod` needs is kept.
"""

import contextlib
import json
import re
from collections.abc import Iterable, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from turboroom.kube.objects import dig, mapping_at, text_at
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.pods import Pod, ReadingNotes, describe, pod_table, read_time
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import counted
from turboroom.traces.table import Table

_METHOD = re.compile(r"io\.k8s\.core\.v1\.pods\.(create|delete|deletecollection|eviction\.create)")
_RESOURCE = re.compile(r"core/v1/namespaces/([^/]+)/pods(?:/([^/]+))?")


class _Entry(NamedTuple):
    id: str
    verb: str
    time: Any
    cluster: str
    namespace: str
    name: str
    is_refused: bool
    user: str
    body: Any


# By cluster, namespace and name: each creation or deletion, and the pod as its entry shows it.
_History = dict[tuple[str, str, str], list[tuple[datetime, Pod]]]


def recognizes(first_values: Sequence[Any]) -> bool:
    return any(map(_is_entry, first_values))


def _is_entry(value: Any) -> bool:
    return bool(_payload(value) or dig(value, "auditID") or dig(value, "objectRef"))


def read(records: Iterable[Record], source: Source) -> Table:
    notes = ReadingNotes(source.options.skip_bad_rows)
    return pod_table(_pods(records, notes), notes, source)


def _pods(records: Iterable[Record], notes: ReadingNotes) -> Iterable[Pod]:
    seen: set[object] = set()
    history: _History = {}
    for line, value in records:
        if not isinstance(value, dict):
            notes.bad(line, "it is not a JSON record")
            continue
        is_cloud = bool(_payload(value))
        notes.format = "Cloud Logging audit log" if is_cloud else "Kubernetes audit log"
        entry = _cloud_entry(value) if is_cloud else _kubernetes_entry(value)
        if not entry or entry.is_refused:
            notes.left_out["refused" if entry and entry.verb == "create" else "other_entry"] += 1
            continue
        if entry.verb == "deletecollection":
            notes.left_out["other_entry"] += 1
            notes.warnings[:] = ["pods that were deleted in bulk may count as still running"]
            continue
        try:
            time = read_time(entry.time, "the entry's time")
        except ValueError as error:
            notes.bad(line, error)
            continue
        uid = text_at(entry.body, "metadata", "uid") if entry.verb == "create" else ""
        marks = {uid, entry.id and (entry.id, time, entry.name)} - {""}
        if marks & seen:
            notes.left_out["repeated"] += 1
            continue
        seen |= marks
        events = history.setdefault((entry.cluster, entry.namespace, entry.name), [])
        events.append((time, _pod(line, time, entry)))
    return _with_ends(history, notes)


def _with_ends(history: _History, notes: ReadingNotes) -> list[Pod]:
    """A pod ends with the first deletion of its name that follows."""
    pods: list[Pod] = []
    already_running: list[Pod] = []
    for (_, _, name), events in history.items():
        events.sort(key=lambda event: (event[0], event[1].created is None))
        if not events[0][1].created:
            already_running.append(events[0][1])
        last: Pod | None = None
        for time, pod in events:
            if last and name and not last.ended:
                last.ended = time  # A name is free again only once its pod has gone.
            if pod.created:
                pods.append(last := pod)

    nameless = sum(not pod.fields["name"] and not pod.set_aside for pod in pods)
    notes.has_ends = any(pod.ended for pod in pods) and not nameless
    if not notes.has_ends:
        why = f"lacks the names of {counted(nameless, 'pod')}" if nameless else "has no deletions"
        notes.warnings.append(f"the log {why}, so pods serve for --pod-duration")
    if len(clusters := {cluster for cluster, _, _ in history}) > 1:
        notes.warnings.append(
            f"the log has {len(clusters)} clusters; --where cluster=NAME picks one"
        )
    if notes.has_ends:
        return pods + already_running  # Last, since the first rows show how times are written.
    notes.left_out["already_running"] += len(already_running)
    return pods


def _pod(line: int, time: datetime, entry: _Entry) -> Pod:
    created, ended = (time, None) if entry.verb == "create" else (None, time)
    pod = describe(line, created, entry.body, entry.namespace, entry.name)
    pod.ended = ended
    if entry.cluster:
        pod.fields["cluster"] = entry.cluster
    # A log without bodies still says who made the pod.
    if entry.user.endswith(":daemon-set-controller"):
        pod.set_aside = "daemon_set"
    elif created and entry.user.startswith("system:node:"):  # A node deletes any of its pods.
        pod.set_aside = "static_pod"
    return pod


def _payload(value: Any) -> dict[str, Any]:
    return mapping_at(value, "protoPayload") or mapping_at(value, "protopayload_auditlog")


def _cloud_entry(value: Any) -> _Entry | None:
    payload = _payload(value)
    if not (method := _METHOD.fullmatch(text_at(payload, "methodName"))):
        return None
    resource = _RESOURCE.search(text_at(payload, "resourceName"))
    body = _body(_embedded(payload, "response"), _embedded(payload, "request"))
    return _Entry(
        id=text_at(value, "insertId"),
        verb="delete" if "eviction" in method[1] else method[1],
        time=value.get("timestamp"),
        cluster=text_at(value, "resource", "labels", "cluster_name"),
        namespace=resource[1] if resource else text_at(body, "metadata", "namespace"),
        name=text_at(body, "metadata", "name") or _whole_name(resource[2] if resource else ""),
        is_refused=dig(payload, "status", "code") not in (None, 0, "0"),
        user=text_at(payload, "authenticationInfo", "principalEmail"),
        body=body,
    )


def _embedded(payload: dict[str, Any], key: str) -> Any:
    """BigQuery keeps a body as text."""
    with contextlib.suppress(ValueError, RecursionError):
        return payload.get(key) or json.loads(text_at(payload, f"{key}Json"))
    return None


def _kubernetes_entry(value: Any) -> _Entry | None:
    target, verb = mapping_at(value, "objectRef"), text_at(value, "verb")
    is_eviction = (verb, target.get("subresource")) == ("create", "eviction")
    if (
        verb not in ("create", "delete", "deletecollection")
        or target.get("resource") != "pods"
        or (target.get("subresource") and not is_eviction)
        or value.get("stage") not in ("ResponseComplete", None)
        or "dryRun=" in text_at(value, "requestURI")
    ):
        return None
    body = _body(value.get("responseObject"), value.get("requestObject"))
    return _Entry(
        id=text_at(value, "auditID"),
        verb="delete" if is_eviction else verb,
        time=value.get("requestReceivedTimestamp") or value.get("stageTimestamp"),
        cluster="",
        namespace=text_at(target, "namespace"),
        name=text_at(body, "metadata", "name") or _whole_name(text_at(target, "name")),
        is_refused=not str(dig(value, "responseStatus", "code") or 200).startswith("2"),
        user=text_at(value, "user", "username"),
        body=body,
    )


def _whole_name(name: str | None) -> str:
    """A create may be logged under the prefix from which its pod's name was generated."""
    return "" if not name or name.endswith("-") else name


def _body(response: Any, request: Any) -> Any:
    return response if dig(response, "metadata") else request
