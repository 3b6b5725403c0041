"""BufferAutoscaler objects, and a week of history that the autoscaler model agrees with."""

import functools
from dataclasses import replace

from msgspec import structs

from support import weeks
from support.histories import ZERO, simulated_history
from turboroom.controller.spec import read_spec
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.scenarios import scenario_of

DAY = 86_400
JOB = {"app": "job"}
BALLOONS = {"apiVersion": "apps/v1", "kind": "Deployment", "name": "balloons"}
BALLOON_SET = "balloons-5d8f7c9b6d"
P99 = [{"percentile": 99, "maxLatency": "30s"}]
# One pod for each arrival of the last quarter of an hour, and one more.
FOLLOW = {"base": {"active": 1}, "follow": {"lookback": "900s", "activeCover": "900s"}}


def spec_document(**changes):
    """It has targets unless it is given a policy."""
    usual = {"selector": {"matchLabels": JOB}, "activeRef": BALLOONS, "maxActive": 50}
    usual |= {"mode": "Apply"} | ({} if "policy" in changes else {"targets": P99})
    return {key: value for key, value in (usual | changes).items() if value is not None}


def spec(namespace="ci", **changes):
    return read_spec(namespace, spec_document(**changes))


def autoscaler(namespace, name="ci", **changes):
    return {
        "apiVersion": "turboroom.dev/v1alpha1",
        "kind": "BufferAutoscaler",
        "metadata": {"namespace": namespace, "name": name},
        "spec": spec_document(**changes),
    }


def job(name, created, **facts):
    return PodLife(
        **{"namespace": "ci", "name": name, "uid": f"uid-{name}", "labels": JOB} | facts,
        created=float(created),
    )


def balloon(suffix, created, **facts):
    owner = {"owner_kind": "ReplicaSet", "owner_name": BALLOON_SET}
    return job(f"{BALLOON_SET}-{suffix}", created, **owner | facts)


WEEK_DAYS, WEEK_BALLOONS = 8, 16


@functools.cache
def _week(balloons):
    traffic = weeks.weeks_of(weeks.flat, seed=3, days=WEEK_DAYS, size=0.1)
    case = scenario_of(traffic, weeks.AUTOSCALER, Interrupt())
    return simulated_history(case, Buffers(balloons, 0))


def agreeable_week(end, namespace="ci", balloons=WEEK_BALLOONS):
    """A steady trickle of jobs, by default under many more balloons than it needs."""
    shift = end - ZERO - WEEK_DAYS * DAY

    def moved(life, **changes):
        for name in ("created", "scheduled", "ready", "retired", "deleted"):
            if time := getattr(life, name, None):
                changes[name] = min(time + shift, end)
        return structs.replace(life, **changes)

    def in_place(number, pod):
        who = {"labels": JOB}
        if pod.name == "balloon":
            who = {"labels": {"component": "placeholder"}, "name": f"{BALLOON_SET}-{number}"}
            who |= {"owner_kind": "ReplicaSet", "owner_name": BALLOON_SET}
        return moved(pod, namespace=namespace, uid=f"{namespace}-{number}", **who)

    pods = [in_place(*each) for each in enumerate(_week(balloons).pods)]
    start = end - WEEK_DAYS * DAY
    return History("simulation", pods, [*map(moved, _week(balloons).nodes)], start, end)


def with_long_waits(history):
    """Every tenth job waited for five minutes, which no buffer of that size can explain."""

    def slowed(pod):
        later = {name: getattr(pod, name) + 300 for name in ("scheduled", "ready", "deleted")}
        return structs.replace(pod, **later)

    pods = [
        slowed(pod) if pod.labels == JOB and number % 10 == 0 else pod
        for number, pod in enumerate(history.pods)
    ]
    return replace(history, pods=pods)
