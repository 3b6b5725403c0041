"""Answers the question of what one pair of buffers, or one policy, would do."""

from dataclasses import replace
from typing import NamedTuple

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks import findings
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.policy_description import describe
from turboroom.optimizer.domain.scenario import Target
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.policies.findings import idle_parts
from turboroom.optimizer.report.simulation import Simulated
from turboroom.optimizer.report.timeline import course_of
from turboroom.optimizer.report.usual_week import usual_week
from turboroom.traffic.sources import Traffic

_tracer = trace.get_tracer(__name__)


class Detail(NamedTuple):
    """How much of the course of a run to report."""

    max_points: int
    part_ms: tuple[int, int]
    has_week: bool
    has_snapshots: bool
    targets: tuple[Target, ...]


def simulate_buffers(
    traffic: Traffic,
    capacity: Capacity,
    supply: PctSupply | None,
    sizing: Sizing,
    detail: Detail,
    interrupt: Interrupt,
) -> Simulated:
    model, scenario = model_for(capacity), scenario_of(traffic, capacity, interrupt)
    scenario = replace(scenario, targets=detail.targets)
    with _tracer.start_as_current_span("simulation") as span:
        found = course_of(
            model,
            scenario,
            sizing,
            detail.max_points,
            interrupt,
            detail.part_ms,
            detail.has_snapshots,
        )
        span.set_attributes(found.outcome.buffers._asdict())
    notices = [*findings.about_model(traffic, scenario, found.outcome)]
    if scenario.may_hide_bursts:
        notices.append(findings.hidden_bursts(scenario, None))
    if supply:
        notices += supply.notices(found.peak_node_count or 0)
    description, week = [], None
    if isinstance(sizing, Policy):
        description = describe(sizing)
        notices += idle_parts(sizing)
        week = usual_week(scenario, sizing) if detail.has_week else None
    last_arrival_ms = int(scenario.arrivals.times_ms[-1])
    return Simulated(found, scenario.window_ms, last_arrival_ms, notices, description, week)
