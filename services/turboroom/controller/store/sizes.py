"""The sizes that the buffers really had, against which the model is checked."""

from typing import Annotated

import msgspec

from turboroom.controller.buffer_pod import counted_in
from turboroom.controller.store.database import Database, Moment
from turboroom.kube.lives import Amounts
from turboroom.kube.sizes import NO_SIZE, Size
from turboroom.optimizer.domain.scenario import Buffers

SizeChange = tuple[float, Buffers]

_Count = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


def note(db: Database, buffers_key: str, sizes: Buffers, now: float, pod: Size = NO_SIZE) -> None:
    """`pod` is what each of their pods requests, if that is known."""
    values = *sizes, msgspec.json.encode(dict(pod), order="sorted").decode()
    query = "SELECT active, standby, pod FROM sizes WHERE buffers = ? ORDER BY since DESC LIMIT 1"
    if db.rows(query, buffers_key) != [values]:
        db.rows("INSERT OR REPLACE INTO sizes VALUES (?, ?, ?, ?, ?)", buffers_key, now, *values)


def changes(db: Database, buffers_key: str, pod: Size = NO_SIZE) -> list[SizeChange]:
    """Counted in that pod. Where the buffers' pod was not known, it was the first that is."""
    query = "SELECT since, active, standby, pod FROM sizes WHERE buffers = ? ORDER BY since"
    rows = db.read(list[tuple[Moment, _Count, _Count, str]], "sizes", query, buffers_key)
    pods = [db.decoded(Amounts, text, "sizes") for *_, text in rows]
    found, last = [], next(filter(None, pods), {})
    for (since, active, standby, _), each in zip(rows, pods, strict=True):
        last = each or last
        found.append((since, counted_in(pod, Buffers(active, standby), last)))
    return found
