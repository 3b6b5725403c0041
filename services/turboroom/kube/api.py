"""A client of the Kubernetes API, for objects of any kind as parsed JSON."""

import contextlib
from collections.abc import Iterator
from typing import Any

import httpx2
import lightkube
import msgspec
import yaml
from lightkube.config.client_adapter import user_auth, verify_cluster

from turboroom.core.paths import list_at, text_at
from turboroom.runtime.errors import Unavailable
from turboroom.runtime.tls import verifying_like_kubectl

Object = dict[str, Any]

TIMEOUT_SECONDS = 10
_PAGE_SIZE = 500


class ApiError(Unavailable):
    def __init__(self, message: str, status: int = 0) -> None:
        super().__init__("NO_API_SERVER", message)
        self.status = status  # Of HTTP. 0: there was no answer.


class Api:
    """It uses the pod's service account, or else KUBECONFIG. Every failure is an ApiError."""

    def __init__(self) -> None:
        self._client: httpx2.Client | None = None

    def connect(self) -> None:
        """Reads the credentials, without a call."""
        with self._calling():
            pass

    def get(self, path: str, timeout: float = TIMEOUT_SECONDS, **params: Any) -> Object:
        return self._call("GET", path, params=params, timeout=timeout)

    def find(self, path: str, timeout: float = TIMEOUT_SECONDS) -> Object | None:
        try:
            return self.get(path, timeout)
        except ApiError as error:
            if error.status != 404:
                raise
            return None

    def pages(self, path: str, **params: Any) -> Iterator[Object]:
        """Together they are one snapshot. A page may be empty and not be the last."""
        params["limit"] = _PAGE_SIZE
        while True:
            yield (page := self.get(path, 6 * TIMEOUT_SECONDS, **params))
            if not (token := text_at(page, "metadata", "continue")):
                return
            params["continue"] = token

    def items(self, path: str, **params: Any) -> Iterator[Object]:
        for page in self.pages(path, **params):
            yield from list_at(page, "items")

    def watch(self, path: str, seconds: int, **params: Any) -> Iterator[tuple[str, Object]]:
        """Each event's type and object. A version that has expired is an error of status 410."""
        # Version 0 begins with the server's cache as it is. With an older etcd, the cache of a kind
        # that seldom changes never reaches the latest version, and a watch from there is refused.
        params = {"resourceVersion": "0", **params, "watch": True, "timeoutSeconds": seconds}
        with (
            self._calling() as client,
            client.stream("GET", path, params=params, timeout=seconds + TIMEOUT_SECONDS) as reply,
        ):
            _check(reply)
            rest = b""
            for chunk in reply.iter_bytes():
                # The library would also split at characters that JSON strings may hold.
                *lines, rest = (rest + chunk).split(b"\n")
                for event in map(msgspec.json.decode, filter(None, lines)):
                    if event["type"] == "ERROR":
                        raise ApiError(text_at(event, "object", "message"), event["object"]["code"])
                    yield event["type"], event["object"]
            if rest:
                raise ApiError("the watch was cut off")

    def create(self, path: str, body: Object) -> Object:
        return self._call("POST", path, json=body)

    def replace(self, path: str, body: Object) -> Object:
        return self._call("PUT", path, json=body)

    def patch(self, path: str, change: Object | list[Object]) -> Object:
        """A mapping is merged into the object, and a list is a JSON Patch."""
        kind = "json-patch" if isinstance(change, list) else "merge-patch"
        headers = {"Content-Type": f"application/{kind}+json"}
        return self._call("PATCH", path, json=change, headers=headers)

    def delete(self, path: str) -> None:
        self._call("DELETE", path)

    def _call(self, method: str, path: str, **request: Any) -> Object:
        with self._calling() as client:
            reply = client.request(method, path, **request)
            _check(reply)
            return msgspec.json.decode(reply.content, type=Object)

    @contextlib.contextmanager
    def _calling(self) -> Iterator[httpx2.Client]:
        try:
            client = self._client = self._client or _new_client()
            yield client
        except (httpx2.HTTPError, lightkube.ConfigError, OSError, ValueError) as error:
            self._client = None  # Credentials are replaced from time to time.
            raise ApiError(str(error) or type(error).__name__) from None
        except ApiError as error:
            if error.status == 401:
                self._client = None
            raise


def _new_client() -> httpx2.Client:
    try:
        config = lightkube.KubeConfig.from_env().get()
    except yaml.YAMLError as error:
        # Its own message would quote the file, which holds secrets.
        raise lightkube.ConfigError("the kubeconfig is not one valid YAML document") from error
    except (AttributeError, KeyError, TypeError) as error:  # The library does not check the shape.
        raise lightkube.ConfigError("the file does not have a kubeconfig's fields") from error
    if not (config and config.user):
        raise lightkube.ConfigError("the kubeconfig's context has no user")
    return httpx2.Client(
        base_url=config.cluster.server,
        verify=verifying_like_kubectl(verify_cluster(config.cluster, config.user, config.abs_file)),
        auth=user_auth(config.user),
        timeout=TIMEOUT_SECONDS,
    )


def _check(reply: httpx2.Response) -> None:
    if reply.is_success:
        return
    message = ""
    with contextlib.suppress(ValueError):
        message = text_at(msgspec.json.decode(reply.read()), "message")
    raise ApiError(message or f"{reply.status_code} {reply.reason_phrase}", reply.status_code)
