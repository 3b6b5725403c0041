"""The `turboroom` command. Each command imports what it needs when it runs, to start quickly."""

import gc
import io
import os
import sys

from turboroom.runtime.errors import TurboroomError
from turboroom.runtime.signals import unwinding_on_signals
from turboroom.runtime.terminal import printable


def main() -> None:
    from turboroom.cli.app import app

    # NumPy would start a spinning thread for each core, for algebra that nothing here needs. But
    # `pct run` hands its environment to the user's own program.
    if "pct" not in sys.argv[1:3]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    if isinstance(sys.stdout, io.TextIOWrapper):  # A name from a file may not fit the locale.
        sys.stdout.reconfigure(errors="replace")
    try:
        with unwinding_on_signals():
            app(prog_name="turboroom")
    except TurboroomError as error:
        _fail(str(error))
    except UnicodeEncodeError as error:
        _fail(f"{error.object!a} is not valid {error.encoding}")
    except MemoryError:
        _fail("out of memory")
    finally:
        gc.freeze()  # Or Python searches all modules for garbage as it exits, several times over.


def _fail(message: str) -> None:
    print(f"error: {printable(message)}", file=sys.stderr)
    sys.exit(1)
