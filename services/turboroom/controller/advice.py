"""What to ask the optimizer, and what to make of its answer. Nothing here has an effect."""

import contextlib
from collections import Counter
from collections.abc import Iterator, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, replace

from msgspec import structs

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.controller.coverage import Coverage
from turboroom.controller.policy_documents import as_in_a_spec, policy_from, read_policy_document
from turboroom.controller.problems import Problem
from turboroom.controller.spec import Spec
from turboroom.controller.status import CheaperPod, PlanSummary, Status
from turboroom.kube.gaps import MOST_GAP_SHARE, MOST_UNSEEN_SECONDS, WEEK, unseen_seconds
from turboroom.kube.sizes import is_near, read_size
from turboroom.kube.times import format_time, read_time
from turboroom.notices import catalogue
from turboroom.notices.messages import notice_message
from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.service.policies import policy_message
from turboroom.runtime.documents import short_enum_name
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import Invalid
from turboroom.traffic.sizes import read_quantities

TRUSTED = "AgreesWithHistory"
TOO_LITTLE_HISTORY = "TooLittleHistory"
UNREACHABLE = "TargetsUnreachable"
DISAGREES = "DisagreesWithHistory"
MAX_TOO_LOW = "MaxTooLow"

DAY = 86_400
FEWEST_PODS_TO_PLAN = 20
_TRUSTED_POD_COUNT = 100
# The condition's reason for each of the plan's reasons that has one of its own.
_REASONS = {
    "DISAGREES_WITH_HISTORY": DISAGREES,
    "STARTS_MISS_TARGET": DISAGREES,
    "MISSED_IN_FRESH_RUNS": "MissedInFurtherRuns",
    "TOO_FEW_WAITED": "SettingAssumed",
}
_OTHER_REASONS = {pb.TRUST_LEVEL_CHECKED: TRUSTED, pb.TRUST_LEVEL_IN_DOUBT: "InDoubt"}
_ALIKE_RATIO = 1.3  # Of pods' sizes.
_CLEARLY_CHEAPER = 0.1  # Of the present policy's overhead.
_YOUNG_INTERVAL_SECONDS, _WAITING_INTERVAL_SECONDS = 3600, 60


@dataclass(frozen=True)
class Advice:
    policy: Policy | None  # None: there has been no plan yet.
    summary: PlanSummary

    @property
    def time(self) -> float:
        return read_time(self.summary.time, "time")


def advice_in(status: Status) -> Advice | None:
    with contextlib.suppress(Invalid, ValueError):
        if status.plan and read_time(status.plan.time, "time"):
            policy = None if status.policy is None else read_policy_document(status.policy)
            return Advice(policy, status.plan)
    return None


def doubt_about(advice: Advice | None, spec: Spec) -> Problem | None:
    """Why nothing may be lowered on this advice."""
    if not advice:
        return Problem("NoPlanYet", "there is no plan yet")
    if advice.summary.spec_digest != spec.digest:
        return Problem("SpecChanged", "the plan was made for an earlier spec or buffer pod")
    if advice.summary.trust != TRUSTED:
        return Problem(advice.summary.trust, advice.summary.trust_message)
    return None


def is_due(advice: Advice | None, spec: Spec, interval: float, seeded: float, now: float) -> bool:
    if not advice or advice.summary.spec_digest != spec.digest or seeded >= advice.time:
        return True
    if advice.summary.trust == TOO_LITTLE_HISTORY:
        sooner = _YOUNG_INTERVAL_SECONDS if advice.policy else _WAITING_INTERVAL_SECONDS
        interval = min(interval, sooner)
    return now >= advice.time + interval


def window_start(coverage: Coverage, first_pod: float, now: float) -> float:
    """Early, but after any long gap if enough has been recorded since."""
    starts = [start for start, _ in coverage.between(first_pod, now).spans]
    return next((each for each in starts if not _lack(coverage, each, now)), first_pod)


def shortage(coverage: Coverage, since: float, now: float, pod_count: int) -> Problem | None:
    lack = _lack(coverage, since, now)
    if not lack and pod_count < _TRUSTED_POD_COUNT:
        lack = f"the history has {pod_count} pods, and {_TRUSTED_POD_COUNT} are needed"
    return Problem(TOO_LITTLE_HISTORY, lack) if lack else None


def too_many_to_trust(most_pods: int, seconds: float) -> Problem:
    return Problem(
        "TooManyPods",
        f"a plan reads {most_pods:,} pods, which came in {_minutes(seconds)}, and 7 days are "
        "needed; split the selector, or give a policy",
    )


def too_many_neighbours(most_pods: int) -> Problem:
    return Problem(
        "TooManyPods",
        f"a plan reads up to {most_pods:,} pods, and the node pool ran too many in the last week, "
        "so it leaves out the other pods there; give a policy",
    )


