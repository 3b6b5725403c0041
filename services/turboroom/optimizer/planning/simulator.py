"""Answers the question of what one pair of buffers would do."""

from typing import NamedTuple

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis import wording
from turboroom.optimizer.analysis.timeline import Report, report
from turboroom.optimizer.analysis.verdict_wording import hidden_burst_notices
from turboroom.optimizer.domain.cluster import Cluster
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models import model_for
from turboroom.optimizer.planning.scenarios import scenario_of
from turboroom.traffic.sources import Traffic

_tracer = trace.get_tracer(__name__)


class Simulated(NamedTuple):
    report: Report
    window_ms: int
    notices: list[Notice]


def simulate_buffers(
    traffic: Traffic,
    cluster: Cluster,
    supply: PctSupply | None,
    buffers: Buffers,
    max_points: int,
    part_ms: tuple[int, int],
    interrupt: Interrupt,
) -> Simulated:
    model, scenario = model_for(cluster), scenario_of(traffic, cluster, interrupt)
    with _tracer.start_as_current_span("simulation", attributes=buffers._asdict()):
        found = report(model, scenario, buffers, max_points, interrupt, part_ms)
    notices = [
        *wording.scenario_notices(scenario),
        *hidden_burst_notices(scenario, None),
        *model.notices(cluster),
    ]
    if supply:
        notices += supply.notices(found.peak_node_count or 0)
    return Simulated(found, scenario.window_ms, notices)
