"""The optimizer's calls from request to reply, for the server and the command line alike."""

import contextvars
import io
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from opentelemetry import metrics, trace

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.analysis.assessment import assess
from turboroom.optimizer.analysis.timeline import report
from turboroom.optimizer.domain import pct_supply
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.optimizer.models.search.contour import OnProgress
from turboroom.optimizer.planning import holdout, replicates
from turboroom.optimizer.planning.search import make_plan
from turboroom.optimizer.service import replies, requests
from turboroom.optimizer.service.clusters import read_cluster
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.pct_nodes import PctNodes

PROGRESS_SECONDS = 0.1
NO_NODES = PctNodes()

_tracer = trace.get_tracer(__name__)
_simulations = metrics.get_meter(__name__).create_counter(
    "turboroom.simulations", unit="{simulation}", description="Pairs of buffers simulated"
)


def simulate(
    request: pb.SimulateRequest, interrupt: Interrupt, nodes: PctNodes = NO_NODES
) -> pb.SimulateResponse:
    buffers = requests.read_buffers(request.buffers)
    points, part_ms = requests.read_timeline_points(request), requests.read_timeline_part(request)
    scenario, supply = _read_scenario(request.traffic, request.cluster, nodes, interrupt)
    with _tracer.start_as_current_span("simulation", attributes=buffers._asdict()):
        result = report(scenario, buffers, points, interrupt, part_ms)
    _simulations.add(1, {"dispatch": scenario.cluster.dispatch.value})
    reply = replies.simulate_response(scenario, result)
    _add_supply(reply, supply)
    return reply


def optimize(
    request: pb.OptimizeRequest, interrupt: Interrupt, nodes: PctNodes = NO_NODES
) -> Generator[pb.OptimizeResponse, None, None]:
    """Progress, then the plan. Closing the generator stops the search.

    The search has its own thread, so that a slow reader cannot hold it up.
    """
    fraction = 0.0

    def on_progress(reached: float) -> None:
        nonlocal fraction
        fraction = max(fraction, reached)

    with ThreadPoolExecutor(1, thread_name_prefix="search") as pool:
        try:
            job = pool.submit(
                contextvars.copy_context().run, plan_for, request, interrupt, nodes, on_progress
            )
            while not wait([job], PROGRESS_SECONDS).done:
                yield pb.OptimizeResponse(progress=pb.Progress(fraction=fraction))
        finally:
            interrupt.set()
    plan = job.result()
    yield pb.OptimizeResponse(progress=pb.Progress(fraction=1))
    yield pb.OptimizeResponse(plan=plan)


def read_traffic(request: pb.ReadTrafficRequest, interrupt: Interrupt) -> pb.ReadTrafficResponse:
    from turboroom.traces.reader import read_trace  # DuckDB takes a while to load.

    scale = request.scale if request.HasField("scale") else None
    with _tracer.start_as_current_span("traffic.read"):
        content = io.BytesIO(request.content)
        return read_trace(
            content, request.options, interrupt, scale=scale, max_bytes=MAX_MESSAGE_BYTES
        )


def plan_for(
    request: pb.OptimizeRequest,
    interrupt: Interrupt,
    nodes: PctNodes = NO_NODES,
    on_progress: OnProgress = lambda _: None,
    threads: int | None = None,
) -> pb.Plan:
    targets, held_share = (
        requests.read_targets(request.targets),
        requests.read_holdout_share(request),
    )
    bounds, price = requests.read_bounds(request), requests.read_price(request)
    has_current = request.HasField("current")
    current = requests.read_buffers(request.current, "current") if has_current else None
    whole, supply = _read_scenario(request.traffic, request.cluster, nodes, interrupt)
    whole = replace(whole, targets=targets, bounds=bounds)
    scenario = holdout.earlier_part(whole, held_share) if held_share else whole
    runs = replicates.read_runs(request, scenario, interrupt)

    plan = make_plan(runs, request.full_grid, interrupt, on_progress, threads)
    _simulations.add(plan.simulation_count, {"dispatch": scenario.cluster.dispatch.value})
    best = plan.best.outcome.buffers
    with _tracer.start_as_current_span("search.compare"):
        assessment = assess(runs, best, current, plan.peak, interrupt)
        reply = replies.plan_message(scenario, plan, assessment, price)
        if plan.best.runs:
            fresh = replicates.met_in_fresh_runs(request.traffic, runs, best, interrupt)
            replies.add_replication(reply, len(runs.scenarios), plan.best.runs, fresh)
        if held_share and len(scenario.arrivals) == len(whole.arrivals):
            reply.warnings.append("the later part has no request, so the holdout checks nothing")
        elif held_share:
            later = [
                holdout.on_the_rest(whole, scenario, each, interrupt)
                for each in filter(None, [best, current])
            ]
            replies.add_holdout(reply, *later)
    _add_supply(reply, supply)
    if request.traffic.HasField("start_time"):
        reply.start_time.CopyFrom(request.traffic.start_time)
    if request.HasField("max_standby"):
        reply.max_standby = request.max_standby
    return reply


def _read_scenario(
    traffic: pb.Traffic, message: pb.Cluster, nodes: PctNodes, interrupt: Interrupt
) -> tuple[Scenario, pb.PctSupply | None]:
    supply = None
    if message.HasField("pct"):
        pct_supply.check_demand(message.pct)
        with _tracer.start_as_current_span("pct.ask"):
            supply = pct_supply.supply_of(nodes.ask(), message.pct)
    cluster = read_cluster(message, supply.pods_per_node if supply else None)
    with _tracer.start_as_current_span("traffic.prepare") as span:
        scenario = requests.read_scenario(traffic, cluster, interrupt)
        span.set_attribute("request_count", len(scenario.arrivals))
    return scenario, supply


def _add_supply(reply: pb.Plan | pb.SimulateResponse, supply: pb.PctSupply | None) -> None:
    if supply:
        supply.needed_node_count = reply.peak_node_count
        reply.pct.CopyFrom(supply)
        reply.warnings.extend(pct_supply.warnings(supply))