def too_few_to_plan(pod_count: int) -> Problem:
    return Problem(
        TOO_LITTLE_HISTORY,
        f"a plan needs {FEWEST_PODS_TO_PLAN} pods, and the selector has found {pod_count}",
    )


def request_for(
    spec: Spec,
    traffic: pb.Traffic,
    sizes: Sequence[tuple[float, Buffers]],
    present: Advice | None,
    now: float,
) -> pb.OptimizeRequest:
    assert spec.question
    request = pb.OptimizeRequest(traffic=traffic)
    request.MergeFrom(spec.question)
    start = traffic.start_time.ToMilliseconds() / 1000
    last_ms = max(traffic.arrivals.time_ms)
    request.traffic.window.FromMilliseconds(max(round((now - start) * 1000), last_ms + 1))
    by_time_ms = {max(round((since - start) * 1000), 0): buffers for since, buffers in sizes}
    history = request.traffic.history
    history.buffer_kind = request.cluster.buffer_kind
    if sizes:  # They are surer than what the balloons show.
        history.ClearField("buffer_changes")
    for time_ms, buffers in sorted(by_time_ms.items()):
        change = history.buffer_changes.add(time_ms=time_ms)
        change.buffers.active, change.buffers.standby = buffers
    if policy := _present_policy(spec, present):
        request.current_policy.CopyFrom(policy_message(policy))
    _name_the_buffer_pod(request, spec.buffer_pod)
    if sizes:  # They count that pod too.
        _set(history.buffer_pod, request.cluster.buffer_pod)
    return request


def _name_the_buffer_pod(request: pb.OptimizeRequest, shown: Mapping[str, str]) -> None:
    """The controller sets only a count, so the plan may not choose the pod."""
    traffic, pod = request.traffic, request.cluster.buffer_pod
    _set(pod, shown or pod or traffic.history.buffer_pod)
    if not pod and (sizes := _sizes_of_requests(traffic)):
        pod.update(sizes[0])
        doubt = notice_message(catalogue.BUFFER_POD_UNKNOWN(), is_about_verdict=True)
        traffic.history.notices.append(doubt)


def _set(field: MutableMapping[str, str], size: Mapping[str, str]) -> None:
    size = dict(size)
    field.clear()
    field.update(size)


def _sizes_of_requests(traffic: pb.Traffic) -> list[Mapping[str, str]]:
    """The commonest first."""
    counts = Counter(traffic.arrivals.kind or [0])
    kinds = [traffic.kinds[number] for number, _ in counts.most_common()] if traffic.kinds else []
    return [kind.requests for kind in kinds if kind.requests and not kind.background]


def with_any_buffer_pod(request: pb.OptimizeRequest, found: Advice) -> pb.OptimizeRequest | None:
    """The question whether another pod would be cheaper, if that is worth asking."""
    pod, sizes = request.cluster.buffer_pod, _sizes_of_requests(request.traffic)
    if found.summary.trust != TRUSTED or all(_are_alike(pod, each) for each in sizes):
        return None
    free = pb.OptimizeRequest()
    free.CopyFrom(request)
    free.cluster.ClearField("buffer_pod")
    free.ClearField("current_policy")  # It counts the present pod.
    return free


def with_cheaper_pod(found: Advice, own: pb.Plan, free: pb.Plan) -> Advice:
    """`own` is the plan for the buffer's pod, and `free` the one that could choose its pod."""
    cost, other = own.best.cost, free.best.cost
    saving = round(cost.overhead_pods - other.overhead_pods, 2)
    if (
        free.trust.level != pb.TRUST_LEVEL_CHECKED
        or saving <= max(_CLEARLY_CHEAPER * cost.overhead_pods, 0)
        or not (free.best.buffers.active or free.best.buffers.standby)
        or _are_alike(own.cluster.buffer_pod, free.cluster.buffer_pod)
    ):
        return found
    per_month = round(cost.overhead_per_month - other.overhead_per_month, 2)
    requests = dict(sorted(free.cluster.buffer_pod.items()))
    cheaper = CheaperPod(requests, saving, per_month if own.price_per_pod_hour else None)
    return replace(found, summary=structs.replace(found.summary, cheaper_buffer_pod=cheaper))


def _are_alike(one: Mapping[str, str], other: Mapping[str, str]) -> bool:
    return is_near(read_size(one), read_size(other), _ALIKE_RATIO)


