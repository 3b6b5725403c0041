"""The optimizer's figures. Calls go to a real server in another process."""

import contextlib
import os
import re
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np
from benchmarks.baselines import SimpyTiered, scalar_contour
from benchmarks.report import memory_bytes, print_machine, quickest, row, timed
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support.scenarios import optimize_request, plan_of, simulate_request
from support.servers import Daemon, turboroom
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


def weeks(count, bursts=200, burst_size=1000):
    """The same week again and again, so that the peak stays the same."""
    random = np.random.default_rng(1)
    parts = [random.integers(0, WEEK_MS, 300_000)]
    for _ in range(bursts):
        start, span = random.integers(0, WEEK_MS - 120_000), random.choice([5_000, 30_000, 120_000])
        parts.append(start + random.integers(0, span, burst_size))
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
        yield OptimizerServiceStub(channel), daemon.process.pid, channel


def against_the_scalar_kernel(rule):
    request = search(weeks(1), rule)
    scenario = replace(scenario_in(request), targets=read_targets(request.targets))
    with server() as (optimizer, _, _):
        seconds, plan = quickest(lambda: plan_of(optimizer, request), 9)
        longer = search(weeks(10), rule)
        longer_seconds, _ = quickest(lambda: plan_of(optimizer, longer), 3)
    with server(TURBOROOM_NO_AVX2="1") as (optimizer, _, _):
        portable_seconds, portable_plan = quickest(lambda: plan_of(optimizer, request), 3)
    baseline, (frontier, count) = timed(lambda: scalar_contour(scenario, plan.peak_request_count))
    assert portable_plan == plan
    found = [((o.buffers.active, o.buffers.standby), o.cost.total_pods) for o in plan.frontier]
    assert found == [(outcome.buffers, outcome.total_pods) for outcome in frontier]

    row(f"Optimize, {rule}, {len(frontier)} frontier points", f"{seconds:.3f} s")
    row(f"  scalar baseline, {count} simulations", f"{baseline:.1f} s, {baseline / seconds:.0f}x")
    row("  without AVX2", f"{portable_seconds:.3f} s, {baseline / portable_seconds:.0f}x")
    row("  ten weeks", f"{longer_seconds:.2f} s, {longer_seconds / seconds:.1f}x the time")


def against_simpy():
    times, buffers = weeks(1), Buffers(527, 994)
    part = times[:50_000]
    request = with_times(simulate_request(buffers=buffers._asdict()), part)
    scenario = scenario_in(request)
    baseline, model = quickest(lambda: SimpyTiered(scenario, buffers), 3)
    with server() as (optimizer, _, _):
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


def memory_and_cancelling(rule):
    times = weeks(20)
    request = search(times, rule)
    with server() as (optimizer, pid, channel):
        idle = memory_bytes(pid, "VmRSS")
        seconds, _ = timed(lambda: plan_of(optimizer, request))
        grown = (memory_bytes(pid, "VmHWM") - idle) / len(times)
        row(f"10 million requests, {rule}", f"{seconds:.1f} s, {grown:.0f} bytes a request")

        health, small = health_pb2_grpc.HealthStub(channel), simulate_request()
        stops, checks, simulations = [], [], []
        for share in (0, 0.02, 0.05, 0.1, 0.2, 0.4, 0.6, 0.7):
            call = optimizer.Optimize(request)
            next(call)
            until = time.monotonic() + share * seconds
            while time.monotonic() < until:
                checks.append(timed(lambda: health.Check(health_pb2.HealthCheckRequest()))[0])
                simulations.append(timed(lambda: optimizer.Simulate(small))[0])
                time.sleep(0.02)
            call.cancel()
            stops.append(seconds_until_idle(pid))
        row("  from cancelling to idle cores, worst of 8", f"{max(stops) * 1000:.0f} ms")
        for name, waits in (("a health check", checks), ("a small Simulate", simulations)):
            middle, worst = np.median(waits) * 1000, max(waits) * 1000
            row(f"  {name} meanwhile, median and worst", f"{middle:.0f} ms, {worst:.0f} ms")


def seconds_until_idle(pid):
    def cpu_ticks():
        fields = re.sub(r".*\) ", "", Path(f"/proc/{pid}/stat").read_text()).split()
        return int(fields[11]) + int(fields[12])

    started = last_busy = time.monotonic()
    ticks = cpu_ticks()
    while time.monotonic() - last_busy < 10 / os.sysconf("SC_CLK_TCK"):
        time.sleep(0.002)
        if (now := cpu_ticks()) != ticks:
            ticks, last_busy = now, time.monotonic()
    return last_busy - started


def a_high_peak(rule):
    request = search(weeks(1, bursts=10, burst_size=100_000), rule)
    with server() as (optimizer, _, _):
        seconds, plan = timed(lambda: plan_of(optimizer, request))
    row(f"A peak of {plan.peak_request_count:,} a minute, {rule}", f"{seconds:.1f} s")


def random_delays():
    request = search(weeks(1), "first-ready")
    request.cluster.resume_latency_max.seconds = 35
    request.cluster.scale_up_latency_max.seconds = 120
    with server() as (optimizer, _, _):
        seconds, plan = quickest(lambda: plan_of(optimizer, request), 3)
        request.full_grid = True
        whole = plan_of(optimizer, request)
    excess = plan.best.cost.total_pods / whole.best.cost.total_pods - 1
    row(f"Optimize, random delays, {plan.simulation_count} simulations", f"{seconds:.2f} s")
    row(f"  against the full grid, {whole.simulation_count:,} simulations", f"{excess:.3%} dearer")


def a_fleet():
    random = np.random.default_rng(1)
    with tempfile.TemporaryDirectory() as folder:
        with (path := Path(folder, "fleet.csv")).open("w") as file:
            file.write("app,time_ms\n")
            for app in range(1000):
                starts = np.repeat(random.integers(0, WEEK_MS, 10), 100)
                times = [
                    *random.integers(0, WEEK_MS, 1000),
                    *starts + random.integers(0, 60_000, 1000),
                ]
                file.writelines(f"app-{app},{time}\n" for time in times)
        targets = ("--p90", "1s", "--p99", "30s")
        seconds, result = timed(lambda: turboroom("optimize", path, "--group-by", "app", *targets))
    assert result.returncode == 0, result.stderr
    row("A fleet of 1,000 workloads of 2,000 requests", f"{seconds:.1f} s")


if __name__ == "__main__":
    print_machine()
    for measure in (against_the_scalar_kernel, memory_and_cancelling, a_high_peak):
        for name in RULES:
            measure(name)
    against_simpy()
    random_delays()
    a_fleet()
    row("turboroom --help", f"{quickest(lambda: turboroom('--help', check=True), 9)[0]:.2f} s")
