"""Answers the question of what one pair of buffers, or one policy, would do."""

from typing import NamedTuple

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis import wording
from turboroom.optimizer.analysis.policy_wording import own_policy_notices
from turboroom.optimizer.report.timeline import Report, report
from turboroom.optimizer.report.usual_week import Week, usual_week
from turboroom.optimizer.analysis.verdict_wording import hidden_burst_notices
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.policy_description import describe
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.traffic.sources import Traffic

_tracer = trace.get_tracer(__name__)


class Simulated(NamedTuple):
    report: Report
    window_ms: int
    notices: list[Notice]
    policy_description: list[str]
    week: Week | None


class Detail(NamedTuple):
    """How much of the course of a run to report."""

    max_points: int
    part_ms: tuple[int, int]
    has_week: bool


def simulate_buffers(
    traffic: Traffic,
    cluster: Cluster,
    supply: PctSupply | None,
    sizing: Sizing,
    detail: Detail,
    interrupt: Interrupt,
) -> Simulated:
    model, scenario = model_for(cluster), scenario_of(traffic, cluster, interrupt)
    with _tracer.start_as_current_span(
        "simulation",
    ) as span:
        found = report(model, scenario, sizing, detail.max_points, interrupt, detail.part_ms)
        span.set_attributes(found.outcome.buffers._asdict())
    notices = [
        *wording.scenario_notices(scenario),
        *hidden_burst_notices(scenario, None),
        *model.notices(cluster, sizing),
    ]
    if supply:
        notices += supply.notices(found.peak_node_count or 0)
    description, week = [], None
    if isinstance(sizing, Policy):
        description = describe(sizing)
        notices += own_policy_notices(sizing)
        week = usual_week(scenario, sizing) if detail.has_week else None
    return Simulated(found, scenario.window_ms, notices, description, week)
