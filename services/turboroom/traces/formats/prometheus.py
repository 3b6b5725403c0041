"""Replies of Prometheus' query API."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.kube.objects import dig, list_at, mapping_at, text_at
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.allowance import POD_RECORDS
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.json_table import MAX_COLUMNS, written_table
from turboroom.traces.formats.pods import set_aside
from turboroom.traces.formats.source import Source
from turboroom.traces.inference.layout import unknown_kind
from turboroom.traces.problems import unreadable
from turboroom.traces.table import Layout, Table

_FORMAT = "Prometheus reply"
_MAX_LABELS = MAX_COLUMNS - 2


class _Series(NamedTuple):
    line: int
    labels: dict[str, str]
    samples: list[Any]  # Pairs of a time and a value.


def recognizes(first_values: Sequence[Any]) -> bool:
    value = first_values[0]
    return bool(dig(value, "data", "resultType") or dig(value, "errorType"))


def read(records: Iterable[Record], source: Source) -> Table:
    options = source.options
    series = [each for line, reply in records for each in _series(line, reply, source)]
    if not series:
        raise unreadable("the Prometheus reply has no series: the query matched nothing")
    labels = tuple({name: None for each in series for name in each.labels})
    if options.kind in (pb.ROW_KIND_UNSPECIFIED, pb.ROW_KIND_ARRIVALS):
        if options.kind or all(map(_holds_a_creation_time, series)):
            return _pods(series, labels, source)
        name = series[0].labels.get("__name__", "")
        raise unknown_kind(f"the numbers of {show(name) if name else 'this Prometheus reply'}")
    if len(labels) > _MAX_LABELS:
        message = f"the series have {len(labels):,} labels; the limit is {_MAX_LABELS}"
        raise Invalid("LIMIT_EXCEEDED", f"{message}, so sum them by those that matter")
    rows = (
        Record(each.line, each.labels | {"time": time, "value": value})
        for each in series
        for time, value in each.samples
    )
    table = written_table(_FORMAT, source, rows, ("time", "value", *labels))
    return replace(table, layout=Layout(options.kind, "time", values=("value",), labels=labels))


def _series(line: int, reply: Any, source: Source) -> Iterable[_Series]:
    if dig(reply, "status") == "error":
        raise unreadable(f"Prometheus replied with an error: {show(dig(reply, 'error'))}")
    if dig(reply, "data", "resultType") not in ("matrix", "vector"):
        raise unreadable(f"line {line}: this is not the reply to a range query (query_range)")
    for number, result in enumerate(list_at(reply, "data", "result"), 1):
        source.interrupt.check()
        source.allowance.check(number, POD_RECORDS)
        samples = list_at(result, "values") or [dig(result, "value")]
        if not all(isinstance(each, list) and len(each) == 2 for each in samples):
            raise unreadable(f"series {number}: each sample must be a time and a value")
        labels = {key: text_at(result, "metric", key) for key in mapping_at(result, "metric")}
        # Where the scrape's own labels clash with the pod's, Prometheus renames the pod's.
        labels |= {
            key: labels[f"exported_{key}"]
            for key in ("pod", "namespace")
            if f"exported_{key}" in labels
        }
        yield _Series(line, labels, samples)


def _holds_a_creation_time(series: _Series) -> bool:
    """As kube_pod_created does. An aggregation drops the metric's name."""
    if "__name__" in series.labels:
        return series.labels["__name__"] == "kube_pod_created"
    return (
        "pod" in series.labels
        and all(str(value).isdecimal() and len(str(value)) == 10 for _, value in series.samples)
        and len({str(value) for _, value in series.samples}) == 1
    )


def _pods(series: list[_Series], labels: tuple[str, ...], source: Source) -> Table:
    """A pod ends at about its last sample."""
    left_out: Counter[str] = Counter()
    pods: dict[tuple[str, ...], tuple[_Series, float]] = {}
    for each in series:
        source.interrupt.check()
        if not all(isinstance(time, int | float) for time, _ in each.samples):
            raise unreadable(f"the times of pod {show(each.labels.get('pod'))} are not numbers")
        # A pod that takes over a name takes over its series too.
        for created, last in {str(value): time for time, value in each.samples}.items():
            key = (*(each.labels.get(name, "") for name in ("namespace", "pod", "uid")), created)
            left_out["repeated"] += key in pods
            pods[key] = each, max(last, pods.get(key, (each, last))[1])

    newest = max(last for _, last in pods.values())

    def records() -> Iterator[Record]:
        for (namespace, _, _, created), (each, last) in pods.items():
            reason = set_aside(namespace, each.labels.get("created_by_kind", ""))
            if reason and not source.options.all_pods:
                left_out[reason] += 1
            else:
                times = {"created": created, "ended": None if last == newest else last}
                yield Record(each.line, each.labels | times)

    return replace(
        written_table(_FORMAT, source, records(), ("created", "ended", *labels)),
        layout=Layout(pb.ROW_KIND_ARRIVALS, "created", end="ended"),
        left_out=left_out,
        warnings=[
            "pods that lived between two samples, or ended before the first, are missing; "
            "pass the query's start as --since"
        ],
    )
