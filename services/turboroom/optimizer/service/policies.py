"""Between the messages of buffers and policies, and plain data."""

import re

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.clock import DAY_MINUTES, format_minute, zone_names
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS, MAX_PERIODS
from turboroom.optimizer.domain.policy import EVERY_DAY, Follow, Period, Policy
from turboroom.optimizer.domain.question import PolicyKind, PolicySearch
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.service.capacities import check_standby
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import bad_value, over_limit
from turboroom.runtime.fields import duration_ms, in_range, known_enum, to_duration

_KINDS: dict[int, PolicyKind] = {
    pb.POLICY_KIND_SCHEDULE: PolicyKind.SCHEDULE,
    pb.POLICY_KIND_FOLLOW: PolicyKind.FOLLOW,
}


def read_buffers(message: pb.Buffers, path: str, capacity: Capacity) -> Buffers:
    buffers = _read_sizes(message, path)
    check_standby(buffers.standby, f"{path}.standby", capacity)
    return buffers


def read_policy(message: pb.Policy, path: str, capacity: Capacity) -> Policy:
    if (count := len(message.periods)) > MAX_PERIODS:
        raise over_limit(f"{path}.periods", f"there are {count:,}; the limit is {MAX_PERIODS}")
    has_follow = message.HasField("follow")
    return Policy(
        base=read_buffers(message.base, f"{path}.base", capacity),
        periods=tuple(
            _read_period(period, f"{path}.periods[{index}]", capacity)
            for index, period in enumerate(message.periods)
        ),
        time_zone=read_zone(message.time_zone, f"{path}.time_zone"),
        follow=_read_follow(message.follow, f"{path}.follow", capacity) if has_follow else None,
        most=_read_sizes(message.max, f"{path}.max") if message.HasField("max") else None,
    )


def read_policy_search(message: pb.PolicySearch) -> PolicySearch:
    return PolicySearch(
        _KINDS.get(known_enum(message, "kind", "policy_search"), PolicyKind.AUTO),
        read_zone(message.time_zone, "policy_search.time_zone"),
    )


def policy_message(policy: Policy) -> pb.Policy:
    periods = [
        pb.Period(
            weekdays=() if period.weekdays == EVERY_DAY else period.weekdays,
            start=format_minute(period.start_minute),
            end=format_minute(period.end_minute),
            buffers=pb.Buffers(**period.buffers._asdict()),
        )
        for period in policy.periods
    ]
    message = pb.Policy(
        base=pb.Buffers(**policy.base._asdict()),
        periods=periods,
        time_zone=policy.time_zone,
        max=pb.Buffers(**policy.most._asdict()) if policy.most else None,
    )
    if policy.follow:
        lookback, active, standby = map(to_duration, policy.follow)
        message.follow.CopyFrom(
            pb.Follow(lookback=lookback, active_cover=active, standby_cover=standby)
        )
    return message


def _read_sizes(message: pb.Buffers, path: str) -> Buffers:
    return Buffers(
        in_range(message.active, f"{path}.active", 0, MAX_BUFFER_PODS),
        in_range(message.standby, f"{path}.standby", 0, MAX_BUFFER_PODS),
    )


def _read_period(message: pb.Period, path: str, capacity: Capacity) -> Period:
    weekdays = set(message.weekdays)
    if wrong := weekdays - set(EVERY_DAY):
        raise bad_value(f"{path}.weekdays", min(wrong), "1 for Monday to 7 for Sunday")
    start = _read_minute(message.start, f"{path}.start")
    end = _read_minute(message.end, f"{path}.end")
    if end <= start:
        accepted = (
            f"later than {message.start}; midnight is 24:00, and over midnight, give two periods"
        )
        raise bad_value(f"{path}.end", message.end, accepted)
    buffers = read_buffers(message.buffers, f"{path}.buffers", capacity)
    return Period(tuple(sorted(weekdays)) or EVERY_DAY, start, end, buffers)


def _read_minute(text: str, path: str) -> int:
    found = re.fullmatch(r"([0-9]{1,2}):([0-5][0-9])", text)
    if not found or (minute := int(found[1]) * 60 + int(found[2])) > DAY_MINUTES:
        raise bad_value(path, text, "a time from 00:00 to 24:00")
    return minute


def _read_follow(message: pb.Follow, path: str, capacity: Capacity) -> Follow:
    follow = Follow(
        duration_ms(message, "lookback", path, positive=True),
        duration_ms(message, "active_cover", path, 0),
        duration_ms(message, "standby_cover", path, 0),
    )
    cover_ms = follow.standby_cover_ms
    check_standby(cover_ms and format_ms(cover_ms), f"{path}.standby_cover", capacity)
    return follow


def read_zone(name: str, path: str) -> str:
    if name and name not in zone_names():
        raise bad_value(path, name, "an IANA name such as Europe/Berlin")
    return name
