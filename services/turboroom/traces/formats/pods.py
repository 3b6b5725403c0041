"""Pods, from whichever Kubernetes export, and the table that they make."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS
from turboroom.kube.objects import dig, list_at, mapping_at, text_at
from turboroom.kube.quantities import parse_quantity
from turboroom.runtime.errors import show
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.json_table import written_table
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import bad_row
from turboroom.traces.table import Layout, Table

_PLACEHOLDER = re.compile(r"balloon|placeholder|overprovision")
_PAUSE_IMAGE = re.compile(r"(?:.*/)?pause(?:-\w+)?(?:[:@].*)?", re.DOTALL)
_COLUMNS = ("created", "ended", "namespace", "name", "owner", "workload", "node", "cpu", "memory")


@dataclass
class Pod:
    line: int
    created: datetime | None  # None: it was already running.
    ended: datetime | None
    fields: dict[str, object]  # For filters and groups.
    set_aside: str | None  # Why it is not a workload's pod: a field of LeftOut.


@dataclass
class ReadingNotes:
    """What a format's reader has to say besides its pods."""

    skip_bad_rows: bool
    format: str = ""
    has_ends: bool = True
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[str] = field(default_factory=list)

    def bad(self, line: int, problem: object) -> None:
        if not self.skip_bad_rows:
            raise bad_row(f"line {line}", str(problem))
        self.left_out["bad"] += 1


def read_time(value: object, name: str) -> datetime:
    try:
        time = datetime.fromisoformat(str(value).removesuffix(" UTC"))
        return time.replace(tzinfo=time.tzinfo or UTC).astimezone(UTC)
    except (ValueError, OverflowError):
        shown = "missing" if value is None else f"{show(value)}, which is not a time"
        raise ValueError(f"{name} is {shown}") from None


def describe(line: int, created: datetime | None, body: Any, namespace: str, name: str) -> Pod:
    """`body` is as much of the Pod object as is known."""
    owner = next(iter(list_at(body, "metadata", "ownerReferences")), None)
    labels = {key: str(value) for key, value in mapping_at(body, "metadata", "labels").items()}
    workload = (
        text_at(owner, "name") or text_at(body, "metadata", "generateName").rstrip("-") or name
    )
    if text_at(owner, "kind") == "Job":
        workload = re.sub(r"-[0-9]{8,}$", "", workload)  # A CronJob's runs.
    workload = workload.removesuffix(f"-{labels.get('pod-template-hash')}")
    containers = list_at(body, "spec", "containers")

    def requested(resource: str) -> float | None:
        amounts = (dig(each, "resources", "requests", resource) for each in containers)
        return round(sum(parse_quantity(str(amount)) or 0 for amount in amounts), 9) or None

    fields: dict[str, object] = {f"label:{key}": value for key, value in labels.items()} | {
        "namespace": namespace,
        "name": name,
        "owner": text_at(owner, "kind"),
        "workload": f"{namespace}/{workload}",
        "node": text_at(body, "spec", "nodeName"),
        "cpu": requested("cpu"),
        "memory": requested("memory"),
    }
    marks = f"{text_at(body, 'spec', 'priorityClassName')} {labels.get('component')}"
    images = [text_at(each, "image") for each in containers]
    only_pauses = bool(images) and all(map(_PAUSE_IMAGE.fullmatch, images))
    is_placeholder = only_pauses or bool(_PLACEHOLDER.search(marks))
    reason = set_aside(namespace, text_at(owner, "kind"))
    if is_placeholder and not reason:
        reason = "placeholder"
    return Pod(line, created, None, fields, reason)


def set_aside(namespace: str, owner_kind: str) -> str | None:
    by_owner = {"DaemonSet": "daemon_set", "Node": "static_pod"}.get(owner_kind)
    return by_owner or ("kube_system" if namespace == "kube-system" else None)


def pod_table(pods: Iterable[Pod], notes: ReadingNotes, source: Source) -> Table:
    records = []
    columns = dict.fromkeys(_COLUMNS)
    for pod in pods:
        source.interrupt.check()
        if pod.set_aside and not source.options.all_pods:
            notes.left_out[pod.set_aside] += 1
            continue
        columns.update(dict.fromkeys(pod.fields))
        # The clocks of a node and the API server can differ by a little.
        ended = pod.ended and max(pod.ended, pod.created or pod.ended)
        times = {"created": pod.created and pod.created.isoformat()}
        times["ended"] = ended and ended.isoformat()
        records.append(Record(pod.line, pod.fields | times))
    return replace(
        written_table(notes.format, source, records, list(columns)),
        layout=Layout(ROW_KIND_ARRIVALS, "created", end="ended" if notes.has_ends else None),
        left_out=notes.left_out,
        warnings=notes.warnings,
    )
