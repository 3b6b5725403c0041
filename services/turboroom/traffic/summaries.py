"""How a file was read, in words for the command line and the pages."""

from turboroom.api.optimizer.v1 import trace_pb2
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
    "filtered": "not matching the conditions",
    "out_of_range": "outside the chosen time",
    "already_running": "already running (not requests)",
    "blank_value": "with no value",
    "repeated": "seen before",
    "refused": "refused creates",
    "daemon_set": "DaemonSet pods",
    "static_pod": "static pods",
    "kube_system": "kube-system pods",
    "placeholder": "balloon pods",
    "other_entry": "other entries",
    "replacement": "replacements of evicted pods",
}


def in_brief(summary: trace_pb2.TraceSummary) -> str:
    if not summary.kind:
        return f"read a {summary.format} with about {summary.request_count:,} requests"
    columns = ", ".join(f"{each.role} {each.name!r}" for each in summary.columns)
    left_out = f"; left out: {found}" if (found := left_out_in_words(summary)) else ""
    return (
        f"read {summary.request_count:,} requests{still_running(summary)} over "
        f"{format_ms(summary.span.ToMilliseconds())}: "
        f"{kind_in_words(summary)} ({columns}){left_out}"
    )


def kind_in_words(summary: trace_pb2.TraceSummary) -> str:
    has_values = any(each.role == "value" for each in summary.columns)
    if summary.kind == trace_pb2.ROW_KIND_ARRIVALS and has_values:
        return "each row is several requests at once"
    return _KINDS[summary.kind]


def left_out_in_words(summary: trace_pb2.TraceSummary) -> str:
    return ", ".join(f"{n:,} {_REASONS[field.name]}" for field, n in summary.left_out.ListFields())


def still_running(summary: trace_pb2.TraceSummary) -> str:
    return f" ({count:,} still running)" if (count := summary.still_running_count) else ""
