"""The optimizer's calls from request to reply, for the server and the command line alike."""

import contextvars
import io
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import replace
from typing import Any, TypeVar

from opentelemetry import metrics, trace

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.nodes import mix_of
from turboroom.optimizer.domain.plan import Plan
from turboroom.optimizer.fleet import plan_fleet, plan_pools, shared_traffic
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planner import make_plan
from turboroom.optimizer.service import fleets, replies, requests, scenario_file
from turboroom.optimizer.service.pct_nodes import ask_for_supply
from turboroom.optimizer.simulator import simulate_buffers
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.errors import Invalid
from turboroom.runtime.executors import Submit
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.traffic.messages import describe_traffic

PROGRESS_SECONDS = 0.1
NO_NODES = PctNodes()

Update = TypeVar("Update", pb.OptimizeResponse, pb.OptimizeFleetResponse)

_tracer = trace.get_tracer(__name__)
_simulations = metrics.get_meter(__name__).create_counter(
    "turboroom.simulations", unit="{simulation}", description="Pairs of buffers simulated"
)


def simulate(
    request: pb.SimulateRequest, interrupt: Interrupt, nodes: PctNodes = NO_NODES
) -> pb.SimulateResponse:
    detail = requests.read_detail(request)
    supply = ask_for_supply(request.cluster, nodes)
    traffic = describe_traffic(request.traffic, interrupt)
    capacity, settings, notices, *_ = requests.read_simulated_setup(
        request, mix_of(traffic), supply
    )
    sizing = requests.read_sizing(request, capacity)
    simulated = simulate_buffers(traffic, capacity, supply, sizing, detail, interrupt)
    _count_simulations(1, capacity)
    simulated = simulated._replace(notices=[*notices, *simulated.notices])
    return replies.simulate_response(simulated, capacity, supply, settings)


def optimize(
    request: pb.OptimizeRequest,
    interrupt: Interrupt,
    nodes: PctNodes = NO_NODES,
    submit: Submit | None = None,
) -> Generator[pb.OptimizeResponse, None, None]:
    """With `submit`, other workers size the candidates of a tuning."""

    def job(work: Work) -> pb.Plan:
        supply = ask_for_supply(request.cluster, nodes)
        traffic = describe_traffic(request.traffic, interrupt)
        question = requests.read_question(request, request.traffic.history, mix_of(traffic), supply)
        plan = make_plan(traffic, question, replace(work, submit=submit))
        _count_simulations(plan.simulation_count, question.capacity)
        reply = replies.plan_message(plan)
        _copy_pool(request.traffic, reply)
        return reply

    return _progress_then_plan(job, pb.OptimizeResponse, interrupt)


def optimize_fleet(
    request: pb.OptimizeFleetRequest, interrupt: Interrupt, nodes: PctNodes, submit: Submit
) -> Generator[pb.OptimizeFleetResponse, None, None]:
    def job(work: Work) -> pb.FleetPlan:
        supply = ask_for_supply(request.settings.cluster, nodes)
        workloads = fleets.read_workloads(request, supply, interrupt)
        if request.are_pools:
            fleet = plan_pools(workloads, submit, work)
        else:
            shared = shared_traffic(workloads, fleets.read_shared_traffic(request, interrupt))
            history = request.shared_traffic.history
            question = requests.read_question(request.settings, history, mix_of(shared), supply)
            fleet = plan_fleet(workloads, shared, question, submit, work)
            supply = question.supply
        for plan in (fleet.shared, *(plan for _, plan in fleet.workloads)):
            if isinstance(plan, Plan):
                _count_simulations(plan.simulation_count, plan.question.capacity)
        reply = fleets.fleet_message(fleet, supply)
        traffic_of = {each.name: each.traffic for each in request.workloads}
        for each in reply.workloads:
            if each.HasField("plan"):
                _copy_pool(traffic_of[each.name], each.plan)
        if reply.shared.HasField("plan"):
            _copy_pool(request.shared_traffic, reply.shared.plan)
        return reply

    return _progress_then_plan(job, pb.OptimizeFleetResponse, interrupt)


def read_traffic(
    request: pb.ReadTrafficRequest, interrupt: Interrupt, sent_bytes: int
) -> pb.ReadTrafficResponse:
    if scenario := scenario_file.uploaded(request.content):
        return _of_a_scenario(scenario, request, interrupt)

    from turboroom.traces.reader import read_trace  # DuckDB takes a while to load.

    scale = request.scale if request.HasField("scale") else None
    with _tracer.start_as_current_span("traffic.read"):
        content = io.BytesIO(request.content)
        return read_trace(
            content,
            request.options,
            interrupt,
            scale=scale,
            max_bytes=MAX_MESSAGE_BYTES,
            sent_bytes=sent_bytes,
        )


def _of_a_scenario(
    scenario: pb.Scenario, request: pb.ReadTrafficRequest, interrupt: Interrupt
) -> pb.ReadTrafficResponse:
    for field, _ in request.options.ListFields():
        message = f"options.{field.name} is for a trace, and this is a scenario"
        raise Invalid("INVALID_FIELD", message, option=field.name)
    reply = pb.ReadTrafficResponse(traffic=scenario.traffic, scenario=scenario)
    reply.scenario.ClearField("traffic")
    if request.HasField("scale"):
        reply.traffic.scale = request.scale
    reply.summary.format = "scenario"
    reply.summary.request_count = round(describe_traffic(reply.traffic, interrupt).request_count)
    return reply


def _progress_then_plan(
    job: Callable[[Work], Any], response: type[Update], interrupt: Interrupt
) -> Generator[Update, None, None]:
    """The job has its own thread, so that a slow reader cannot hold it up. Closing stops it."""
    fraction = 0.0

    def on_progress(reached: float) -> None:
        nonlocal fraction
        fraction = max(fraction, reached)

    with ThreadPoolExecutor(1, thread_name_prefix="search") as pool:
        try:
            running = pool.submit(contextvars.copy_context().run, job, Work(interrupt, on_progress))
            while not wait([running], PROGRESS_SECONDS).done:
                yield response(progress=pb.Progress(fraction=fraction))
        finally:
            interrupt.set()
    plan = running.result()
    yield response(progress=pb.Progress(fraction=1))
    yield response(plan=plan)


def _copy_pool(traffic: pb.Traffic, plan: pb.Plan) -> None:
    """Only an export reads it."""
    if traffic.history.HasField("pool"):
        plan.pool.CopyFrom(traffic.history.pool)
    if plan.changes and not plan.pool.images and all(each.image for each in traffic.kinds):
        names = (name for each in traffic.kinds for name in each.image.split())
        plan.pool.images.extend(dict.fromkeys(names))


def _count_simulations(count: int, capacity: Capacity) -> None:
    _simulations.add(count, {"dispatch": capacity.serving_rule.value})
