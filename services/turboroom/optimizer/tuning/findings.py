"""What changed settings mean for a question, and for the trust in its plan."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace

from turboroom.notices import Notice, catalogue, listed
from turboroom.optimizer.domain.cluster import PODS_PER_NODE, Cluster, Placement, System
from turboroom.optimizer.domain.nodes import NODES, NodeType
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Outcome
from turboroom.optimizer.domain.settings import Origin, Setting, assumed_notices
from turboroom.optimizer.domain.tuning import (
    LEAST_SAVING,
    PACKING,
    TYPES,
    Limits,
    far_apart,
    levers_between,
)
from turboroom.runtime.errors import WrongState

_ALIKE_RATIO = 1.05


def with_changes(question: Question, tuned: Cluster) -> Question:
    origin = question.capacity
    assert isinstance(origin, Cluster)
    levers = levers_between(origin, tuned)
    gone = {each.field for each in levers} | ({PODS_PER_NODE} if TYPES in levers else set())
    settings = (
        *(each for each in question.settings if each.field not in gone),
        *(
            Setting(each.field, each.title, each.shown_in(tuned, None), Origin.TUNED)
            for each in levers
        ),
    )
    notices = [
        each for each in question.notices if each.reason != catalogue.ASSUMED_SETTINGS.reason
    ]
    notices += assumed_notices(tuned, settings)
    assumed = {each.field for each in question.settings if each.origin is Origin.ASSUMED}
    if unsure := [each for each in levers if each.field in assumed]:
        words = listed([each.in_words(origin) for each in unsure])
        notices.append(catalogue.SAVINGS_ASSUME(settings=words))
    changed = question.with_cluster(tuned, levers).with_buffer_pod(tuned.buffer_pod)
    return replace(changed, settings=settings, notices=tuple(notices))


def about_tuning(plan: Plan, has_buffer_alone: bool) -> Iterator[Notice]:
    origin, tuned, tuning = plan.question.untuned, plan.question.capacity, plan.question.tuning
    assert origin
    assert tuning
    assert isinstance(tuned, Cluster)
    if tuning.knobs and tuning.chosen is None and all(each.is_given for each in plan.changes):
        yield catalogue.NO_CHANGE_PAYS(least_share=LEAST_SAVING)
    levers = [each.lever for each in plan.changes]
    if plan.history_check and (far := far_apart(origin, tuned)):
        yield catalogue.FAR_FROM_TODAY(changes=listed([each.in_words(tuned) for each in far]))
    if not has_buffer_alone:
        yield catalogue.NO_BUFFER_ALONE()
    new = [each for each in tuned.types if each not in origin.types]
    if new and (taken := origin.types[0].daemon_sets):
        names = listed([each.name for each in new], most=3)
        yield catalogue.ROOM_AFTER_DAEMON_SETS(types=names, size=size_in_words(taken))
    if PACKING in levers and (tuned.system, tuned.placement) == (System.GKE, Placement.PACK):
        yield catalogue.GKE_PROFILE_DOES_MORE()
    if TYPES in levers:
        if (plan.peak_node_count or 0) >= tuned.limit.get(NODES, math.inf):
            yield catalogue.AT_THE_NODE_LIMIT(node_count=plan.peak_node_count)
        if not plan.question.price and _differ_in_shape({*origin.types, *tuned.types}):
            yield catalogue.SAVINGS_WEIGH_SHAPES()
    if levers and plan.comparison("whole_nodes") and not plan.question.export_format:
        yield catalogue.EXPORT_IS_TUNED_AGAIN()


def _differ_in_shape(types: Iterable[NodeType]) -> bool:
    shares = [each.paid_for.get("cpu", 0) / each.relative_price for each in types]
    return max(shares) > _ALIKE_RATIO * min(shares)


def beyond_the_limits(limits: Limits, nearest: Outcome) -> WrongState:
    found = zip(
        ("tune.max_evictions", "tune.max_node_starts"),
        ("evictions", "node starts"),
        limits,
        (nearest.eviction_count, nearest.node_start_count),
        strict=True,
    )
    limited = [(field, what, most, count) for field, what, most, count in found if most is not None]
    field, what, most, count = max(limited, key=lambda each: (each[3] + 1) / (each[2] + 1))
    message = (
        f"no settings that were tried meet the targets with at most {most:,.0f} {what}; the "
        f"nearest have {count:,.0f}, so raise {field}"
    )
    return WrongState("TARGET_UNREACHABLE", message, field=field)
