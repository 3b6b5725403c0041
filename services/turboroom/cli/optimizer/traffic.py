"""turboroom traffic"""

from turboroom.cli.common.connection import OptimizerConnection
from turboroom.cli.common.options import AsJson, HelpAll, with_flag_groups
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.common.tracing import traced
from turboroom.cli.optimizer.scenario_flags import File
from turboroom.cli.optimizer.trace_flags import GroupBy, TraceFlags
from turboroom.runtime.errors import Invalid


@with_flag_groups
def traffic(
    file: File = None,
    *,
    trace: TraceFlags,
    group_by: GroupBy = None,
    prometheus: PrometheusFlags,
    connection: OptimizerConnection,
    as_json: AsJson = False,
    help_all: HelpAll = False,
) -> None:
    """Show how a history or a trace is read.

    For a history, this also shows the cluster's settings that can be measured from it.

    \b
    Example:
      turboroom traffic examples/history.jsonl.gz --where namespace=default
    """
    from turboroom.cli.common import output
    from turboroom.cli.optimizer import client, report_views, trace_views
    from turboroom.cli.optimizer.sources import scenario_and_trace

    with (
        traced("traffic"),
        scenario_and_trace(file, trace, group_by, prometheus) as (scenario, path),
    ):
        if not path:
            raise Invalid("INVALID_FILE", f"{file} is a scenario that names no trace")
        reply = client.read_traffic(path, scenario.trace, scenario.traffic, connection)
    if prometheus.prometheus:
        trace_views.drop_idle_zone(reply)
    if as_json:
        output.print_json(reply)
    else:
        trace_views.show_trace(reply)
    report_views.show_notices([*reply.traffic.history.notices, *reply.notices])
