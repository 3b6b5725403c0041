"""What the traffic's own history says of the model, and of a plan that is made with it."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from opentelemetry import trace

from turboroom.notices import Notice, catalogue, listed
from turboroom.optimizer.checks.replay import Replay, distance, on_real_nodes
from turboroom.optimizer.checks.suspects import likeliest
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.cluster import EVICTABLE, PODS_PER_NODE, Cluster
from turboroom.optimizer.domain.plan import HistoryCheck
from turboroom.optimizer.domain.policy import Sizing, Steps
from turboroom.optimizer.domain.question import Past, Question
from turboroom.optimizer.domain.scenario import Buffers, step_count
from turboroom.optimizer.domain.settings import AUTOSCALER, SCALE_UP, START, Origin, differences
from turboroom.optimizer.domain.tuning import far_apart, with_settings_of
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.models.work import Work
from turboroom.runtime.durations import format_span
from turboroom.traffic.arrivals import Running
from turboroom.traffic.sources import Traffic

# As many runs as take this many steps, within these limits. A lesser question gets a part.
_STEPS, _FEWEST_RUNS, _MOST_RUNS = 2_000_000, 8, 60
_SIDE_RUNS_PART = 4
_LEAST_KNOWN_SHARE, _FEWEST_REQUESTS = 0.5, 20
_CLEARLY_NEARER = 2  # In slacks. Chance alone makes less of a difference.
_FIGURE_NAMES = {"p90_ms": "P90", "p99_ms": "P99", "mean_ms": "mean"}

_tracer = trace.get_tracer(__name__)


class Hindsight(NamedTuple):
    today: Capacity  # What the history ran under.
    notices: list[Notice]
    check: HistoryCheck | None = None
    running: Running | None = None  # Set: in place of the traffic's.
    other_autoscaler: Capacity | None = None  # Under settings that the history allows.


def look_back(model: Model, traffic: Traffic, question: Question, work: Work) -> Hindsight:
    past = question.past
    stated = past.capacities[-1] if past else question.capacity

    def unchecked(why: str, *fields: str) -> Hindsight:
        notice = catalogue.NOT_CHECKED(fields, why_not_checked=why)
        return Hindsight(stated, [notice], other_autoscaler=question.other_autoscaler)

    if not (replay := _replay(model, traffic, question, stated, work)):
        return unchecked(catalogue.NO_REAL_WAITS(amount="too few" if traffic.observed else "no"))
    if question.is_part_of_fleet:
        return unchecked(catalogue.ONLY_AS_A_FLEET())
    if not past:
        without = unchecked(catalogue.NO_CURRENT(), "current")
        return without._replace(notices=[*without.notices, *_beyond_any_buffer(replay)])
    if replay.is_known.sum() < _LEAST_KNOWN_SHARE * replay.has_known_buffers.sum():
        return unchecked(catalogue.NO_REAL_WAITS(amount="too few"))
    with _tracer.start_as_current_span("history.check"):
        today, check = _as_it_ran(replay, past)
        if check.agrees and today.longest_pull_ms and replay.scenario.capacity.longest_pull_ms:
            # Long pulls would hide a wrong scale-up, so the waits for room must agree alone too.
            for_room = _replay(model, traffic, question, today.without_pulls(), work)
            assert for_room
            alone = for_room.check(today, past.buffers, _run_count(replay))
            if _has_other_waits(alone):
                replay, check = for_room, alone
        if check.agrees:
            notices = [*_agreement(check, replay, question)]
            if any(each.field == AUTOSCALER for each in differences(question.capacity, today)):
                notices += unchecked(catalogue.OF_OTHER_AUTOSCALER(), AUTOSCALER).notices
            elif not question.tuning:  # A tuning says so of its changes.
                notices += _never_seen(replay, past, today, question.capacity)
            as_it_ran = replace(replay.scenario, capacity=today)
            running = on_real_nodes(as_it_ran, past.buffers, replay.observed)
            other = _other_autoscaler(replay, question, past.buffers, today)
            return Hindsight(today, notices, check, running, other)
        # A given figure is replaced by its measurement for today, and so is beyond suspicion too.
        measured = _fields(question, Origin.MEASURED)
        measured |= {each.field for each in differences(question.capacity, stated)}
        suspect = likeliest(replay, past, measured, check, _run_count(replay) // _SIDE_RUNS_PART)
    check = check._replace(suspect=suspect)
    notices = [_disagreement(check, replay.observed.shares_nodes, question)]
    return Hindsight(stated, notices, check, other_autoscaler=question.other_autoscaler)


def against_the_plan(
    model: Model, traffic: Traffic, question: Question, best: Sizing, work: Work
) -> Iterator[Notice]:
    """What happened may speak against a plan even if the model agrees, or cannot be checked."""
    if traffic.observed and traffic.observed.shares_nodes:
        yield catalogue.NODES_ARE_SHARED(other_pods_share=traffic.observed.other_pods_share)
    if not (replay := _replay(model, traffic, question, question.capacity, work)):
        return
    if traffic.scale >= 1 and _keeps_no_more(best, question):
        for result in (each for each in replay.real.results if not each.met):
            seconds = result.latency_ms / 1000
            yield catalogue.MISSED_IN_HISTORY(target=result.target, latency_seconds=seconds)
    starts_ms = replay.observed.starts_ms
    counts_starts = question.capacity.active_latency_ms or START in _fields(
        question, Origin.MEASURED
    )
    # With a pull, the model has the slow starts itself.
    counts_starts = counts_starts and not question.capacity.longest_pull_ms
    if counts_starts and starts_ms is not None and np.sum(starts_ms >= 0) >= _FEWEST_REQUESTS:
        for result in replay.missed_with_real_starts(best, _run_count(replay) // _SIDE_RUNS_PART):
            seconds = result.latency_ms / 1000
            yield catalogue.STARTS_MISS_TARGET(target=result.target, latency_seconds=seconds)


def _as_it_ran(replay: Replay, past: Past) -> tuple[Capacity, HistoryCheck]:
    """Wrong settings can agree within the slack, so the first to agree may yet be displaced."""
    (today, check), *others = (
        (each, replay.check(each, past.buffers, _run_count(replay))) for each in past.capacities
    )
    for other, its_check in others:
        is_nearer = its_check.agrees and distance(its_check) + _CLEARLY_NEARER < distance(check)
        if is_nearer or not check.agrees:
            today, check = other, its_check
    return today, check


def _never_seen(replay: Replay, past: Past, today: Capacity, given: Capacity) -> Iterator[Notice]:
    """Given settings that the history ran neither under nor near. It may not show its own."""
    if isinstance(today, Cluster) and isinstance(given, Cluster):
        far = far_apart(today, given)
        as_given = with_settings_of(given, far, today)
        if far and not replay.check(as_given, past.buffers, _run_count(replay)).agrees:
            yield catalogue.FAR_FROM_TODAY(changes=listed([each.in_words(given) for each in far]))


def _has_other_waits(check: HistoryCheck) -> bool:
    return bool({*check.off_figures} - {"node_count"})


def _other_autoscaler(
    replay: Replay, question: Question, buffers: Sizing, today: Capacity
) -> Capacity | None:
    """It has the plan's what-ifs, if there are any, and then its disagreement shows nothing."""
    other = question.other_autoscaler
    if not other or differences(question.capacity, today):
        return other
    forms = [other]
    if EVICTABLE not in _fields(question, Origin.GIVEN) | _fields(question, Origin.MEASURED):
        forms += [each.capacity for each in other.guesses() if each.name == EVICTABLE]
    return next((f for f in forms if replay.check(f, buffers, _run_count(replay)).agrees), None)


