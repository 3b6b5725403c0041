"""Makes the lives of pods and nodes of what was gathered."""

import statistics
from collections import defaultdict
from functools import lru_cache

from msgspec.structs import replace

from turboroom.kube.lives import NodeLife, PodLife, PodSpec
from turboroom.kube.sightings import labelled_as, marked_by
from turboroom.kube.sizes import size_of_parts
from turboroom.prometheus import queries
from turboroom.prometheus.coverage import Coverage
from turboroom.prometheus.offerings import Offerings
from turboroom.prometheus.queries import Metric
from turboroom.prometheus.records import NodeRecord, PodRecord

_Amounts = tuple[tuple[tuple[Metric, str, str], float], ...]


def pod_life(pod: PodRecord, spec: PodSpec | None, coverage: Coverage) -> PodLife:
    gone, finished = coverage.gone(pod), _finished(pod, coverage)
    return PodLife(
        namespace=pod.key.namespace,
        name=pod.key.name,
        uid=pod.key.uid,
        cluster=pod.key.cluster,
        created=pod.created,
        unschedulable=_unschedulable(pod, coverage),
        scheduled=pod.times.get(queries.SCHEDULED_TIME),
        ready=pod.times.get(queries.READY_TIME),
        finished=finished,
        deleted=gone and min(gone, pod.times.get(queries.POD_DEADLINE, gone)),
        size=_size(tuple(pod.amounts.items()), pod.sidecars),
        owner_kind=pod.owner[0],
        owner_name=pod.owner[1],
        node=pod.node,
        priority_class=pod.priority_class,
        labels=pod.labels or {},
        runs_only_pause=pod.runs_only_pause,
        spec=spec,
        evicted=_evicted(pod, finished, coverage),
        rejection=pod.rejection,
    )


def node_life(node: NodeRecord, offerings: Offerings, coverage: Coverage) -> NodeLife:
    # The autoscaler takes its taint off again when it cannot empty the node.
    stayed_tainted = node.last_seen - node.taint_last_seen < coverage.interval_of(node)
    first_ready = node.times.get(queries.NODE_READY)
    earliest = first_ready and coverage.began(node, first_ready)
    life = NodeLife(
        name=node.key.name,
        cluster=node.key.cluster,
        created=node.created,
        ready=round((earliest + first_ready) / 2, 3) if earliest and first_ready else None,
        retired=node.tainted if stayed_tainted else node.times.get(queries.NODE_DELETION),
        deleted=coverage.gone(node),
        allocatable=_by_container(tuple(node.amounts.items()), queries.ALLOCATABLE)[""],
        autoscaler=marked_by({*node.marks, *node.labels}),
        **labelled_as(node.labels),
    )
    price = statistics.fmean(node.prices) if node.prices else offerings.price_of(life)
    return replace(life, price=round(price, 9))


def _unschedulable(pod: PodRecord, coverage: Coverage) -> float | None:
    if not (flagged := pod.times.get(queries.UNSCHEDULABLE)):
        return None  # The condition's time alone may be that of a scheduling gate.
    if pod.gate_last_seen:  # The flag is up behind a gate too.
        scheduled = pod.times.get(queries.SCHEDULED_TIME)
        if pod.unschedulable_last_seen <= pod.gate_last_seen:
            # A wait of no length, so that the time before it is not taken for one.
            return scheduled
        released = float(int(pod.gate_last_seen + coverage.interval_of(pod) / 2))
        return min(released, scheduled or released)
    # The scheduler tries a pod at once, so the earliest possible time is the likeliest.
    earliest = coverage.began(pod, flagged)
    stated = pod.times.get(queries.UNSCHEDULED_TIME, 0)
    return max(float(int(earliest or pod.created)), stated)  # In whole seconds, like its creation.


def _finished(pod: PodRecord, coverage: Coverage) -> float | None:
    if not pod.is_over:
        return None  # A container that has ended may start again.
    if completed := pod.times.get(queries.COMPLETION_TIME):
        return completed
    return _entered(pod, queries.FINAL_PHASE, coverage)


def _evicted(pod: PodRecord, finished: float | None, coverage: Coverage) -> float | None:
    times = (_entered(pod, state, coverage) for state in (queries.EVICTED, queries.DISRUPTED))
    first = min(filter(None, times), default=None)
    return first and min(first, finished or first)


def _entered(pod: PodRecord, state: Metric, coverage: Coverage) -> float | None:
    """Midway between the scrapes before and after."""
    if not (first_seen := pod.times.get(state)):
        return None
    return round(((coverage.began(pod, first_seen) or first_seen) + first_seen) / 2, 3)


@lru_cache(maxsize=10_000)  # Most pods are like many others.
def _size(amounts: _Amounts, sidecars: tuple[str, ...]) -> dict[str, float]:
    starting = [
        (size, container in sidecars)
        for container, size in _by_container(amounts, queries.INIT_REQUESTS).items()
    ]
    # The series do not tell the order. With the sidecars first, no pod seems smaller than it is.
    starting.sort(key=lambda each: not each[1])
    overhead = _by_container(amounts, queries.CPU_OVERHEAD, queries.MEMORY_OVERHEAD)[""]
    size = size_of_parts(_by_container(amounts, queries.REQUESTS).values(), starting, {}, overhead)
    by_scheduler = _by_container(amounts, queries.POD_REQUESTS)[""]
    return size | {name: round(amount, 9) for name, amount in by_scheduler.items()}


def _by_container(amounts: _Amounts, *metrics: Metric) -> dict[str, dict[str, float]]:
    sizes: dict[str, dict[str, float]] = defaultdict(dict)
    for (metric, container, resource), amount in amounts:
        if metric in metrics:
            sizes[container][resource] = amount
    return sizes
