"""The optimizer's calls from request to reply, for the server and the command line alike."""

import contextvars
import io
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace

from opentelemetry import metrics, trace

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer import replies, requests
from turboroom.optimizer.assessment import assess
from turboroom.optimizer.model import Scenario
from turboroom.optimizer.plan import make_plan
from turboroom.optimizer.report import report
from turboroom.optimizer.search import OnProgress
from turboroom.runtime.client import MAX_MESSAGE_BYTES

PROGRESS_SECONDS = 0.1

_tracer = trace.get_tracer(__name__)
_simulations = metrics.get_meter(__name__).create_counter(
    "turboroom.simulations", unit="{simulation}", description="Pairs of buffers simulated"
)


def simulate(request: pb.SimulateRequest, interrupt: Interrupt) -> pb.SimulateResponse:
    buffers = requests.read_buffers(request.buffers)
    points = requests.read_timeline_points(request)
    scenario = _read_scenario(request.traffic, request.cluster, interrupt)
    with _tracer.start_as_current_span("simulation", attributes=buffers._asdict()):
        result = report(scenario, buffers, points, interrupt)
    _simulations.add(1, {"dispatch": scenario.cluster.dispatch.value})
    return replies.simulate_response(scenario, result)


def optimize(
    request: pb.OptimizeRequest, interrupt: Interrupt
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
                contextvars.copy_context().run, _plan, request, interrupt, on_progress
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


def _plan(request: pb.OptimizeRequest, interrupt: Interrupt, on_progress: OnProgress) -> pb.Plan:
    targets = requests.read_targets(request.targets)
    bounds, price = requests.read_bounds(request), requests.read_price(request)
    has_current = request.HasField("current")
    current = requests.read_buffers(request.current, "current") if has_current else None
    scenario = _read_scenario(request.traffic, request.cluster, interrupt)
    scenario = replace(scenario, targets=targets, bounds=bounds)

    plan = make_plan(scenario, request.full_grid, interrupt, on_progress)
    with _tracer.start_as_current_span("search.compare"):
        assessment = assess(scenario, plan.best.outcome.buffers, current, plan.peak, interrupt)
    _simulations.add(plan.simulation_count, {"dispatch": scenario.cluster.dispatch.value})

    reply = replies.plan_message(scenario, plan, assessment, price)
    if request.traffic.HasField("start_time"):
        reply.start_time.CopyFrom(request.traffic.start_time)
    if request.HasField("max_standby"):
        reply.max_standby = request.max_standby
    return reply


def _read_scenario(traffic: pb.Traffic, cluster: pb.Cluster, interrupt: Interrupt) -> Scenario:
    with _tracer.start_as_current_span("traffic.prepare") as span:
        scenario = requests.read_scenario(traffic, cluster, interrupt)
        span.set_attribute("request_count", len(scenario.arrivals))
        return scenario
