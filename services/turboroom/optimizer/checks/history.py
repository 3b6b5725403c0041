"""What the traffic's own history says of the model, and of a plan that is made with it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from opentelemetry import trace

from turboroom.optimizer.analysis import history_wording
from turboroom.optimizer.checks.replay import Replay
from turboroom.optimizer.checks.suspects import likeliest
from turboroom.optimizer.domain import settings
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.plan import HistoryCheck
from turboroom.optimizer.domain.policy import Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import TargetResult
from turboroom.optimizer.domain.scenario import step_count
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.search.conclusions import unreachable
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.traffic.sources import Observed, Traffic

# As many runs as take this many steps, within these limits. A lesser question gets a part.
_STEPS, _FEWEST_RUNS, _MOST_RUNS = 2_000_000, 8, 60
_SIDE_RUNS_PART = 4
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


def look_back(
    model: Model[Any], traffic: Traffic, question: Question, best: Sizing | None, work: Work
) -> Hindsight:
    if not (observed := traffic.observed):
        return Hindsight(None, "", [])
    with _tracer.start_as_current_span("history.check"):
        replay = _replay(model, traffic, observed, question, work)
        run_count = min(max(_STEPS // step_count(replay.scenario), _FEWEST_RUNS), _MOST_RUNS)
        check, notices = _check(replay, question, run_count)
        slow_starts = _slow_starts(replay, question, best, run_count // _SIDE_RUNS_PART)
    notices += slow_starts
    if observed.shares_nodes:
        notices.append(history_wording.shared_nodes_notice(observed.other_pods_share))
    if check and not check.agrees:
        return Hindsight(check, DISAGREEMENT, notices)
    return Hindsight(check, "real starts miss a target" if slow_starts else "", notices)


def _replay(
    model: Model[Any], traffic: Traffic, observed: Observed, question: Question, work: Work
) -> Replay:
    # A pod has its room before its slower start on a new node.
    extra_ms = question.cluster.first_start_extra_ms
    cluster = question.cluster.with_scale_up(
        *(ms - extra_ms for ms in question.cluster.scale_up_range_ms)
    )
    scenario = scenario_of(replace(traffic, scale=1), cluster, work.interrupt)
    window_ms = max(int(scenario.arrivals.times_ms[-1]), 1)
    scenario = replace(scenario, targets=question.targets, window_ms=window_ms)
    return Replay(model, scenario, observed, work)


def _check(
    replay: Replay, question: Question, run_count: int
) -> tuple[HistoryCheck | None, list[Notice]]:
    buffers = replay.recorded_steps or question.current
    if question.is_part_of_fleet:
        return None, []
    if buffers is None:
        why = "that needs today's buffers as current"
        return None, [history_wording.not_checked(why, "current")]
    fewest = max(_FEWEST_REQUESTS, _LEAST_KNOWN_SHARE * replay.has_known_buffers.sum())
    if replay.is_known.sum() < fewest:
        return None, [history_wording.not_checked("the history has too few of the pods' waits")]
    check = replay.check(replay.scenario, buffers, run_count)
    if not check.agrees:
        suspect = likeliest(replay, buffers, question.settings, check, run_count // _SIDE_RUNS_PART)
        check = check._replace(suspect=suspect)
    has_autoscaler, shares_nodes = bool(question.cluster.autoscaler), replay.observed.shares_nodes
    return check, [history_wording.check_notice(check, has_autoscaler, shares_nodes)]


def _slow_starts(
    replay: Replay, question: Question, best: Sizing | None, run_count: int
) -> list[Notice]:
    starts_ms = replay.observed.starts_ms
    is_for_waits_alone = not (question.cluster.active_latency_ms or _has_measured_start(question))
    if starts_ms is None or is_for_waits_alone or np.sum(starts_ms >= 0) < _FEWEST_REQUESTS:
        return []
    for whose, buffers in (("the best", best), ("today's", question.current)):
        if buffers is not None and (missed := replay.missed_with_real_starts(buffers, run_count)):
            return [history_wording.slow_start_notice(result, whose) for result in missed]
    return []


def _has_measured_start(question: Question) -> bool:
    return any(
        each.field == settings.START and each.origin is settings.Origin.MEASURED
        for each in question.settings
    )
