"""DuckDB, confined to one folder."""

import contextlib
import threading
from collections.abc import Iterator
from pathlib import Path

import duckdb

from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.runtime.cores import usable_cores
from turboroom.runtime.errors import Invalid
from turboroom.traces.allowance import DATABASE_BYTES, Allowance
from turboroom.traces.problems import unreadable

Database = duckdb.DuckDBPyConnection


def literal(text: object) -> str:
    """The only way in which text from a file or a caller gets into a query."""
    return "'" + str(text).replace("'", "''").replace("\0", "") + "'"


def identifier(name: str) -> str:
    return '"' + name.replace('"', '""') + '"'


@contextlib.contextmanager
def database(folder: Path, allowance: Allowance, interrupt: Interrupt) -> Iterator[Database]:
    done = threading.Event()

    def pass_on_interrupt() -> None:
        while not done.wait(0.05):
            try:
                interrupt.check()
            except Interrupted:
                db.interrupt()

    with duckdb.connect(
        config={
            "threads": usable_cores(),
            "temp_directory": str(folder / "spill"),
            "autoinstall_known_extensions": False,
            "autoload_known_extensions": False,
            "python_enable_replacements": False,
        }
    ) as db:
        db.execute(
            f"SET allowed_directories = [{literal(folder)}]; SET enable_external_access = false;"
            "SET TimeZone = 'UTC'; SET Calendar = 'gregorian'; SET enable_progress_bar = false"
        )
        if allowance.is_small:
            _limit_memory(db, allowance)
        watcher = threading.Thread(target=pass_on_interrupt)
        watcher.start()
        try:
            yield db
        except duckdb.OutOfMemoryException:
            message = "reading the file takes too much memory; leave out the columns of long values"
            raise Invalid("LIMIT_EXCEEDED", message) from None
        except (duckdb.Error, UnicodeDecodeError) as error:
            interrupt.check()
            cause = str(error).partition("\n")[0].replace(f"{folder}/", "")[:200]
            raise unreadable(f"the file is damaged: {cause}") from None
        finally:
            done.set()
            watcher.join()


def _limit_memory(db: Database, allowance: Allowance) -> None:
    """Only DuckDB sees what a Parquet file's pages really hold."""
    [(usual,)] = db.execute(
        "SELECT parse_formatted_bytes(current_setting('memory_limit'))"
    ).fetchall()
    size = min(usual, int(DATABASE_BYTES * allowance.factor))
    threads = min(usable_cores(), int(2 * allowance.factor))  # Each has buffers of its own.
    db.execute(
        f"SET memory_limit = '{size}B'; SET max_temp_directory_size = '{size}B';"
        f"SET threads = {threads}"
    )