def _beyond_any_buffer(replay: Replay) -> Iterator[Notice]:
    """Whatever the buffers were, the waits cannot have been longer than with none."""
    run_count = _run_count(replay) // _SIDE_RUNS_PART
    check = replay.check(replay.scenario.capacity, Buffers(0, 0), run_count)
    for name in "p99_ms", "p90_ms":
        if name in check.off_figures and getattr(check.observed, name) > getattr(check.most, name):
            difference = _difference(check._replace(off_figures=[name]))
            cause = catalogue.CAUSE_SLOWER_SCALE_UP()
            yield catalogue.DISAGREES_WITH_HISTORY([SCALE_UP], difference=difference, cause=cause)
            return


def _keeps_no_more(best: Sizing, question: Question) -> bool:
    """Than the history always had, under the same settings."""
    had, past = Buffers(0, 0), question.past
    if past and differences(question.capacity, past.capacities[0]):
        return False
    if past and isinstance(past.buffers, Steps):
        had = Buffers(*past.buffers.rows[:, 1:].min(axis=0).tolist())
    elif past and isinstance(past.buffers, Buffers):
        had = past.buffers
    if past and any(had) and past.capacities[0].buffer_size != question.capacity.buffer_size:
        return best == Buffers(0, 0)
    return isinstance(best, Buffers) and best.active <= had.active and best.standby <= had.standby


