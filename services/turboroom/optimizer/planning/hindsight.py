"""What the traffic's own history says of the model, before anything is planned with it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from opentelemetry import trace

from turboroom.optimizer.analysis import history_wording
from turboroom.optimizer.analysis.history_check import Replay, at_percentile
from turboroom.optimizer.analysis.suspects import likeliest
from turboroom.optimizer.domain import settings
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.plan import HistoryCheck
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import TargetResult
from turboroom.optimizer.domain.scenario import Buffers, step_count
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.search.conclusions import unreachable
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planning.scenarios import scenario_of
from turboroom.traffic.sources import Observed, Traffic

# As many runs as take this many steps, within these limits. Each suspect gets a part of them.
_STEPS, _FEWEST_RUNS, _MOST_RUNS = 2_000_000, 8, 60
_SUSPECTS_PART = 4
_LEAST_KNOWN_SHARE, _FEWEST_REQUESTS = 0.5, 20

DISAGREEMENT = "the model disagrees with the history"

_tracer = trace.get_tracer(__name__)


class Hindsight(NamedTuple):
    check: HistoryCheck | None
    doubt: str
    notices: list[Notice]


def refuse_targets_below_the_start(question: Question) -> None:
    """The search would too, but could not say where a start that nobody typed comes from."""
    start_ms = question.cluster.active_latency_ms
    for index, target in enumerate(question.targets if _has_measured_start(question) else ()):
        if target.max_latency_ms < start_ms:
            why = (
                "which 9 in 10 of the history's pods took to start once they had a node; for "
                f"targets on the wait for room alone, set {settings.START} to 0"
            )
            raise unreachable(index, TargetResult(target, start_ms), why)


def look_back(model: Model[Any], traffic: Traffic, question: Question, work: Work) -> Hindsight:
    if not (observed := traffic.observed):
        return Hindsight(None, "", [])
    check, known_count = None, int(np.count_nonzero(observed.waits_ms >= 0))
    if question.current is None:
        notice = history_wording.not_checked("that needs today's buffers as current", "current")
    elif known_count < max(_FEWEST_REQUESTS, _LEAST_KNOWN_SHARE * len(observed.waits_ms)):
        notice = history_wording.not_checked("the history has too few of the pods' waits")
    else:
        with _tracer.start_as_current_span("history.check"):
            check = _check(model, traffic, observed, question, question.current, work)
        notice = history_wording.check_notice(check, bool(question.cluster.autoscaler))

    slow_starts = _missed_by_starts(observed, question)
    doubt = "starts alone miss a target" if slow_starts else ""
    if check and not check.agrees:
        doubt = DISAGREEMENT
    return Hindsight(check, doubt, [notice, *map(history_wording.slow_start_notice, slow_starts)])


def _check(
    model: Model[Any],
    traffic: Traffic,
    observed: Observed,
    question: Question,
    buffers: Buffers,
    work: Work,
) -> HistoryCheck:
    # A pod has its room before its slower start on a new node.
    extra_ms = question.cluster.first_start_extra_ms
    cluster = question.cluster.with_scale_up(
        *(ms - extra_ms for ms in question.cluster.scale_up_range_ms)
    )
    scenario = scenario_of(replace(traffic, scale=1), cluster, work.interrupt)
    window_ms = max(int(scenario.arrivals.times_ms[-1]), 1)
    scenario = replace(scenario, targets=question.targets, window_ms=window_ms)
    replay = Replay(model, scenario, observed, work)
    run_count = min(max(_STEPS // step_count(scenario), _FEWEST_RUNS), _MOST_RUNS)
    check = replay.check(scenario, buffers, run_count)
    if check.agrees:
        return check
    suspect = likeliest(replay, buffers, question.settings, check, run_count // _SUSPECTS_PART)
    return check._replace(suspect=suspect)


def _missed_by_starts(observed: Observed, question: Question) -> list[TargetResult]:
    """The model gives every pod one time to start, which hides the slowest."""
    if observed.starts_ms is None or not _has_measured_start(question):
        return []
    starts_ms = np.sort(observed.starts_ms[observed.starts_ms >= 0])
    if len(starts_ms) < _FEWEST_REQUESTS:
        return []
    results = [TargetResult(t, at_percentile(starts_ms, t.percentile)) for t in question.targets]
    return [result for result in results if not result.met]


def _has_measured_start(question: Question) -> bool:
    return any(
        each.field == settings.START and each.origin is settings.Origin.MEASURED
        for each in question.settings
    )
