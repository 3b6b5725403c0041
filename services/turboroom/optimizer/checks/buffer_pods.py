"""Which pod the buffer is best made of. Each gets a search of its own, on a few runs."""

from collections.abc import Callable
from contextvars import copy_context
from dataclasses import replace
from typing import NamedTuple

from turboroom.kube.sizes import FrozenSize
from turboroom.optimizer.checks.assessment import COMPARISON_STEPS
from turboroom.optimizer.checks.further_runs import Draws
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.plan import Comparison
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.scenario import Buffers, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.runtime.errors import WrongState


def with_question(scenario: Scenario, question: Question) -> Scenario:
    return replace(
        scenario,
        capacity=question.capacity,
        targets=question.targets,
        bounds=question.bounds,
        active_stride=question.active_stride,
        least_active=question.least_active,
        is_compared=not question.tuning,
    )


class Chosen(NamedTuple):
    question: Question
    others: list[Comparison]  # The best buffers of the other pods.
    start: Buffers | None = None  # Where its search began, so that a repeat finds the same runs.


def with_best_buffer_pod(
    model: Model,
    question: Question,
    draws: Draws,
    whole: Scenario,
    planned_part: Callable[[Scenario], Scenario],
    work: Work,
) -> Chosen:
    """If none will do, it is the one that has room for any pod."""
    pods = question.capacity.buffer_pods_to_try()
    if len(pods) == 1:
        return Chosen(question.with_buffer_pod(pods[0]), [])
    starts: dict[FrozenSize, Buffers | None] = dict.fromkeys(pods)

    def search(pod: FrozenSize, part: Work) -> list[Comparison]:
        first = with_question(whole, question.with_buffer_pod(pod))
        runs = draws.runs(first, work.interrupt, COMPARISON_STEPS).changed(planned_part)
        try:
            best = find_buffers(model, runs, False, part, starts[pod]).best
        except WrongState:
            return []
        return [Comparison("other_pod", "Another pod", best, buffer_pod=pod)]

    # The first that has a plan gives the others their start, and those go side by side.
    left = [*zip(pods, work.parts(*[1] * len(pods)), strict=True)]
    found: list[Comparison] = []
    while left and not found:
        found = search(*left.pop(0))
    with work.pool(RUNS_AT_ONCE) as pool:
        jobs = []
        for pod, _ in left:
            of, under = map(question.capacity.with_buffer_pod, (found[0].buffer_pod, pod))
            starts[pod] = with_the_same_room(found[0].verdict.outcome.buffers, of, under)
            jobs.append(pool.submit(copy_context().run, search, pod, work.unseen))
        for job, (_, part) in zip(jobs, left, strict=True):
            found += job.result()
            part.on_progress(1)
    found.sort(key=lambda each: each.verdict.outcome.total_pods)
    pod = found[0].buffer_pod if found else pods[0]
    return Chosen(
        question.with_buffer_pod(pod), found[1:], None if whole.bounds.standby else starts[pod]
    )


def with_the_same_room(buffers: Buffers, of: Capacity, under: Capacity) -> Buffers:
    ratio = of.buffer_worth / (under.buffer_worth or 1)
    return Buffers(*(round(ratio * count) for count in buffers))
