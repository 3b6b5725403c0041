"""How a trace was read, for people."""

import sys
from collections.abc import Mapping, Sequence
from typing import Any

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table
from turboroom.cli.optimizer.field_flags import with_flags_for
from turboroom.runtime.documents import short_enum_name
from turboroom.runtime.durations import format_ms, format_range
from turboroom.traffic.summaries import kind_in_words, left_out_in_words, still_running


def show_trace(reply: pb.ReadTrafficResponse) -> None:
    summary = reply.summary
    print_line(f"{summary.format}; {kind_in_words(summary)}", "bold")
    print_table(
        ["Column", "Holds", "Read as"],
        [(column.name, column.role, column.read_as) for column in summary.columns],
    )
    if unused := summary.unused_columns:
        print_line(f"Not used: {_first_few(unused, 12)}")

    start = reply.traffic.start_time.ToDatetime()
    since = f" from {start:%Y-%m-%d %H:%M:%S} UTC" if reply.traffic.HasField("start_time") else ""
    facts = {
        "Rows used": f"{summary.used_row_count:,}",
        "Left out": left_out_in_words(summary) or "none",
        "Requests": f"{summary.request_count:,}{still_running(summary)}",
        "Span": format_ms(summary.span.ToMilliseconds()) + since,
        "Peak": f"{summary.peak_per_minute:,} a minute",
        "Shape": _sparkline(list(summary.sparkline)),
    }
    if running := summary.running_at_start_count:
        facts["At start"] = f"{running:,} already running"
    if waits := reply.traffic.history.wait_ms:
        facts["Waits"] = f"known for {sum(wait >= 0 for wait in waits):,} of {len(waits):,}"
    kinds = [kind for kind in reply.traffic.kinds if kind.requests and not kind.background]
    if sizes := [*dict.fromkeys(_size(kind.requests) for kind in kinds)]:
        facts["Pod size" if len(sizes) == 1 else "Pod sizes"] = "; ".join(
            sizes[:3] + ["..."] * (len(sizes) > 3)
        )
    if changes := reply.traffic.history.buffer_changes:
        counts = [each.buffers.active for each in changes]
        facts["Buffer"] = _buffer(counts, reply.traffic.history.buffer_pod)
    if names := [each.name for each in reply.workloads]:
        facts["Workloads"] = f"{len(names):,}: {_first_few(names, 8)}"
    history = reply.traffic.history
    if reply.pools:
        facts["Pools"] = _first_few([each.name for each in reply.pools], 8)
    elif history.pool.names:
        facts["Pool"] = "+".join(history.pool.names)
    if others := len(history.background.arrivals.time_ms) + len(history.background.running_ms):
        facts["Background"] = f"{others:,} other pods on the same nodes"
    print_line("")
    for name, fact in facts.items():
        print_line(f"{name:<11}{fact}")
    if reply.traffic.history.HasField("measured"):
        _show_measurements(reply.traffic.history.measured)


def _show_measurements(measured: pb.Measurements) -> None:
    delay, autoscaler, placement = (
        measured.scale_down_delay,
        measured.autoscaler,
        measured.placement,
    )
    types = measured.node_types
    at_most = "at most " if delay.is_upper_bound else ""
    rows: list[tuple[str, Any, str]] = [
        ("Autoscaler", autoscaler, short_enum_name(pb.Autoscaler.DESCRIPTOR, autoscaler.value)),
        ("Scale-up", measured.scale_up, _range(measured.scale_up)),
        ("Start on a warm node", measured.warm_start, _range(measured.warm_start)),
        ("Start on a new node", measured.new_node_start, _range(measured.new_node_start)),
        ("Pods a node", measured.pods_per_node, f"{measured.pods_per_node.value:,}"),
        ("Node types", types, _first_few([each.name for each in types.value], 4)),
        ("Placement", placement, short_enum_name(pb.Placement.DESCRIPTOR, placement.value)),
        ("Scale-down delay", delay, at_most + format_ms(delay.low.ToMilliseconds())),
        ("Pods can be evicted", measured.evictable, "yes" if measured.evictable.value else "no"),
    ]
    if len({figure.why_unknown for _, figure, _ in rows[1:]}) == 1 and delay.why_unknown:
        rows[1:] = [("The rest", delay, "")]
    print_table(
        ["Measured", ">Samples", "Value"],
        [
            (title, f"{figure.sample_count:,}", value)
            if figure.sample_count
            else (title, "0", f"not known: {figure.why_unknown}")
            for title, figure, value in rows
        ],
    )


def _range(time: pb.MeasuredTime) -> str:
    low, median, high = (each.ToMilliseconds() for each in (time.low, time.median, time.high))
    return format_range((low, high)) + (f", median {format_ms(median)}" if low < high else "")


def _size(requests: Mapping[str, str]) -> str:
    return ",".join(f"{name}={amount}" for name, amount in sorted(requests.items()))


def _buffer(sizes: Sequence[int], pod: Mapping[str, str]) -> str:
    balloons = f"balloons of {_size(pod)}" if pod else "balloons"
    if len(sizes) == 1:
        return f"{sizes[0]:,} {balloons}"
    return f"{min(sizes):,} to {max(sizes):,} {balloons}, at last {sizes[-1]:,}"


def drop_idle_zone(reply: pb.ReadTrafficResponse) -> None:
    """For a command that has a use of its own for the zone, of which the reader cannot know."""
    for each in list(reply.notices):
        if each.reason == "ZONE_NOT_NEEDED":
            reply.summary.warnings.remove(each.message)
            reply.notices.remove(each)


def own_warnings(reply: pb.ReadTrafficResponse) -> list[str]:
    """Without the history's notices, which each result repeats."""
    return [with_flags_for(each.message, each.fields) for each in reply.notices]


def _first_few(names: Sequence[str], count: int) -> str:
    return ", ".join([*names[:count], "..."] if len(names) > count else names)


def _sparkline(counts: list[int]) -> str:
    is_unicode = (sys.stdout.encoding or "utf").lower().startswith("utf")
    marks = " ▁▂▃▄▅▆▇█" if is_unicode else " .,:-=+*#"
    return "".join(marks[-(-count * 8 // max(counts))] for count in counts)
