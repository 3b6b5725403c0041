"""What the series could not tell."""

from collections.abc import Iterator, Sequence, Set

from turboroom.kube.history import Caveat
from turboroom.kube.lives import PodLife
from turboroom.notices import catalogue
from turboroom.prometheus import queries
from turboroom.prometheus.coverage import Coverage
from turboroom.prometheus.queries import Metric
from turboroom.prometheus.time_range import TimeRange

SHARE_THAT_MATTERS = 0.01
_SECONDS_THAT_MATTER = 600  # The newest samples may take minutes to reach a remote store.

# Without these, the traffic itself may be wrong.
_CHANGES_TRAFFIC = (queries.INFO, queries.FINAL_PHASE)


def short_pods_missed(share: float, interval: float) -> Caveat:
    entry = catalogue.SHORT_PODS_MISSED if share > SHARE_THAT_MATTERS else catalogue.FEW_PODS_MISSED
    return Caveat.of(entry(interval_seconds=interval, pod_share=max(share, SHARE_THAT_MATTERS)))


def shorter_than_asked(asked: TimeRange, coverage: Coverage) -> Iterator[Caveat]:
    if max(coverage.start - asked.start, asked.end - coverage.end) > _SECONDS_THAT_MATTER:
        found = TimeRange(int(coverage.start), int(coverage.end))
        yield Caveat.of(catalogue.HISTORY_SHORTER(found=found, asked=asked))


def series_lacking(
    found: Set[Metric], pods: Sequence[PodLife], has_nodes: bool, interval: float
) -> Iterator[Caveat]:
    # Some series exist only while there is something to say.
    is_expected = {
        queries.COMPLETION_TIME: any(pod.finished for pod in pods),
        queries.UNSCHEDULABLE: any(
            pod.scheduled and pod.created and pod.scheduled - pod.created > 2 * interval
            for pod in pods
        ),
        queries.NODE_CREATED: not has_nodes,
        queries.NODE_READY: has_nodes,
        queries.ALLOCATABLE: has_nodes,
    }
    for metric in (*queries.POD_DETAILS, queries.NODE_CREATED, *queries.NODE_DETAILS):
        loss = catalogue.LOST_WITHOUT.get(metric.name)
        if loss and metric not in found and is_expected.get(metric, True):
            is_needed = metric in _CHANGES_TRAFFIC
            entry = catalogue.NEEDED_SERIES_LACKING if is_needed else catalogue.SERIES_LACKING
            yield Caveat.of(entry(series=metric.name, loss=loss))
