"""The outline: screen settings on a sample, size the finalists on all traffic, and confirm one."""

import contextlib
import itertools
import math
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from opentelemetry import trace

from turboroom.optimizer.checks.assessment import COMPARISON_STEPS
from turboroom.optimizer.checks.comparisons import NO_BUFFERS, Trial, with_capacity
from turboroom.optimizer.checks.further_runs import Decided
from turboroom.optimizer.domain.plan import Comparison, Plan
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Outcome, combined
from turboroom.optimizer.domain.scenario import Buffers, Runs
from turboroom.optimizer.domain.tuning import (
    LEAST_SAVING,
    LEVERS,
    Change,
    Limits,
    Tuning,
    levers_between,
)
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.crossing import TOLERANCE
from turboroom.optimizer.tuning.bench import Bench, Sized
from turboroom.optimizer.tuning.findings import about_tuning, beyond_the_limits, with_changes
from turboroom.optimizer.tuning.moves import Space
from turboroom.optimizer.tuning.other_targets import for_other_targets
from turboroom.optimizer.tuning.sample import sample_of
from turboroom.optimizer.tuning.screening import screen_settings, size_finalists
from turboroom.runtime.errors import WrongState

_ROUGH = 0.01  # How near one run of long traffic is brought to its cheapest buffers.
_MOST_CONFIRMED = 4

_tracer = trace.get_tracer(__name__)

# The whole search for a question's buffer, with its further runs. It may start near some buffers.
Decide = Callable[[Question, Buffers | None, Work], Decided]


class Tuned(NamedTuple):
    decided: Decided
    changes: list[Change]
    alone: Decided | None  # The best buffer with no change. None: there is none.
    simulation_count: int

    @property
    def buffer_alone(self) -> Trial | None:
        if not self.alone or self.alone is self.decided:
            return None
        runs = self.alone.runs.first_few(COMPARISON_STEPS)
        return Trial("buffer_alone", "Buffer alone", runs, self.alone.found.sizing)

    def added_to(self, plan: Plan, work: Work) -> Plan:
        alone = self.alone and self.alone.found

        def as_confirmed(row: Comparison) -> Comparison:
            """A comparison has fewer runs than those by which the plan was held to its limits."""
            return row._replace(verdict=alone.best) if alone and row.name == "buffer_alone" else row

        untuned, (runs, found) = plan.question.untuned, (self.decided.runs, self.decided.found)
        assert untuned
        fields = [each.field for each in levers_between(untuned, runs.first.cluster)]
        searched = {each.field: each for each in self.changes if each.field in fields}
        given = [Change(field, None, None, True) for field in fields if field not in searched]
        plan = replace(
            plan,
            comparisons=[*map(as_confirmed, plan.comparisons)],
            changes=[*given, *searched.values()],
            has_policy_alone=bool(alone and isinstance(alone.sizing, Policy)),
            other_targets=for_other_targets(runs, found.constant, work),
            simulation_count=plan.simulation_count + self.simulation_count,
        )
        return replace(plan, notices=[*about_tuning(plan, has_buffer_alone=bool(alone))])


def tune(model: Model, runs: Runs, question: Question, decide: Decide, work: Work) -> Tuned:
    """`runs` are the first few, under the question's settings."""
    assert question.tuning
    is_searched = question.tuning.chosen is None
    untuned, screening, sizing, confirming = work.parts(3, 4 * is_searched, 2 * is_searched, 2)
    space, alone, unreachable = Space(runs.first.cluster, question.tuning), None, None
    try:
        alone = decide(question, None, untuned)
    except WrongState as error:
        unreachable = error
    start = _constant_of(alone) if alone else None
    harm = start.outcome if start else _today(model, runs, question, work)
    if not is_searched:
        return _as_chosen(space, question, decide, alone, harm, confirming)
    with _tracer.start_as_current_span("tuning.screen"):
        sample = sample_of(model, runs, start, work.interrupt)
        screen = Bench(sample, question, space, _ROUGH if len(sample.scenarios) == 1 else TOLERANCE)
        screen.size([start.cluster if start else space.fitted(space.origin)], start, work.unseen)
        screen.limits = _on_the_sample(question.tuning, harm, start and screen.best, sample, runs)
        screen_settings(screen, space, screening)
    with _tracer.start_as_current_span("tuning.finals"):
        finals = Bench(runs, question, space, TOLERANCE)
        finals.limits = _limits(question.tuning, harm.eviction_count)
        if start:
            finals.add(start)
        size_finalists(screen, finals, sizing)

    outcome = alone.found.best.outcome if alone else None
    limits = _limits(question.tuning, outcome.eviction_count) if outcome else finals.limits
    fallback = alone if outcome and not limits.excess(outcome) else None
    chosen = _confirmed(finals, question, decide, limits, fallback, confirming)
    simulation_count = screen.simulation_count + finals.simulation_count
    if chosen:
        return Tuned(*chosen, alone, simulation_count)
    if fallback:
        return Tuned(fallback, [], alone, simulation_count)
    nearest = finals.best.outcome if finals.best and not finals.holds(finals.best) else outcome
    if nearest:
        raise beyond_the_limits(limits, nearest)
    assert unreachable
    raise unreachable


