"""The FILE and the flags that `simulate` and `optimize` share."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.options import flag
from turboroom.runtime.durations import parse_ms

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.scenario_pb2 import Scenario

File = Annotated[Path, typer.Argument(metavar="FILE", help="A CSV trace or a YAML scenario.")]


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
    time_column: Annotated[
        str | None, flag("--time-column", "NAME", "The trace's column of arrival times.")
    ] = None
    time_unit: Annotated[
        str | None, flag("--time-unit", "UNIT", "For times that are numbers: s, ms, us or ns.")
    ] = None

    def load(self, file: Path) -> "Scenario":
        """The file's scenario, with the flags laid over it."""
        from turboroom.api.optimizer.v1.optimizer_pb2 import Dispatch
        from turboroom.api.optimizer.v1.scenario_pb2 import Scenario
        from turboroom.cli.output import print_warnings
        from turboroom.optimizer import scenario_file
        from turboroom.runtime.documents import parse_enum

        # Flags first: a typing mistake should not have to wait for a long trace.
        durations = {
            (part, name): parse_ms(text, f"--{name.replace('_', '-')}")
            for part, names in _DURATIONS.items()
            for name in names
            if (text := getattr(self, name)) is not None
        }
        overrides = Scenario()
        if self.dispatch is not None:
            rule = parse_enum(Dispatch.DESCRIPTOR, self.dispatch, "--dispatch")
            overrides.cluster.dispatch = Dispatch.ValueType(rule)
        if self.standby_cost is not None:
            overrides.cluster.standby_cost = self.standby_cost

        options = scenario_file.TraceOptions(self.time_column, self.time_unit)
        scenario, warnings = scenario_file.load(file, options)
        print_warnings(warnings)
        scenario.MergeFrom(overrides)
        # Not merged: that would keep the file's seconds where the flag has only milliseconds.
        for (part, name), ms in durations.items():
            getattr(getattr(scenario, part), name).FromMilliseconds(ms)
        return scenario


_DURATIONS = {
    "cluster": ("active_latency", "resume_latency", "scale_up_latency", "idle_timeout"),
    "traffic": ("pod_duration", "window"),
}
