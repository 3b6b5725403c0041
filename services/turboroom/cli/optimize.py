"""turboroom optimize"""

import re
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.connection import OptimizerConnection
from turboroom.cli.emit import EmitFlags, emit
from turboroom.cli.options import AsJson, flag, with_flag_groups
from turboroom.cli.scenario_flags import File, ScenarioFlags, load_scenario
from turboroom.cli.trace_flags import TraceFlags
from turboroom.cli.tracing import traced
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import Invalid, bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb


@dataclass(frozen=True)
class TargetFlags:
    p50: Annotated[str | None, flag("--p50", "D", "Limit for the median latency.")] = None
    p90: Annotated[str | None, flag("--p90", "D", "Limit for the 90th percentile.")] = None
    p95: Annotated[str | None, flag("--p95", "D", "Limit for the 95th percentile.")] = None
    p99: Annotated[str | None, flag("--p99", "D", "Limit for the 99th percentile.")] = None
    target: Annotated[
        list[str] | None, flag("--target", "P=D", "Limit for any percentile, such as 99.9=45s.")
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


_PODS = {"min": 0, "max": 10_000_000}


@dataclass(frozen=True)
class QuestionFlags:
    current: Annotated[
        str | None, flag("--current", "ACTIVE,STANDBY", "Today's buffers, to compare with.")
    ] = None
    price: Annotated[
        float | None, flag("--price", "X", "What a pod costs an hour, in any currency.", min=0)
    ] = None
    max_active: Annotated[
        int | None, flag("--max-active", "N", "The most active pods to consider.", **_PODS)
    ] = None
    max_standby: Annotated[
        int | None,
        flag("--max-standby", "N", "The most standby pods; 0 for no such tier.", **_PODS),
    ] = None
    full_grid: Annotated[
        bool, flag("--full-grid", None, "Simulate every pair of buffers: a slow check.")
    ] = False

    def overrides(self) -> "pb.OptimizeRequest":
        from turboroom.api.optimizer.v1.optimizer_pb2 import OptimizeRequest

        request = OptimizeRequest(
            max_active=self.max_active, max_standby=self.max_standby, full_grid=self.full_grid
        )
        if self.current is not None:
            if not (pair := re.fullmatch(r" *([0-9]{1,8}) *, *([0-9]{1,8}) *", self.current)):
                raise bad_value("--current", self.current, "ACTIVE,STANDBY, such as 40,200")
            request.current.active, request.current.standby = map(int, pair.groups())
        return request


@with_flag_groups
def optimize(
    file: File,
    *,
    targets: TargetFlags,
    question: QuestionFlags,
    emitted: EmitFlags,
    flags: ScenarioFlags,
    trace: TraceFlags,
    connection: OptimizerConnection,
    as_json: AsJson = False,
) -> None:
    """Find the cheapest buffers that meet latency targets.

    A duration D is typed as 500ms, 30s, 5m, 1h30m or plain seconds.
    """
    from turboroom.cli import optimizer_client, output, plan_views

    limits_ms, request = targets.limits_ms(), question.overrides()
    export = emitted.export_request()
    if export and as_json:
        raise Invalid("INVALID_FIELD", "give either --emit or --json, not both")
    with traced("optimize"):
        fill_from_scenario(request, load_scenario(file, flags, trace), limits_ms)
        if question.price is not None:
            request.price_per_pod_hour = question.price
        emitted.adapt(request)
        plan = optimizer_client.optimize(request, connection)
        if export:
            emit(export, plan, connection)
        elif as_json:
            output.print_json(plan)
        else:
            plan_views.show_plan(plan)


def fill_from_scenario(
    request: "pb.OptimizeRequest", scenario: "pb.Scenario", limits_ms: dict[float, int]
) -> None:
    """What the request already has, wins."""
    given = {field.name for field, _ in request.ListFields()}
    for field, value in scenario.ListFields():
        if field.name in set(request.DESCRIPTOR.fields_by_name) - given - {"targets"}:
            if field.message_type:
                getattr(request, field.name).CopyFrom(value)
            else:
                setattr(request, field.name, value)
    request.targets.extend(each for each in scenario.targets if each.percentile not in limits_ms)
    for percentile, limit_ms in limits_ms.items():
        request.targets.add(percentile=percentile).max_latency.FromMilliseconds(limit_ms)
    if not request.targets:
        raise Invalid("INVALID_FIELD", "give a target, such as --p90 1s --p99 30s")
