"""Lists and watches pods or nodes into the store.

What was seen and how far the watch has come are written in one transaction. So after a crash the
watch goes on from the last thing that was stored, and nothing is lost or counted twice.
"""

import contextlib
import logging
import queue
import time
from typing import NamedTuple

from turboroom.controller import gates, metrics
from turboroom.controller.problems import Problem
from turboroom.controller.store import lives, progress
from turboroom.controller.store.database import CHUNK, Database, StoreError
from turboroom.core.paths import list_at, text_at
from turboroom.kube.api import Api, ApiError, Object
from turboroom.kube.sightings import node_life, pod_life
from turboroom.runtime.worker import Worker

_WATCH_SECONDS = 30
# Until it is up to date, a watch is short. One that ends with few events had no more to send.
_CATCH_UP_SECONDS, _FEW_EVENTS = 1, 500
_WRITE_SECONDS = 0.5
_RETRY_SECONDS, _LONGEST_RETRY_SECONDS = 0.5, 15
_MOST_WAITING = 10_000  # If the store falls further behind, the watch waits.

_CATCHING_UP = Problem("CatchingUp", "the watch of the pods is not yet up to date")

_log = logging.getLogger(__name__)


class _Reached(NamedTuple):
    version: str
    until: float = 0  # Set: nothing that happened before this time is still to come.


class _Listed(NamedTuple):
    version: str
    at: float
    present: set[str]


_Item = lives.Life | _Reached | _Listed


class Recorder:
    def __init__(self, api: Api, db: Database, kind: lives.Kind) -> None:
        self._api, self._db, self._kind = api, db, kind
        self._path = f"/api/v1/{kind}"
        last = progress.cursor(db, kind)
        self._version = last.version if last else ""
        self._waiting: queue.Queue[_Item] = queue.Queue(_MOST_WAITING)
        self._unwritten: list[_Item] = []
        self._is_up_to_date = False
        self._broken_at = time.time()
        self._written_until = 0.0
        self._retry_seconds = _RETRY_SECONDS
        self._api_problem: Problem | None = None
        self._store_problem: Problem | None = None
        self._workers = Worker(self._read, 0.1), Worker(self._write, _WRITE_SECONDS)

    def start(self) -> None:
        for worker in self._workers:
            worker.start()

    def stop(self) -> None:
        self._workers[0].stop(wait_seconds=0)
        self._workers[1].stop()

    @property
    def problem(self) -> Problem | None:
        """None: the store has all that has happened, up to a moment ago."""
        oldest = max(self._broken_at, time.time() - 2 * _WATCH_SECONDS)
        is_behind = self._written_until < oldest
        return self._store_problem or self._api_problem or (_CATCHING_UP if is_behind else None)

    def _read(self) -> None:
        try:
            if not self._version or (not self._is_up_to_date and self._is_from_another_cluster()):
                self._list()
            self._watch()
            self._api_problem, self._retry_seconds = None, _RETRY_SECONDS
        except ApiError as error:
            self._is_up_to_date, self._broken_at = False, time.time()
            if error.status == 410:
                _log.warning("the watch has expired, which leaves a gap", extra=self._about)
                self._version = ""
            else:
                self._api_problem = Problem("NoApiServer", f"cannot watch {self._kind}: {error}")
                _log.warning(self._api_problem.message)
            time.sleep(self._retry_seconds)
            self._retry_seconds = min(2 * self._retry_seconds, _LONGEST_RETRY_SECONDS)

    def _is_from_another_cluster(self) -> bool:
        """Or from before a restore. A watch from a future version stays silent, like a lull."""
        newest = text_at(self._api.get(self._path, limit=1), "metadata", "resourceVersion")
        return (len(newest), newest) < (len(self._version), self._version)

    def _list(self) -> None:
        at, version, present = time.time(), "", set[str]()
        for page in self._api.pages(self._path):
            version = text_at(page, "metadata", "resourceVersion")
            for life in filter(None, map(self._life_of, list_at(page, "items"))):
                present.add(lives.identity_of(life))
                self._waiting.put(life)
        self._waiting.put(_Listed(version, at, present))
        self._version = version

    def _watch(self) -> None:
        seconds = _WATCH_SECONDS if self._is_up_to_date else _CATCH_UP_SECONDS
        began, count = time.time(), 0
        for change, body in self._api.watch(
            self._path, seconds, resourceVersion=self._version, allowWatchBookmarks=True
        ):
            count += 1
            is_news = change == "MODIFIED" and self._is_up_to_date
            life = None if change == "BOOKMARK" else self._life_of(body, is_news)
            if life:
                self._waiting.put(lives.gone(life, time.time()) if change == "DELETED" else life)
            # Events come in order, so all that was created before this one has been seen.
            created = min(life.created or 0, time.time()) if life and change == "ADDED" else 0
            self._is_up_to_date |= created >= began
            self._version = text_at(body, "metadata", "resourceVersion")
            self._waiting.put(_Reached(self._version, created))
        # A server that stops, or that drops a slow reader, ends the watch early.
        has_run_out = abs(time.time() - began - seconds) < 0.5
        self._is_up_to_date = has_run_out and (self._is_up_to_date or count < _FEW_EVENTS)
        if self._is_up_to_date:
            self._waiting.put(_Reached(self._version, time.time()))

    def _life_of(self, body: Object, is_news: bool = False) -> lives.Life | None:
        try:
            if self._kind == "nodes":
                return node_life(body)
            return gates.without_time_gated(pod_life(body), body, time.time() if is_news else None)
        except ValueError as error:
            name = text_at(body, "metadata", "name")
            _log.warning("cannot record %s: %s", name, error, extra=self._about)
            return None

    def _write(self) -> None:
        while self._take_some():
            try:
                with self._db.transaction():
                    self._store(self._unwritten)
                    last = progress.cursor(self._db, self._kind)
            except StoreError as error:
                if not self._store_problem:
                    _log.error(str(error))
                self._store_problem = error.problem
                return
            is_last_chunk = len(self._unwritten) < CHUNK
            if self._kind == "pods":
                metrics.pod_events.add(sum(isinstance(i, lives.Life) for i in self._unwritten))
            self._unwritten, self._store_problem = [], None
            self._written_until = last.until if last else 0
            if is_last_chunk:
                return

    def _take_some(self) -> bool:
        with contextlib.suppress(queue.Empty):
            while len(self._unwritten) < CHUNK:
                self._unwritten.append(self._waiting.get_nowait())
        return bool(self._unwritten)

    def _store(self, items: list[_Item]) -> None:
        db, kind = self._db, self._kind
        writer = lives.Writer(db)
        for item in items:
            if isinstance(item, _Reached):
                progress.advance(db, kind, *item)
            elif isinstance(item, _Listed):
                # An early end is the careful guess: its node was then free to go sooner.
                last = progress.cursor(db, kind)
                last_seen = last.until if last else progress.overall_coverage(db).end or item.at
                writer.close_absent(kind, item.present, last_seen)
                progress.begin_anew(db, kind, item.version, item.at)
            else:
                writer.put(item)

    @property
    def _about(self) -> dict[str, str]:
        return {"kind": self._kind}
