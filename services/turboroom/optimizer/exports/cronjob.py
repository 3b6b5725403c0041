"""CapacityBuffer objects, and a CronJob that keeps them at the sizes of a schedule.

Each run looks up the present sizes, so the next one makes up for any that was missed.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from importlib import resources

import numpy as np

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.cluster import System
from turboroom.optimizer.domain.policy import Sizes
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.capacity_buffer import CapacityBuffers
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import CAPACITY_BUFFERS
from turboroom.optimizer.exports.objects import (
    SUBDOMAIN,
    Object,
    checked_image,
    checked_name,
    metadata,
    restricted_container,
    restricted_pod,
)
from turboroom.optimizer.exports.week import changes_in, format_minute_of_week
from turboroom.runtime.durations import MINUTE_MS

# Its Dockerfile installs tzdata, and Python's own library has a client for HTTPS.
PYTHON_IMAGE = "docker.io/library/python:3.13-alpine"

_SUFFIX = "-schedule"
_LONGEST_NAME = 52 - len(_SUFFIX)
_REPEAT_MINUTES = 5
_DELAY_MINUTES = 1  # For the job's pod to start, even if its node must pull the image.
_RBAC = "rbac.authorization.k8s.io"

_TRAITS = replace(
    CAPACITY_BUFFERS,
    autoscaler=System.GKE,
    limits=PolicyLimits(why_no_follow="a CronJob follows only the clock"),
    implies_policy_search=True,
    policy_delay_ms=_DELAY_MINUTES * MINUTE_MS,
)


@dataclass(frozen=True)
class CronJob(CapacityBuffers):
    image: str = ""

    path = "cronjob"

    def traits(self) -> Traits:
        return _TRAITS

    def objects(self, advice: Advice) -> list[Object]:
        """The buffers have their largest sizes, which are safe until the job first runs."""
        buffers = self.buffers(advice)
        name = checked_name(self.stem, "cronjob.name", SUBDOMAIN, _LONGEST_NAME) + _SUFFIX
        names = [each["metadata"]["name"] for each in buffers]
        week = self.week(advice)[:, : len(buffers)]
        # The job may be quick, but a fall must come no sooner than it was simulated.
        week = np.maximum(week, np.roll(week, _DELAY_MINUTES, axis=0))
        job = self._cron_job(name, names, week, advice.time_zone)
        return [*super().objects(advice), *self._rights(name, names), job]

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if changes_in(self.week(advice)):
            yield catalogue.STARTS_AT_LARGEST(minutes=_REPEAT_MINUTES)
        yield from super().notices(advice)

    def _object(self, api_version: str, kind: str, name: str, **fields: object) -> Object:
        about = metadata(name, self.namespace, self.path)
        return {"apiVersion": api_version, "kind": kind, "metadata": about, **fields}

    def _rights(self, name: str, buffer_names: list[str]) -> list[Object]:
        rule = {
            "apiGroups": ["autoscaling.x-k8s.io"],
            "resources": ["capacitybuffers"],
            "resourceNames": buffer_names,
            "verbs": ["patch"],
        }
        role = {"apiGroup": _RBAC, "kind": "Role", "name": name}
        account = {"kind": "ServiceAccount", "name": name}  # In the binding's own namespace.
        return [
            self._object("v1", "ServiceAccount", name),
            self._object(f"{_RBAC}/v1", "Role", name, rules=[rule]),
            self._object(f"{_RBAC}/v1", "RoleBinding", name, roleRef=role, subjects=[account]),
        ]

    def _cron_job(self, name: str, buffer_names: list[str], week: Sizes, zone: str) -> Object:
        changes = changes_in(week)
        minutes = {*range(0, 60, _REPEAT_MINUTES), *(minute % 60 for minute in changes)}
        pod = {
            "serviceAccountName": name,
            "restartPolicy": "OnFailure",
            "securityContext": restricted_pod(),
            "containers": [self._container(buffer_names, week, zone)],
        }
        spec = {
            "schedule": f"{','.join(map(str, sorted(minutes)))} * * * *",
            "timeZone": zone,
            # A constant has the job too, so that applying it stops an earlier schedule.
            "suspend": not changes,
            "concurrencyPolicy": "Replace",  # A run that hangs must not hold up the next.
            "startingDeadlineSeconds": 60 * _REPEAT_MINUTES,
            "successfulJobsHistoryLimit": 1,
            "jobTemplate": {"spec": {"template": {"spec": pod}}},
        }
        return self._object("batch/v1", "CronJob", name, spec=spec)

    def _container(self, buffer_names: list[str], week: Sizes, zone: str) -> Object:
        script = resources.files(__package__).joinpath("cronjob_script.py").read_text()
        return {
            "name": "resize",
            "image": checked_image(self.image or PYTHON_IMAGE, "cronjob.image"),
            "command": ["python3", "-c", script],
            "args": [
                " ".join([format_minute_of_week(minute), *map(str, week[minute])])
                for minute in changes_in(week) or [0]
            ],
            "env": [
                {"name": "TIME_ZONE", "value": zone},
                {"name": "BUFFERS", "value": " ".join(buffer_names)},
            ],
            "resources": {
                "requests": {"cpu": "10m", "memory": "64Mi"},
                "limits": {"memory": "64Mi"},
            },
            "securityContext": restricted_container() | {"readOnlyRootFilesystem": True},
        }
