"""Where a command's traffic comes from: FILE, or Prometheus by way of a history file."""

import contextlib
import tempfile
from collections.abc import Iterator
from pathlib import Path

from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.common.prometheus_history import fetched_history
from turboroom.cli.optimizer.trace_flags import TraceFlags
from turboroom.optimizer.service import scenario_file
from turboroom.runtime.errors import Invalid, bad_field


@contextlib.contextmanager
def scenario_and_trace(
    file: Path | None, trace: TraceFlags, group_by: str | None, prometheus: PrometheusFlags | None
) -> Iterator[tuple[Scenario, Path | None]]:
    """The scenario with the trace's flags laid over it, and the trace that is still to be read."""
    scenario, path = scenario_file.load(file, trace.time_zone or "") if file else (Scenario(), None)
    trace.lay_over(scenario, group_by)
    if not prometheus or prometheus.prometheus is None:
        if not file:
            raise Invalid("INVALID_FIELD", "give a FILE, or --prometheus URL")
        yield scenario, path
        return

    if path or scenario.traffic.WhichOneof("source"):
        raise bad_field("--prometheus", f"{file} gives the traffic too; leave out one of them")
    if file and prometheus.save and file.resolve() == prometheus.save.resolve():
        raise bad_field("--save", f"it would overwrite the scenario {file}")
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        path = (prometheus.save or Path(folder, "history.jsonl")).resolve()
        options = scenario.trace
        fetched_history(prometheus, path, options.since, options.until, options.time_zone)
        # The history covers just that time, and the reader knows no "14d".
        scenario.trace.ClearField("since")
        scenario.trace.ClearField("until")
        try:
            yield scenario, path
        except Invalid as error:
            error.args = (str(error).replace(str(path), str(prometheus.save or "Prometheus")),)
            raise
