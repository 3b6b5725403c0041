"""Decides what a table's rows are, and which columns hold what. Nothing here has an effect."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.runtime.errors import Invalid, show
from turboroom.traces import names
from turboroom.traces.numbers import is_number
from turboroom.traces.problems import unreadable, unsettled
from turboroom.traces.table import Layout, Sample
from turboroom.traces.times import epoch_unit, is_clock, is_date, mostly

_NO_COLUMN = "none"
_LEAST_ROWS_TO_JUDGE = 50


def unknown_kind(what: str) -> Invalid:
    return unsettled(
        "kind",
        f"cannot tell what {what} mean",
        "level (running pods), counter (a total so far), counts (requests in each interval), "
        "rate (a second), increase, or arrivals (each row is one request)",
    )


def time_columns(sample: Sample, options: pb.TraceOptions) -> tuple[str, str | None]:
    """The column of times, and that of the time of day if the first has only dates."""
    columns = list(sample)
    if options.time_column:
        time = names.find_column(options.time_column, columns, "time_column")
    else:
        if not options.where and names.named_like([re.compile("method ?name")], columns):
            raise unreadable(
                "this looks like an audit log, whose rows are not all requests; "
                "export it as JSON, or choose the rows with --where"
            )
        ends = [name for name in columns if names.named_like(names.END, [name])]
        usable = [name for name in columns if name not in ends and not _are(is_clock, sample[name])]
        time_like = [name for name in usable if _holds_times(sample[name])]
        found = names.named_like(names.TIME, [n for n in usable if sample[n]]) or time_like
        found = [name for name in found if name in time_like] or found
        if not found and len(columns) == 1:
            found = usable
        if len(found) != 1:
            question = f"cannot tell which of {names.listing(found or columns)} holds the times"
            raise unsettled("time_column", question, "NAME")
        time = found[0]
    clocks = [
        name for name in names.named_like(names.TIME[1:2], columns) if _are(is_clock, sample[name])
    ]
    has_only_dates = _are(lambda cell: is_date(cell) and ":" not in cell, sample[time])
    return time, clocks[0] if clocks and has_only_dates else None


def find_layout(
    sample: Sample, options: pb.TraceOptions, time: str, clock: str | None, is_regular: bool
) -> tuple[Layout, list[str]]:
    """With warnings. `is_regular` says that the times are those of samples, not of events."""
    others = [name for name in sample if name not in (time, clock)]
    numeric = [
        name
        for name in others
        if _are(is_number, sample[name]) and not names.named_like(names.IDENTITY, [name])
    ]
    arrivals = _as_arrivals(Layout(pb.ROW_KIND_ARRIVALS, time, clock), sample, others, options)
    stated = [names.find_column(each, others, "value_column") for each in options.value_column]
    if options.kind == pb.ROW_KIND_ARRIVALS:
        return arrivals, []

    filled = [name for name in others if sample[name]]
    counts, levels = names.named_like(names.COUNT, others), names.named_like(names.LEVEL, others)
    is_grafana = time == "Time" == next(iter(sample)) and numeric == filled
    values = stated or counts + levels or names.named_like(names.VALUE, numeric)
    if not options.kind and not stated:
        if arrivals.end or arrivals.duration:
            return arrivals, [f"each row is one request; {show(v)} is not used" for v in counts]
        if not values and not (numeric and (is_regular or is_grafana)):
            return arrivals, []
    if not values and numeric and names.words(time) == "time":
        # Grafana gives each series a column, and one may be empty at first.
        values = [name for name in others if name in numeric or not sample[name]]
    elif not stated and len(values := values or numeric) != 1:
        if not options.kind and not counts + levels:
            raise unknown_kind(f"the numbers in {names.listing(values)}")
        question = f"cannot tell which of {names.listing(values or others)} holds the values"
        raise unsettled("value_column", question, "NAME")

    labels = tuple(name for name in filled if name not in numeric and name not in values)
    kind, warnings = (options.kind, []) if options.kind else _kind_of(values, sample, labels)
    if len(values) > 1 and not stated:
        warnings.append(f"the columns {names.listing(values)} are added up (see --value-column)")
    return Layout(kind, time, clock, values=tuple(values), labels=labels), warnings


def _as_arrivals(
    layout: Layout, sample: Sample, others: list[str], options: pb.TraceOptions
) -> Layout:
    if options.end_column.lower() == _NO_COLUMN:
        return layout
    if options.end_column:
        return replace(layout, end=names.find_column(options.end_column, others, "end_column"))
    if options.duration_column:
        duration = names.find_column(options.duration_column, others, "duration_column")
        return replace(layout, duration=duration)
    # `completed` may well hold yes or no.
    timed = [n for n in others if not sample[n] or any(re.search("[0-9]", c) for c in sample[n])]
    for role, patterns in (("end", names.END), ("duration", names.DURATION)):
        found = names.named_like(patterns, timed)
        if len(found) > 1:
            question = f"cannot tell which of {names.listing(found)} holds the {role}s"
            raise unsettled(f"{role}_column", question, "NAME")
        if found:
            return (
                replace(layout, end=found[0])
                if role == "end"
                else replace(layout, duration=found[0])
            )
    return layout


def with_stated_end(layout: Layout, sample: Sample, options: pb.TraceOptions) -> Layout:
    """For formats that know their own layout."""
    if not options.end_column and not options.duration_column:
        return layout
    return _as_arrivals(replace(layout, end=None), sample, list(sample), options)


def _kind_of(values: list[str], sample: Sample, labels: Sequence[str]) -> tuple[int, list[str]]:
    if all(names.named_like(names.LEVEL, [name]) for name in values):
        return pb.ROW_KIND_LEVEL, []
    if all(names.named_like(names.COUNT, [name]) for name in values):
        return pb.ROW_KIND_COUNTS, []
    is_one_series = len(values) == 1 and all(len(set(sample[name])) == 1 for name in labels)
    if is_one_series and names.words(values[0]) == "value" and _jumps_about(sample[values[0]]):
        return pb.ROW_KIND_COUNTS, [
            f"{show(values[0])} jumps about too much for a level or a counter, so it is read as "
            "the requests of each interval (see --kind)"
        ]
    raise unknown_kind(f"the numbers in {names.listing(values)}")


def _jumps_about(cells: Sequence[str]) -> bool:
    """Whole numbers that usually change by a third or more from one row to the next."""
    wholes = [
        int(found[1]) for cell in cells if (found := re.fullmatch(r"([0-9]{1,9})([.,]0)?", cell))
    ]
    if len(wholes) < max(_LEAST_ROWS_TO_JUDGE, 0.99 * len(cells)):
        return False
    return bool(3 * np.median(np.abs(np.diff(wholes))) > np.median(wholes) > 0)


def _are(test: Callable[[str], bool], cells: Sequence[str]) -> bool:
    return mostly(sum(map(test, cells[:200])), cells[:200])


def _holds_times(cells: Sequence[str]) -> bool:
    return _are(is_date, cells) or bool(epoch_unit(cells[:200]))
