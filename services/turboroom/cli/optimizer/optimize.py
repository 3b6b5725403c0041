"""turboroom optimize"""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.connection import PlanningConnection
from turboroom.cli.common.options import AsJson, HelpAll, flag, with_flag_groups
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.common.tracing import traced
from turboroom.cli.optimizer.emit import EmitFlags, emit
from turboroom.cli.optimizer.scenario_flags import (
    POD_COUNT,
    File,
    Remarks,
    ScenarioFlags,
    load_scenario,
)
from turboroom.cli.optimizer.trace_flags import GroupBy, TraceFlags
from turboroom.cli.optimizer.tuning_flags import TuningFlags
from turboroom.notices import listed
from turboroom.optimizer.domain import defaults
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import Invalid, WrongState, bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

Show = Callable[["pb.Report", str], None]  # With a hint at what to do next.

_ABOUT_ONE_POOL = "To see or apply one plan, add --where pool=NAME."


@dataclass(frozen=True)
class TargetFlags:
    p50: Annotated[
        str | None, flag("--p50", "D", "Target: half of the pods are ready within D.")
    ] = None
    p90: Annotated[
        str | None, flag("--p90", "D", "Target: 90% of the pods are ready within D.")
    ] = None
    p95: Annotated[
        str | None, flag("--p95", "D", "Target: 95% of the pods are ready within D.")
    ] = None
    p99: Annotated[
        str | None, flag("--p99", "D", "Target: 99% of the pods are ready within D.")
    ] = None
    target: Annotated[
        list[str] | None,
        flag("--target", "P=D", "A target at any percentile, such as 99.9=45s. Repeatable."),
    ] = None

    def limits_ms(self) -> dict[float, int]:
        named = {50.0: self.p50, 90.0: self.p90, 95.0: self.p95, 99.0: self.p99}
        limits = {p: parse_ms(text, f"--p{p:g}") for p, text in named.items() if text is not None}
        for text in self.target or []:
            try:
                percentile, limit = text.lower().removeprefix("p").split("=")
                limits[float(percentile)] = parse_ms(limit, "the limit of --target")
            except ValueError:
                raise bad_value("--target", text, "PERCENTILE=LIMIT, such as 99.9=45s") from None
        return limits


@dataclass(frozen=True)
class QuestionFlags:
    policy: Annotated[
        str | None,
        flag(
            "--policy",
            "KIND",
            "Let the buffers change: schedule (with the clock), follow (with the load) or auto "
            "(whichever is best).",
        ),
    ] = None
    current: Annotated[
        str | None,
        flag(
            "--current",
            "ACTIVE[,STANDBY]",
            "Today's buffers, to compare the plan with (default: the history's balloon pods).",
        ),
    ] = None
    price: Annotated[
        float | None,
        flag("--price", "X", "What a pod costs an hour, in place of the nodes' prices.", min=0),
    ] = None
    max_active: Annotated[
        int | None,
        flag("--max-active", "N", "The largest active buffer to consider, in pods.", **POD_COUNT),
    ] = None
    max_standby: Annotated[
        int | None,
        flag(
            "--max-standby",
            "N",
            "The largest standby buffer to consider, in pods; 0 for none.",
            **POD_COUNT,
        ),
    ] = None
    replicates: Annotated[
        int | None,
        flag(
            "--replicates",
            "N",
            "Plan over N runs with different seeds (default: one for a pool, and as many as are "
            "needed for a cluster).",
            min=2,
            max=defaults.MAX_REPLICATES,
        ),
    ] = None
    replicate_share: Annotated[
        float | None,
        flag(
            "--replicate-share",
            "X",
            f"The share of runs that must meet the targets (default {defaults.REPLICATE_SHARE}).",
        ),
    ] = None
    holdout: Annotated[
        bool, flag("--holdout", None, "Plan on the earlier traffic, and test the plan on the rest.")
    ] = False
    holdout_share: Annotated[
        float | None,
        flag(
            "--holdout-share",
            "X",
            f"The share of the time to hold out (default {defaults.HOLDOUT_SHARE}).",
        ),
    ] = None
    full_grid: Annotated[
        bool,
        flag(
            "--full-grid",
            None,
            "Check the search by simulating every pair of buffers. This is slow.",
        ),
    ] = False

    def lay_over(self, request: "pb.OptimizeRequest") -> None:
        from turboroom.runtime.documents import set_field

        if self.policy is not None:
            search = request.policy_search
            set_field(search, search.DESCRIPTOR.fields_by_name["kind"], self.policy, "--policy")
        if self.current is not None:
            if not (pair := re.fullmatch(r" *([0-9]{1,8}) *(?:, *([0-9]{1,8}) *)?", self.current)):
                raise bad_value("--current", self.current, "ACTIVE,STANDBY, such as 40,200")
            request.current.active, request.current.standby = map(int, pair.groups("0"))
        if self.holdout_share is not None and not 0 < self.holdout_share < 1:
            raise bad_value("--holdout-share", self.holdout_share, "above 0, and below 1")
        if self.holdout and not request.holdout_share:
            request.holdout_share = defaults.HOLDOUT_SHARE
        request.full_grid = self.full_grid
        for message, name, value in (
            (request, "price_per_pod_hour", self.price),
            (request, "max_active", self.max_active),
            (request, "max_standby", self.max_standby),
            (request, "holdout_share", self.holdout_share),
            (request.replicates, "count", self.replicates),
            (request.replicates, "share", self.replicate_share),
        ):
            if value is not None:
                setattr(message, name, value)


