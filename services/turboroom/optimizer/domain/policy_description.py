"""A policy in plain words."""

from itertools import groupby

from turboroom.optimizer.domain.clock import WEEKDAYS, format_minute
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.policy import EVERY_DAY, Follow, Period, Policy
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.runtime.durations import format_ms


def describe(policy: Policy) -> list[str]:
    """One sentence for each of its parts."""
    zone = policy.time_zone or "UTC"
    sentences = [f"{_when(each)} {zone}: {in_words(each.buffers)}." for each in policy.periods]
    when = "At all other times" if policy.periods else "At all times"
    sentences.append(f"{when}: {in_words(policy.base)}.")
    if policy.follow and any(policy.follow[1:]):
        sentences.append(_about_following(policy.follow))
    if policy.most:
        caps = [
            f"{most:,} {tier}"
            for tier, most in policy.most._asdict().items()
            if most < MAX_BUFFER_PODS
        ]
        sentences += [f"Never more than {' and '.join(caps)} pods."] if caps else []
    return sentences


def in_words(buffers: Buffers) -> str:
    if not buffers.standby:
        return f"{buffers.active:,} active {'pod' if buffers.active == 1 else 'pods'}"
    pods = "pod" if buffers.standby == 1 else "pods"
    return f"{buffers.active:,} active and {buffers.standby:,} standby {pods}"


def sizing_in_words(most: Buffers, is_policy: bool) -> str:
    return f"{'a policy of up to ' if is_policy else ''}{in_words(most)}"


def _when(period: Period) -> str:
    hours = f"{format_minute(period.start_minute)} to {format_minute(period.end_minute)}"
    if period.weekdays == EVERY_DAY:
        return f"Every day, {hours}"
    names = []
    for _, run in groupby(enumerate(period.weekdays), lambda pair: pair[1] - pair[0]):
        days = [WEEKDAYS[day - 1] for _, day in run]
        names += [f"{days[0]} to {days[-1]}"] if len(days) > 2 else days
    return f"{', '.join(names)}, {hours}"


def _about_following(follow: Follow) -> str:
    covers = {"active": follow.active_cover_ms, "standby": follow.standby_cover_ms}
    parts = [f"{tier} pods for {format_ms(ms)}" for tier, ms in covers.items() if ms]
    return (
        f"On top of that: {' and '.join(parts)} of requests, at the rate of the last "
        f"{format_ms(follow.lookback_ms)}."
    )