def _as_chosen(
    space: Space,
    question: Question,
    decide: Decide,
    alone: Decided | None,
    harm: Outcome,
    work: Work,
) -> Tuned:
    """Without one change, the others may do harm that it kept them from."""
    cluster = space.origin
    for field, value in space.tuning.chosen or ():
        cluster = LEVERS[field].set(cluster, value)
    if alone and cluster == space.origin:
        decided = alone
    else:
        decided = decide(with_changes(question, cluster), None, work)
    outcome = decided.found.best.outcome
    limits = _limits(space.tuning, (alone.found.best.outcome if alone else harm).eviction_count)
    if limits.excess(outcome):
        raise beyond_the_limits(limits, outcome)
    return Tuned(decided, [], alone, 0)


def _constant_of(decided: Decided) -> Sized:
    found = decided.found
    verdict = found.choice.constant if found.choice else found.best
    return Sized(decided.runs.first.cluster, verdict.outcome)


def _limits(tuning: Tuning, evictions_alone: float, share: float = 1) -> Limits:
    limits = tuning.limits.scaled(share)
    return limits._replace(evictions=evictions_alone) if limits.evictions is None else limits


def _on_the_sample(
    tuning: Tuning, harm: Outcome, alone: Sized | None, sample: Runs, runs: Runs
) -> Limits:
    """`alone` is the best buffer alone on it. Busy days have their own share of the evictions."""
    share = sample.first.arrivals.pod_count / runs.first.arrivals.pod_count
    evictions = alone.outcome.eviction_count if alone and share < 1 else share * harm.eviction_count
    return _limits(tuning, evictions, share)


def _today(model: Model, runs: Runs, question: Question, work: Work) -> Outcome:
    """Its harm is the measure if no buffer alone meets the targets."""
    sizing: Sizing = NO_BUFFERS
    if past := question.past:
        runs = runs.changed(partial(with_capacity, capacity=past.capacities[-1]))
        sizing = past.buffers
    each = [model.judge(run, sizing, work.interrupt) for run in runs.scenarios]
    return combined(each, runs.needed).outcome


def _confirmed(
    finals: Bench,
    question: Question,
    decide: Decide,
    limits: Limits,
    fallback: Decided | None,
    work: Work,
) -> tuple[Decided, list[Change]] | None:
    """The first proposal that is still good after the whole search. None: the fallback is."""
    for sized, changes in itertools.islice(
        finals.proposals(LEAST_SAVING, work.unseen), _MOST_CONFIRMED
    ):
        if fallback and (
            not changes or sized.cost > (1 - LEAST_SAVING) * _constant_of(fallback).cost
        ):
            return None
        with contextlib.suppress(WrongState):
            decided = decide(with_changes(question, sized.cluster), sized.outcome.buffers, work)
            outcome = decided.found.best.outcome
            to_beat = fallback.found.best.outcome.total_pods if fallback else math.inf
            if limits.excess(outcome) or outcome.total_pods > (1 - LEAST_SAVING) * to_beat:
                continue
            if fallback and len(changes) == 1:  # Its saving is then the one that the plan shows.
                saving = to_beat - outcome.total_pods
                changes = [Change(changes[0].field, saving, saving / to_beat)]
            return decided, changes
    return None
