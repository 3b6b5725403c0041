"""How a trace was read, for people."""

import sys
from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1 import trace_pb2
from turboroom.cli.common.output import print_line, print_note, print_table, print_warnings
from turboroom.cli.optimizer.history_views import show_measurements
from turboroom.runtime.durations import format_ms

_KINDS = {
    trace_pb2.ROW_KIND_ARRIVALS: "each row is one request",
    trace_pb2.ROW_KIND_COUNTS: "each row counts the requests of an interval",
    trace_pb2.ROW_KIND_LEVEL: "each row is a level of running pods",
    trace_pb2.ROW_KIND_COUNTER: "each row is a running total of requests",
    trace_pb2.ROW_KIND_RATE: "each row is a rate of requests a second",
    trace_pb2.ROW_KIND_INCREASE: "each row counts the requests since the last",
}
_REASONS = {
    "bad": "cannot be read",
    "filtered": "not matching --where",
    "out_of_range": "outside --since and --until",
    "already_running": "already running (not requests)",
    "blank_value": "with no value",
    "repeated": "seen before",
    "refused": "refused creates",
    "daemon_set": "DaemonSet pods",
    "static_pod": "static pods",
    "kube_system": "kube-system pods",
    "placeholder": "balloon pods",
    "other_entry": "other entries",
}


def show_trace(reply: pb.ReadTrafficResponse) -> None:
    summary = reply.summary
    print_line(f"{summary.format}; {_KINDS[summary.kind]}", "bold")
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
        "Left out": _left_out(summary) or "none",
        "Requests": f"{summary.request_count:,}{_still_running(summary)}",
        "Span": format_ms(summary.span.ToMilliseconds()) + since,
        "Peak": f"{summary.peak_per_minute:,} a minute",
        "Shape": _sparkline(list(summary.sparkline)),
    }
    if running := summary.running_at_start_count:
        facts["At start"] = f"{running:,} already running"
    if waits := reply.traffic.history.wait_ms:
        facts["Waits"] = f"known for {sum(wait >= 0 for wait in waits):,} of {len(waits):,}"
    if names := [each.name for each in reply.workloads]:
        facts["Workloads"] = f"{len(names):,}: {_first_few(names, 8)}"
    print_line("")
    for name, fact in facts.items():
        print_line(f"{name:<11}{fact}")
    if reply.traffic.history.HasField("measured"):
        show_measurements(reply.traffic.history.measured)


def report_briefly(reply: pb.ReadTrafficResponse) -> None:
    """On standard error, before another command's result, which has the history's notices."""
    summary, later = reply.summary, {each.message for each in reply.traffic.history.notices}
    columns = ", ".join(f"{each.role} {each.name!r}" for each in summary.columns)
    left_out = f"; left out: {found}" if (found := _left_out(summary)) else ""
    print_note(
        f"read {summary.request_count:,} requests{_still_running(summary)} over "
        f"{format_ms(summary.span.ToMilliseconds())}: {_KINDS[summary.kind]} ({columns}){left_out}"
    )
    print_warnings(each for each in summary.warnings if each not in later)


def _first_few(names: Sequence[str], count: int) -> str:
    return ", ".join([*names[:count], "..."] if len(names) > count else names)


def _left_out(summary: trace_pb2.TraceSummary) -> str:
    return ", ".join(f"{n:,} {_REASONS[field.name]}" for field, n in summary.left_out.ListFields())


def _still_running(summary: trace_pb2.TraceSummary) -> str:
    return f" ({count:,} still running)" if (count := summary.still_running_count) else ""


def _sparkline(counts: list[int]) -> str:
    is_unicode = (sys.stdout.encoding or "utf").lower().startswith("utf")
    marks = " ▁▂▃▄▅▆▇█" if is_unicode else " .,:-=+*#"
    return "".join(marks[-(-count * 8 // max(counts))] for count in counts)
