"""Says what a source lacks, in the history of the whole and of each workload."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube import gaps
from turboroom.kube.history import Caveat, History
from turboroom.notices import Notice, catalogue, listed
from turboroom.notices.messages import notice_message
from turboroom.runtime.errors import shorten
from turboroom.traces.census.nodes import NO_NODE
from turboroom.traces.convert.outcomes import Outcomes
from turboroom.traces.convert.scan import Rows
from turboroom.traces.inference.reading_plan import ReadingPlan

# A file may bring any notices, and each workload repeats them.
MOST_NOTICES, MOST_FOR_A_WORKLOAD, _MOST_CHARACTERS = 32, 8, 300
_NOTABLE_SHARE = 0.005


def about_source(history: History, rows: Rows, plan: ReadingPlan) -> list[Notice]:
    since = max(history.start or 0, (plan.since_ns or 0) / 1e9)
    until = min(history.end or math.inf, (plan.until_ns or math.inf) / 1e9)
    first, last = float(rows.times_ns.min()) / 1e9, float(rows.times_ns.max()) / 1e9
    if history.holes:
        found = gaps.about_holes(gaps.within(history.holes, since, until))
    else:
        found = gaps.about_gaps(history.gaps, since or first, last if until == math.inf else until)
    of_all_time = [Caveat.of(each) for each in gaps.about_holes(history.holes)]
    return found + [each.notice for each in history.caveats if each not in of_all_time]


def about_pods(rows: Rows, outcomes: Outcomes) -> Iterator[Notice]:
    if outcomes.never_ran is None or not (census := outcomes.census):
        return
    places, pods = outcomes.pods_of(rows), census.pods
    if (count := len(census.clusters.counts(places))) > 1:
        yield catalogue.SEVERAL_CLUSTERS(cluster_count=count)
    rejections = [each for each in census.rejections.counts(places) if each[0]]
    if count := sum(count for _, count in rejections):
        lacking = rejections[0][0].removeprefix("OutOf")
        lack = {"cpu": "CPU", "UnexpectedAdmissionError": "a device"}.get(lacking, lacking)
        is_notable = count >= _NOTABLE_SHARE * len(places)
        entry = catalogue.REJECTED_BY_KUBELET if is_notable else catalogue.FEW_REJECTED
        yield entry(pod_count=count, request_count=len(places), resource=shorten(lack))
    never_ran = outcomes.never_ran[rows.places]
    had_room = (census.nodes.of_pod[places] != NO_NODE) | ~np.isnan(pods.scheduled[places])
    for entry, is_so in (catalogue.NEVER_HAD_ROOM, ~had_room), (catalogue.NEVER_READY, had_room):
        if (count := int(np.sum(never_ran & is_so))) >= _NOTABLE_SHARE * len(places):
            yield entry(pod_count=count, pod_share=count / len(places))
    if (share := float(np.mean(pods.asked[places] > pods.created[places]))) >= _NOTABLE_SHARE:
        yield catalogue.HELD_BACK(pod_share=share)
    limited = [(rules, count) for rules, count in census.rules.counts(places) if rules]
    if (share := sum(count for _, count in limited) / len(places)) >= _NOTABLE_SHARE:
        names = dict.fromkeys(rule.value for rules, _ in limited for rule in rules)
        yield catalogue.RULES_NOT_MODELLED(pod_share=share, rules=listed([*names]))


def add_notices(history: pb.History, notices: Sequence[Notice], most: int) -> None:
    def safe(text: str) -> str:
        return text[:_MOST_CHARACTERS].encode(errors="replace").decode()

    for each in weightiest(notices, most):
        bounded = replace(each, reason=safe(each.reason), message=safe(each.message))
        history.notices.append(notice_message(bounded, is_about_verdict=True))


def weightiest(notices: Sequence[Notice], most: int) -> list[Notice]:
    return sorted(notices, key=lambda each: not each.is_warning)[:most]
