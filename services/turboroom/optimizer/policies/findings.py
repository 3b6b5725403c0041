"""Why a plan has the policy that it has, or none. Nothing here simulates."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.clock import DAY_MINUTES
from turboroom.optimizer.domain.plan import PolicyTrial
from turboroom.optimizer.domain.policy import Policy, week_of
from turboroom.optimizer.domain.policy_description import in_words
from turboroom.optimizer.domain.question import PolicyKind, PolicySearch
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Buffers

_NAMES = {PolicyKind.SCHEDULE: "a schedule", PolicyKind.FOLLOW: "following the load"}
_NO_DATES = "the traffic has no dates"

LeftOut = Mapping[PolicyKind, str | None]  # Why. None: the request asks for the other kind.


def kinds_left_out(search: PolicySearch, has_start_time: bool) -> LeftOut:
    reasons = {
        PolicyKind.SCHEDULE: search.limits.why_no_schedule
        or (None if has_start_time else _NO_DATES),
        PolicyKind.FOLLOW: search.limits.why_no_follow,
    }
    return {
        kind: why if is_asked else None
        for kind, why in reasons.items()
        if not (is_asked := search.kind in (kind, PolicyKind.AUTO)) or why
    }


def not_tried(left_out: LeftOut) -> Iterator[Notice]:
    for why in dict.fromkeys(filter(None, left_out.values())):
        kinds = [_NAMES[kind] for kind in left_out if left_out[kind] == why]
        fields = ["traffic.start_time"] if why == _NO_DATES else []
        kind = kinds[0] if len(kinds) == 1 else "a policy"
        yield catalogue.POLICY_KIND_NOT_TRIED(fields, kind=kind, why=why)


def no_gain(trials: Sequence[PolicyTrial], had_winner: bool, least_saving: float) -> Notice:
    if had_winner:
        why = catalogue.MARGIN_TAKES_SAVING()
    elif len(trials) == 1:
        why = catalogue.NO_PATTERN()
    elif any(each.unseen.is_met for each in trials[1:]):
        why = catalogue.SAVES_LITTLE(share=least_saving)
    else:
        why = catalogue.MISSES_ON_UNSEEN_DAYS()
    return catalogue.NO_POLICY_IS_BETTER(why=why)


def about_gain(
    baseline: PolicyTrial, chosen: PolicyTrial, constant: Verdict, final: Verdict
) -> Iterator[Notice]:
    def saving(policy: Verdict, other: Verdict) -> float:
        return 1 - policy.outcome.overhead_pods / (other.outcome.overhead_pods or 1)

    # The trials come before the margin for other runs, which can take much of their saving.
    yield catalogue.POLICY_SAVING(
        saving_share=saving(chosen.unseen, baseline.unseen),
        final_saving_share=saving(final, constant),
    )
    is_steady = chosen.is_steady
    for result, share in zip(chosen.unseen.results, chosen.late_shares_without_margin, strict=True):
        if round(share, 9) > round(1 - result.target.percentile / 100, 9):
            yield catalogue.POLICY_MARGIN(late_share=share, target=result.target)
            is_steady &= share <= result.target.near_miss_share
    if not is_steady:
        yield catalogue.POLICY_UNSTEADY()


def about_clock(policy: Policy, day_count: int) -> Iterator[Notice]:
    if policy.periods and not policy.time_zone:
        yield catalogue.PERIODS_IN_UTC()
    if policy.periods and day_count < 7:
        yield catalogue.WEEKDAYS_UNSEEN(day_count=day_count)


def idle_parts(policy: Policy) -> Iterator[Notice]:
    """Parts of a policy that do nothing, which is seldom what its author meant."""
    is_taken = np.zeros((7, DAY_MINUTES), bool)
    for number, period in enumerate(policy.periods, 1):
        its_own = np.array(period.weekdays) - 1, slice(period.start_minute, period.end_minute)
        if is_taken[its_own].all():
            yield catalogue.PERIOD_NEVER_HOLDS(period=number)
        is_taken[its_own] = True
    named = Buffers(*week_of(policy).max(axis=0).tolist())
    if policy.most and (named.active > policy.most.active or named.standby > policy.most.standby):
        allowed = Buffers(*map(min, named, policy.most))
        yield catalogue.CAPPED_BELOW_ITS_SIZES(wanted=in_words(named), allowed=in_words(allowed))
