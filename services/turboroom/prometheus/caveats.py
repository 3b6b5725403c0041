"""What the series could not tell."""

from collections import Counter
from collections.abc import Iterator, Sequence, Set

from turboroom.kube.history import Caveat
from turboroom.kube.lives import PodLife
from turboroom.notices import catalogue, listed
from turboroom.prometheus import queries
from turboroom.prometheus.coverage import Coverage
from turboroom.prometheus.queries import Metric
from turboroom.prometheus.records import PodRecord
from turboroom.prometheus.time_range import TimeRange

SHARE_THAT_MATTERS = 0.01
_KEYS_SHOWN = 3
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


def requests_unseen(
    found: Set[Metric], records: Sequence[PodRecord], pods: Sequence[PodLife]
) -> Iterator[Caveat]:
    """A pod that shows no requests, and is not known to have none, may have them as a whole."""
    own = [(record, pod) for record, pod in zip(records, pods, strict=True) if not pod.role]
    unseen = Counter(
        pod.workload
        for record, pod in own
        if not record.is_best_effort and not pod.size.keys() & {"cpu", "memory"}
    )
    if unseen and queries.REQUESTS in found:  # Without that, no pod has a size that could mislead.
        share = unseen.total() / len(own)
        is_doubt = share > SHARE_THAT_MATTERS
        entry = catalogue.REQUESTS_UNSEEN if is_doubt else catalogue.FEW_REQUESTS_UNSEEN
        workload, series = unseen.most_common(1)[0][0], queries.POD_REQUESTS.name
        yield Caveat.of(entry(pod_share=share, workload=workload, series=series))


def selectors_unknown(keys: Sequence[str]) -> Iterator[Caveat]:
    if keys:
        yield Caveat.of(catalogue.SELECTORS_UNKNOWN(keys=listed(keys, _KEYS_SHOWN)))
