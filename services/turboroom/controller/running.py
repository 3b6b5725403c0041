"""Puts the controller's parts together, and runs each on a thread of its own."""

import contextlib
import fcntl
import logging
import shutil
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from turboroom.controller import lease, metrics
from turboroom.controller.karpenter_recorder import KarpenterRecorder
from turboroom.controller.loop import Loop
from turboroom.controller.planner import Connect, Planner
from turboroom.controller.reconcile import Reconciler
from turboroom.controller.recorder import Recorder
from turboroom.controller.store import retention
from turboroom.controller.store.database import Database, StoreError
from turboroom.controller.store.files import LOCK_NAME
from turboroom.kube.api import Api
from turboroom.kube.gaps import WEEK
from turboroom.runtime.worker import Worker

_STEP_SECONDS = 0.2
_STUCK_SECONDS = 300
_CATCH_UP_SECONDS = 5
_FORGET_SECONDS = 3600

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Settings:
    connect: Connect
    retention_seconds: float
    plan_interval_seconds: float
    lease_namespace: str


class Controller:
    def __init__(self, api: Api, db: Database, settings: Settings) -> None:
        self._db, self._settings = db, settings
        self._lease = lease.Lease(api, settings.lease_namespace, identity_of(db.path))
        self._pods, self._nodes = Recorder(api, db, "pods"), Recorder(api, db, "nodes")
        self._may_act_from = time.monotonic() + _CATCH_UP_SECONDS
        self._is_stopping = False
        planner = Planner(db, settings.connect, settings.plan_interval_seconds, self._on_attempt)
        reconciler = Reconciler(api, db, self._may_act, lambda: self._pods.problem)
        self._loop = Loop(api, reconciler, planner, self._may_act, lambda: self._pods.problem)
        self._acting = Worker(self._loop.step, _STEP_SECONDS)
        self._renewing = Worker(self._lease.take_or_renew, lease.RENEW_SECONDS)
        self._others = [
            Worker(self._loop.watch_objects, 2),
            Worker(planner.plan_those_due, 1),
            Worker(self._forget, _FORGET_SECONDS),
            Worker(KarpenterRecorder(api, db, "nodepools").step, 2),
            Worker(KarpenterRecorder(api, db, "nodeclaims").step, 2),
        ]

    def is_alive(self) -> bool:
        return time.monotonic() - self._loop.last_step < _STUCK_SECONDS

    def is_recording(self) -> bool:
        return not self._pods.problem

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        if self._settings.retention_seconds <= WEEK:
            _log.warning("with a retention of 7 days or less, no plan can ever be trusted")
        self._publish_gauges()
        self._pods.start()
        self._nodes.start()
        for worker in (self._renewing, self._acting, *self._others):
            worker.start()
        try:
            yield
        finally:
            self._is_stopping = True
            for worker in self._others:
                worker.stop(wait_seconds=0)
            # If a call is still under way, the lease has to run out by itself.
            if all([self._acting.stop(), self._renewing.stop()]):
                self._lease.hand_over()
            self._pods.stop()
            self._nodes.stop()

    def _may_act(self) -> bool:
        """The first pass waits a moment for the record, so as not to act on an old one."""
        if self.is_recording():
            self._may_act_from = 0
        has_waited = time.monotonic() >= self._may_act_from
        return self._lease.is_held and has_waited and not self._is_stopping

    def _on_attempt(self, uid: str) -> None:
        self._loop.touch(uid)

    def _forget(self) -> None:
        try:
            retention.forget_before(self._db, time.time() - self._settings.retention_seconds)
        except StoreError as error:
            _log.error("cannot forget old history: %s", error)

    def _publish_gauges(self) -> None:
        path, loop, gauge = self._db.path, self._loop, metrics.publish_gauge
        gauge("leader", "", "1 if this instance is the one that acts", lambda: self._lease.is_held)
        gauge("recording", "", "1 if the record of the pods is up to date", self.is_recording)
        gauge("last_pass_timestamp", "s", "When all were evaluated", lambda: loop.last_full_pass)
        gauge("store.size", "By", "The size of the store", lambda: path.stat().st_size)
        gauge("store.free", "By", "The free room on its disk", lambda: shutil.disk_usage(path).free)
        metrics.publish_object_gauges(lambda: loop.statuses)


def identity_of(file: Path) -> str:
    """It differs for a copy, and on another machine, where the folder's lock proves nothing."""
    boot, found = Path("/proc/sys/kernel/random/boot_id").read_text().strip(), file.stat()
    return f"{boot}.{found.st_dev}.{found.st_ino}"


@contextlib.contextmanager
def alone_in(folder: Path, stop: threading.Event) -> Iterator[bool]:
    """Waits for an earlier controller to end. Yields False if `stop` came first."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        lock = (folder / LOCK_NAME).open("a")
    except OSError as error:
        raise StoreError(f"cannot use the state folder {folder}: {error.strerror}") from None

    def try_to_lock() -> bool:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        return True

    with lock:
        if not (is_locked := try_to_lock()):
            _log.warning("waiting: another controller is using the state folder %s", folder)
        while not is_locked and not stop.wait(_STEP_SECONDS):
            is_locked = try_to_lock()
        yield is_locked
