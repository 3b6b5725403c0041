"""What a history says, for people: its measurements, and the model beside what happened."""

from collections.abc import Sequence

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table
from turboroom.cli.optimizer.field_flags import flag_of
from turboroom.cli.optimizer.notice_views import CHECK_REASONS, show_as_sentence
from turboroom.runtime.documents import short_enum_name
from turboroom.runtime.durations import format_ms, format_range, format_rounded

_Measurement = pb.MeasuredTime | pb.MeasuredCount | pb.MeasuredPlacement


def show_measurements(measured: pb.Measurements) -> None:
    delay = measured.scale_down_delay
    at_most = "at most " if delay.is_upper_bound else ""
    rows: list[tuple[str, _Measurement, str]] = [
        ("Scale-up", measured.scale_up, _range(measured.scale_up)),
        ("Start on a warm node", measured.warm_start, _range(measured.warm_start)),
        ("Start on a new node", measured.new_node_start, _range(measured.new_node_start)),
        ("Pods a node", measured.pods_per_node, f"{measured.pods_per_node.value:,}"),
        (
            "Placement",
            measured.placement,
            short_enum_name(pb.Placement.DESCRIPTOR, measured.placement.value),
        ),
        ("Scale-down delay", delay, at_most + format_ms(delay.low.ToMilliseconds())),
    ]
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


def show_settings(reply: pb.Plan | pb.SimulateResponse) -> None:
    def origin(setting: pb.Setting) -> str:
        name = short_enum_name(pb.Origin.DESCRIPTOR, setting.origin)
        count = setting.sample_count
        return f"{name} ({count:,} sample{'' if count == 1 else 's'})" if count else name

    if reply.settings:
        print_table(
            ["Setting", "Value", "Origin", "Flag"],
            [(s.title, s.value, origin(s), flag_of(s.field) or "") for s in reply.settings],
        )


def show_settings_of_each(workloads: Sequence[pb.WorkloadPlan]) -> None:
    titles = list(dict.fromkeys(s.title for each in workloads for s in each.plan.settings))

    def cells(plan: pb.Plan) -> list[str]:
        found = {
            each.title: f"{each.value} ({short_enum_name(pb.Origin.DESCRIPTOR, each.origin)})"
            for each in plan.settings
        }
        return [found.get(title, "") for title in titles]

    rows = [(each.name or "(blank)", *cells(each.plan)) for each in workloads]
    print_table(["Settings of", *titles], rows)


def show_history_check(plan: pb.Plan) -> None:
    if not plan.HasField("history_check"):
        return
    check, today = plan.history_check, plan.current.outcome.buffers
    print_line(
        f"What happened with {today.active:,} active and {today.standby:,} standby pods", "bold"
    )
    rows = {"Really": _cells(check.observed), "In the model": _cells(check.predicted)}
    if check.run_count > 1:
        ends = zip(_cells(check.least), _cells(check.most), strict=True)
        rows[f"In its {check.run_count} runs"] = [" to ".join(dict.fromkeys(two)) for two in ends]
    late = f">Over {format_ms(check.late_after.ToMilliseconds())}"
    figures = [late, ">P90", ">P99", ">Mean", ">Nodes"][: len(rows["Really"])]
    print_table(
        [f"{check.request_count:,} waits for room", *figures],
        [(name, *cells) for name, cells in rows.items()],
    )
    print_line("")
    for notice in plan.notices:
        if notice.reason in CHECK_REASONS:
            show_as_sentence(notice)
    print_line("")


def _cells(waits: pb.Waits) -> list[str]:
    times = waits.p90_seconds, waits.p99_seconds, waits.mean_seconds
    nodes = [f"{waits.mean_node_count:,.1f}"] if waits.HasField("mean_node_count") else []
    return [f"{waits.late_share:.1%}", *(format_rounded(1000 * each) for each in times), *nodes]
