"""The optimizer's replies, errors and limits, through a real server."""

import grpc
import pytest

from support.checks import refused, slow_after
from support.plans import rows_of
from support.scenarios import ENDLESS_SEARCH, optimize_request, plan_of, simulate_request
from support.servers import channel_to, eventually
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.optimizer.service.servicer import optimizer_service

TEN_AT_ONCE = {"arrivals": {"timeMs": [0] * 10}, "podDuration": "10s", "window": "600s"}
ANY_TARGET = [{"percentile": 50, "maxLatency": "1s"}]


def test_a_simulation_in_detail(optimizer):
    request = simulate_request(
        traffic=TEN_AT_ONCE, buffers={"active": 2, "standby": 5}, maxTimelinePoints=10
    )
    reply = optimizer.Simulate(request)
    assert reply.requests_by_tier == pb.TierCounts(active=2, resumed=3, cold=5)
    bins = [(b.from_seconds, b.to_seconds, b.request_count) for b in reply.distribution]
    assert bins == [(1, 1, 2), (30, 30, 3), (60, 60, 5)]
    assert reply.cost_by_state.warm_pods == 5 * 300 / 600
    assert reply.cost_by_state.suspended_pods == pytest.approx(0.05 * 5 * 240 / 600)
    states = sum(value for _, value in reply.cost_by_state.ListFields())
    assert states == pytest.approx(reply.outcome.cost.total_pods)

    first, second, *rest = reply.timeline.points
    assert (reply.timeline.step.seconds, len(rest)) == (60, 8)
    assert (first.arrival_count, first.latency.p50_seconds, first.pods.resuming_pods) == (10, 30, 1)
    assert (second.start_seconds, second.HasField("latency")) == (60, False)
    assert (reply.cluster.idle_timeout.seconds, reply.window.seconds) == (300, 600)


def test_arrivals_in_any_order_keep_their_durations(optimizer):
    def outcome(times, durations):
        traffic = {"arrivals": {"timeMs": times, "durationMs": durations}, "window": "70s"}
        return optimizer.Simulate(simulate_request(traffic=traffic, buffers={"active": 1})).outcome

    assert outcome([9000, 0, 0], [1, 50_000, 2]) == outcome([0, 0, 9000], [50_000, 2, 1])
    assert outcome([9000, 0, 0], [1, 50_000, 2]) != outcome([0, 0, 9000], [2, 50_000, 1])


def test_a_plan_with_its_comparisons(optimizer):
    targets = [{"percentile": 20, "maxLatency": "1s"}, {"percentile": 99.9, "maxLatency": "30s"}]
    *progress, last = optimizer.Optimize(optimize_request(traffic=TEN_AT_ONCE, targets=targets))
    fractions, plan = [update.progress.fraction for update in progress], last.plan
    assert fractions == sorted(fractions)
    assert fractions[-1] == 1

    assert plan.best.buffers == pb.Buffers(active=2, standby=10)
    frontier = [(point.buffers.active, point.buffers.standby) for point in plan.frontier]
    assert frontier == [*((active, 10) for active in range(2, 10)), (10, 0)]
    assert [(result.latency_seconds, result.met) for result in plan.targets] == [(1, 1), (30, 1)]
    rows = rows_of(plan)
    assert (rows["no_buffer"].outcome.latency.p50_seconds, rows["no_buffer"].meets_targets) == (
        60,
        False,
    )
    assert rows["active_only"].outcome == plan.frontier[-1]
    assert plan.peak_request_count == 10

    other = simulate_request(traffic=TEN_AT_ONCE, cluster={"dispatch": "DISPATCH_FIRST_READY"})
    other.buffers.CopyFrom(plan.best.buffers)
    assert rows["other_dispatch"].outcome == optimizer.Simulate(other).outcome
    assert (rows["other_dispatch"].dispatch, plan.warnings) == (pb.DISPATCH_FIRST_READY, [])


def test_an_unreachable_target_says_what_is_reachable(optimizer):
    request = optimize_request(targets=[{"percentile": 99, "maxLatency": "0.5s"}])
    with refused("FAILED_PRECONDITION", "TARGET_UNREACHABLE", "P99 <= 500ms", "P99 is 1s"):
        plan_of(optimizer, request)


@pytest.mark.slow
def test_a_target_beyond_the_largest_buffers(optimizer):
    burst = {"length": "1s", "parts": [{"burst": {"count": 10_000_001}}]}
    targets = [{"percentile": 100, "maxLatency": "1s"}]
    with refused("FAILED_PRECONDITION", "TARGET_UNREACHABLE", "P100 is 60s", "10,000,000 active"):
        plan_of(optimizer, optimize_request(traffic={"patterns": burst}, targets=targets))


def part(**fields):
    return {"traffic": {"patterns": {"length": "3600s", "parts": [fields]}}}


