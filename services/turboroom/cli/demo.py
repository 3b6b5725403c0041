"""turboroom demo"""

from turboroom.cli.child_server import EXAMPLES, both_services
from turboroom.cli.common.tracing import traced

_HP_CPUS = 8


def demo() -> None:
    """Start both services, try them, and stop."""
    from turboroom.cli.common.output import print_line

    with both_services([], []) as (pct, optimizer), traced("demo"):
        pct_address, optimizer_address = pct.wait_for_address(), optimizer.wait_for_address()
        print_line(f"PCT service on {pct_address}, with two emulated Xeon 6776P")
        print_line(f"Optimizer service on {optimizer_address}")
        _hand_out_cores(pct_address)
        _plan_buffers(optimizer_address)
    print_line("\nBoth services have stopped. Next: turboroom up, for the pages")


def _step(title: str) -> None:
    from turboroom.cli.common.output import print_line

    print_line(f"\n== {title}", "bold cyan")


def _hand_out_cores(address: str) -> None:
    from turboroom.api.pct.v1 import allocator_pb2 as pb
    from turboroom.cli.common.connection import PctConnection
    from turboroom.cli.pct import views
    from turboroom.pct.config_file import load_config
    from turboroom.runtime.cpuset import CpuSet

    with PctConnection(address).stub() as pct:
        _step("Configure a high-priority class and a low-priority class")
        views.show(pct.Configure(load_config(EXAMPLES / "node.yaml")[0]))

        _step(f"Ask where {_HP_CPUS} high-priority CPUs fit")
        free = pct.GetStatus(pb.GetStatusRequest()).allowed
        hints = pct.Hints(
            pb.HintsRequest(class_name="hp", free_cpus=free, requested_count=_HP_CPUS)
        )
        views.show(hints)

        _step("Move four cores of the first set to high priority")
        cores = list(CpuSet.parse(hints.prefer[0].cpus[0]))[: _HP_CPUS // 2]
        views.show(pct.UseClass(pb.UseClassRequest(class_name="hp", cpus=str(CpuSet.of(cores)))))
        views.show_core_groups(pct.GetStatus(pb.GetStatusRequest()))


def _plan_buffers(address: str) -> None:
    from turboroom.cli.common.connection import PlanningConnection
    from turboroom.cli.optimizer import client, report_views
    from turboroom.cli.optimizer.optimize import request_for
    from turboroom.cli.optimizer.scenario_flags import ScenarioFlags, load_scenario
    from turboroom.cli.optimizer.trace_flags import TraceFlags

    _step("Find the cheapest pod buffers for a day of generated traffic")
    day = load_scenario(EXAMPLES / "day.yaml", ScenarioFlags(), TraceFlags()).scenario
    connection = PlanningConnection(address)
    report_views.show_report(client.optimize(request_for(day, {}), connection).report, "")

    _step("Plan again for pods that each need two high-priority cores: the optimizer asks the node")
    ScenarioFlags(pct_class="hp", pct_cores=2).lay_over(day)
    report_views.show_report(client.optimize(request_for(day, {}), connection).report, "")
