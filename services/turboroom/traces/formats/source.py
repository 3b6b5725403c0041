"""What the reader of a format is given."""

from dataclasses import dataclass
from pathlib import Path

from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.traces.database import Database


@dataclass(frozen=True)
class Source:
    path: Path  # The unpacked file, in a folder that the reader may write to.
    db: Database
    options: TraceOptions
    max_bytes: int | None
    interrupt: Interrupt

    @property
    def scratch(self) -> Path:
        """For a reader that rewrites its records as a table."""
        return self.path.with_name("records")
