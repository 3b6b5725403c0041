"""What a reply of the query API means: series, a failure, or a reason to ask again."""

import re
from http import HTTPStatus
from typing import NamedTuple

import msgspec

from turboroom.prometheus.access import Access
from turboroom.runtime.errors import Denied, Invalid, TurboroomError, Unavailable, WrongState

_QUOTED_CHARACTERS = 300
# As Prometheus, Thanos, Mimir and Google's service word their limits.
_OVER_A_LIMIT = re.compile(
    r"too many (samples|series|chunks|points)|too (large|much data)|err-mimir-max-"
    r"|exceed\w* .{0,40}limit|limit .{0,40}(exceeded|violated)|resource.?exhausted",
    re.IGNORECASE,
)


class Reply(NamedTuple):
    status: int
    body: bytes | bytearray
    retry_after: float | None = None  # In seconds.
    redirect: str = ""  # The scheme and host only.


class Series(msgspec.Struct, gc=False):
    metric: dict[str, str]
    value: tuple[float, str] | None = None
    # Left as text until its turn: as objects, a reply's samples take ten times the memory.
    values: msgspec.Raw = msgspec.Raw(b"[]")


class _Data(msgspec.Struct):
    result: list[Series] | None


class _Body(msgspec.Struct, rename="camel"):
    status: str
    data: _Data | None = None
    error_type: str = ""
    error: str = ""
    warnings: list[str] | None = None
    is_partial: bool = False


class Passing(Unavailable):
    """The same query may succeed later."""

    retry_after: float | None = None


class TooMuch(WrongState):
    """The query may succeed over a shorter time."""


class TooSlow(TooMuch):
    pass


def series_of(reply: Reply, access: Access) -> list[Series]:
    try:
        body = msgspec.json.decode(reply.body, type=_Body)
    except (msgspec.DecodeError, UnicodeError, RecursionError):
        body = None
    if reply.status != HTTPStatus.OK or (body and body.status == "error"):
        raise _failure(reply, body, access)
    if not body or not body.data:
        if re.match(rb'\s*\{\s*"status"\s*:\s*"success"', reply.body):
            raise Passing("PARTIAL_REPLY", f"the reply of {access.name} is cut short or damaged")
        raise not_prometheus(access)
    # Some releases of Prometheus 2 have advice among their warnings.
    warnings = [each for each in body.warnings or () if not each.startswith("PromQL info")]
    if warnings or body.is_partial:
        message = f"{access.name} gave only a part of the data, which would read as less traffic"
        raise Unavailable("PARTIAL_REPLY", message + _quoted("; ".join(warnings), access))
    return body.data.result or []


def not_prometheus(access: Access) -> Invalid:
    return Invalid(
        "NOT_PROMETHEUS",
        f"the reply of {access.name} is not Prometheus' JSON; if it is a login page, give a token "
        "or a header that lets you past it",
    )


def _failure(reply: Reply, body: _Body | None, access: Access) -> TurboroomError:
    status = reply.status
    answered = f"{access.name} answered {status}"
    if status in (HTTPStatus.UNAUTHORIZED, HTTPStatus.PROXY_AUTHENTICATION_REQUIRED):
        problem = (
            "the credentials are wrong or have expired"
            if access.headers
            else "it asks for credentials"
        )
        return Denied(
            "PROMETHEUS_DENIED",
            f"{answered}: {problem}; see --prometheus-token-file, --prometheus-auth-file and, "
            "for Mimir's X-Scope-OrgID, --prometheus-header",
        )
    if status == HTTPStatus.FORBIDDEN:
        return Denied("PROMETHEUS_DENIED", f"{answered}: you may not POST to /api/v1/query there")
    if status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
        problem = "it has no /api/v1/query; check the path, which for Mimir ends in /prometheus"
        return Invalid("NOT_PROMETHEUS", f"{answered}: {problem}")
    if 300 <= status < 400:
        return Invalid(
            "NOT_PROMETHEUS",
            f"{answered}, a redirect{access.without_secrets(reply.redirect)}, which is not "
            "followed; give the final URL or, if it leads to a login page, credentials",
        )
    if b"HTTP request to an HTTPS server" in reply.body[:200]:
        return Invalid("PROMETHEUS_TLS", f"{answered}: it speaks TLS, so use https://")

    # A proxy's page is never quoted: some of them list the request's headers.
    message = answered + _quoted(body.error if body else "", access)
    if status != HTTPStatus.TOO_MANY_REQUESTS:
        if status == HTTPStatus.GATEWAY_TIMEOUT or (body and body.error_type == "timeout"):
            return TooSlow("PROMETHEUS_LIMIT", message)
        if _OVER_A_LIMIT.search(reply.body[:2000].decode(errors="replace")):
            return TooMuch("PROMETHEUS_LIMIT", message)
    if status in (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.TOO_MANY_REQUESTS) or status >= 500:
        passing = Passing("PROMETHEUS_UNAVAILABLE", message)
        passing.retry_after = reply.retry_after
        return passing
    return Invalid("PROMETHEUS_REFUSED", message)


def _quoted(text: str, access: Access) -> str:
    shown = access.without_secrets(text[:10_000])[:_QUOTED_CHARACTERS]
    return f" ({shown})" if shown else ""
