"""Checks a Traffic message and turns it into plain data."""

from dataclasses import replace
from typing import Any

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.durations import DAY_MS, MAX_MS, format_ms
from turboroom.runtime.errors import Invalid, bad_field, bad_value, over_limit
from turboroom.runtime.fields import duration_ms, in_range, known_enum
from turboroom.traffic import patterns
from turboroom.traffic.arrivals import (
    MAX_REQUESTS,
    Arrivals,
    Milliseconds,
    Running,
    check_request_count,
    sorted_arrivals,
)
from turboroom.traffic.kind_messages import read_kinds
from turboroom.traffic.kinds import KindNumbers, Kinds
from turboroom.traffic.sources import Counted, Generated, Listed, Observed, Source, Traffic

MAX_PATTERNS = 1000
MAX_RATE_PER_SECOND = 10**9
MAX_SCALE = 10**6

_CHUNK = 1 << 16
_UP_TO_10_YEARS = f"0 to {MAX_MS:,} (10 years)"


def read_traffic(traffic: pb.Traffic, interrupt: Interrupt) -> tuple[Arrivals, int | None]:
    """The arrivals, and the window if the message or its source sets one."""
    described = describe_traffic(traffic, interrupt)
    return described.arrivals(interrupt), described.window_ms


def describe_traffic(traffic: pb.Traffic, interrupt: Interrupt) -> Traffic:
    pod_ms = duration_ms(traffic, "pod_duration", "traffic", 0)
    window_ms = duration_ms(traffic, "window", "traffic", 0, positive=True)
    if not 0 <= traffic.start_time.seconds < 2**33 or not 0 <= traffic.start_time.nanos < 10**9:
        raise bad_field("traffic.start_time", "give a time between the years 1970 and 2240")
    scale = traffic.scale if traffic.HasField("scale") else 1.0
    if not 0 < scale <= MAX_SCALE:
        raise bad_value("traffic.scale", scale, f"above 0, and at most {MAX_SCALE:,}")
    source: Source
    kinds = read_kinds(traffic.kinds, "traffic.kinds")
    match traffic.WhichOneof("source"):
        case "arrivals":
            listed = _listed(traffic.arrivals, "traffic.arrivals", pod_ms, kinds, interrupt)
            source, length_ms = Listed(listed.of_kinds(kinds)), None
        case "counts":
            source, length_ms = _counted(traffic.counts, pod_ms)
        case "patterns":
            source, length_ms = _generated(traffic.patterns, pod_ms, kinds)
        case _:
            message = "traffic: give one of arrivals, counts and patterns"
            raise Invalid("NO_REQUESTS", message, field="traffic")
    if all(kind.is_background for kind in kinds):
        message = "traffic.kinds: all are of the background, so there is no request"
        raise Invalid("NO_REQUESTS", message, field="traffic.kinds")
    start_ns = traffic.start_time.ToNanoseconds() if traffic.HasField("start_time") else None
    running, observed = _running(traffic, "traffic", kinds), _observed(traffic, kinds)
    if traffic.history.HasField("background"):
        background = traffic.history.background
        source, running = _with_background(source, running, background, kinds, interrupt)
    return Traffic(source, scale, window_ms or length_ms, start_ns, running, observed, kinds)


def extend(field: Any, values: Milliseconds) -> None:
    """In pieces, since a list of Python integers takes five times the array's memory."""
    for start in range(0, len(values), _CHUNK):
        field.extend(values[start : start + _CHUNK].tolist())


def _column(values: object, path: str, most: int, accepted: str, least: int = 0) -> Milliseconds:
    column = np.asarray(values, np.int64)
    if len(column) and not least <= column.min() <= column.max() <= most:
        index = int(np.argmax((column < least) | (column > most)))
        raise bad_value(f"{path}[{index}]", int(column[index]), accepted)
    return column


def _kind_numbers(values: Any, path: str, count: int, kinds: Kinds) -> KindNumbers | None:
    if len(values) not in (0, count):
        raise bad_field(path, f"{len(values):,} values for {count:,} pods; give none or one each")
    numbers = _column(values, path, len(kinds) - 1, _a_kind(kinds))
    return numbers.astype(np.uint8) if numbers.any() else None


