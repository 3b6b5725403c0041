"""turboroom traffic"""

from turboroom.cli.common.connection import OptimizerConnection
from turboroom.cli.common.options import AsJson, with_flag_groups
from turboroom.cli.common.tracing import traced
from turboroom.cli.optimizer.scenario_flags import File
from turboroom.cli.optimizer.trace_flags import GroupBy, TraceFlags
from turboroom.runtime.errors import Invalid


@with_flag_groups
def traffic(
    file: File,
    *,
    trace: TraceFlags,
    group_by: GroupBy = None,
    connection: OptimizerConnection,
    as_json: AsJson = False,
) -> None:
    """Show how a trace is read."""
    from turboroom.cli.common import output
    from turboroom.cli.optimizer import client, trace_views
    from turboroom.optimizer.service import scenario_file

    with traced("traffic"):
        scenario, path = scenario_file.load(file)
        if not path:
            raise Invalid("INVALID_FILE", f"{file} is a scenario that names no trace")
        trace.lay_over(scenario, group_by)
        reply = client.read_traffic(path, scenario.trace, scenario.traffic, connection)
    if as_json:
        output.print_json(reply)
    else:
        trace_views.show_trace(reply)
    output.print_warnings(reply.summary.warnings)
