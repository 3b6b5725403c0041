"""Watches Karpenter's NodePools or NodeClaims into the store, if the cluster has them.

Each watch begins with every object that there is, so it needs no cursor. A plan can do without
these facts, so nothing here keeps the controller from being ready.
"""

import logging
import time
from typing import Literal

from turboroom.controller.store import pools
from turboroom.controller.store.database import Database, StoreError
from turboroom.core.paths import text_at
from turboroom.kube import karpenter
from turboroom.kube.api import Api, ApiError, Object
from turboroom.kube.lives import PoolSettings

Kind = Literal["nodepools", "nodeclaims"]

_WATCH_SECONDS = 1800  # Less than the shortest retention, so that no pool is forgotten.
_LONG_PAUSE_SECONDS = 60

_log = logging.getLogger(__name__)


class KarpenterRecorder:
    def __init__(self, api: Api, db: Database, kind: Kind) -> None:
        self._api, self._db, self._kind = api, db, kind
        self._last_refusal, self._retry_at = 0, 0.0

    def step(self) -> None:
        if time.monotonic() >= self._retry_at:
            pause = self.watch()
            self._retry_at = time.monotonic() + pause

    def watch(self) -> float:
        """Returns how long to pause before the next."""
        # Most changes are to an object's status, and change nothing that is stored.
        stored: dict[str, object] = {}
        path = f"/apis/{karpenter.API_GROUP}/v1/{self._kind}"
        try:
            for _, body in self._api.watch(path, _WATCH_SECONDS):
                name, fact = text_at(body, "metadata", "name"), self._fact_in(body)
                if fact and fact != stored.get(name):
                    self._store(fact)
                    stored[name] = fact
        except ApiError as error:
            if error.status in (403, 404):
                self._note_refusal(error.status)
                return _LONG_PAUSE_SECONDS
            # Such as 429, while the server fills its cache for a kind that nobody has watched yet.
            _log.debug("cannot watch %s: %s", self._kind, error)
        except StoreError:  # The recorder of the pods meets the same fault, and reports it.
            return _LONG_PAUSE_SECONDS
        return 0

    def _note_refusal(self, status: int) -> None:
        if status != self._last_refusal:
            why = "it has no right to" if status == 403 else "the cluster has none"
            _log.info("not reading Karpenter's %s, since %s", self._kind, why)
        self._last_refusal = status

    def _fact_in(self, body: Object) -> PoolSettings | karpenter.Order | None:
        try:
            if self._kind == "nodepools":
                return karpenter.pool_settings(body)
            return karpenter.order_of(body)
        except ValueError as error:
            name = text_at(body, "metadata", "name")
            _log.warning("cannot record %s: %s", name, error, extra={"kind": self._kind})
            return None

    def _store(self, fact: PoolSettings | karpenter.Order) -> None:
        if isinstance(fact, PoolSettings):
            pools.note_settings(self._db, fact, time.time())
        else:
            pools.note_order(self._db, fact)
