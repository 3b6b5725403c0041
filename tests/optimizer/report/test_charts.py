"""Where the money goes, lateness by size, and cost against latency."""

import numpy as np
import pytest
from google.protobuf.json_format import ParseDict

from support.checks import ROOT, slow_after
from support.commands import planned
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

EXAMPLE = ROOT / "examples/history.jsonl.gz"
CASES = ROOT / "tests/cases/verdicts"


def section_of(plan, name):
    return next(each for each in plan.report.details if each.name == name)


def pod_seconds(plan, group):
    """By use."""
    return {
        each.name: float(np.diff(each.x) @ each.y[:-1])
        for each in section_of(plan, "spending").chart.series
        if each.group == group
    }


@pytest.fixture
def one_pod(optimizer):
    """It comes after 100 s and serves for 200 s. A node holds 4, and takes 60 s to boot."""

    def plan(cluster, limit="300s", **more):
        usual = {"activeLatency": "0s", "scaleUpLatency": "60s", "scaleUpLatencyMax": "60s"}
        request = {
            "traffic": {"arrivals": {"timeMs": [100_000]}, "podDuration": "200s"}
            | {"window": "1200s"},
            "cluster": usual | {"nodes": {"podsPerNode": 4, "scaleDownDelay": "300s"}} | cluster,
            "targets": [{"percentile": 100, "maxLatency": limit}],
            "maxStandby": 0,
        }
        *_, last = optimizer.Optimize(ParseDict(request | more, pb.OptimizeRequest()))
        return last.plan

    return plan


@pytest.mark.parametrize(("autoscaler", "unseen"), [("CLUSTER_AUTOSCALER", 100), ("KARPENTER", 0)])
def test_a_node_boots_is_partly_filled_and_then_waits_to_be_removed(one_pod, autoscaler, unseen):
    """The Cluster Autoscaler looks at a node that it could not remove only after five minutes."""
    found = pod_seconds(one_pod({"autoscaler": f"AUTOSCALER_{autoscaler}"}), "Plan")
    assert (
        300 <= found.pop("empty") / 4 - unseen <= 345
    )  # The delay, a loop or two, and the removal.
    expected = {"working": 200, "buffer": 0, "stranded": 3 * 200, "booting": 4 * 60}
    assert found == pytest.approx(expected, abs=12)


@pytest.mark.parametrize("autoscaler", ["CLUSTER_AUTOSCALER", "KARPENTER"])
@pytest.mark.parametrize("kind", ["BALLOON", "CAPACITY_BUFFER"])
def test_a_node_that_holds_the_buffer_is_not_empty(one_pod, autoscaler, kind):
    cluster = {"autoscaler": f"AUTOSCALER_{autoscaler}", "bufferKind": f"BUFFER_KIND_{kind}"}
    plan = one_pod(cluster, limit="5s")
    assert plan.best.buffers.active == 1
    expected = {"working": 200, "buffer": 1200, "stranded": 3400, "booting": 0, "empty": 0}
    assert pod_seconds(plan, "Plan") == pytest.approx(expected, abs=3)


def test_a_pool_has_no_nodes_to_pay_for(one_pod):
    plan = one_pod({"nodes": None}, current={"active": 2})
    assert pod_seconds(plan, "Plan") == pytest.approx({"working": 260, "buffer": 0, "booting": 0})
    assert pod_seconds(plan, "Today") == pytest.approx(
        {"working": 200, "buffer": 2 * 1200 - 60, "booting": 60}, abs=1
    )


@pytest.mark.parametrize(
    ("path", "flags"),
    slow_after(
        1,
        [
            (EXAMPLE, "--p95 10s --price 0.04"),
            (EXAMPLE, "--p95 40s --autoscaler gke --current 8,16"),
            (CASES / "four-sizes.jsonl.gz", "--p95 15s --autoscaler karpenter"),
        ],
    ),
)
def test_the_uses_add_up_to_the_costs_of_the_report(path, flags):
    plan = planned(path, *flags.split(), "--replicates", 5)
    table = section_of(plan, "spending").table
    costs = {row.name: float(row.cells[-1].replace(",", "")) for row in plan.report.table.rows}
    for column, (group, name) in enumerate({"Today": "current", "Plan": "best"}.items(), 1):
        in_table = sum(float(row.cells[column].replace(",", "")) for row in table.rows)
        in_chart = sum(pod_seconds(plan, group).values()) / (plan.window.ToMilliseconds() / 1000)
        assert (in_table, in_chart) == pytest.approx((costs[name],) * 2, rel=0.01)


@pytest.mark.slow
def test_each_size_has_its_lateness_today_and_with_the_plan():
    plan = planned(CASES / "four-sizes.jsonl.gz", "--p95", "15s", "--replicates", 5)
    today, best = section_of(plan, "sizes").chart.series
    assert [*best.y] == [each.late_share for each in plan.sizes]
    counts = [each.request_count for each in plan.sizes]
    late_today = float(plan.report.table.rows[0].cells[-2].rstrip("%")) / 100
    assert np.average(today.y, weights=counts) == pytest.approx(late_today, abs=0.006)


def test_today_and_the_plan_are_points_by_the_tightest_target():
    plan = planned(EXAMPLE, "--p99", "100s", "--p95", "40s", "--replicates", 5)
    chart = section_of(plan, "alternatives").chart
    points = {each.name: (*each.x, *each.y) for each in chart.series}
    today = next(each for each in plan.alternatives if each.name == "current").comparison.outcome
    assert (chart.x_title, points["limit"]) == ("P95 (s)", (40,))
    for name, outcome in ("best", plan.best), ("current", today):
        assert points[name] == (outcome.latency.p95_seconds, outcome.cost.total_cpus)
