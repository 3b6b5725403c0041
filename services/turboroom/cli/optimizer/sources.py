"""Where a command's traffic comes from: FILE, or Prometheus by way of a history file."""

import contextlib
import secrets
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.cli.common.output import print_note, progress_bar
from turboroom.cli.optimizer.prometheus_flags import PrometheusFlags
from turboroom.cli.optimizer.trace_flags import TraceFlags
from turboroom.optimizer.service import scenario_file
from turboroom.runtime.errors import Invalid, bad_field


@contextlib.contextmanager
def scenario_and_trace(
    file: Path | None, trace: TraceFlags, group_by: str | None, prometheus: PrometheusFlags | None
) -> Iterator[tuple[Scenario, Path | None]]:
    """The scenario with the trace's flags laid over it, and the trace that is still to be read."""
    scenario, path = scenario_file.load(file) if file else (Scenario(), None)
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
        _fetch_into(path, prometheus, scenario.trace)
        # The history covers just that time, and the reader knows no "14d".
        scenario.trace.ClearField("since")
        scenario.trace.ClearField("until")
        try:
            yield scenario, path
        except Invalid as error:
            error.args = (str(error).replace(str(path), str(prometheus.save or "Prometheus")),)
            raise


def _fetch_into(path: Path, flags: PrometheusFlags, options: TraceOptions) -> None:
    from turboroom.kube import history_file
    from turboroom.prometheus.client import connect
    from turboroom.prometheus.fetch import fetch_history
    from turboroom.prometheus.queries import read_selector
    from turboroom.prometheus.time_range import read_range

    asked = read_range(options.since, options.until, options.time_zone, time.time())
    selector, access = read_selector(flags.selector or ""), flags.access()
    with _draft_of(path) as draft:
        with connect(access, _wait) as client, progress_bar("Fetching") as advance:
            history = fetch_history(client, asked, selector, advance)
        with _naming_failures(path), draft.open("wb") as file:
            file.writelines(history_file.to_lines(history))
    if flags.save:
        print_note(f"saved {len(history.pods):,} pods in {flags.save}")


def _wait(seconds: float, why: str) -> None:
    print_note(f"{why}; trying again in {seconds:.0f}s")
    time.sleep(seconds)


@contextlib.contextmanager
def _draft_of(path: Path) -> Iterator[Path]:
    """A file that takes the place of `path` if all goes well. Making it shows early that it can."""
    with _naming_failures(path):
        if path.exists() and not path.is_file():
            raise Invalid("UNWRITABLE_FILE", f"cannot write {path}: it is not a regular file")
        draft = path.with_name(f".turboroom-{secrets.token_hex(4)}.new")
        draft.touch(exist_ok=False)
    try:
        yield draft
        with _naming_failures(path):
            draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


@contextlib.contextmanager
def _naming_failures(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Invalid("UNWRITABLE_FILE", f"cannot write {path}: {error.strerror}") from None
