"""The pool model beside its baselines, and its memory. Calls go to a server in another process.

The week has 300,000 requests at random times, and 200 bursts of 1,000 that last 5, 30 or 120 s.
The scalar baseline traces the same frontier on one thread, a candidate at a time. The search owes
its speed to these shortcuts, none of which changes the result:

- Up to 16 candidates run side by side in vector lanes, which count in integers; see lanes.pyx.
- Latency is simulated on an excerpt, since a request can be late only if `active` others came
  within one scale-up before it. Traffic that is always near its peak has no excerpt.
- The time that standby pods spend suspended does not depend on the active buffer, so it is
  computed once for each standby size.
- More active pods never make a request slower, so one result settles other active sizes.
- Removing one active pod saves at most the cost of one pod, which rules out gaps in a frontier.
- A pass stops once all of its candidates have too many late requests.

Most rounds have 32 candidates, whatever the machine, so a frontier of a few hundred points gains
little from more than four cores. Where the lanes' rings would take over half a GiB on one thread,
the search uses the scalar kernel.
"""

import contextlib
from dataclasses import replace

import numpy as np
from benchmarks.baselines import SimpyTiered, scalar_contour
from benchmarks.report import memory_bytes, print_machine, quickest, row, timed

from support.scenarios import optimize_request, plan_of, simulate_request
from support.servers import Daemon
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models.pool.simulation import simulate_pods
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.service.capacities import read_stated_capacity
from turboroom.optimizer.service.targets import read_targets
from turboroom.traffic.messages import describe_traffic

WEEK_MS = 7 * 86_400_000
RULES = {"tiered": "DISPATCH_TIERED", "first-ready": "DISPATCH_FIRST_READY"}
TARGETS = [{"percentile": 90, "maxLatency": "1s"}, {"percentile": 99, "maxLatency": "30s"}]


def weeks(count):
    """The same week again and again, so that the peak stays the same."""
    random = np.random.default_rng(1)
    parts = [random.integers(0, WEEK_MS, 300_000)]
    for _ in range(200):
        start, span = random.integers(0, WEEK_MS - 120_000), random.choice([5_000, 30_000, 120_000])
        parts.append(start + random.integers(0, span, 1000))
    week = np.sort(np.concatenate(parts))
    return np.concatenate([week + index * WEEK_MS for index in range(count)])


def with_times(request, times):
    request.traffic.arrivals.time_ms[:] = times.tolist()
    return request


def search(times, rule):
    return with_times(optimize_request(cluster={"dispatch": RULES[rule]}, targets=TARGETS), times)


def scenario_in(request):
    traffic = describe_traffic(request.traffic, Interrupt())
    return scenario_of(traffic, read_stated_capacity(request.cluster), Interrupt())


@contextlib.contextmanager
def server(**env):
    with Daemon("optimizer", "serve", env=env) as daemon, daemon.channel() as channel:
        yield OptimizerServiceStub(channel), daemon.process.pid


def against_the_scalar_kernel(rule):
    request = search(weeks(1), rule)
    scenario = replace(scenario_in(request), targets=read_targets(request.targets))
    with server() as (optimizer, _):
        seconds, plan = quickest(lambda: plan_of(optimizer, request), 9)
    with server(TURBOROOM_NO_AVX2="1") as (optimizer, _):
        portable_seconds, portable_plan = quickest(lambda: plan_of(optimizer, request), 3)
    baseline, (frontier, count) = timed(lambda: scalar_contour(scenario, plan.peak_request_count))
    assert portable_plan == plan
    found = [((o.buffers.active, o.buffers.standby), o.cost.total_pods) for o in plan.frontier]
    assert found == [(outcome.buffers, outcome.total_pods) for outcome in frontier]

    row(f"Optimize, {rule}, {len(frontier)} frontier points", f"{seconds:.3f} s")
    row(f"  scalar baseline, {count} simulations", f"{baseline:.1f} s, {baseline / seconds:.0f}x")
    row("  without AVX2", f"{portable_seconds:.3f} s, {baseline / portable_seconds:.0f}x")


def against_simpy():
    times, buffers = weeks(1), Buffers(527, 994)
    part = times[:50_000]
    request = with_times(simulate_request(buffers=buffers._asdict()), part)
    scenario = scenario_in(request)
    baseline, model = quickest(lambda: SimpyTiered(scenario, buffers), 3)
    with server() as (optimizer, _):
        outcome = optimizer.Simulate(request).outcome
        assert outcome.latency.mean_seconds == sum(model.latencies) / len(part) / 1000
        assert abs(outcome.cost.total_pods - model.total_pods) < 1e-9
        with_times(request, times)
        seconds, _ = quickest(lambda: optimizer.Simulate(request), 15)
    scenario = scenario_in(request)
    kernel, _ = quickest(lambda: simulate_pods(scenario, buffers, Interrupt()), 15)
    simpy_ns, rpc_ns, kernel_ns = (
        1e9 * baseline / len(part),
        *(1e9 * s / len(times) for s in (seconds, kernel)),
    )
    row("SimPy, a request", f"{simpy_ns:,.0f} ns")
    row("  the Simulate call, with its timeline", f"{rpc_ns:.0f} ns, {simpy_ns / rpc_ns:.0f}x")
    row("  the simulation alone", f"{kernel_ns:.0f} ns, {simpy_ns / kernel_ns:.0f}x")


def memory(rule):
    """How much the server grows up to its peak."""
    times = weeks(20)
    request = search(times, rule)
    with server() as (optimizer, pid):
        idle = memory_bytes(pid, "VmRSS")
        seconds, _ = timed(lambda: plan_of(optimizer, request))
        grown = (memory_bytes(pid, "VmHWM") - idle) / len(times)
    row(f"10 million requests, {rule}", f"{seconds:.1f} s, {grown:.0f} bytes a request")


def random_delays():
    request = search(weeks(1), "first-ready")
    request.cluster.resume_latency_max.seconds = 35
    request.cluster.scale_up_latency_max.seconds = 120
    with server() as (optimizer, _):
        seconds, plan = quickest(lambda: plan_of(optimizer, request), 3)
        request.full_grid = True
        whole = plan_of(optimizer, request)
    excess = plan.best.cost.total_pods / whole.best.cost.total_pods - 1
    row(f"Optimize, random delays, {plan.simulation_count} simulations", f"{seconds:.2f} s")
    row(f"  against the full grid, {whole.simulation_count:,} simulations", f"{excess:.3%} dearer")


if __name__ == "__main__":
    print_machine()
    for measure in (against_the_scalar_kernel, memory):
        for name in RULES:
            measure(name)
    against_simpy()
    random_delays()
