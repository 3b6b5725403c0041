from typing import TypeVar

from msgspec import Struct

_Record = TypeVar("_Record", bound=Struct)

class Sharer:
    def __init__(self, *names: str) -> None: ...
    def share(self, record: _Record) -> _Record:
        """Gives those fields an earlier record's equal values. A dict must then not be changed."""