@with_flag_groups
def optimize(
    file: File = None,
    *,
    targets: TargetFlags,
    question: QuestionFlags,
    tuning: TuningFlags,
    emitted: EmitFlags,
    flags: ScenarioFlags,
    trace: TraceFlags,
    group_by: GroupBy = None,
    prometheus: PrometheusFlags,
    dask: Annotated[
        str | None,
        flag(
            "--dask",
            "ADDRESS",
            "A Dask scheduler, such as tcp://127.0.0.1:8786, whose workers share the node pools, "
            "the workloads or the tuning.",
        ),
    ] = None,
    connection: PlanningConnection,
    details: Annotated[
        bool, flag("--details", None, "Also show the checks, other plans and the settings.")
    ] = False,
    as_json: AsJson = False,
    help_all: HelpAll = False,
) -> None:
    """Find the cheapest buffers that meet latency targets.

    Give your past traffic as FILE, and at least one target. A duration D is written as 500ms, 30s,
    5m, 1h30m or plain seconds.

    \b
    Examples:
      turboroom optimize examples/history.jsonl.gz --p99 60s
      turboroom optimize examples/history.jsonl.gz --p99 60s --emit balloon
    """
    from turboroom.api.optimizer.v1.optimizer_pb2 import OptimizeRequest, Scenario, Tuning
    from turboroom.cli.common import output
    from turboroom.cli.optimizer import client

    # Flags first: a typing mistake should not have to wait for a long trace.
    limits_ms, export = targets.limits_ms(), emitted.export_request(flags.requests)
    if prometheus.prometheus and not file:
        request_for(Scenario(), limits_ms)
    question.lay_over(OptimizeRequest())
    tuning.lay_over(OptimizeRequest(tune=Tuning()))
    _refuse_both("--emit", export, "--json", as_json)
    _refuse_both("--dask", dask, "--server", connection.server)
    has_policy = bool(question.policy) or emitted.is_schedule
    with traced("optimize"):
        scenario, workloads, lists_requests, time_zone, remarks, pools = load_scenario(
            file, flags, trace, group_by, prometheus, has_periods=has_policy
        )
        show = _report_shower(remarks, details, as_json)
        request = request_for(scenario, limits_ms)
        del scenario  # It holds a second copy of the traffic.
        question.lay_over(request)
        tuning.lay_over(request)
        is_tuned = request.HasField("tune")
        if has_policy or request.HasField("policy_search"):
            search = request.policy_search
            search.time_zone = trace.time_zone or search.time_zone or time_zone
        if connection.pct_node and not request.cluster.HasField("pct"):
            raise Invalid("INVALID_FIELD", "--pct-node needs --pct-class and --pct-cores")
        _refuse_both("--emit", export, "--group-by", workloads)
        _refuse_both("--tune", is_tuned, "--group-by", workloads)
        if request.cluster.dispatch:
            pools = ()  # The pool model has no nodes.
        for name, is_given in (
            ("--emit", export),
            ("--tune", is_tuned),
            ("--current", request.HasField("current")),
            ("--price", request.price_per_pod_hour),
            ("--requests", request.cluster.buffer_pod),
            ("--node-type", request.cluster.nodes.types),
        ):
            if pools and is_given:
                raise _for_one_pool(name, pools)
        if workloads or pools:
            fleet_request = _fleet_request(request, workloads or pools, lists_requests, bool(pools))
            _show_fleet(client.optimize_fleet(fleet_request, connection, dask), show, as_json)
            return
        if dask and not is_tuned:
            raise Invalid("INVALID_FIELD", "--dask needs several node pools, --group-by or --tune")
        request.export_format = (export and export.WhichOneof("format")) or ""
        request.dedicated_nodes = bool(emitted.dedicated_nodes)
        request.scale_target = emitted.scale_target or ""
        plan = client.optimize(request, connection, dask)
        if export:
            emit(export, plan, connection, show)
        elif as_json:
            output.print_json(plan)
        else:
            show(plan.report, _how_to_apply(plan))


