"""The flags that take the traffic from Prometheus."""

from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import flag, flag_named
from turboroom.runtime.errors import bad_field

if TYPE_CHECKING:
    import ssl

    from turboroom.prometheus.access import Access

_MAX_SECRET_BYTES = 1 << 16


@dataclass(frozen=True, repr=False)
class PrometheusFlags:
    prometheus: Annotated[
        str | None,
        flag(
            "--prometheus",
            "URL",
            "Read the history from this Prometheus in place of FILE.",
        ),
    ] = None
    selector: Annotated[
        str | None,
        flag(
            "--selector",
            "LABELS",
            "Read only Prometheus' series with these labels, such as cluster=prod,namespace=ci.",
        ),
    ] = None
    save: Annotated[
        Path | None,
        flag(
            "--save",
            "FILE",
            "Save the history that is read from Prometheus, so that it can be given as FILE later.",
        ),
    ] = None
    prometheus_token_file: Annotated[
        Path | None,
        flag("--prometheus-token-file", "FILE", "A file with a bearer token for Prometheus."),
    ] = None
    prometheus_auth_file: Annotated[
        Path | None,
        flag("--prometheus-auth-file", "FILE", "A file with USER:PASSWORD, for basic auth."),
    ] = None
    prometheus_header: Annotated[
        list[str] | None,
        flag(
            "--prometheus-header",
            "HEADER",
            "A header to send, as 'NAME: VALUE', or @FILE for a file of such lines. Repeatable.",
        ),
    ] = None
    prometheus_ca: Annotated[
        Path | None, flag("--prometheus-ca", "FILE", "The CA that signed Prometheus' certificate.")
    ] = None

    def __post_init__(self) -> None:
        given = [each.name for each in fields(self) if getattr(self, each.name) not in (None, [])]
        if given and self.prometheus is None:
            raise bad_field(flag_named(given[0]), "it needs --prometheus")

    def access(self) -> "Access":
        from turboroom.prometheus.access import access_to

        headers: list[str] = []
        for each in self.prometheus_header or ():
            if each.startswith("@"):
                text = _read_secret(Path(each[1:]), "--prometheus-header")
                headers += filter(str.strip, text.splitlines())
            else:
                headers.append(each)
        token, login = self.prometheus_token_file, self.prometheus_auth_file
        return access_to(
            self.prometheus or "",
            _read_secret(token, "--prometheus-token-file") if token else None,
            _read_secret(login, "--prometheus-auth-file") if login else None,
            headers,
            _read_authority(self.prometheus_ca) if self.prometheus_ca else None,
        )


def _read_secret(path: Path, name: str) -> str:
    """An error does not name the path: it may be the secret itself, typed in its place."""
    try:
        with path.open("rb") as file:
            content = file.read(_MAX_SECRET_BYTES + 1)
        if len(content) > _MAX_SECRET_BYTES:
            raise bad_field(name, "the file is larger than 64 KiB")
        return content.decode("utf-8-sig").rstrip("\r\n")
    except OSError as error:
        raise bad_field(name, f"cannot read the file: {error.strerror}") from None
    except UnicodeError:
        raise bad_field(name, "the file is not UTF-8 text") from None


def _read_authority(path: Path) -> "ssl.SSLContext":
    import ssl

    try:
        return ssl.create_default_context(cafile=path)
    except ssl.SSLError:
        raise bad_field("--prometheus-ca", f"{path} holds no certificate in PEM form") from None
    except OSError as error:
        raise bad_field("--prometheus-ca", f"{path}: {error.strerror}") from None
