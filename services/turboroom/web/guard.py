"""What stands before every route: the checks of Host and Origin, and the security headers."""

import re
from collections.abc import Iterable
from urllib.parse import urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from turboroom.runtime.errors import bad_value, show

_LOOPBACK = {"localhost", "127.0.0.1", "::1"}
_HEADERS = {
    # Plotly writes style elements, and makes a chart's image from a blob.
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; connect-src 'self'; "
    "style-src 'self' 'unsafe-inline'; img-src 'self' data: blob:; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-cache",
}


def host_name(authority: str) -> str | None:
    """Without its port."""
    match = re.fullmatch(
        r"(?:\[([0-9a-f:.]+)\]|([a-z0-9_.-]+?)\.?)(?::[0-9]{1,5})?", authority.lower()
    )
    return match[1] or match[2] if match else None


def allowed_names(names: Iterable[str]) -> set[str]:
    found = set()
    for name in (part.strip() for each in names for part in each.split(",")):
        if not (host := host_name(name)):
            raise bad_value("--allowed-host", name, "a host's name or address, with no scheme")
        found.add(host)
    return found


class Guard:
    """Keeps other sites from using a browser to reach us, also under a name of their own."""

    def __init__(self, app: ASGIApp, own_host: str, added_names: set[str]) -> None:
        self._app, self._added = app, added_names
        self._names = _LOOPBACK | added_names | ({own_host.lower()} - {"0.0.0.0", "::"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            await self._app(scope, receive, send)
            return

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        refusal = self._refusal(Headers(scope=scope))
        app = PlainTextResponse(refusal, 403) if refusal else self._app
        await app(scope, receive, send_with_headers)

    def _refusal(self, headers: Headers) -> str | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        if host_name(host) not in self._names:
            return f"This server does not answer to {show(host)}. Add the name with --allowed-host."
        if origin is None:
            return None
        try:
            source = urlsplit(origin).netloc.lower()
        except ValueError:
            source = ""
        # A proxy may have replaced the Host.
        if source == host.lower() or host_name(source) in self._added:
            return None
        return f"Pages from {show(origin)} may not call this server."
