"""The FILE and the flags that `simulate` and `optimize` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.options import flag
from turboroom.cli.trace_flags import TraceFlags
from turboroom.runtime.errors import bad_field

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario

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

    def overrides(self) -> "Scenario":
        """Read first: a typing mistake should not have to wait for a long trace."""
        from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
        from turboroom.runtime.documents import set_field

        given = Scenario()
        for part, names in _PARTS.items():
            message = getattr(given, part)
            for name in names:
                if (value := getattr(self, name)) is not None:
                    field = message.DESCRIPTOR.fields_by_name[name]
                    set_field(message, field, str(value), f"--{name.replace('_', '-')}")
        return given


_PARTS = {
    "cluster": (
        *("dispatch", "standby_cost", "idle_timeout"),
        *("active_latency", "resume_latency", "scale_up_latency"),
    ),
    "traffic": ("pod_duration", "window"),
}


def load_scenario(file: Path, flags: ScenarioFlags, trace: TraceFlags) -> "Scenario":
    """The file's scenario with its trace read in, and the flags laid over it."""
    from turboroom.cli import trace_views
    from turboroom.cli.optimizer_client import read_traffic
    from turboroom.cli.output import print_warnings
    from turboroom.optimizer import scenario_file

    given = flags.overrides()
    scenario, trace_path = scenario_file.load(file)
    if trace.scale is not None:
        scenario.traffic.scale = trace.scale
    if trace_path:
        trace.lay_over(scenario.trace)
        reply = read_traffic(trace_path, scenario.trace, scenario.traffic)
        trace_views.report_briefly(reply.summary)
        has_durations = len(reply.traffic.arrivals.duration_ms) > 0
        if has_durations and flags.pod_duration is not None:
            print_warnings(
                ["--pod-duration has no effect, as the file has ends (see --end-column)"]
            )
        scenario.traffic.MergeFrom(reply.traffic)
        scenario.ClearField("trace")
    elif unused := trace.given():
        raise bad_field(
            f"--{min(unused).replace('_', '-')}", f"{file} names no trace to apply it to"
        )

    # A merge alone would keep the file's seconds where a flag has only milliseconds.
    for part in _PARTS:
        for field, _ in getattr(given, part).ListFields():
            getattr(scenario, part).ClearField(field.name)
    scenario.MergeFrom(given)
    return scenario