@pytest.mark.parametrize(
    ("fields", "reason", "words"),
    [
        ({"traffic": {}}, "NO_REQUESTS", "give one of"),
        ({"traffic": {"arrivals": {}}}, "NO_REQUESTS", "no request"),
        ({"traffic": {"counts": {"interval": "1s", "counts": [0]}}}, "NO_REQUESTS", "no request"),
        (part(steady={}), "NO_REQUESTS", "no request"),
        ({"traffic": {"arrivals": {"timeMs": [3, -1]}}}, "INVALID_FIELD", "time_ms[1] is -1"),
        ({"traffic": {"arrivals": {"timeMs": [17 * 10**11]}}}, "INVALID_FIELD", "epoch"),
        (
            {"traffic": {"arrivals": {"timeMs": [1], "durationMs": [1, 2]}}},
            "INVALID_FIELD",
            "2 values",
        ),
        ({"traffic": TEN_AT_ONCE | {"window": "0s"}}, "INVALID_FIELD", "traffic.window"),
        ({"traffic": TEN_AT_ONCE | {"window": "400000000s"}}, "INVALID_FIELD", "10 years"),
        ({"traffic": {"counts": {"counts": [1]}}}, "INVALID_FIELD", "counts.interval"),
        (
            {"cluster": {"resumeLatency": "61s"}},
            "INVALID_FIELD",
            "at most cluster.scale_up_latency",
        ),
        (
            {"cluster": {"activeLatency": "31s", "resumeLatency": "30s"}},
            "INVALID_FIELD",
            "cluster.active_latency is '31s'",
        ),
        ({"cluster": {"activeLatency": "0.0005s"}}, "INVALID_FIELD", "whole milliseconds"),
        ({"cluster": {"activeLatency": "-1s"}}, "INVALID_FIELD", "'-1s'"),
        ({"cluster": {"idleTimeout": "0s"}}, "INVALID_FIELD", "above 0"),
        ({"cluster": {"standbyCost": "NaN"}}, "INVALID_FIELD", "cluster.standby_cost is nan"),
        ({"cluster": {"dispatch": 9}}, "INVALID_FIELD", "cluster.dispatch is 9"),
        ({"buffers": {"active": -1}}, "INVALID_FIELD", "buffers.active is -1"),
        ({"buffers": {"standby": 10_000_001}}, "INVALID_FIELD", "10,000,000"),
        ({"maxTimelinePoints": 2001}, "INVALID_FIELD", "max_timeline_points"),
        (part(), "INVALID_FIELD", "parts[0]: give one of"),
        (part(steady={"ratePerSecond": "Infinity"}), "INVALID_FIELD", "steady.rate_per_second"),
        (part(burst={"count": 1}, start="3600s"), "INVALID_FIELD", "parts[0].start"),
        (part(wave={"minRatePerSecond": 2, "maxRatePerSecond": 1}), "INVALID_FIELD", "max_rate"),
        (part(steady={"ratePerSecond": 10**9}), "LIMIT_EXCEEDED", "50,000,000"),
        (part(burst={"count": 10**7, "every": "0.001s"}), "LIMIT_EXCEEDED", "50,000,000"),
        (
            {"traffic": {"counts": {"interval": "1s", "counts": [50_000_000] * 999}}},
            "LIMIT_EXCEEDED",
            "50,000,000",
        ),
    ],
)
def test_a_bad_request_names_its_field(optimizer, fields, reason, words):
    with refused("INVALID_ARGUMENT", reason, words):
        optimizer.Simulate(simulate_request(**fields))


@pytest.mark.parametrize(
    ("targets", "words"),
    [
        ([], "targets: give 1 to 16"),
        ([{"percentile": 0, "maxLatency": "1s"}], "targets[0].percentile"),
        ([*ANY_TARGET, {"percentile": 100.1, "maxLatency": "1s"}], "targets[1].percentile"),
        ([{"percentile": 50}], "targets[0].max_latency"),
    ],
)
def test_a_bad_target_is_named(optimizer, targets, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        plan_of(optimizer, optimize_request(targets=targets))


def test_a_full_grid_has_a_limit(optimizer):
    request = optimize_request(**part(burst={"count": 5001}), targets=ANY_TARGET, fullGrid=True)
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "full_grid", "5,000"):
        plan_of(optimizer, request)


@pytest.mark.parametrize("ending", slow_after(1, ["cancel", "deadline"]))
def test_a_busy_server_refuses_searches_until_the_caller_leaves(ending):
    small = optimize_request(targets=ANY_TARGET)

    def admitted():
        try:
            return plan_of(optimizer, small).HasField("best")
        except grpc.RpcError:
            return False

    with channel_to(optimizer_service(max_jobs=1)) as channel:
        optimizer = OptimizerServiceStub(channel)
        timeout = 3 if ending == "deadline" else None
        search = optimizer.Optimize(optimize_request(**ENDLESS_SEARCH), timeout=timeout)
        next(search)
        with refused("RESOURCE_EXHAUSTED", "TOO_MANY_JOBS", "1 searches"):
            plan_of(optimizer, small)
        assert optimizer.Simulate(simulate_request()).outcome.request_count == 1
        if ending == "cancel":
            search.cancel()
        eventually(admitted)
