"""Puts the records together into a history."""

from collections.abc import Iterator

from turboroom.kube.history import History
from turboroom.prometheus import caveats
from turboroom.prometheus.coverage import Coverage, coverage_of
from turboroom.prometheus.lives import node_life, pod_life
from turboroom.prometheus.offerings import Offerings
from turboroom.prometheus.records import NodeRecord, PodRecord, Records
from turboroom.prometheus.scrapes import without_overlaps
from turboroom.prometheus.short_pods import Glimpse, share_missed
from turboroom.prometheus.specs import Specs
from turboroom.prometheus.time_range import TimeRange


def history_of(
    pods: Records[PodRecord], nodes: Records[NodeRecord], offerings: Offerings, asked: TimeRange
) -> History:
    """There must be a pod."""
    coverage = coverage_of(pods.all, nodes.all, asked)
    records = sorted(pods.all, key=lambda pod: (pod.created, pod.key.name))
    node_lives = [
        node_life(node, offerings, coverage)
        for node in sorted(nodes.all, key=lambda node: (node.created, node.key.name))
    ]
    specs = Specs(records, node_lives)
    lives = [pod_life(pod, specs.of(pod), coverage) for pod in records]
    glimpses = (
        glimpse
        for pod, life in zip(records, lives, strict=True)
        if not life.role
        for glimpse in _glimpses(pod, coverage)
    )
    found = pods.metrics_found | nodes.metrics_found
    return History(
        source="Prometheus",
        pods=lives,
        nodes=node_lives,
        start=coverage.start,
        end=coverage.end,
        gaps=without_overlaps(coverage.holes),
        scrape_seconds=coverage.interval,
        caveats=[
            *caveats.shorter_than_asked(asked, coverage),
            caveats.short_pods_missed(share_missed(glimpses, coverage.interval), coverage.interval),
            *caveats.series_lacking(found, lives, bool(nodes.all), coverage.interval),
            *caveats.requests_unseen(found, records, lives),
            *caveats.selectors_unknown(specs.unknown_keys),
        ],
    )


def _glimpses(pod: PodRecord, coverage: Coverage) -> Iterator[Glimpse]:
    """One for each replica that watched the pod from its beginning."""
    if pod.created < coverage.start:
        return
    interval = coverage.interval_of(pod)
    is_cut_off = coverage.is_there_at_end(pod) or coverage.hole_after(pod)
    for stretches in pod.seen_by_series.values():
        first, last = stretches[0].first, stretches[-1].last
        if first - pod.created < interval + 1:
            scrapes = round((last - first) / interval) + 1
            yield Glimpse(first - pod.created, max(scrapes, 3) if is_cut_off else scrapes)
