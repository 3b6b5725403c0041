"""Decides what a table's rows are, and which columns hold what. Nothing here has an effect."""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import Invalid, show
from turboroom.traces.inference import names
from turboroom.traces.inference.numbers import is_number
from turboroom.traces.inference.times import epoch_unit, is_clock, is_date, mostly
from turboroom.traces.problems import unreadable, unsettled
from turboroom.traces.table import Layout, Sample

NO_COLUMN = "none"
_LEAST_ROWS_TO_JUDGE = 50
_LEAST_TIMES_AS_COLUMNS = 5
_AUDIT_LOG = (
    "this looks like an audit log, whose rows are not all requests; "
    "export it as JSON, or choose the successful creates with options.where"
)


def unknown_kind(what: str) -> Invalid:
    return unsettled(
        "kind",
        f"cannot tell what {what} mean",
        "level (running pods), counter (a total so far), counts (requests in each interval), "
        "rate (a second), increase, or arrivals (each row is one request, or as many as "
        "options.value_column says)",
    )


def stated_end(options: pb.TraceOptions) -> str:
    return "" if options.end_column.lower() == NO_COLUMN else options.end_column


def time_columns(sample: Sample, options: pb.TraceOptions) -> tuple[str, str | None]:
    """The column of times, and that of the time of day if the first has only dates."""
    columns = list(sample)
    _refuse_audit_log(sample, options)
    if options.time_column:
        time = names.find_column(options.time_column, columns, "time_column")
    elif stated_end(options) and options.duration_column:
        time = names.find_column(options.end_column, columns, "end_column")
    else:
        time = _time_column(sample, options)
    clocks = [n for n in columns if _are(is_clock, sample[n]) and names.named_like(names.TIME, [n])]
    return time, clocks[0] if clocks and _has_only_dates(sample[time]) else None


def _time_column(sample: Sample, options: pb.TraceOptions) -> str:
    """That of the starts. In a table with none, that of the ends, if there are durations too."""
    columns = list(sample)
    stated = _stated_ends(columns, options)
    ends = stated or [name for name in columns if names.named_like(names.END, [name])]
    usable = [n for n in columns if n not in ends and not _are(is_clock, sample[n])]
    time_like = [name for name in usable if _holds_times(sample[name])]
    found = names.named_like(names.TIME, [n for n in usable if sample[n]]) or time_like
    found = [name for name in found if name in time_like] or found
    if not found and len(columns) == 1:
        found = usable
    has_durations = options.duration_column or names.named_like(names.DURATION, columns)
    if not found and has_durations and options.end_column.lower() != NO_COLUMN:
        found = ends
    if len(found) == 1:
        return found[0]
    _refuse_times_as_columns(sample)
    question = f"cannot tell which of {names.listing(found or columns)} holds the times"
    if all(map(str.isdecimal, columns)):
        answers = (
            "NUMBER, and options.end_column or options.duration_column NUMBER if one has those"
        )
        raise unsettled("time_column", f"{question}, as there is no header", answers)
    raise unsettled("time_column", question, "NAME")


def _stated_ends(columns: Sequence[str], options: pb.TraceOptions) -> list[str]:
    return names.find_columns([*filter(None, [stated_end(options)])], columns, "end_column")


def _refuse_times_as_columns(sample: Sample) -> None:
    """A header of numbers or dates was taken for the first row."""
    has_header = not all(map(str.isdecimal, sample))
    columns = [[name, *sample[name][:1]] if has_header else sample[name][:2] for name in sample]
    titles = [cells[0] for cells in columns if cells and all(map(is_number, cells[1:]))]
    moments = [title for title in titles if is_date(title) or is_clock(title)]
    numbers = [title for title in titles if re.fullmatch("[0-9]{1,13}", title)]
    steps = set(np.diff([int(title) for title in numbers]).tolist())
    found = numbers if len(steps) == 1 and min(steps) > 0 else moments
    if len(found) >= _LEAST_TIMES_AS_COLUMNS:
        raise unreadable(
            f"the table has a column for each time, from {show(found[0])} to {show(found[-1])}; "
            "reshape it to a row for each time, with the columns time and count"
        )


def _refuse_audit_log(sample: Sample, options: pb.TraceOptions) -> None:
    """One that could not be read as such, and whose rows would pass for requests."""
    for name, cells in sample.items():
        has_events = any("auditID" in cell and "objectRef" in cell for cell in cells)
        if has_events and not options.kind:
            question = (
                f"{show(name)} holds audit events, but not as whole JSON in a JSON or CSV file"
            )
            raise unsettled("kind", question, "arrivals if each row is one request")
    is_flattened = any(re.search(r"(?i)objectRef[._]", name) for name in sample)
    verbs = {cell for name in sample if names.words(name) == "verb" for cell in sample[name]}
    if is_flattened and verbs - {"create"}:
        raise unreadable(_AUDIT_LOG)
    for name in names.named_like([re.compile("method ?name")], list(sample)):
        if not all(cell.endswith("pods.create") for cell in sample[name]):
            raise unreadable(_AUDIT_LOG)


