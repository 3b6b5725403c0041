"""turboroom simulate"""

from turboroom.cli.common.connection import PlanningConnection
from turboroom.cli.common.options import AsJson, HelpAll, with_flag_groups
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.common.tracing import traced
from turboroom.cli.optimizer.scenario_flags import File, ScenarioFlags, load_scenario
from turboroom.cli.optimizer.sizing_flags import SizingFlags
from turboroom.cli.optimizer.trace_flags import TraceFlags


@with_flag_groups
def simulate(
    file: File = None,
    *,
    sizing: SizingFlags,
    flags: ScenarioFlags,
    trace: TraceFlags,
    prometheus: PrometheusFlags,
    connection: PlanningConnection,
    as_json: AsJson = False,
    help_all: HelpAll = False,
) -> None:
    """Show the latency and cost of the buffers that you give.

    A buffer that neither a flag nor the scenario sets is 0. A duration D is written as 500ms, 30s,
    5m, 1h30m or plain seconds.

    \b
    Example:
      turboroom simulate examples/history.jsonl.gz --active 24
    """
    from turboroom.api.optimizer.v1.optimizer_pb2 import SimulateRequest
    from turboroom.cli.common import output
    from turboroom.cli.optimizer import client, report_views

    with traced("simulate"):
        # A typing mistake should not have to wait for a long trace.
        sizing.lay_over(SimulateRequest(), None)
        loaded = load_scenario(
            file, flags, trace, None, prometheus, bool(sizing.period or sizing.policy)
        )
        loaded.remarks.show()
        scenario = loaded.scenario
        request = SimulateRequest(
            traffic=scenario.traffic,
            cluster=scenario.cluster,
            buffers=scenario.buffers,
            policy=scenario.policy if scenario.HasField("policy") else None,
        )
        sizing.lay_over(request, trace.time_zone or (loaded.time_zone if sizing.period else None))
        response = client.simulate(request, connection)
    if as_json:
        output.print_json(response)
    else:
        report_views.show_simulation(response)
    report_views.show_notices(response.notices)