def _a_kind(kinds: Kinds) -> str:
    return f"a place in traffic.kinds, from 0 to {len(kinds) - 1}"


def _running(message: pb.Traffic | pb.Background, path: str, kinds: Kinds) -> Running:
    check_request_count(count := len(message.running_ms), f"{path}.running_ms")
    return Running(
        _column(message.running_ms, f"{path}.running_ms", MAX_MS, _UP_TO_10_YEARS),
        _kind_numbers(message.running_kind, f"{path}.running_kind", count, kinds),
    )


def _with_background(
    source: Source, running: Running, message: pb.Background, kinds: Kinds, interrupt: Interrupt
) -> tuple[Source, Running]:
    path = "traffic.history.background"
    if not isinstance(source, Listed) or source.listed.background:
        raise bad_field(path, "it needs traffic.arrivals, with no pod of a background kind")
    others, pods = _running(message, path, kinds), None
    if message.arrivals.time_ms:
        pods = _listed(message.arrivals, f"{path}.arrivals", 0, kinds, interrupt)
    is_background = np.array([kind.is_background for kind in kinds])
    if not all(is_background[each.kind_of].all() for each in (others, pods) if each):
        raise bad_field(path, "each of its pods must be of a background kind")
    both = (np.append(running.left_ms, others.left_ms), np.append(running.kind_of, others.kind_of))
    return Listed(replace(source.listed, background=pods)), Running(*both)


def _listed(
    arrivals: pb.Arrivals, path: str, pod_ms: int, kinds: Kinds, interrupt: Interrupt
) -> Arrivals:
    count = len(arrivals.time_ms)
    check_request_count(count, f"{path}.time_ms")
    if len(arrivals.duration_ms) not in (0, count):
        problem = f"{len(arrivals.duration_ms):,} values for {count:,} times; give none or one each"
        raise bad_field(f"{path}.duration_ms", problem)
    times = _column(
        arrivals.time_ms, f"{path}.time_ms", MAX_MS, f"{_UP_TO_10_YEARS}, not an epoch time"
    )
    durations = _column(arrivals.duration_ms, f"{path}.duration_ms", MAX_MS, _UP_TO_10_YEARS)
    numbers = _kind_numbers(arrivals.kind, f"{path}.kind", count, kinds)
    return sorted_arrivals(times, durations if len(durations) else pod_ms, interrupt, numbers)


def _observed(traffic: pb.Traffic, kinds: Kinds) -> Observed | None:
    history, count = traffic.history, len(traffic.arrivals.time_ms)
    if not history.wait_ms:
        return None
    order = np.argsort(np.asarray(traffic.arrivals.time_ms), kind="stable")
    if traffic.arrivals.kind and any(kind.is_background for kind in kinds):
        is_request = np.array([not kind.is_background for kind in kinds])
        order = order[is_request[np.asarray(traffic.arrivals.kind)[order]]]

    def by_time(name: str) -> Milliseconds:
        values, path = getattr(history, name), f"traffic.history.{name}"
        if len(values) != count:
            problem = f"{len(values):,} values for {count:,} arrivals; give none or one each"
            raise bad_field(path, problem)
        return _column(values, path, MAX_MS, f"-1, or {_UP_TO_10_YEARS}", least=-1)[order]

    node_count = in_range(history.mean_node_count, "traffic.history.mean_node_count", 0, 10**9)
    return Observed(
        by_time("wait_ms"),
        by_time("start_ms") if history.start_ms else None,
        history.durations_include_waits and bool(traffic.arrivals.duration_ms),
        node_count or None,
        in_range(history.node_count_at_start, "traffic.history.node_count_at_start", 0, 10**9),
        in_range(history.other_pods_share, "traffic.history.other_pods_share", 0, 1),
    )


def buffer_changes(history: pb.History) -> Milliseconds:
    """Rows of a time, and the two sizes from then on."""
    path, changes = "traffic.history.buffer_changes", history.buffer_changes
    check_request_count(len(changes), path)
    times_ms = _column([each.time_ms for each in changes], path, MAX_MS, f"at {_UP_TO_10_YEARS}")
    if np.any(np.diff(times_ms) <= 0):
        raise bad_field(path, "each time must be later than the one before")
    sizes = [
        _column(values, path, MAX_REQUESTS, f"of 0 to {MAX_REQUESTS:,} pods")
        for values in ([c.buffers.active for c in changes], [c.buffers.standby for c in changes])
    ]
    return np.column_stack([times_ms, *sizes])


