"""turboroom optimize"""

from dataclasses import dataclass
from typing import Annotated

from turboroom.cli.connection import OptimizerConnection
from turboroom.cli.options import AsJson, flag, with_flag_groups
from turboroom.cli.scenario_flags import File, ScenarioFlags
from turboroom.cli.tracing import traced
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import Invalid, bad_value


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


@with_flag_groups
def optimize(
    file: File,
    *,
    targets: TargetFlags,
    full_grid: Annotated[
        bool, flag("--full-grid", None, "Simulate every pair of buffers: a slow check.")
    ] = False,
    flags: ScenarioFlags,
    connection: OptimizerConnection,
    as_json: AsJson = False,
) -> None:
    """Find the cheapest buffers that meet latency targets.

    A duration D is typed as 500ms, 30s, 5m, 1h30m or plain seconds.
    """
    from turboroom.api.optimizer.v1.optimizer_pb2 import OptimizeRequest
    from turboroom.cli import optimizer_client, optimizer_views, output

    limits_ms = targets.limits_ms()
    with traced("optimize"):
        scenario = flags.load(file)
        request = OptimizeRequest(
            traffic=scenario.traffic,
            cluster=scenario.cluster,
            targets=[target for target in scenario.targets if target.percentile not in limits_ms],
            full_grid=full_grid,
        )
        for percentile, limit_ms in limits_ms.items():
            request.targets.add(percentile=percentile).max_latency.FromMilliseconds(limit_ms)
        if not request.targets:
            raise Invalid("INVALID_FIELD", "give a target, such as --p90 1s --p99 30s")
        plan = optimizer_client.optimize(request, connection)
    if as_json:
        output.print_json(plan)
    else:
        optimizer_views.show_plan(plan)
