"""Events, which `kubectl describe` shows beside an object."""

from typing import NamedTuple

from turboroom.kube.api import Api, Object
from turboroom.kube.times import format_time


class Event(NamedTuple):
    reason: str
    message: str
    is_warning: bool = False


def post(api: Api, about: Object, event: Event, now: float, host: str = "") -> None:
    """`about` has the object's apiVersion, kind, namespace, name and uid."""
    body = {
        "apiVersion": "v1",
        "kind": "Event",
        "metadata": {"generateName": f"{about['name'][:200]}-", "namespace": about["namespace"]},
        "involvedObject": about,
        "type": "Warning" if event.is_warning else "Normal",
        "reason": event.reason,
        "message": event.message,
        "source": {"component": "turboroom", "host": host},
        "firstTimestamp": format_time(now),
        "lastTimestamp": format_time(now),
        "count": 1,
    }
    api.create(f"/api/v1/namespaces/{about['namespace']}/events", body)