def _counted(counts: pb.Counts, pod_ms: int) -> tuple[Counted, int]:
    path = "traffic.counts"
    interval_ms = duration_ms(counts, "interval", path, positive=True)
    length_ms = interval_ms * len(counts.counts)
    if length_ms > MAX_MS or len(counts.counts) > MAX_REQUESTS:
        problem = f"the limit is {MAX_REQUESTS:,} intervals and 10 years"
        raise over_limit(path, f"{len(counts.counts):,} of {format_ms(interval_ms)}; {problem}")
    values = _column(counts.counts, f"{path}.counts", MAX_REQUESTS, f"0 to {MAX_REQUESTS:,}")
    poisson = known_enum(counts, "spacing", path) == pb.SPACING_POISSON
    return Counted(values, interval_ms, counts.seed if poisson else None, pod_ms), length_ms


def _generated(message: pb.Patterns, pod_ms: int, kinds: Kinds) -> tuple[Generated, int]:
    path = "traffic.patterns"
    length_ms = duration_ms(message, "length", path, positive=True)
    if not 1 <= len(message.parts) <= MAX_PATTERNS:
        raise bad_field(f"{path}.parts", f"give 1 to {MAX_PATTERNS:,}, not {len(message.parts):,}")
    parts = [
        _pattern(part, f"{path}.parts[{index}]", length_ms, pod_ms)
        for index, part in enumerate(message.parts)
    ]
    for index, part in enumerate(parts):
        if not 0 <= part.kind < len(kinds):
            raise bad_value(f"{path}.parts[{index}].kind", part.kind, _a_kind(kinds))
    return Generated(parts, message.seed), length_ms


def _pattern(part: pb.Pattern, path: str, length_ms: int, pod_ms: int) -> patterns.Pattern:
    start_ms = duration_ms(part, "start", path, 0)
    end_ms = duration_ms(part, "end", path, length_ms)
    if end_ms > length_ms:
        accepted = f"at most the length, {format_ms(length_ms)}"
        raise bad_value(f"{path}.end", format_ms(end_ms), accepted)
    if start_ms >= end_ms:
        accepted = f"before the end, {format_ms(end_ms)}"
        raise bad_value(f"{path}.start", format_ms(start_ms), accepted)
    return patterns.Pattern(
        shape=_shape(part, path),
        start_ms=start_ms,
        end_ms=end_ms,
        poisson=known_enum(part, "spacing", path) == pb.SPACING_POISSON,
        pod_duration_ms=duration_ms(part, "pod_duration", path, pod_ms),
        kind=part.kind,
    )


def _shape(part: pb.Pattern, parent: str) -> patterns.Ramp | patterns.Wave | patterns.Burst:
    kind = part.WhichOneof("shape")
    if kind is None:
        raise bad_field(parent, "give one of steady, burst, ramp and wave")
    shape, path = getattr(part, kind), f"{parent}.{kind}"

    def rate(name: str, least: float = 0) -> float:
        return in_range(float(getattr(shape, name)), f"{path}.{name}", least, MAX_RATE_PER_SECOND)

    match kind:
        case "steady":
            return patterns.Ramp(rate("rate_per_second"), rate("rate_per_second"))
        case "ramp":
            return patterns.Ramp(rate("from_rate_per_second"), rate("to_rate_per_second"))
        case "wave":
            least = rate("min_rate_per_second")
            period_ms = duration_ms(shape, "period", path, DAY_MS, positive=True)
            peak_at_ms = duration_ms(shape, "peak_at", path, period_ms // 2)
            return patterns.Wave(least, rate("max_rate_per_second", least), period_ms, peak_at_ms)
        case _:
            return patterns.Burst(
                count=in_range(shape.count, f"{path}.count", 1, MAX_REQUESTS),
                over_ms=duration_ms(shape, "over", path, 0),
                every_ms=duration_ms(shape, "every", path, 0, positive=True) or None,
            )
