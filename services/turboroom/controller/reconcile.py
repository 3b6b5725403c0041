"""The outline for one object: look, decide, resize, and report."""

import contextlib
import logging
from collections.abc import Callable
from dataclasses import replace

import msgspec

from turboroom.controller import advice, metrics, report
from turboroom.controller.autoscalers import Autoscaler, Drivers, conflict
from turboroom.controller.buffers import BufferApi
from turboroom.controller.coverage import Coverage
from turboroom.controller.decision import (
    LONGEST_SCALE_UP_SECONDS,
    Lateness,
    Situation,
    Tier,
    as_buffers,
    buffer_pod_of,
    may_resize,
    recommendation_for,
)
from turboroom.controller.planner import Attempt, newest
from turboroom.controller.problems import Problem
from turboroom.controller.selection import Selection
from turboroom.controller.sizing import lookback_seconds
from turboroom.controller.spec import Ref, Spec
from turboroom.controller.status import Status
from turboroom.controller.store import balloons, progress, seeds, sizes
from turboroom.controller.store.arrivals import Arrivals, drop_others
from turboroom.controller.store.database import Database, StoreError
from turboroom.kube import events
from turboroom.kube.api import Api, ApiError
from turboroom.kube.sizes import read_size

_log = logging.getLogger(__name__)


class LeaseLost(Exception):
    pass


class Reconciler:
    def __init__(
        self,
        api: Api,
        db: Database,
        may_act: Callable[[], bool],
        recording_problem: Callable[[], Problem | None],
    ) -> None:
        self._api, self._db, self.buffers = api, db, BufferApi(api)
        self._may_act, self._recording_problem = may_act, recording_problem

    def reconcile(
        self, autoscaler: Autoscaler, drivers: Drivers, attempt: Attempt | None, now: float
    ) -> Status:
        spec, before, generation = autoscaler.spec, autoscaler.status, autoscaler.generation
        if isinstance(spec, Problem):
            status = report.status_of_a_bad_spec(spec, before, generation, now)
        else:
            situation = self._look(autoscaler, spec, drivers, attempt, now)
            if advised := recommendation_for(situation):
                wanted = zip(situation.tiers, advised.sizes, strict=False)
                tiers = [self._resize(autoscaler, spec, *each, now) for each in wanted]
                situation = replace(situation, tiers=tiers)
            self._note_sizes(situation)
            status = report.status_of(situation, advised, generation)
        if status != before:
            self._write(autoscaler, status)
            for event in report.events_between(before, status):
                self._announce(autoscaler, event, now)
        return status

    def keep_only(self, selections: set[Selection]) -> None:
        with contextlib.suppress(StoreError):  # An index too many does no harm.
            drop_others(self._db, selections)

    def _look(
        self, autoscaler: Autoscaler, spec: Spec, drivers: Drivers, last: Attempt | None, now: float
    ) -> Situation:
        def tier(ref: Ref) -> Tier:
            found = self.buffers.read(autoscaler.namespace, ref)
            if isinstance(found, Problem):
                return Tier(ref, None, found)
            return Tier(ref, found, conflict(autoscaler, ref, drivers))

        tiers = [tier(ref) for ref in spec.refs]
        spec = spec.with_buffer_pod(buffer_pod_of(tiers, autoscaler.status))
        situation = Situation(
            now,
            spec,
            tiers,
            coverage=Coverage(),
            arrivals=None,
            before=autoscaler.status,
            advice=newest(advice.advice_in(autoscaler.status), last),
            planning_problem=last.failure if last and last.digest == spec.digest else None,
            recording_problem=self._recording_problem(),
        )
        try:
            return self._with_the_record(situation)
        except StoreError as error:
            return replace(situation, recording_problem=error.problem)

    def _with_the_record(self, situation: Situation) -> Situation:
        spec, now = situation.spec, situation.now
        live_until = 0 if situation.recording_problem else now
        coverage = progress.coverage(self._db, spec.selection, live_until)
        arrivals = Arrivals(self._db, spec.selection)
        times = arrivals.times(coverage.reaching_back(lookback_seconds(situation.policy), now))
        lateness = self._lateness(spec, arrivals, coverage, now)
        namespace, overdue = spec.selection.namespace, now - LONGEST_SCALE_UP_SECONDS
        tiers = situation.tiers
        if not situation.recording_problem:  # Or else they may have got their nodes unseen.
            tiers = [
                tier.without_pending(balloons.pending_count(self._db, namespace, tier.ref, overdue))
                for tier in tiers
            ]
        return replace(situation, tiers=tiers, coverage=coverage, arrivals=times, lateness=lateness)

    def _lateness(self, spec: Spec, arrivals: Arrivals, coverage: Coverage, now: float) -> Lateness:
        since = max(now - report.OBSERVED_SECONDS, coverage.start or now)
        if spec.targets:
            since = max(since, seeds.starts_known_since(self._db))
        arrivals.index_back_to(since)
        limits = [target.max_latency_ms / 1000 for target in spec.targets]
        return Lateness(*arrivals.lateness(since, now, limits, spec.is_about_waits_alone), since)

    def _resize(
        self, autoscaler: Autoscaler, spec: Spec, tier: Tier, size: int, now: float
    ) -> Tier:
        if not tier.buffer or not may_resize(spec, tier, size):
            return tier
        self._check_lease()
        if problem := self.buffers.resize(tier.ref, tier.buffer, size):
            return tier._replace(problem=problem)
        metrics.resizes.add(1)
        message = f"{tier.ref} from {tier.buffer.size:,} to {size:,} pods"
        self._announce(autoscaler, events.Event("Resized", message), now)
        return tier._replace(buffer=tier.buffer.resized(size))

    def _note_sizes(self, situation: Situation) -> None:
        real = [tier.buffer.real_size for tier in situation.tiers if tier.buffer]
        if len(real) == len(situation.tiers):
            # On a full disk the next minute tries again, and the condition Recording says why.
            with contextlib.suppress(StoreError):
                spec, now = situation.spec, situation.now
                pod = read_size(spec.buffer_pod)
                sizes.note(self._db, spec.buffers_key, as_buffers(real), now, pod)

    def _write(self, autoscaler: Autoscaler, status: Status) -> None:
        self._check_lease()
        is_the_same_object = {"op": "test", "path": "/metadata/uid", "value": autoscaler.uid}
        write = {"op": "add", "path": "/status", "value": msgspec.to_builtins(status)}
        self._api.patch(autoscaler.status_path, [is_the_same_object, write])

    def _announce(self, autoscaler: Autoscaler, event: events.Event, now: float) -> None:
        about = {"object": f"{autoscaler.namespace}/{autoscaler.name}", "reason": event.reason}
        _log.log(logging.WARNING if event.is_warning else logging.INFO, event.message, extra=about)
        try:
            events.post(self._api, autoscaler.reference, event, now)
        except ApiError as error:
            _log.warning("cannot write an event: %s", error, extra=about)

    def _check_lease(self) -> None:
        if not self._may_act():
            raise LeaseLost
