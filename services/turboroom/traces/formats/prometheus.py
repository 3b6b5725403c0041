"""Replies of Prometheus' query API."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.core.paths import dig, list_at, mapping_at, text_at
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.lives import PodLife
from turboroom.kube.times import LATEST_TIME
from turboroom.notices import catalogue
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.allowance import POD_RECORDS
from turboroom.traces.formats.json_records import Record
from turboroom.traces.formats.json_table import MAX_COLUMNS, written_table
from turboroom.traces.formats.pods import ReadingNotes, finish_unknown, pod_table
from turboroom.traces.formats.source import Source
from turboroom.traces.inference.layout import unknown_kind
from turboroom.traces.problems import unreadable
from turboroom.traces.table import Layout, Table

_FORMAT = "Prometheus reply"
_MAX_LABELS = MAX_COLUMNS - 2
_EPOCH_SECONDS = re.compile(r"[0-9]{1,10}(?:\.[0-9]{1,15})?(?:e\+0?9)?")
_LOOKBACK_SECONDS = 300  # A pod that is older at the first sample was already running.
_BETWEEN_SAMPLES = Caveat.of(catalogue.MISSED_BETWEEN_SAMPLES())


class _Series(NamedTuple):
    line: int
    labels: dict[str, str]
    samples: list[Any]  # Pairs of a time and a value.


def recognizes(first_values: Sequence[Any]) -> bool:
    value = first_values[0]
    return bool(dig(value, "data", "resultType") or dig(value, "errorType"))


def read(records: Iterable[Record], source: Source) -> Table:
    options = source.options
    series: list[_Series] = []
    complaints: list[Any] = []
    for line, reply in records:
        series += _series(line, reply, source)
        complaints += list_at(reply, "warnings")
    signs = [catalogue.PROMETHEUS_WARNED(text=show(text)) for text in complaints[:1]]
    notices = [catalogue.PARTIAL_REPLY(sign=sign) for sign in signs]
    if not series:
        raise unreadable("the Prometheus reply has no series: the query matched nothing")
    labels = tuple({name: None for each in series for name in each.labels})
    if options.kind in (pb.ROW_KIND_UNSPECIFIED, pb.ROW_KIND_ARRIVALS):
        if options.kind or all(map(_holds_a_creation_time, series)):
            return _pods(series, list(map(Caveat.of, notices)), source)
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
    layout = Layout(options.kind, "time", values=("value",), labels=labels)
    return replace(table, layout=layout, warnings=notices)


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


class _Sampled(NamedTuple):
    created: float
    labels: dict[str, str]
    times: list[float]


def _pods(series: list[_Series], caveats: list[Caveat], source: Source) -> Table:
    """A pod ends at about its last sample."""
    notes = ReadingNotes(source.options.skip_bad_rows)
    sampled = _by_pod(series, notes, source)
    if not sampled:
        raise unreadable("the Prometheus reply has no creation time that can be read")
    times = np.unique(np.concatenate([each.times for each in sampled]))
    steps = np.concatenate([np.diff(np.unique(each.times)) for each in sampled])
    step = float(np.median(steps)) if len(steps) else 0
    gaps = _gaps(sampled, times, step)
    gap_ends = {gap.start: gap.end for gap in gaps}

    def life(each: _Sampled) -> PodLife:
        last, label = max(each.times), each.labels.get
        # Series are scraped at different moments.
        is_alive = last == times[-1] or times[-1] - last < step
        return PodLife(
            namespace=label("namespace", ""),
            name=label("pod", ""),
            created=each.created,
            deleted=None if is_alive else gap_ends.get(last, last),
            owner_kind=label("created_by_kind", ""),
            owner_name=label("created_by_name", ""),
            priority_class=label("priority_class", ""),
        )

    pods = list(map(life, sampled))
    start = float(times[0]) - max(step, _LOOKBACK_SECONDS)
    has_start = step and any(each.created >= start for each in sampled)
    caveats += [_BETWEEN_SAMPLES, *finish_unknown(pod for pod in pods if pod.deleted)]
    history = History(
        _FORMAT, pods, (), start if has_start else None, float(times[-1]), gaps, caveats
    )
    return pod_table(history, notes, source, [each.labels for each in sampled])


def _by_pod(series: list[_Series], notes: ReadingNotes, source: Source) -> list[_Sampled]:
    pods: dict[tuple[object, ...], _Sampled] = {}
    for each in series:
        source.interrupt.check()
        # A pod that takes over a name takes over its series too.
        times_by_value: dict[str, list[float]] = {}
        for time, value in each.samples:
            if not isinstance(time, int | float) or not 0 < time < LATEST_TIME:
                raise unreadable(f"the times of pod {show(each.labels.get('pod'))} are not numbers")
            times_by_value.setdefault(str(value), []).append(float(time))
        for value, times in times_by_value.items():
            if not _EPOCH_SECONDS.fullmatch(value) or not 0 < float(value) < LATEST_TIME:
                notes.bad(each.line, f"a creation time is {show(value)}, which is not a time")
                continue
            key = (*map(each.labels.get, ("cluster", "namespace", "pod", "uid")), value)
            notes.left_out["repeated"] += key in pods
            pods.setdefault(key, _Sampled(float(value), each.labels, [])).times.extend(times)
    return list(pods.values())


def _gaps(sampled: list[_Sampled], times: NDArray[np.float64], step: float) -> list[Gap]:
    """Where there is no sample at all, though some pod is there both before and after."""
    bridges = np.zeros(len(times))
    for each in sampled:
        first, last = np.searchsorted(times, [min(each.times), max(each.times)])
        bridges[first] += 1
        bridges[last] -= 1
    is_gap = (np.diff(times) > 2.5 * step) & (np.cumsum(bridges)[:-1] > 0)
    return [Gap(float(times[at]), float(times[at + 1])) for at in np.flatnonzero(is_gap)]
