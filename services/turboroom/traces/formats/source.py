"""What the reader of a format is given."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.traces.allowance import Allowance
from turboroom.traces.database import Database


@dataclass(frozen=True)
class Source:
    path: Path  # The unpacked file, in a folder that the reader may write to.
    db: Database
    options: TraceOptions
    max_bytes: int | None
    allowance: Allowance
    interrupt: Interrupt

    @property
    def scratch(self) -> Path:
        """For a reader that rewrites its records as a table."""
        return self.path.with_name("records")

    def chunks(self, start: int = 0) -> Iterator[bytes]:
        with self.path.open("rb") as file:
            file.seek(start)
            while chunk := file.read(1 << 22):
                self.interrupt.check()
                yield chunk

    def count(self, mark: bytes) -> int:
        """How often a byte occurs."""
        return sum(chunk.count(mark) for chunk in self.chunks())
