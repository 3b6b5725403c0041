"""What the series could not tell, in a sentence each."""

from collections.abc import Iterator, Sequence, Set

from turboroom.kube.history import Caveat
from turboroom.kube.lives import PodLife
from turboroom.prometheus import queries
from turboroom.prometheus.coverage import Coverage
from turboroom.prometheus.queries import Metric
from turboroom.prometheus.time_range import TimeRange
from turboroom.runtime.durations import SECOND_MS, format_ms

SHARE_THAT_MATTERS = 0.01
_SECONDS_THAT_MATTER = 600  # The newest samples may take minutes to reach a remote store.

_LOST_WITHOUT = {
    queries.INFO: "the pods' nodes and priority classes are not known",
    queries.FINAL_PHASE: "a finished pod seems to hold its room until it is deleted",
    queries.COMPLETION_TIME: "pods' ends are known only to a scrape",
    queries.SCHEDULED_TIME: "the pods' waits are not known",
    queries.UNSCHEDULABLE: "it is not known which pods found no room",
    queries.READY_TIME: "it is not known how long pods took to start",
    queries.REQUESTS: "the pods' sizes are not known",
    queries.NODE_CREATED: "nothing is known of the nodes",
    queries.NODE_READY: "it is not known when nodes were ready",
    queries.ALLOCATABLE: "the nodes' sizes are not known",
}
# Without these, the traffic itself may be wrong.
_CHANGES_TRAFFIC = (queries.INFO, queries.FINAL_PHASE)


def short_pods_missed(share: float, interval: float) -> Caveat:
    matters = share > SHARE_THAT_MATTERS
    amount = f"about {share:.0%}" if matters else f"under {SHARE_THAT_MATTERS:.0%}"
    every = format_ms(round(interval * SECOND_MS))
    message = f"with a scrape every {every}, {amount} of the pods came and went unseen"
    return Caveat("SHORT_PODS_MISSED", message, matters)


def shorter_than_asked(asked: TimeRange, coverage: Coverage) -> Iterator[Caveat]:
    if max(coverage.start - asked.start, asked.end - coverage.end) > _SECONDS_THAT_MATTER:
        found = TimeRange(int(coverage.start), int(coverage.end))
        message = f"the server has pods only {found}, and was asked for those {asked}"
        yield Caveat("HISTORY_SHORTER", message, is_warning=False)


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
    for metric, loss in _LOST_WITHOUT.items():
        if metric not in found and is_expected.get(metric, True):
            message = f"the server has no {metric.name}, so {loss}"
            yield Caveat("SERIES_LACKING", message, metric in _CHANGES_TRAFFIC)