def adopt(
    spec: Spec, plan: pb.Plan, present: Advice | None, lack: Problem | None, now: float
) -> Advice:
    """The present policy stays if it still meets the targets, and the new one saves little."""
    policy, outcome, incidents = policy_from(plan.policy), plan.best, plan.incidents
    rows = {each.name: each.comparison for each in plan.alternatives}
    # Without a present policy in the request, that row is of the sizes of the past.
    if (kept := _present_policy(spec, present)) and rows["current"].meets_targets:
        to_beat = (1 - _CLEARLY_CHEAPER) * rows["current"].outcome.cost.overhead_pods
        if plan.best.cost.overhead_pods >= to_beat:
            policy, outcome, incidents = kept, rows["current"].outcome, plan.current_incidents
    cost, constant = (
        outcome.cost,
        (rows["constant"].outcome if "constant" in rows else plan.best).cost,
    )
    per_month = round(constant.overhead_per_month - cost.overhead_per_month, 2)
    summary = PlanSummary(
        format_time(now),
        spec.digest,
        *(lack or _trust_in(plan)),
        predicted_late_share=round(incidents.late_request_count / outcome.request_count, 6),
        overhead_pods=round(cost.overhead_pods, 2),
        saving_pods=round(constant.overhead_pods - cost.overhead_pods, 2),
        saving_per_month=per_month if plan.price_per_pod_hour else None,
        settings=tuple(map(_describe, plan.settings)),
        warnings=(*plan.warnings, *_counts_on_free_slots(spec, plan, policy), *_overruled(spec)),
    )
    return Advice(policy, summary)


def at_the_maximum(spec: Spec, unbounded: pb.Plan, now: float) -> Advice:
    """For targets that only larger buffers can meet."""
    active, standby = unbounded.best.buffers.active, unbounded.best.buffers.standby
    needed = f"{active:,} active" + (f" and {standby:,} standby" if spec.most.standby else "")
    message = f"no buffers within the maximum meet the targets; {needed} pods would"
    return Advice(
        Policy(spec.most), PlanSummary(format_time(now), spec.digest, MAX_TOO_LOW, message)
    )


def without_a_plan(spec: Spec, present: Advice | None, why: Problem, now: float) -> Advice:
    """The present policy goes on, but no longer with any trust."""
    return Advice(_present_policy(spec, present), PlanSummary(format_time(now), spec.digest, *why))


def _present_policy(spec: Spec, present: Advice | None) -> Policy | None:
    return present.policy if present and present.summary.spec_digest == spec.digest else None


def _lack(coverage: Coverage, since: float, now: float) -> str:
    """To lower a buffer, a plan must have seen all of the week, or it could lack a weekly peak."""
    if now - since < WEEK:
        return (
            f"the history covers {_minutes(now - since)} since the first pod, and 7 days are needed"
        )
    if (share := coverage.gap_seconds(since, now) / (now - since)) > MOST_GAP_SHARE:
        return f"gaps take {share:.0%} of the history, and up to {MOST_GAP_SHARE:.0%} are accepted"
    unseen = unseen_seconds(coverage.gaps(since, now), since, now)
    if unseen > MOST_UNSEEN_SECONDS:
        return f"because of gaps, {_minutes(unseen)} of the week has never been recorded"
    return ""


def _minutes(seconds: float) -> str:
    return format_ms(int(seconds) // 60 * 60_000)


def _trust_in(plan: pb.Plan) -> Problem:
    """Only a checked plan may lower a buffer."""
    other = _OTHER_REASONS.get(plan.trust.level, "NotChecked")
    grounds = [each for each in plan.notices if each.reason in plan.trust.reasons]
    grounds.sort(key=lambda each: [*plan.trust.reasons].index(each.reason))
    paths = [as_in_a_spec(f) for each in grounds for f in each.fields if f.startswith("cluster.")]
    message = "; ".join(each.message for each in grounds)
    if paths:
        message += f" ({', '.join(dict.fromkeys(paths))})"
    return Problem(_REASONS.get(grounds[0].reason, other) if grounds else other, message)


def _counts_on_free_slots(spec: Spec, plan: pb.Plan, policy: Policy) -> Iterator[str]:
    slots = plan.cluster.nodes.pods_per_node
    follows = policy.follow and policy.follow.active_cover_ms
    wants_whole_nodes = spec.question and spec.question.whole_nodes and slots > 1
    if wants_whole_nodes and (follows or spec.most.active < slots):
        why = "following adds single pods" if follows else "maxActive is less than a node"
        yield (
            f"Since {why}, the plan counts on the free slots of the buffer's last node, which "
            "other pods could take."
        )


def _overruled(spec: Spec) -> Iterator[str]:
    given = spec.question.cluster.buffer_pod if spec.question else None
    if given and spec.buffer_pod and read_quantities(given, "") != read_size(spec.buffer_pod):
        yield "The plan is for the pod of the buffer's own template, and not for cluster.bufferPod."


def _describe(setting: pb.Setting) -> str:
    origin = short_enum_name(pb.Origin.DESCRIPTOR, setting.origin)
    return f"{setting.title}: {setting.value} ({origin})"
