"""Receives the bodies of requests, within limits on their memory and their pace."""

import asyncio
import contextlib
import io
from collections.abc import AsyncIterator

from starlette.requests import Request

from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.errors import DeadlinePassed, Invalid, NoRoom

# What the bodies of all running requests may take together.
MAX_HELD_BYTES = 2 * MAX_MESSAGE_BYTES
# Small bodies have further room, which large ones cannot take from them.
SMALL_BYTES = 1 << 20
RESERVED_BYTES = 64 << 20
# A body may fall behind this pace by so many seconds. Being ahead earns nothing.
LEAST_BYTES_A_SECOND = 8 << 10
STALL_SECONDS = 20.0


class Uploads:
    def __init__(self) -> None:
        self._held_bytes = 0

    @contextlib.asynccontextmanager
    async def body_of(self, request: Request) -> AsyncIterator[bytes]:
        _check_size(int(request.headers.get("content-length", 0)))
        body, size = io.BytesIO(), 0
        try:
            async for chunk in _paced(request.stream()):
                size += len(chunk)
                self._held_bytes += len(chunk)
                _check_size(size)
                if self._held_bytes > _room_for(size) and chunk:
                    message = "the server holds too many uploads; try again later"
                    raise NoRoom("TOO_MANY_JOBS", message)
                body.write(chunk)
            yield body.getvalue()
        finally:
            self._held_bytes -= size


def _check_size(size: int) -> None:
    if size > MAX_MESSAGE_BYTES:
        raise Invalid(
            "LIMIT_EXCEEDED", "an upload takes up to 256 MiB; the command line reads more"
        )


def _room_for(size: int) -> int:
    return MAX_HELD_BYTES + RESERVED_BYTES if size <= SMALL_BYTES else MAX_HELD_BYTES


async def _paced(chunks: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    now = asyncio.get_running_loop().time
    deadline = now() + STALL_SECONDS
    while True:
        try:
            async with asyncio.timeout_at(deadline):
                chunk = await anext(chunks, None)
        except TimeoutError:
            raise DeadlinePassed("DEADLINE_EXCEEDED", "the upload stalled; send it again") from None
        if chunk is None:
            return
        deadline = min(deadline + len(chunk) / LEAST_BYTES_A_SECOND, now() + STALL_SECONDS)
        yield chunk