def find_layout(
    sample: Sample, options: pb.TraceOptions, time: str, clock: str | None, times_ms: Sequence[int]
) -> tuple[Layout, list[Notice]]:
    """With warnings. `times_ms` are those of the first rows."""
    others = [name for name in sample if name not in (time, clock) and not _is_index(name, sample)]
    arrivals = _as_arrivals(Layout(pb.ROW_KIND_ARRIVALS, time, clock), sample, others, options)
    stated = names.find_columns(options.value_column, list(sample), "value_column")
    if options.kind == pb.ROW_KIND_ARRIVALS:
        return replace(arrivals, values=tuple(stated)), _arrival_warnings(arrivals, sample)

    others = [name for name in others if name not in (arrivals.end, arrivals.duration)]
    filled = [name for name in others if sample[name]]
    numeric = [name for name in filled if _are(_is_amount, sample[name])]
    numeric = [name for name in numeric if not names.named_like(names.IDENTITY, [name])]
    named = counts_pods(others, sample)
    values = stated or named or _plainly_named(names.VALUE, numeric)
    if not options.kind and not stated:
        doubtful = [name for name in numeric if not names.SIZE.fullmatch(names.words(name))]
        is_pair = len(filled) == 1
        if stated_end(options) or options.duration_column:
            is_series = False
        elif arrivals.end or arrivals.duration:
            is_series = bool(doubtful) and _are_intervals(arrivals, sample)
            if values and not named and not is_series:
                raise unknown_kind(f"the numbers in {names.listing(values)}")
        else:
            is_grafana = time == "Time" == next(iter(sample)) and numeric == filled
            looks_sampled = (
                is_grafana or _are_regular(times_ms) or (is_pair and _are_minutes(times_ms))
            )
            is_series = bool(values or (doubtful and looks_sampled))
        if not is_series:
            may_count = named or [name for name in doubtful if is_pair and _may_count(name)]
            unused = [catalogue.COUNTS_NOT_USED(column=show(name)) for name in may_count[:1]]
            return arrivals, unused + _arrival_warnings(arrivals, sample)

    if not values and numeric and names.words(time) == "time":
        # Grafana gives each series a column, and one may be empty at first.
        values = [name for name in others if name in numeric or not sample[name]]
    elif not stated and len(values := values or numeric) != 1:
        if not options.kind and not named:
            raise unknown_kind(f"the numbers in {names.listing(values)}")
        question = f"cannot tell which of {names.listing(values or others)} holds the values"
        raise unsettled("value_column", question, "NAME")

    labels = tuple(name for name in filled if name not in numeric and name not in values)
    if not options.kind and not named and arrivals.end and len(set(sample[arrivals.end])) == 1:
        raise unknown_kind(f"the numbers in {names.listing(values)}")  # A query may give any.
    kind, warnings = (options.kind, []) if options.kind else _kind_of(values, sample, labels)
    if len(values) > 1 and not stated:
        warnings.append(catalogue.COLUMNS_ADDED_UP(columns=names.listing(values)))
    if not stated and (rest := [name for name in numeric if name not in values]):
        what = catalogue.OTHER_NUMBERS(columns=names.listing(rest))
        warnings.append(catalogue.NOT_READ(["options.value_column"], what=what))
    return Layout(kind, time, clock, values=tuple(values), labels=labels), warnings


def counts_pods(columns: Sequence[str], sample: Sample) -> list[str]:
    """The columns that are named like a count or a level. A log's `level` holds words, though."""
    found = _plainly_named(names.COUNT, columns) + _plainly_named(names.LEVEL, columns)
    return [name for name in found if not _are(_is_wording, sample[name])]


def _may_count(column: str) -> bool:
    """A time, as in `latency_ms`, or a status does not."""
    return not names.split_unit(column)[1] and not re.search("status|code$", names.words(column))


def _is_wording(cell: str) -> bool:
    return not re.match(r"(?i)[^a-z/]|(?:null|none|nan|n/?a|undefined)$", cell)


def _arrival_warnings(layout: Layout, sample: Sample) -> list[Notice]:
    found: list[Notice] = []
    if _has_only_dates(sample[layout.time]):
        if not layout.clock:
            found.append(catalogue.ALL_AT_MIDNIGHT(column=show(layout.time)))
    elif layout.end and _has_only_dates(sample[layout.end]):
        why = catalogue.ENDS_AT_MIDNIGHT(column=show(layout.end))
        found.append(catalogue.ENDS_TOO_EARLY(why=why))
    if layout.clock and layout.end and _has_only_dates(sample[layout.end]):
        raise unsettled("end_column", f"{show(layout.end)} has no time of day", "none")
    if codes := [name for name in sample if re.search(r"status.?code$", name, re.IGNORECASE)]:
        found.append(catalogue.EVERY_ROW_COUNTS(column=show(codes[0])))
    return found


