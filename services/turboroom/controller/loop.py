"""When objects are reconciled: all at each whole minute, and one as soon as it has changed."""

import contextvars
import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from opentelemetry import trace

from turboroom.controller import advice
from turboroom.controller.autoscalers import (
    ALL_AUTOSCALERS,
    Autoscaler,
    Drivers,
    drivers_of,
    read_autoscaler,
)
from turboroom.controller.metrics import Statuses
from turboroom.controller.planner import Job, Planner
from turboroom.controller.problems import Problem
from turboroom.controller.reconcile import LeaseLost, Reconciler
from turboroom.controller.spec import Spec
from turboroom.controller.status import Status
from turboroom.core.paths import dig, text_at
from turboroom.kube.api import Api, ApiError

_AFTER_THE_MINUTE_SECONDS = 1  # For the minute's last pods to reach the store.
_RETRY_SECONDS = 5
_OBJECTS_AT_ONCE = 4

_log = logging.getLogger(__name__)
_tracer = trace.get_tracer(__name__)


class Loop:
    def __init__(
        self,
        api: Api,
        reconciler: Reconciler,
        planner: Planner,
        may_act: Callable[[], bool],
        recording_problem: Callable[[], Problem | None],
    ) -> None:
        self.statuses: Statuses = {}
        self.last_full_pass = 0.0
        self.last_step = time.monotonic()
        self._api, self._reconciler, self._planner = api, reconciler, planner
        self._may_act, self._recording_problem = may_act, recording_problem
        self._lock = threading.Lock()
        self._touched: set[str] = set()
        self._generations: dict[str, int] = {}
        self._done_for: tuple[float, str] | None = None  # The minute, and the recorder's state.
        self._retry_at = 0.0

    def touch(self, uid: str) -> None:
        with self._lock:
            self._touched.add(uid)

    def watch_objects(self) -> None:
        """Without a version, it begins with each object that there is."""
        try:
            for change, body in self._api.watch(ALL_AUTOSCALERS, 600):
                uid, generation = (
                    text_at(body, "metadata", "uid"),
                    dig(body, "metadata", "generation"),
                )
                if change == "DELETED" or self._generations.get(uid) != generation:
                    self.touch(uid)
        except ApiError:
            pass  # The next pass meets the same fault, and reports it.

    def step(self) -> None:
        self.last_step, now = time.monotonic(), time.time()
        if not self._may_act():
            self._done_for, self.statuses, self._planner.jobs = None, {}, {}
            return
        minute = (now - _AFTER_THE_MINUTE_SECONDS) // 60 * 60
        problem = self._recording_problem()
        state = minute, problem.reason if problem else ""
        if now < self._retry_at or (state == self._done_for and not self._touched):
            return
        with self._lock:
            touched, self._touched = self._touched, set()
        is_on_the_minute = self._done_for and self._done_for[0] < minute and now < minute + 5
        try:
            self._pass(
                None if state != self._done_for else touched, minute if is_on_the_minute else now
            )
            self._done_for = state
        except ApiError as error:
            hint = "; is the chart's CRD installed?" if error.status == 404 else ""
            _log.warning("cannot list the autoscalers: %s%s", error, hint)
            self._done_for, self._retry_at = None, now + _RETRY_SECONDS

    def _pass(self, only: set[str] | None, now: float) -> None:
        with _tracer.start_as_current_span("controller.pass") as span:
            bodies = self._api.items(ALL_AUTOSCALERS)
            objects = [
                read_autoscaler(body)
                for body in bodies
                if not dig(body, "metadata", "deletionTimestamp")
            ]
            others = self._reconciler.buffers.other_drivers() if objects else ()
            drivers = drivers_of(others, objects)
            chosen = [each for each in objects if only is None or self._is_affected(each, only)]
            span.set_attribute("object_count", len(chosen))
            self._generations = {each.uid: each.generation for each in objects}
            with ThreadPoolExecutor(_OBJECTS_AT_ONCE) as pool:
                running = {
                    each.uid: pool.submit(
                        contextvars.copy_context().run, self._reconcile, each, drivers, now
                    )
                    for each in chosen
                }
        self.statuses = {
            (each.namespace, each.name): running[each.uid].result()
            if each.uid in running
            else each.status
            for each in objects
        }
        specs = [(each, each.spec) for each in objects if isinstance(each.spec, Spec)]
        # Only now, since a plan is checked against the sizes that the pass has noted.
        self._planner.jobs = {
            each.uid: Job(
                each.name,
                spec.with_buffer_pod(self.statuses[each.namespace, each.name].buffer_pod),
                advice.advice_in(each.status),
            )
            for each, spec in specs
            if spec.targets
        }
        if only is None:
            self.last_full_pass = now
            self._reconciler.keep_only({spec.selection for _, spec in specs})

    def _is_affected(self, autoscaler: Autoscaler, touched: set[str]) -> bool:
        """A change to any object may end another's conflict."""
        scalable = autoscaler.status.condition("Scalable")
        is_new = self._generations.get(autoscaler.uid) != autoscaler.generation
        return (
            is_new or autoscaler.uid in touched or bool(scalable and scalable.reason == "Conflict")
        )

    def _reconcile(self, autoscaler: Autoscaler, drivers: Drivers, now: float) -> Status:
        if autoscaler.uid in self._touched:  # It has changed or gone since it was listed.
            return autoscaler.status
        about = {"object": f"{autoscaler.namespace}/{autoscaler.name}"}
        attempt = self._planner.attempts.get(autoscaler.uid)
        try:
            with _tracer.start_as_current_span("controller.reconcile", attributes=about):
                return self._reconciler.reconcile(autoscaler, drivers, attempt, now)
        except LeaseLost:
            self.touch(autoscaler.uid)
        except ApiError as error:
            _log.warning("cannot write the status: %s", error, extra=about)
        except Exception:  # One object's fault must not stop the rest.
            _log.exception("cannot reconcile", extra=about)
        finally:
            self.last_step = time.monotonic()
        return autoscaler.status
