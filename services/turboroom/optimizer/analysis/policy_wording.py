"""The notices that say why a plan has the policy that it has, or none. Nothing here simulates."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from turboroom.optimizer.domain.clock import DAY_MINUTES
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.plan import PolicyChoice, PolicyTrial
from turboroom.optimizer.domain.policy import Policy, week_of
from turboroom.optimizer.domain.question import PolicyKind, PolicySearch
from turboroom.optimizer.domain.results import Outcome, per_month
from turboroom.optimizer.domain.scenario import Buffers

TRIAL_TITLES = {
    "constant": "Constant",
    "schedule": "Schedule",
    "follow": "Following",
    "schedule_and_follow": "Schedule and following",
}
_NAMES = {PolicyKind.SCHEDULE: "a schedule", PolicyKind.FOLLOW: "following the load"}
_START_TIME, _ZONE = "traffic.start_time", "policy_search.time_zone"

LeftOut = Mapping[PolicyKind, str | None]  # Why. None: the request asks for the other kind.


def kinds_left_out(search: PolicySearch, has_start_time: bool) -> LeftOut:
    no_clock = None if has_start_time else f"the traffic has no dates; give {_START_TIME}"
    reasons = {
        PolicyKind.SCHEDULE: search.limits.why_no_schedule or no_clock,
        PolicyKind.FOLLOW: search.limits.why_no_follow,
    }
    return {
        kind: why if is_asked else None
        for kind, why in reasons.items()
        if not (is_asked := search.kind in (kind, PolicyKind.AUTO)) or why
    }


def left_out_notices(left_out: LeftOut) -> Iterator[Notice]:
    for kind, why in left_out.items():
        if why:
            message = f"{_NAMES[kind]} was not tried, since {why}"
            fields = (_START_TIME,) if _START_TIME in why else ()
            yield _about_verdict("POLICY_KIND_NOT_TRIED", message, fields=fields)


def no_kind_notice(left_out: LeftOut) -> Notice:
    reasons = dict.fromkeys(why for why in left_out.values() if why)
    message = f"the buffers are constant, since {', and '.join(reasons)}"
    fields = (_START_TIME,) if _START_TIME in message else ()
    return _about_verdict("POLICY_KIND_NOT_TRIED", message, fields=fields)


def too_short_notice(had: tuple[int, int], needed: tuple[int, int]) -> Notice:
    """Each is of days with traffic, and of requests."""
    message = (
        "the buffers are constant, since the history is too short to judge a policy on other "
        f"days: that takes {needed[0]} days with traffic and {needed[1]} requests, and it has "
        f"{had[0]} such days and {had[1]:,} requests"
    )
    return _about_verdict("TOO_SHORT_FOR_A_POLICY", message)


def no_buffer_notice() -> Notice:
    message = "there is no policy, since the targets are met with no buffer at all"
    return _about_verdict("NO_POLICY_IS_BETTER", message)


def no_gain_notice(trials: Sequence[PolicyTrial], had_winner: bool, least_saving: float) -> Notice:
    if had_winner:
        why = "the best policy is no cheaper once it has the margin that it needs"
    elif len(trials) == 1:
        why = "the traffic shows no pattern that a policy could use"
    elif any(each.unseen.is_met for each in trials[1:]):
        why = (
            f"no policy clearly saves {least_saving:.0%} of the overhead on days that it was not "
            "fitted on"
        )
    else:
        why = "no policy meets the targets on days that it was not fitted on"
    return _about_verdict("NO_POLICY_IS_BETTER", f"the buffers are constant, since {why}")


def saving_notices(choice: PolicyChoice, best: Outcome, price: float) -> Iterator[Notice]:
    if choice.policy.is_constant or not choice.chosen:
        return
    constant, unseen = choice.trials[0].unseen.outcome, choice.chosen.unseen.outcome
    pods = constant.overhead_pods - unseen.overhead_pods
    figures = {"saving_pods": pods, "saving_share": pods / constant.overhead_pods}
    money = ""
    if price:
        figures["saving_per_month"] = per_month(pods, price)
        money = f", or {per_month(pods, price):,.2f} a month"
    message = (
        f"on days that it was not fitted on, such a policy meets the targets with "
        f"{figures['saving_share']:.0%} less overhead than the best constant: it saves "
        f"{pods:,.2f} pods{money}"
    )
    # The trials come before the margin for other runs, which can take much of their saving.
    final_share = 1 - best.overhead_pods / (choice.constant.outcome.overhead_pods or 1)
    if round(final_share, 2) < round(figures["saving_share"], 2):
        figures["final_saving_share"] = final_share
        message += (
            f"; but the final plan, with its margin, saves only {final_share:.0%} on all days"
        )
    yield _about_verdict("POLICY_SAVING", message, figures)
    yield from _margin_notices(choice.chosen)


def _margin_notices(trial: PolicyTrial) -> Iterator[Notice]:
    for result, share in zip(trial.unseen.results, trial.late_shares_without_margin, strict=True):
        target, figures = result.target, {"late_share": share}
        if round(share, 9) <= round(1 - target.percentile / 100, 9):
            continue
        message = (
            f"the policy has a margin that those days called for; without it, {share:.1%} of their "
            f"requests missed the limit of {target}"
        )
        if share <= target.near_miss_share:
            yield _about_verdict("POLICY_MARGIN", message, figures)
        else:
            message += ", so the traffic changes from week to week, and the next may outgrow it too"
            yield Notice("LARGE_POLICY_MARGIN", message, figures, is_about_verdict=True)
    if not trial.is_steady:
        message = (
            "the days differ so much that the policy may well miss the targets in other weeks, "
            "though it meets them over all these days together"
        )
        yield Notice("POLICY_UNSTEADY", message, is_about_verdict=True)


def own_policy_notices(policy: Policy) -> Iterator[Notice]:
    """Parts of a policy that do nothing, which is seldom what its author meant."""
    is_taken = np.zeros((7, DAY_MINUTES), bool)
    for number, period in enumerate(policy.periods, 1):
        its_own = np.array(period.weekdays) - 1, slice(period.start_minute, period.end_minute)
        if is_taken[its_own].all():
            message = f"period {number} never holds, since earlier ones cover it; put it first"
            yield Notice("PERIOD_NEVER_HOLDS", message, {"period": number})
        is_taken[its_own] = True
    named = Buffers(*week_of(policy).max(axis=0).tolist())
    if policy.most and (named.active > policy.most.active or named.standby > policy.most.standby):
        message = (
            f"the policy asks for up to {named.active:,} active and {named.standby:,} standby "
            f"pods, but its max allows {policy.most.active:,} and {policy.most.standby:,}"
        )
        yield Notice("CAPPED_BELOW_ITS_SIZES", message)


def clock_notices(policy: Policy, day_count: int) -> Iterator[Notice]:
    if policy.periods and not policy.time_zone:
        message = (
            "the periods are in UTC; if the traffic follows a local clock, they will be an hour "
            f"off once that changes, so give {_ZONE}"
        )
        yield Notice("PERIODS_IN_UTC", message, fields=(_ZONE,), is_about_verdict=True)
    if policy.periods and day_count < 7:
        message = "the history is under a week, so the periods hold for weekdays that it lacks"
        yield Notice("WEEKDAYS_UNSEEN", message, {"day_count": day_count}, is_about_verdict=True)


def _about_verdict(
    reason: str,
    message: str,
    figures: Mapping[str, float] | None = None,
    fields: tuple[str, ...] = (),
) -> Notice:
    return Notice(reason, message, figures or {}, fields, Severity.INFO, is_about_verdict=True)