def request_for(scenario: "pb.Scenario", limits_ms: dict[float, int]) -> "pb.OptimizeRequest":
    from turboroom.api.optimizer.v1.optimizer_pb2 import OptimizeRequest

    shared = set(OptimizeRequest.DESCRIPTOR.fields_by_name) - {"targets"}
    request = OptimizeRequest(
        targets=[each for each in scenario.targets if each.percentile not in limits_ms],
        **{field.name: value for field, value in scenario.ListFields() if field.name in shared},
    )
    for percentile, limit_ms in limits_ms.items():
        request.targets.add(percentile=percentile).max_latency.FromMilliseconds(limit_ms)
    if not request.targets:
        raise Invalid("INVALID_FIELD", "give a target, such as --p90 1s --p99 30s")
    return request


def _fleet_request(
    whole: "pb.OptimizeRequest",
    workloads: "Sequence[pb.Workload]",
    lists_requests: bool,
    are_pools: bool,
) -> "pb.OptimizeFleetRequest":
    from turboroom.api.optimizer.v1.optimizer_pb2 import OptimizeFleetRequest

    # Listed requests add up to the whole exactly, so they need not be sent twice.
    has_more = whole.traffic.running_ms or whole.traffic.HasField("history")
    shared = None if are_pools or (lists_requests and not has_more) else whole.traffic
    request = OptimizeFleetRequest(workloads=workloads, shared_traffic=shared, are_pools=are_pools)
    for name in ("source", "running_ms", "running_kind", "kinds", "history"):
        whole.traffic.ClearField(name)
    request.settings.CopyFrom(whole)
    return request


def _for_one_pool(flag: str, pools: "Sequence[pb.Workload]") -> Invalid:
    names = listed([repr(each.name) for each in pools], most=8)
    problem = f"{flag} is for one node pool, and the pods ran in {len(pools):,}: {names}"
    return Invalid("INVALID_FIELD", f"{problem}; choose one with --where pool=NAME")


def _report_shower(remarks: Remarks, has_details: bool, as_json: bool) -> Show:
    """Warnings about the file are told at once, and count towards the report's one screen."""
    from turboroom.cli.optimizer.report_views import show_report, wrapped

    if has_details or as_json:
        remarks.show()
        return partial(show_report, has_details=True)
    lines = [line for each in remarks.warnings for line in wrapped(f"warning: {each}", "  ")]
    for line in lines:
        print(line, file=sys.stderr)
    return partial(show_report, lines_taken=len(lines))


def _how_to_apply(plan: "pb.Plan") -> str:
    format = plan.report.export_format.replace("_", "-")
    if not format or plan.best_doubt:
        return ""
    lacks_size = format in ("balloon", "keda") and not plan.cluster.buffer_pod
    return f"To apply it, add --emit {format}{' and --requests' * lacks_size}."


def _show_fleet(fleet: "pb.FleetPlan", show: Show, as_json: bool) -> None:
    from turboroom.cli.common import output
    from turboroom.cli.optimizer.report_views import show_notices

    are_pools = not fleet.HasField("shared")
    if as_json:
        output.print_json(fleet)
        show_notices(fleet.notices)
    elif fleet.HasField("report"):
        show(fleet.report, _ABOUT_ONE_POOL if are_pools else "")
    output.print_warnings([each.text for each in fleet.failures])
    if failed := sum(bool(each.error) for each in (*fleet.workloads, fleet.shared)):
        count = len(fleet.workloads) + (0 if are_pools else 1)
        raise WrongState("INCOMPLETE", f"{failed:,} of {count:,} plans failed")


def _refuse_both(name: str, value: object, other_name: str, other: object) -> None:
    if value and other:
        raise Invalid("INVALID_FIELD", f"give either {name} or {other_name}, not both")
