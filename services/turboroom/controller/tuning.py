"""What other settings would save. That goes into the status, and no size depends on it."""

import contextlib
from dataclasses import replace

from msgspec import structs

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller.advice import DAY, Advice
from turboroom.controller.policy_documents import as_in_a_spec
from turboroom.controller.spec import Spec
from turboroom.controller.status import Change, Tuning
from turboroom.kube.times import format_time, read_time


def still_fresh(present: Advice | None, spec: Spec, now: float) -> Tuning | None:
    """A tuning takes several times as long as a plan, and people do not act on it hourly."""
    found = (
        present.summary.tuning if present and present.summary.spec_digest == spec.digest else None
    )
    with contextlib.suppress(ValueError):
        if found and 0 <= now - read_time(found.time, "time") < DAY:
            return found
    return None


def request_for(own: pb.OptimizeRequest) -> pb.OptimizeRequest:
    request = pb.OptimizeRequest(tune=pb.Tuning())
    request.MergeFrom(own)
    request.ClearField("current_policy")  # It would be judged under the tuned settings.
    return request


def summary_of(tuned: pb.Plan, now: float) -> Tuning:
    alone = next((each for each in tuned.alternatives if each.name == "buffer_alone"), None)
    if not alone or not tuned.changes or tuned.trust.level == pb.TRUST_LEVEL_IN_DOUBT:
        return Tuning(format_time(now))
    before, after, report = alone.comparison.outcome.cost, tuned.best.cost, tuned.report
    per_month = round(before.total_per_month - after.total_per_month, 2)
    warnings = (each.text for each in report.notes if each.is_warning)
    return Tuning(
        format_time(now),
        tuple(map(_change, tuned.changes)),
        round(before.total_pods - after.total_pods, 2),
        per_month if tuned.price_per_pod_hour else None,
        (report.advice, *report.policy, report.verdict.text, *warnings),
    )


def with_summary(found: Advice, tuning: Tuning | None) -> Advice:
    return replace(found, summary=structs.replace(found.summary, tuning=tuning))


def _change(change: pb.Change) -> Change:
    return Change(
        as_in_a_spec(change.field),
        change.old_value,
        change.new_value,
        round(change.saving_pods, 2) or None,
        round(change.saving_per_month, 2) or None,
    )
