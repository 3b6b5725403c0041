"""Refuses a plan that a system cannot carry out."""

from turboroom.optimizer.domain.clock import changing_minutes
from turboroom.optimizer.domain.policy import Sizes
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.week import changes_in, format_minute_of_week
from turboroom.runtime.errors import bad_field


def check_expressible(traits: Traits, advice: Advice, week: Sizes) -> None:
    """`week` has the sizes as they would be exported."""
    limits, changes = traits.limits, changes_in(week)
    if traits.why_no_standby and (count := int(week[:, 1].max())):
        problem = f"{traits.why_no_standby}, but it has {count:,} standby pods"
        raise bad_field("plan", f"{problem}; plan with max_standby 0")
    if limits.why_no_follow and advice.policy and advice.policy.follow:
        raise bad_field("plan.policy.follow", limits.why_no_follow)
    if limits.why_no_schedule and changes:
        raise bad_field("plan.policy.periods", limits.why_no_schedule)
    if limits.ignored_change:
        _check_sizes(limits.ignored_change, week, changes)
    if limits.avoids_clock_changes:
        _check_times(advice, changes)


def _check_sizes(ignored_share: float, week: Sizes, changes: list[int]) -> None:
    for minute in changes:
        before, after = int(week[minute - 1, 0]), int(week[minute, 0])
        if abs(after - before) <= ignored_share * before:
            problem = (
                f"the size goes from {before:,} to {after:,} on {format_minute_of_week(minute)}, "
                f"but this system ignores a change of up to {ignored_share:.0%}"
            )
            raise bad_field("plan.policy.periods", problem)


def _check_times(advice: Advice, changes: list[int]) -> None:
    is_changing = changing_minutes(advice.time_zone, advice.now_ms)
    for minute in changes:
        if is_changing[minute]:
            problem = (
                f"the size changes on {format_minute_of_week(minute)}, which the clock of "
                f"{advice.time_zone} skips or repeats once a year; this system would then keep a "
                "wrong size"
            )
            raise bad_field("plan.policy.periods", problem)
