"""The table that a history of pods makes, from whichever source."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import PodLife
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.json_table import written_table
from turboroom.traces.formats.source import Source
from turboroom.traces.problems import bad_row, counted
from turboroom.traces.table import Layout, Table

# Their pods run until they are deleted.
NEVER_FINISH = {"ReplicaSet", "StatefulSet", "ReplicationController"}


@dataclass
class ReadingNotes:
    """What a format's reader has to say besides its pods."""

    skip_bad_rows: bool
    format: str = ""
    has_ends: bool = True
    left_out: Counter[str] = field(default_factory=Counter)
    warnings: list[Notice] = field(default_factory=list)
    caveats: list[Caveat] = field(default_factory=list)

    def bad(self, line: int, problem: object) -> None:
        if not self.skip_bad_rows:
            raise bad_row(f"line {line}", str(problem))
        self.left_out["bad"] += 1


def finish_unknown(deleted: Iterable[PodLife]) -> Iterator[Caveat]:
    """For pods of which a source knows the deletion alone."""
    if count := sum(not pod.role and pod.owner_kind not in NEVER_FINISH for pod in deleted):
        yield Caveat.of(catalogue.FINISH_UNKNOWN(pods=counted(count, "pod")))


def pod_table(
    history: History,
    notes: ReadingNotes,
    source: Source,
    own_columns: Sequence[Mapping[str, str]] = (),
) -> Table:
    """`own_columns` are for a source that has more to say of each pod."""
    # Those that were already running come last, since the first rows show how times are written.
    order = sorted(range(len(history.pods)), key=lambda i: not history.arrival_of(history.pods[i]))
    listed: list[int] = []
    columns = dict.fromkeys(_columns_of(PodLife(), history))
    for index in order:
        source.interrupt.check()
        pod = history.pods[index]
        if (role := pod.role) and not source.options.all_pods:
            notes.left_out[role.value] += 1
            continue
        listed.append(index)
        columns |= dict.fromkeys(f"label:{key}" for key in pod.labels)
        columns |= dict.fromkeys(["cluster"] if pod.cluster else [])
        columns |= dict.fromkeys(own_columns[index] if own_columns else ())

    def records() -> Iterator[Record]:
        for index in listed:
            cells = _columns_of(history.pods[index], history)
            own = own_columns[index] if own_columns else {}
            yield Record(0, cells | {key: own[key] for key in own if not cells.get(key)})

    pods = [history.pods[index] for index in listed]
    return replace(
        written_table(history.source, source, records(), list(columns)),
        place=lambda row: f"pod {show(pods[row].name)}",
        layout=Layout(ROW_KIND_ARRIVALS, "created", end="ended" if notes.has_ends else None),
        left_out=notes.left_out,
        warnings=notes.warnings,
        history=history,
        pods=pods,
    )


def _columns_of(pod: PodLife, history: History) -> dict[str, object]:
    cells: dict[str, object] = {
        "created": _iso(history.arrival_of(pod)),
        "ended": _iso(pod.ended),
        "namespace": pod.namespace,
        "name": pod.name,
        "owner": pod.owner_kind,
        "workload": pod.workload,
        "node": pod.node,
        "cpu": pod.size.get("cpu"),
        "memory": pod.size.get("memory"),
    }
    if pod.cluster:
        cells["cluster"] = pod.cluster
    return cells | {f"label:{key}": value for key, value in pod.labels.items()}


def _iso(time: float | None) -> str | None:
    return datetime.fromtimestamp(time, UTC).isoformat() if time else None
