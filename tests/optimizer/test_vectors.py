"""Right answers from outside the project's code, through a real server."""

import pytest

from support import exports
from support.checks import assert_outcome, public_trace, vectors
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.models.scenarios import scenario_of
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.service.capacities import read_stated_capacity
from turboroom.optimizer.service.policies import read_policy
from turboroom.traffic.messages import describe_traffic

P90_AND_P99 = [{"percentile": 90, "maxLatency": "1s"}, {"percentile": 99, "maxLatency": "30s"}]


@pytest.mark.parametrize("case", vectors("simulate"))
def test_simulate_vector(optimizer, case):
    assert_outcome(optimizer.Simulate(simulate_request(**case["request"])).outcome, case["outcome"])


@pytest.mark.parametrize("case", vectors("policies"))
def test_policy_vector(optimizer, case):
    request = simulate_request(**case["request"])
    _, active, standby = map(max, zip(*case["steps"], strict=True))
    most = {"buffers": {"active": active, "standby": standby}}
    assert_outcome(optimizer.Simulate(request).outcome, case["outcome"] | most)

    pool = read_stated_capacity(request.cluster)
    scenario = scenario_of(describe_traffic(request.traffic, Interrupt()), pool, Interrupt())
    steps = steps_in(scenario, read_policy(request.policy, "policy", pool))
    assert steps.rows.tolist() == case["steps"]


@pytest.mark.parametrize("full_grid", [False, True])
@pytest.mark.parametrize("case", vectors("optimize"))
def test_optimize_vector(optimizer, case, full_grid):
    plan = plan_of(optimizer, optimize_request(**case["request"], fullGrid=full_grid))
    assert_outcome(plan.best, case["best"])


def test_googles_sizing_example(optimizer):
    request = optimize_request(
        traffic={"patterns": {"length": "3600s", "parts": [{"steady": {"ratePerSecond": 2}}]}},
        cluster={"resumeLatency": "30s", "scaleUpLatency": "90s"},
        targets=[{"percentile": 100, "maxLatency": "1s"}],
    )
    best = plan_of(optimizer, request).best.buffers
    assert (best.active, best.standby) == (60, 120)


def azure_plan(optimizer, dispatch):
    times = exports.times(exports.read(public_trace("azure-llm-2023-code.csv").read_bytes()))
    request = optimize_request(
        traffic={"arrivals": {"timeMs": times}}, cluster={"dispatch": dispatch}, targets=P90_AND_P99
    )
    return plan_of(optimizer, request)


def summary(outcome):
    return outcome.buffers.active, outcome.buffers.standby, round(outcome.cost.overhead_pods, 2)


def test_the_azure_trace_when_tiered(optimizer):
    plan = azure_plan(optimizer, "DISPATCH_TIERED")
    assert summary(plan.best) == (34, 637, 458.63)
    rows = {row.name: row.comparison for row in [*plan.alternatives, *plan.stresses]}
    assert summary(rows["active_only"].outcome) == (653, 0, 657.01)
    assert round(rows["other_dispatch"].outcome.latency.p90_seconds) == 10


def test_the_azure_trace_when_first_ready(optimizer):
    assert summary(azure_plan(optimizer, "DISPATCH_FIRST_READY").best) == (120, 434, 475.36)