def _replay(
    model: Model, traffic: Traffic, question: Question, capacity: Capacity, work: Work
) -> Replay | None:
    """None if there are too few real waits to say anything."""
    if not traffic.observed:
        return None
    if traffic.observed.starts_ms is None:  # Then the real waits lack the pulls.
        capacity = capacity.without_pulls()
    scenario = scenario_of(replace(traffic, scale=1), capacity, work.interrupt)
    window_ms = max(int(scenario.arrivals.times_ms[-1]), 1)
    scenario = replace(scenario, targets=question.targets, window_ms=window_ms)
    known_from_ms = question.past.known_from_ms if question.past else 0
    replay = Replay(model, scenario, traffic.observed, known_from_ms, work)
    return replay if replay.is_known.sum() >= _FEWEST_REQUESTS else None


def _run_count(replay: Replay) -> int:
    return min(max(_STEPS // step_count(replay.scenario), _FEWEST_RUNS), _MOST_RUNS)


def _fields(question: Question, origin: Origin) -> set[str]:
    return {each.field for each in question.settings if each.origin is origin}


def _agreement(check: HistoryCheck, replay: Replay, question: Question) -> Iterator[Notice]:
    real, predicted = check.observed, check.predicted
    if real.late_share:
        evidence = catalogue.LATE_AS_PREDICTED(real=real.late_share, predicted=predicted.late_share)
    elif real.mean_ms:
        seconds = {"real": real.p99_ms / 1000, "predicted": predicted.p99_ms / 1000}
        evidence = catalogue.WAIT_AS_PREDICTED(**seconds)
    else:
        evidence = catalogue.NO_WAITS()
    span = format_span(replay.scenario.window_ms - replay.buffers_known_from_ms)
    yield catalogue.AGREES_WITH_HISTORY(span=span, evidence=evidence)
    # Under a large buffer nobody waits, and then the model agrees with any settings at all.
    assumed = sorted(_fields(question, Origin.ASSUMED) & {SCALE_UP, PODS_PER_NODE})
    if assumed and replay.waited_count < _FEWEST_REQUESTS:
        yield catalogue.TOO_FEW_WAITED()


def _disagreement(check: HistoryCheck, shares_nodes: bool, question: Question) -> Notice:
    cause = catalogue.CAUSE_SHARED_NODES() if shares_nodes else catalogue.CAUSE_UNKNOWN()
    rules = [n.message for n in question.notices if n.reason == catalogue.RULES_NOT_MODELLED.reason]
    suspect = check.suspect
    if rules and not (suspect and suspect.would_agree):
        cause, suspect = catalogue.CAUSE_RULES(rules=rules[0]), None
    if suspect:
        result = "agree" if suspect.would_agree else "come nearer"
        cause = catalogue.CAUSE_FOUND(change=suspect.change, result=result)
    fields = [suspect.field] if suspect else []
    return catalogue.DISAGREES_WITH_HISTORY(fields, difference=_difference(check), cause=cause)


def _difference(check: HistoryCheck) -> str:
    if not check.off_figures:
        result = check.wrongly_met[0]
        return catalogue.WRONGLY_MET(target=result.target, real=result.latency_ms / 1000)
    name = check.off_figures[0]
    real, predicted = getattr(check.observed, name), getattr(check.predicted, name)
    if name == "late_share":
        limit = check.late_after_ms / 1000
        return catalogue.OTHER_LATE_SHARE(real=real, predicted=predicted, limit=limit)
    if name == "node_count":
        return catalogue.OTHER_NODE_COUNT(real=real, predicted=predicted)
    figure = _FIGURE_NAMES[name]
    return catalogue.OTHER_WAIT(figure=figure, real=real / 1000, predicted=predicted / 1000)
