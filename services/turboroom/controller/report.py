"""An object's status, and the events that its changes call for. Nothing here has an effect."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from turboroom.controller import advice
from turboroom.controller.decision import Situation
from turboroom.controller.policy_documents import policy_document
from turboroom.controller.problems import Problem
from turboroom.controller.sizing import Recommendation
from turboroom.controller.status import Condition, Observed, Sizes, Status
from turboroom.kube.events import Event
from turboroom.kube.sizes import read_size
from turboroom.kube.times import format_time
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.policy_description import describe

OBSERVED_SECONDS = advice.DAY

_MOST_CHARACTERS = 1000  # Of a message.
# They pass within moments, so they are not worth an event.
_PASSING = {"CatchingUp", "NoPlanYet", "SpecChanged"}


class _State(NamedTuple):
    holds: bool | None  # None: it is not known.
    reason: str
    message: str


def status_of(situation: Situation, advised: Recommendation | None, generation: int) -> Status:
    """`situation` is as it is after any resizing."""
    states = {
        "Recording": _recording(situation),
        "Scalable": _scalable(situation),
        "Limited": _limited(situation, advised),
    }
    if situation.spec.targets:
        states["Planned"] = _planned(situation)
        states["Trusted"] = _trusted(situation)
        states["TargetsMet"] = _targets_met(situation)
    states = {"Ready": _ready(situation, states), **states}
    policy, start, before = situation.policy, situation.coverage.start, situation.before
    recorded_since = format_time(start) if start else None
    return Status(
        observed_generation=generation,
        now=Sizes(*(tier.buffer and tier.buffer.size for tier in situation.tiers)),
        recommended=Sizes(*advised.sizes[: len(situation.tiers)]) if advised else None,
        buffer_pod=dict(situation.spec.buffer_pod) or None,
        policy=policy_document(policy) if policy else None,
        policy_description=tuple(describe(policy)) if policy else (),
        recorded_since=before.recorded_since if situation.has_lost_its_history else recorded_since,
        observed=_observed(situation),
        plan=situation.plan.summary if situation.plan else None,
        conditions=_conditions(states, before, generation, situation.now),
    )


def status_of_a_bad_spec(problem: Problem, before: Status, generation: int, now: float) -> Status:
    """The plan stays, for when the spec is mended."""
    conditions = _conditions({"Ready": _State(False, *problem)}, before, generation, now)
    policy = before.policy if before.plan else None
    return Status(generation, policy=policy, plan=before.plan, conditions=conditions)


def events_between(before: Status, after: Status) -> Iterator[Event]:
    if after.policy_description and after.policy != before.policy:
        yield Event("PolicyChanged", " ".join(after.policy_description)[:_MOST_CHARACTERS])
    if (cheaper := _cheaper_pod(after)) and cheaper != _cheaper_pod(before):
        message = f"the buffer would cost clearly less if its pods requested {cheaper}"
        yield Event("CheaperBufferPod", message)
    if (changes := _changes(after)) and changes != _changes(before):
        message = f"the node pool would cost less with {changes}; see status.plan.tuning"
        yield Event("CheaperSettings", message[-_MOST_CHARACTERS:])
    said = _PASSING.copy()
    for each in after.conditions:
        earlier = before.condition(each.type)
        is_news = (each.status, each.reason) != (earlier and (earlier.status, earlier.reason))
        was_bad = earlier and _is_bad(earlier) and earlier.reason not in _PASSING
        if is_news and (_is_bad(each) or was_bad) and each.reason not in said:
            said.add(each.reason)
            yield Event(each.reason, each.message, _is_bad(each))


def _cheaper_pod(status: Status) -> str:
    found = status.plan and status.plan.cheaper_buffer_pod
    return size_in_words(read_size(found.requests)) if found else ""


def _changes(status: Status) -> str:
    changes = status.plan.tuning.changes if status.plan and status.plan.tuning else ()
    return ", ".join(sorted(f"{each.field}={each.new_value}" for each in changes))


def _is_bad(condition: Condition) -> bool:
    return condition.status == ("True" if condition.type == "Limited" else "False")


def _conditions(
    states: dict[str, _State], before: Status, generation: int, now: float
) -> tuple[Condition, ...]:
    def condition(type: str, state: _State) -> Condition:
        status, earlier = (
            "Unknown" if state.holds is None else str(state.holds),
            before.condition(type),
        )
        is_same = earlier and earlier.status == status
        since = earlier.last_transition_time if earlier and is_same else format_time(now)
        message = state.message[:_MOST_CHARACTERS]
        return Condition(type, status, state.reason, message, since, generation)

    return tuple(condition(*each) for each in states.items())


def _ready(situation: Situation, states: dict[str, _State]) -> _State:
    """Whether the recommendation can be relied on, and in Apply mode whether it is in force."""
    needed = [states["Scalable"], states["Recording"]]
    if states["Scalable"].reason == "Conflict" and not situation.spec.applies:
        del needed[0]
    if situation.doubt:
        needed += [states["Planned"], states["Trusted"]]
    if failing := next((each for each in needed if each.holds is False), None):
        return failing
    but = ""
    if situation.lateness and not situation.lateness.pod_count:
        but = "; the selector has found no pod in the last 24 hours"
    if situation.spec.applies:
        return _State(True, "Applying", f"the buffers are set to the recommended sizes{but}")
    return _State(True, "Recommending", f"nothing is changed, since the mode is Recommend{but}")


def _recording(situation: Situation) -> _State:
    if situation.recording_problem:
        return _State(False, *situation.recording_problem)
    if situation.has_lost_its_history:
        message = "the store is new, so nothing is lowered until it covers the policy's lookback"
        return _State(True, "AfterGap", message)
    coverage, now = situation.coverage, situation.now
    since = max(situation.looks_back_to, coverage.start or now)
    if gaps := coverage.gaps(since, now):
        message = (
            f"nothing was recorded until {format_time(gaps[-1].end)}, so following takes the time "
            "before that gap in its place"
        )
        return _State(True, "AfterGap", message)
    message = "the record of the pods is up to date"
    if since > situation.looks_back_to:
        message += (
            f", but pods that were gone by {format_time(since)} are missing from the lookback"
        )
    return _State(True, "Watching", message)


def _scalable(situation: Situation) -> _State:
    if problem := next((tier.problem for tier in situation.tiers if tier.problem), None):
        return _State(False, *problem)
    return _State(True, "TargetFound", "no other autoscaler drives the buffers")


def _limited(situation: Situation, advised: Recommendation | None) -> _State:
    for tier in situation.tiers:
        if tier.buffer and tier.buffer.shrunk_by:
            return _State(True, *tier.buffer.shrunk_by)
    tiers = zip(
        situation.tiers, advised.uncapped if advised else (), situation.spec.most, strict=False
    )
    for tier, wanted, most in tiers:
        if wanted > most:
            message = (
                f"the policy asks for {wanted:,} pods in {tier.ref}, and the maximum is {most:,}"
            )
            return _State(True, "MaxReached", message)
    if (doubt := situation.doubt) and doubt.reason == advice.MAX_TOO_LOW:
        return _State(True, "MaxReached", doubt.message)
    return _State(False, "WithinLimits", "neither the maximum nor a quota holds a buffer down")


def _planned(situation: Situation) -> _State:
    if problem := situation.planning_problem:
        goes_on = "; the last policy goes on" if situation.policy else ""
        return _State(False, problem.reason, problem.message + goes_on)
    summary = situation.advice and situation.advice.summary
    if not summary or summary.spec_digest != situation.spec.digest:
        return _State(None, "Planning", "the plan for this spec is being made")
    if not situation.policy or summary.trust == advice.UNREACHABLE:
        return _State(False, summary.trust, summary.trust_message)
    return _State(True, "Planned", "the optimizer has judged the policy on the recorded history")


def _trusted(situation: Situation) -> _State:
    if doubt := situation.doubt:
        return _State(False, doubt.reason, f"nothing is lowered: {doubt.message}")
    assert situation.advice
    return _State(True, advice.TRUSTED, situation.advice.summary.trust_message)


def _targets_met(situation: Situation) -> _State:
    """By what really happened. A miss is certain, but pods that were not seen may have missed."""
    lateness, now = situation.lateness, situation.now
    if not lateness or not lateness.pod_count:
        return _State(None, "NoPods", "no pod is known to have come in the last 24 hours")
    count = lateness.pod_count
    for target, late in zip(situation.spec.targets, lateness.late_counts, strict=True):
        if late > target.allowed_late(count):
            message = f"{late:,} of the {count:,} pods of the last 24 hours missed {target}"
            return _State(False, "TargetMissed", message)
    seen = situation.coverage.between(lateness.since, now)
    if (unseen := seen.gap_seconds(now - OBSERVED_SECONDS, now)) > 3600:
        message = f"the pods' starts were not recorded in {unseen / 3600:.0f} of the last 24 hours"
        return _State(None, "PartlyRecorded", message)
    return _State(True, "TargetsMet", "the pods of the last 24 hours met every target")


def _observed(situation: Situation) -> Observed | None:
    if not situation.lateness:
        return None
    count, late_counts, _ = situation.lateness
    return (
        Observed(count, *_share(late_counts, count)) if count and late_counts else Observed(count)
    )


def _share(late_counts: Sequence[int], count: int) -> tuple[float, str]:
    """By the tightest limit. A share above 0 is never shown as 0."""
    share = max(late_counts) / count
    return round(share, 6), "<0.1%" if 0 < share < 0.001 else f"{share:.1%}"
