"""The flags that tell `simulate` which buffers, or which policy, to run."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from turboroom.cli.common.options import flag
from turboroom.cli.optimizer.scenario_flags import POD_COUNT
from turboroom.runtime.durations import parse_ms
from turboroom.runtime.errors import bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

_DAYS = "monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"
_PERIOD = re.compile(
    r"\s*(?P<days>[a-z][a-z ,-]*\s)?(?P<start>\d+:\d+) ?- ?(?P<end>\d+:\d+)\s+"
    r"(?P<active>\d{1,8})(?: ?, ?(?P<standby>\d{1,8}))?\s*",
    re.ASCII,
)


@dataclass(frozen=True)
class SizingFlags:
    active: Annotated[
        int | None,
        flag("--active", "N", "The active buffer: spare pods that are running.", **POD_COUNT),
    ] = None
    standby: Annotated[
        int | None,
        flag("--standby", "N", "The standby buffer: spare pods that are suspended.", **POD_COUNT),
    ] = None
    period: Annotated[
        list[str] | None,
        flag(
            "--period",
            "TEXT",
            "Other buffers for some hours, as in 'Mon-Fri 08:00-18:00 ACTIVE,STANDBY'. Repeatable.",
        ),
    ] = None
    follow: Annotated[
        str | None,
        flag(
            "--follow",
            "D,D[,D]",
            "Follow the load. With 15m,60s, the active buffer grows by 60s of requests at the "
            "rate of the last 15m. A third D does the same for the standby buffer.",
        ),
    ] = None
    policy: Annotated[
        Path | None,
        flag(
            "--policy",
            "FILE",
            "Run the policy in a scenario file, or in a plan from `optimize --json`.",
        ),
    ] = None

    def lay_over(self, request: "pb.SimulateRequest", time_zone: str | None) -> None:
        from turboroom.optimizer.service import scenario_file

        if str(self.policy) in ("auto", "schedule", "follow"):
            accepted = f"a file; to find a policy, run `optimize --policy {self.policy}`"
            raise bad_value("--policy", str(self.policy), accepted)
        if self.policy:
            request.ClearField("buffers")
            policy, pod = scenario_file.load_policy(self.policy)
            request.policy.CopyFrom(policy)
            if pod and not request.cluster.buffer_pod:
                request.cluster.buffer_pod.update(pod)
        if (self.period or self.follow is not None) and not request.HasField("policy"):
            request.policy.base.CopyFrom(request.buffers)
            request.ClearField("buffers")
        base = request.policy.base if request.HasField("policy") else request.buffers
        if self.active is not None:
            base.active = self.active
        if self.standby is not None:
            base.standby = self.standby
        if self.period:  # They come first, so that they hold where others do too.
            others = [*request.policy.periods]
            request.policy.ClearField("periods")
            request.policy.periods.extend([*map(_period, self.period), *others])
        if time_zone and request.policy.periods:
            if (own := request.policy.time_zone) not in ("", time_zone):
                raise bad_value("--time-zone", time_zone, f"{own}, which is the policy's own")
            request.policy.time_zone = time_zone
        if self.follow is not None:
            request.policy.follow.CopyFrom(_follow(self.follow))


def _period(text: str) -> "pb.Period":
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

    if not (found := _PERIOD.fullmatch(text.lower())):
        raise bad_value("--period", text, "days, hours and pods, as 'Mon-Fri 08:00-18:00 40,10'")
    weekdays: list[int] = []
    for part in found["days"].split(",") if found["days"] else []:
        start, dash, end = part.partition("-")
        first, last = _day(start), _day(end if dash else start)
        weekdays += [(first + later) % 7 + 1 for later in range((last - first) % 7 + 1)]
    buffers = pb.Buffers(active=int(found["active"]), standby=int(found["standby"] or 0))
    return pb.Period(weekdays=weekdays, start=found["start"], end=found["end"], buffers=buffers)


def _day(text: str) -> int:
    for index, name in enumerate(_DAYS):
        if len(text.strip()) >= 3 and name.startswith(text.strip()):
            return index
    raise bad_value("a day of --period", text.strip(), "Mon, Tue, Wed, Thu, Fri, Sat or Sun")


def _follow(text: str) -> "pb.Follow":
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
    from turboroom.runtime.fields import to_duration

    if text.count(",") not in (1, 2):
        raise bad_value("--follow", text, "a lookback and one or two covers, such as 15m,220s")
    lookback, active, *standby = (to_duration(parse_ms(ms, "--follow")) for ms in text.split(","))
    return pb.Follow(
        lookback=lookback, active_cover=active, standby_cover=next(iter(standby), None)
    )