def _plainly_named(patterns: Sequence[re.Pattern[str]], columns: Sequence[str]) -> list[str]:
    """`requests/s` is not `requests`."""
    return names.named_like(patterns, [name for name in columns if not names.split_unit(name)[1]])


def _is_amount(cell: str) -> bool:
    """Also with a unit, as in `5 ops/s`."""
    return is_number(cell) or is_number(re.sub(r" [A-Za-z/% ]{1,40}$", "", cell))


def _is_index(name: str, sample: Sample) -> bool:
    """pandas writes one, without a name."""
    return name == "1" and sample[name] == [str(row) for row in range(len(sample[name]))]


def _has_only_dates(cells: Sequence[str]) -> bool:
    return _are(lambda cell: is_date(cell) and ":" not in cell, cells)


def _are_intervals(layout: Layout, sample: Sample) -> bool:
    """And not pods: each row starts where another ends, or all have the range of one query."""
    starts, ends = set(sample[layout.time]), set(sample[layout.end] if layout.end else ())
    if len(ends) == 1 < len(starts) and len(sample[layout.end or ""]) == len(sample[layout.time]):
        return True
    return len(starts) > 2 and len(starts & ends) >= 0.8 * (len(starts) - 1)


def _are_regular(times_ms: Sequence[int]) -> bool:
    """Most are one step apart, and each comes about as often as the others."""
    distinct, repeats = np.unique(times_ms, return_counts=True)
    if len(distinct) < 3:
        return False
    gaps = np.diff(distinct)
    is_usual = np.abs(gaps - np.median(gaps)) <= 0.02 * np.median(gaps)
    return bool(is_usual.mean() >= 0.8 and (repeats == np.median(repeats)).mean() >= 0.8)


def _are_minutes(times_ms: Sequence[int]) -> bool:
    """As a query that groups by time gives them."""
    return len(set(times_ms)) == len(times_ms) > 2 and not any(ms % 60_000 for ms in times_ms)


def _as_arrivals(
    layout: Layout, sample: Sample, others: list[str], options: pb.TraceOptions
) -> Layout:
    ends = _stated_ends(list(sample), options)
    ignores_ends = options.end_column.lower() == NO_COLUMN
    time_is_end = layout.time in ends or (
        not options.end_column and bool(names.named_like(names.END, [layout.time]))
    )
    if options.duration_column:
        duration = names.find_column(options.duration_column, others, "duration_column")
        return replace(layout, duration=duration, time_is_end=time_is_end)
    if ignores_ends:
        return layout
    if ends and not time_is_end:
        return replace(layout, end=ends[0])
    # `completed` may well hold yes or no.
    timed = [n for n in others if not sample[n] or any(re.search("[0-9]", c) for c in sample[n])]
    if not ends and (end := _only_one("end", names.named_like(names.END, timed))):
        return replace(layout, end=end)
    # An `execution_time` may say when, and not for how long.
    lengths = [n for n in names.named_like(names.DURATION, timed) if not _are(is_date, sample[n])]
    if length := _only_one("duration", lengths):
        return replace(layout, duration=length, time_is_end=time_is_end)
    if ends:
        question = f"{show(layout.time)} cannot hold both the starts and the ends"
        raise unsettled("duration_column", question, "NAME, or another options.time_column")
    return layout


def _only_one(role: str, found: Sequence[str]) -> str | None:
    if len(found) > 1:
        question = f"cannot tell which of {names.listing(found)} holds the {role}s"
        raise unsettled(f"{role}_column", question, "NAME")
    return found[0] if found else None


def with_stated_end(layout: Layout, sample: Sample, options: pb.TraceOptions) -> Layout:
    """For formats that know their own layout."""
    if not options.end_column and not options.duration_column:
        return layout
    return _as_arrivals(replace(layout, end=None), sample, list(sample), options)


def _kind_of(values: list[str], sample: Sample, labels: Sequence[str]) -> tuple[int, list[Notice]]:
    if _plainly_named(names.LEVEL, values) == values:
        return pb.ROW_KIND_LEVEL, []
    if _plainly_named(names.COUNT, values) == values:
        return pb.ROW_KIND_COUNTS, []
    is_one_series = len(values) == 1 and all(len(set(sample[name])) == 1 for name in labels)
    if is_one_series and names.words(values[0]) == "value" and _jumps_about(sample[values[0]]):
        return pb.ROW_KIND_COUNTS, [catalogue.READ_AS_COUNTS(column=show(values[0]))]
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
