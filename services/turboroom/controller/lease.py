"""Lets one instance act at a time, through a Lease."""

import contextlib
import logging
import secrets
import time
from collections.abc import Callable
from datetime import UTC, datetime

from turboroom.core.paths import text_at
from turboroom.kube.api import TIMEOUT_SECONDS, Api, ApiError, Object

NAME = "turboroom-controller"
RENEW_SECONDS = 3
# The holder begins no call so late that it could still be under way when another takes over.
_ACTING_SECONDS = 10
_DURATION_SECONDS = _ACTING_SECONDS + TIMEOUT_SECONDS

_log = logging.getLogger(__name__)


class Lease:
    """Clocks may differ, so a Lease has run out when it has not changed for its duration here."""

    def __init__(
        self, api: Api, namespace: str, store_id: str, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._api, self._clock = api, clock
        self._leases = f"/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"
        self._store_id, self._identity = store_id, f"{store_id}_{secrets.token_hex(4)}"
        self._held_until = 0.0
        self._seen = "", 0.0  # The Lease's version, and since when it has had that.
        self._is_first_look = True
        self._problem = ""

    @property
    def is_held(self) -> bool:
        return self._clock() < self._held_until

    def take_or_renew(self) -> None:
        began, was_held = self._clock(), self.is_held
        try:
            lease = self._api.find(f"{self._leases}/{NAME}")
            if lease is None:
                self._api.create(self._leases, self._held_by(self._identity, {"name": NAME}))
            elif self._may_take(lease, began):
                self._write(self._identity, lease)
            else:
                self._held_until, self._is_first_look = 0, False
                self._note(f"waiting: {text_at(lease, 'spec', 'holderIdentity')} has the lease")
                return
        except ApiError as error:
            self._note(f"cannot take the lease: {error}")
            return
        self._held_until, self._is_first_look, self._problem = began + _ACTING_SECONDS, False, ""
        if not was_held:
            _log.info("this instance has the lease, and acts")

    def hand_over(self) -> None:
        """Once nothing is under way, so that the next instance need not wait."""
        self._held_until = 0
        with contextlib.suppress(ApiError):
            lease = self._api.get(f"{self._leases}/{NAME}", timeout=2)
            if text_at(lease, "spec", "holderIdentity") == self._identity:
                self._write("", lease)

    def _may_take(self, lease: Object, now: float) -> bool:
        holder = text_at(lease, "spec", "holderIdentity")
        if (version := text_at(lease, "metadata", "resourceVersion")) != self._seen[0]:
            self._seen = version, self._clock()
        # This process has the state folder's lock, so the one that had it before has ended.
        is_predecessor = self._is_first_look and holder.startswith(f"{self._store_id}_")
        has_run_out = now - self._seen[1] >= _DURATION_SECONDS
        return holder in ("", self._identity) or is_predecessor or has_run_out

    def _write(self, holder: str, lease: Object) -> None:
        """The metadata has the version, so of two instances that try at once, one is refused."""
        self._api.replace(f"{self._leases}/{NAME}", self._held_by(holder, lease["metadata"]))

    def _held_by(self, holder: str, metadata: Object) -> Object:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": _DURATION_SECONDS,
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        kind = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease"}
        return {**kind, "metadata": metadata, "spec": spec}

    def _note(self, problem: str) -> None:
        if problem != self._problem:
            _log.warning(problem)
        self._problem = problem
