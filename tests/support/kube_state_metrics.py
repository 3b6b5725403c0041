"""A stand-in for kube-state-metrics: the samples that scrapes of a known history would give."""

import bisect
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from turboroom.kube.sightings import REMOVAL_TAINT


class Series(NamedTuple):
    name: str
    labels: dict
    value: float
    since: float
    until: float


@dataclass(frozen=True)
class Target:
    """One kube-state-metrics, as one Prometheus scrapes it."""

    interval: float = 30
    offset: float = 7.25
    labels: Mapping[str, str] = field(default_factory=dict)
    outages: Sequence[tuple[float, float]] = ()
    dropped: Sequence[str] = ()  # Names of series, or of labels.

    def scrapes(self, start, end):
        count = math.ceil((end - start) / self.interval)
        times = (start + self.offset + n * self.interval for n in range(count))
        return [
            time
            for time in times
            if time < end and not any(first <= time < last for first, last in self.outages)
        ]

    def lines(self, all_series, scrapes):
        """In OpenMetrics' text."""
        stamps = [f"{time:.3f}\n" for time in scrapes]
        for name, own, value, since, until in all_series:
            seen = stamps[bisect.bisect_left(scrapes, since) : bisect.bisect_left(scrapes, until)]
            if seen and name not in self.dropped:
                labels = {
                    f"exported_{key}" if key in self.labels else key: text
                    for key, text in own.items()
                    if text and key not in self.dropped
                }
                inside = ",".join(f'{key}="{text}"' for key, text in (labels | self.labels).items())
                start = f"{name}{{{inside}}} {value} "
                yield start + start.join(seen)


def series_of(history):
    for pod in history.pods:
        yield from pod_series(pod)
    for node in history.nodes:
        yield from node_series(node)


def pod_series(pod):
    gone, scheduled = pod.deleted or math.inf, pod.scheduled or math.inf
    finished = pod.finished or math.inf

    def series(name, value, since=pod.created, until=gone, **labels):
        own = {"namespace": pod.namespace, "pod": pod.name, "uid": pod.uid}
        return Series(f"kube_pod_{name}", own | labels, value, since, min(until, gone))

    yield series("created", int(pod.created))
    info = {
        "priority_class": pod.priority_class,
        "created_by_kind": pod.owner_kind,
        "created_by_name": pod.owner_name,
    }
    # A series gives way to another when the node is filled in.
    for node, since, until in (("", pod.created, scheduled), (pod.node, scheduled, gone)):
        yield series("info", 1, since, until, node=node, **info)
        for resource, amount in pod.size.items():
            labels = {"container": "main", "resource": _spelled(resource), "node": node}
            yield series("container_resource_requests", amount, since, until, **labels)
    is_controller = "true" if pod.owner_kind else ""
    owner = {"owner_kind": pod.owner_kind, "owner_name": pod.owner_name}
    yield series("owner", 1, owner_is_controller=is_controller, **owner)
    if pod.labels:
        yield series("labels", 1, **{f"label_{_spelled(k)}": v for k, v in pod.labels.items()})
    if pod.unschedulable:
        yield series("status_unschedulable", 1, pod.unschedulable, scheduled)
        yield series(
            "status_unscheduled_time", int(pod.unschedulable), pod.unschedulable, scheduled
        )
    if pod.scheduled:
        yield series("status_scheduled_time", int(scheduled), scheduled)
        image = "registry.k8s.io/pause:3.10" if pod.runs_only_pause else "shop/app:1"
        yield series("container_info", 1, scheduled, container="main", image_spec=image)
    if pod.ready:
        yield series("status_ready_time", int(pod.ready), pod.ready, finished)
    yield series("status_phase", 0, until=finished, phase="Succeeded")
    if pod.finished:
        yield series("status_phase", 1, finished, phase="Succeeded")
        yield series("completion_time", int(finished), finished)


def node_series(node):
    gone, ready = node.deleted or math.inf, node.ready or math.inf

    def series(name, value, since=node.created, until=gone, **labels):
        labels = {"node": node.name} | labels
        return Series(f"kube_node_{name}", labels, value, since, min(until, gone))

    yield series("created", int(node.created))
    yield series("status_condition", 0, until=ready, condition="Ready", status="true")
    yield series("status_condition", 1, ready, condition="Ready", status="true")
    for resource, amount in node.allocatable.items():
        yield series("status_allocatable", amount, resource=_spelled(resource))
    if node.retired:
        taint = series("spec_taint", 1, node.retired, key=REMOVAL_TAINT)
        yield taint._replace(labels=taint.labels | {"value": str(int(node.retired))})


def _spelled(name):
    return name.translate(str.maketrans("./-", "___"))
