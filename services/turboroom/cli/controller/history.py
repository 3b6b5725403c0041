"""turboroom controller seed, and turboroom controller save"""

import contextlib
import os
import sys
import tempfile
import time
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from turboroom.cli.common.options import flag, with_flag_groups
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.controller.serve import StateDir
from turboroom.runtime.errors import Invalid, bad_field

if TYPE_CHECKING:
    from turboroom.kube.history import History

_STANDARD_STREAM = Path("-")
_NOTABLE_GAP_SECONDS = 6 * 3600


@with_flag_groups
def seed(
    file: Annotated[
        Path | None,
        typer.Argument(metavar="[FILE]", help="A saved history or an audit log. - is stdin."),
    ] = None,
    *,
    state_dir: StateDir,
    since: Annotated[
        str | None,
        flag(
            "--since", "TIME", "With --prometheus: a time or a duration to start at (default 14d)."
        ),
    ] = None,
    until: Annotated[
        str | None, flag("--until", "TIME", "With --prometheus: when to end (default now).")
    ] = None,
    prometheus: PrometheusFlags,
) -> None:
    """Add earlier history, to get a plan on the first day.

    This is safe while the controller runs.
    """
    from turboroom.cli.common import output
    from turboroom.cli.common.prometheus_history import fetched_history
    from turboroom.controller.store import progress, seeds
    from turboroom.controller.store.database import Database
    from turboroom.controller.store.files import FILE_NAME
    from turboroom.kube.times import format_time
    from turboroom.notices import catalogue

    if file and prometheus.prometheus is not None:
        raise bad_field("--prometheus", "give either this or a FILE, not both")
    if file and (since or until):
        raise bad_field("--since" if since else "--until", "it is for --prometheus, not a FILE")
    if file:
        history = _read(file)
    elif prometheus.prometheus is not None:
        if prometheus.save:
            _spare_the_store(prometheus.save, state_dir)
        history = fetched_history(prometheus, prometheus.save, since or "", until or "")
    else:
        raise Invalid("INVALID_FIELD", "give a FILE, or --prometheus URL")
    start, end = seeds.check(history)
    warnings = [
        each.message
        for each in seeds.caveats_of(history)
        if each.is_warning or each.reason == catalogue.STARTS_UNKNOWN.reason
    ]
    if not (state_dir / FILE_NAME).exists():
        output.print_note(f"starting a new store in {state_dir}")
    with contextlib.closing(Database(state_dir)) as db:
        new_count = seeds.add(db, history)
        gaps = progress.overall_coverage(db).gaps(end, time.time())
    if gaps and gaps[0].end - gaps[0].start > _NOTABLE_GAP_SECONDS:
        warnings.append(
            f"nothing is recorded from {format_time(gaps[0].start)} to {format_time(gaps[0].end)}. "
            "A long gap keeps a plan from being trusted, and the controller forgets what is older "
            "than its --retention"
        )
    known_count = len(history.pods) - new_count
    output.print_line(
        f"Added {new_count:,} pods, from {format_time(start)} to {format_time(end)}."
        + (f" Another {known_count:,} were known already." if known_count else "")
    )
    output.print_warnings(warnings)


def save(
    file: Annotated[Path, typer.Argument(help="The history file, or - for standard output.")],
    *,
    state_dir: StateDir,
) -> None:
    """Write the recorded history to a file.

    `optimize`, `simulate`, `seed` and the pages can read that file. If its name ends in .gz, it
    is compressed.
    """
    from turboroom.cli.common import output
    from turboroom.cli.common.drafts import draft_of, naming_failures, writer_for
    from turboroom.controller.store import excerpts
    from turboroom.controller.store.database import Database

    _spare_the_store(Path("/dev/stdout") if file == _STANDARD_STREAM else file, state_dir)
    with contextlib.closing(Database(state_dir, create=False)) as db, naming_failures(file):
        if file == _STANDARD_STREAM:
            count = excerpts.save_all(db, sys.stdout.buffer, Path(tempfile.gettempdir()))
        else:
            open_to_write = writer_for(file)
            with draft_of(Path(os.path.realpath(file))) as draft, open_to_write(draft) as out:
                count = excerpts.save_all(db, out, draft.parent)
    output.print_note(f"saved {count:,} pods")


def _spare_the_store(file: Path, state_dir: Path) -> None:
    from turboroom.cli.common.drafts import naming_failures
    from turboroom.controller.store.files import belongs_to_a_store

    with naming_failures(file):
        if belongs_to_a_store(file, state_dir):
            message = f"cannot write {file}: it belongs to a store, whose history would be lost"
            raise Invalid("UNWRITABLE_FILE", message)


def _read(file: Path) -> "History":
    from turboroom.core.interrupt import Interrupt
    from turboroom.runtime.documents import naming_file
    from turboroom.traces.reader import read_history

    with (
        naming_file(file),
        sys.stdin.buffer if file == _STANDARD_STREAM else file.open("rb") as stream,
    ):
        return read_history(stream, Interrupt())
