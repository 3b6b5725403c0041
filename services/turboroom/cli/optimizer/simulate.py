"""turboroom simulate"""

from typing import Annotated

from turboroom.cli.common.connection import PlanningConnection
from turboroom.cli.common.options import AsJson, flag, with_flag_groups
from turboroom.cli.common.tracing import traced
from turboroom.cli.optimizer.prometheus_flags import PrometheusFlags
from turboroom.cli.optimizer.scenario_flags import POD_COUNT, File, ScenarioFlags, load_scenario
from turboroom.cli.optimizer.trace_flags import TraceFlags


@with_flag_groups
def simulate(
    file: File = None,
    *,
    active: Annotated[int | None, flag("--active", "N", "Pods kept running.", **POD_COUNT)] = None,
    standby: Annotated[
        int | None, flag("--standby", "N", "Pods kept suspended.", **POD_COUNT)
    ] = None,
    flags: ScenarioFlags,
    trace: TraceFlags,
    prometheus: PrometheusFlags,
    connection: PlanningConnection,
    as_json: AsJson = False,
) -> None:
    """Show the latency and cost of one pair of buffers.

    A buffer that neither a flag nor the scenario sets is 0. A duration D is typed as 500ms, 30s,
    5m, 1h30m or plain seconds.
    """
    from turboroom.api.optimizer.v1.optimizer_pb2 import SimulateRequest
    from turboroom.cli.common import output
    from turboroom.cli.optimizer import client, notice_views, simulation_views

    with traced("simulate"):
        scenario = load_scenario(file, flags, trace, prometheus=prometheus).scenario
        request = SimulateRequest(
            traffic=scenario.traffic, cluster=scenario.cluster, buffers=scenario.buffers
        )
        if active is not None:
            request.buffers.active = active
        if standby is not None:
            request.buffers.standby = standby
        response = client.simulate(request, connection)
    if as_json:
        output.print_json(response)
    else:
        simulation_views.show_simulation(response)
    notice_views.show_notices(response)
