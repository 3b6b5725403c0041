"""Fetches a history from Prometheus, as the flags ask."""

import contextlib
import time
from pathlib import Path
from typing import TYPE_CHECKING

from turboroom.cli.common.drafts import draft_of, naming_failures, writer_for
from turboroom.cli.common.output import print_note, progress_bar
from turboroom.cli.common.prometheus_flags import PrometheusFlags

if TYPE_CHECKING:
    from turboroom.kube.history import History


def fetched_history(
    flags: PrometheusFlags, path: Path | None, since: str, until: str = "", time_zone: str = ""
) -> "History":
    """It is also written to `path`."""
    from turboroom.kube import history_file
    from turboroom.prometheus.client import connect
    from turboroom.prometheus.fetch import fetch_history
    from turboroom.prometheus.queries import read_selector
    from turboroom.prometheus.time_range import read_range

    asked = read_range(since, until, time_zone, time.time())
    selector, access = read_selector(flags.selector or ""), flags.access()
    open_to_write = writer_for(path or Path())
    with draft_of(path.resolve()) if path else contextlib.nullcontext() as draft:
        with connect(access, _wait) as client, progress_bar("Fetching") as advance:
            history = fetch_history(client, asked, selector, advance)
        if path and draft:
            with naming_failures(path), open_to_write(draft) as file:
                file.writelines(history_file.to_lines(history))
    if flags.save:
        print_note(f"saved {len(history.pods):,} pods in {flags.save}")
    return history


def _wait(seconds: float, why: str) -> None:
    print_note(f"{why}; trying again in {seconds:.0f}s")
    time.sleep(seconds)
