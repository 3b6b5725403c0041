"""The FILE and the flags that `simulate` and `optimize` share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.common.options import flag
from turboroom.cli.optimizer.trace_flags import TraceFlags
from turboroom.runtime.errors import bad_field

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario, Workload

File = Annotated[
    Path, typer.Argument(metavar="FILE", help="A trace (- for standard input), or a YAML scenario.")
]


@dataclass(frozen=True)
class ScenarioFlags:
    dispatch: Annotated[
        str | None, flag("--dispatch", "RULE", "tiered (default), or first-ready as in Kubernetes.")
    ] = None
    active_latency: Annotated[
        str | None, flag("--active-latency", "D", "Start on a running pod (1s).")
    ] = None
    resume_latency: Annotated[
        str | None, flag("--resume-latency", "D", "Wake a suspended pod (30s).")
    ] = None
    scale_up_latency: Annotated[
        str | None, flag("--scale-up-latency", "D", "Make a new pod (60s).")
    ] = None
    idle_timeout: Annotated[
        str | None, flag("--idle-timeout", "D", "How long a new standby pod stays warm (5m).")
    ] = None
    standby_cost: Annotated[
        float | None, flag("--standby-cost", "X", "A suspended pod's price, from 0 to 1 (0.05).")
    ] = None
    pod_duration: Annotated[
        str | None, flag("--pod-duration", "D", "How long a pod serves, if the file lacks it (0s).")
    ] = None
    window: Annotated[str | None, flag("--window", "D", "The time that cost is averaged over.")] = (
        None
    )
    preset: Annotated[
        str | None, flag("--preset", "NAME", "gke: the node model, with GKE's published figures.")
    ] = None
    pods_per_node: Annotated[
        int | None,
        flag("--pods-per-node", "N", "Use the node model: nodes are bought whole.", min=1),
    ] = None
    scale_down_delay: Annotated[
        str | None,
        flag("--scale-down-delay", "D", "Reuse freed room, and keep an empty node so long."),
    ] = None
    resume_latency_max: Annotated[
        str | None, flag("--resume-latency-max", "D", "Draw each resume's time, up to this.")
    ] = None
    scale_up_latency_max: Annotated[
        str | None, flag("--scale-up-latency-max", "D", "Draw each scale-up's time, up to this.")
    ] = None
    seed: Annotated[int | None, flag("--seed", "N", "For those draws, and for random traffic.")] = (
        None
    )
    pct_class: Annotated[
        str | None, flag("--pct-class", "NAME", "Each pod needs cores of this PCT class.")
    ] = None
    pct_cores: Annotated[int | None, flag("--pct-cores", "N", "How many whole cores.")] = None

    def lay_over(self, scenario: "Scenario") -> None:
        from turboroom.runtime.documents import set_field

        for name, value in asdict(self).items():
            if value is not None:
                parent, _, key = _PLACES.get(name, f"cluster.{name}").rpartition(".")
                message = attrgetter(parent)(scenario)
                field = message.DESCRIPTOR.fields_by_name[key]
                set_field(message, field, str(value), f"--{name.replace('_', '-')}")
        if self.seed is not None and (source := scenario.traffic.WhichOneof("source")) in (
            "counts",
            "patterns",
        ):
            getattr(scenario.traffic, source).seed = self.seed


# The other flags are fields of the cluster.
_PLACES = {
    "pod_duration": "traffic.pod_duration",
    "window": "traffic.window",
    "pods_per_node": "cluster.nodes.pods_per_node",
    "scale_down_delay": "cluster.nodes.scale_down_delay",
    "pct_class": "cluster.pct.class_name",
    "pct_cores": "cluster.pct.cores_per_pod",
}


def load_scenario(
    file: Path, flags: ScenarioFlags, trace: TraceFlags, group_by: str | None = None
) -> "tuple[Scenario, Sequence[Workload]]":
    """The file's scenario with its trace read in and the flags laid over it, and its workloads."""
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
    from turboroom.cli.common.output import print_warnings
    from turboroom.cli.optimizer import trace_views
    from turboroom.cli.optimizer.client import read_traffic
    from turboroom.optimizer.service import scenario_file

    flags.lay_over(Scenario())  # A typing mistake should not have to wait for a long trace.
    scenario, trace_path = scenario_file.load(file)
    workloads: Sequence[Workload] = ()
    trace.lay_over(scenario, group_by)
    if trace_path:
        reply = read_traffic(trace_path, scenario.trace, scenario.traffic)
        trace_views.report_briefly(reply.summary)
        if reply.traffic.arrivals.duration_ms and flags.pod_duration is not None:
            print_warnings(["--pod-duration has no effect: the file has ends (see --end-column)"])
        scenario.traffic.MergeFrom(reply.traffic)
        workloads = reply.workloads
    elif unused := scenario.trace.ListFields():
        name = unused[0][0].name.replace("_", "-")
        raise bad_field(f"--{name}", f"{file} names no trace to apply it to")
    scenario.ClearField("trace")
    flags.lay_over(scenario)
    return scenario, workloads
