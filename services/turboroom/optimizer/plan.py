"""The best buffers for a scenario, and what they compare with."""

from dataclasses import dataclass, replace

from opentelemetry import trace

from turboroom.core.interrupt import Interrupt
from turboroom.core.simulation import peak
from turboroom.optimizer.model import MAX_BUFFER_PODS, Buffers, Dispatch, Outcome, Scenario, Target
from turboroom.optimizer.search import OnProgress, cheapest, trace_contour
from turboroom.optimizer.simulation import Simulation
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import WrongState, over_limit

MAX_FULL_GRID_PEAK = 5000

_tracer = trace.get_tracer(__name__)


@dataclass(frozen=True)
class TargetResult:
    target: Target
    latency_ms: int

    @property
    def met(self) -> bool:
        return self.latency_ms <= self.target.max_latency_ms

    def __str__(self) -> str:
        return f"P{self.target.percentile:.12g} is {format_ms(self.latency_ms)}"


@dataclass(frozen=True)
class Verdict:
    outcome: Outcome
    dispatch: Dispatch
    results: tuple[TargetResult, ...]

    @property
    def missed(self) -> list[TargetResult]:
        return [result for result in self.results if not result.met]


@dataclass(frozen=True)
class Plan:
    best: Verdict
    frontier: list[Outcome]
    no_buffer: Verdict
    active_only: Verdict | None
    other_dispatch: Verdict
    peak: int
    simulation_count: int

    @property
    def warnings(self) -> list[str]:
        rule = self.other_dispatch.dispatch.value
        return [
            f"under {rule} dispatch these buffers miss {result.target}: {result}"
            for result in self.other_dispatch.missed
        ]


def judge(scenario: Scenario, buffers: Buffers, interrupt: Interrupt) -> Verdict:
    simulation = Simulation(scenario, buffers, interrupt)
    latencies = simulation.latencies.at(target.percentile for target in scenario.targets)
    results = tuple(map(TargetResult, scenario.targets, latencies))
    return Verdict(simulation.outcome, scenario.cluster.dispatch, results)


def make_plan(
    scenario: Scenario, full_grid: bool, interrupt: Interrupt, on_progress: OnProgress
) -> Plan:
    verdicts: dict[Buffers, Verdict] = {}

    def verdict(buffers: Buffers) -> Verdict:
        if buffers not in verdicts:
            verdicts[buffers] = judge(scenario, buffers, interrupt)
        return verdicts[buffers]

    with _tracer.start_as_current_span("search.bounds"):
        busiest = peak(scenario.arrivals.times_ms, scenario.cluster.scale_up_latency_ms)
        most = min(busiest, MAX_BUFFER_PODS)
        _check_reachable(scenario, verdict(Buffers(most, most)))

    if full_grid:
        with _tracer.start_as_current_span("search.grid"):
            frontier, best = _search_grid(scenario, most, interrupt, on_progress)
        grid_count = (most + 1) ** 2
    else:
        with _tracer.start_as_current_span("search.contour"):
            contour = trace_contour(lambda buffers: not verdict(buffers).missed, most, on_progress)
        frontier = [verdict(buffers).outcome for buffers in contour]
        best, grid_count = cheapest(frontier), 0

    with _tracer.start_as_current_span("search.compare"):
        other_rule = replace(scenario.cluster, dispatch=scenario.cluster.dispatch.other)
        last = frontier[-1].buffers
        return Plan(
            best=verdict(best.buffers),
            frontier=frontier,
            no_buffer=verdict(Buffers(0, 0)),
            active_only=verdict(last) if last.standby == 0 else None,
            other_dispatch=judge(replace(scenario, cluster=other_rule), best.buffers, interrupt),
            peak=busiest,
            simulation_count=len(verdicts) + grid_count + 1,
        )


def _check_reachable(scenario: Scenario, largest: Verdict) -> None:
    if not largest.missed:
        return
    result = largest.missed[0]
    if result.latency_ms == scenario.cluster.active_latency_ms:
        why = "the active latency, which every start takes"
    else:
        why = "with {:,} active and {:,} standby pods".format(*largest.outcome.buffers)
    raise WrongState(
        "TARGET_UNREACHABLE",
        f"no buffer reaches {result.target}; the lowest reachable {result}, {why}",
        percentile=f"{result.target.percentile:.12g}",
        reachable_ms=str(result.latency_ms),
    )


def _search_grid(
    scenario: Scenario, most: int, interrupt: Interrupt, on_progress: OnProgress
) -> tuple[list[Outcome], Outcome]:
    if most > MAX_FULL_GRID_PEAK:
        raise over_limit("full_grid", f"the peak is {most:,}; the limit is {MAX_FULL_GRID_PEAK:,}")
    frontier: list[Outcome] = []
    row_bests = []
    for active in range(most + 1):
        row = (judge(scenario, Buffers(active, s), interrupt) for s in range(most + 1))
        if valid := [verdict.outcome for verdict in row if not verdict.missed]:
            row_bests.append(cheapest(valid))
            if not frontier or frontier[-1].buffers.standby > 0:
                frontier.append(valid[0])
        on_progress((active + 1) / (most + 1))
    return frontier, cheapest(row_bests)
