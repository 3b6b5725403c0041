"""Where the server is, how to be let in, and how to keep that out of every message."""

import base64
import re
import ssl
from collections.abc import Sequence
from dataclasses import dataclass, field
from urllib.parse import quote, quote_plus, unquote, unquote_plus

import httpx2

from turboroom.runtime.errors import bad_field

_HIDDEN = "***"
_HEADER = re.compile(r"([A-Za-z0-9_.-]+):[ \t]*([!-~][ -~]*?)\s*")
# What people copy from a browser's address bar, or from another client's settings.
_PAGE = re.compile(r"(?:/api/v1(?:/query|/query_range)?|/graph|/query)?/*$")
_WORD = re.compile(r"[\w.~+/%-]+")
_TELLING_CHARACTERS = 10


@dataclass(frozen=True)
class Access:
    name: str  # The URL without its user, password and query string.
    query_url: httpx2.URL = field(repr=False)
    headers: Sequence[tuple[str, str]] = field(repr=False)
    secrets: frozenset[str] = field(repr=False)
    authority: ssl.SSLContext | None = None  # None: the system's.

    def without_secrets(self, text: str) -> str:
        """A server or a library may quote the request, also in part."""
        for secret in sorted(self.secrets, key=len, reverse=True):
            # A short value, such as a tenant's, is also a part of harmless words.
            is_short = len(secret) < 6
            pattern = rf"(?<!\w){re.escape(secret)}(?!\w)" if is_short else re.escape(secret)
            text = re.sub(pattern, _HIDDEN, text)
        return _WORD.sub(lambda word: _HIDDEN if self._gives_away(word[0]) else word[0], text)

    def _gives_away(self, word: str) -> bool:
        return any(
            word[at : at + _TELLING_CHARACTERS] in secret
            for at in range(len(word) - _TELLING_CHARACTERS + 1)
            for secret in self.secrets
        )


def access_to(
    url: str,
    token: str | None = None,
    basic_auth: str | None = None,
    header_lines: Sequence[str] = (),
    authority: ssl.SSLContext | None = None,
) -> Access:
    """`basic_auth` is USER:PASSWORD. No error quotes what it was given."""
    address = _address(url)
    headers = [_header(line) for line in header_lines]
    secrets = {unquote_plus(each.rpartition("=")[2]) for each in address.query.decode().split("&")}
    secrets.add(unquote(address.query.decode()))

    logins = [] if basic_auth is None else [basic_auth]
    if address.userinfo:
        logins.append(f"{address.username}:{address.password}")
    for login in logins:
        headers.append(("Authorization", _basic(login)))
        secrets |= {login, *login.split(":", 1)}
    if token is not None:
        headers.append(("Authorization", _bearer(token)))
    if sum(name.lower() == "authorization" for name, _ in headers) > 1:
        problem = "give only one of a token, basic auth, a user in the URL and such a header"
        raise bad_field("Authorization", problem)

    secrets |= {part for _, value in headers for part in (value, value.split()[-1])}
    secrets |= {spell(each) for each in secrets for spell in (quote, quote_plus)}
    base = address.copy_with(username="", password="", fragment=None)
    path = _PAGE.sub("", base.path, count=1)
    return Access(
        name=str(base.copy_with(path=path, query=None)),
        query_url=base.copy_with(path=f"{path}/api/v1/query"),
        headers=headers,
        secrets=frozenset(secrets - {""}),
        authority=authority,
    )


def _address(url: str) -> httpx2.URL:
    wrong = bad_field(
        "--prometheus",
        "it must be a URL such as http://localhost:9090, with any / ? # or @ in a password escaped",
    )
    try:
        address = httpx2.URL(url.strip())
        is_whole = address.scheme in ("http", "https") and address.host
        address.host.encode("idna")
    except (httpx2.InvalidURL, UnicodeError):
        raise wrong from None
    # With a / in a password, the start of the password is read as the port, and would be shown.
    is_misread = not address.userinfo and "@" in url
    if not is_whole or is_misread or not 0 <= (address.port or 0) < 1 << 16:
        raise wrong
    return address


def _header(line: str) -> tuple[str, str]:
    if not (found := _HEADER.fullmatch(line)):
        raise bad_field("--prometheus-header", "each must be 'NAME: VALUE', on one line of ASCII")
    return found[1], found[2]


def _basic(login: str) -> str:
    if ":" not in login or "\n" in login:
        raise bad_field("--prometheus-auth-file", "it must hold one line, USER:PASSWORD")
    return f"Basic {base64.b64encode(login.encode()).decode()}"


def _bearer(token: str) -> str:
    if not (found := re.fullmatch(r"\s*(?:Bearer )?([!-~]+)\s*", token)):
        raise bad_field("--prometheus-token-file", "it must hold a token, and nothing else")
    return f"Bearer {found[1]}"
