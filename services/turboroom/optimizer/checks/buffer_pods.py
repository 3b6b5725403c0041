"""Which pod the buffer is best made of. Each gets a search of its own, on a few runs."""

import contextlib
from collections.abc import Callable
from dataclasses import replace

from turboroom.optimizer.checks.assessment import COMPARISON_STEPS
from turboroom.optimizer.checks.further_runs import Draws
from turboroom.optimizer.domain.plan import Comparison
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.work import Work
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
    )


def with_best_buffer_pod(
    model: Model,
    question: Question,
    draws: Draws,
    whole: Scenario,
    planned_part: Callable[[Scenario], Scenario],
    work: Work,
) -> tuple[Question, list[Comparison]]:
    """Also the best buffers of the other pods. If none will do, it has room for any pod."""
    pods, found = question.capacity.buffer_pods_to_try(), []
    if len(pods) == 1:
        return question.with_buffer_pod(pods[0]), []
    for pod, part in zip(pods, work.parts(*[1] * len(pods)), strict=True):
        first = with_question(whole, question.with_buffer_pod(pod))
        runs = draws.runs(first, work.interrupt, COMPARISON_STEPS).changed(planned_part)
        with contextlib.suppress(WrongState):
            best = find_buffers(model, runs, False, part).best
            found.append(Comparison("other_pod", "Another pod", best, buffer_pod=pod))
    found.sort(key=lambda each: each.verdict.outcome.total_pods)
    return question.with_buffer_pod(found[0].buffer_pod if found else pods[0]), found[1:]
