"""The cluster model through a real server: its rules one by one, and the recordings."""

import pytest

from support import recordings
from support.checks import refused
from support.scenarios import (
    optimize_request,
    plan_of,
    simulate_request,
)
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

CA, GKE, KARPENTER = (f"AUTOSCALER_{name}" for name in ("CLUSTER_AUTOSCALER", "GKE", "KARPENTER"))


def test_the_model_is_near_the_recordings():
    misses = [
        recordings.beyond_bounds(each, recordings.recorded(each), recordings.modelled(each))
        for each in recordings.folders()
    ]
    assert len(misses) == 15
    assert recordings.are_few(misses), misses


def run(optimizer, system, times, life="60s", buffers=None, traffic=None, **cluster):
    return optimizer.Simulate(
        simulate_request(
            traffic={"arrivals": {"timeMs": times}, "podDuration": life, "window": "3600s"}
            | (traffic or {}),
            cluster={"autoscaler": system, "scaleUpLatency": "60s", "activeLatency": "0s"}
            | cluster,
            buffers=buffers or {},
        )
    )


@pytest.mark.parametrize(
    ("system", "least", "most"), [(CA, 70, 70), (GKE, 60, 60), (KARPENTER, 61, 61)]
)
def test_how_long_a_lone_pod_waits_for_its_order(optimizer, system, least, most):
    waits = [run(optimizer, system, [0], seed=s).outcome.latency.max_seconds for s in range(40)]
    assert least <= min(waits) <= least + 1
    assert most - 1 <= max(waits) <= most


def test_karpenter_s_batch_ends_after_ten_seconds(optimizer):
    found = run(optimizer, KARPENTER, [*range(0, 20_000, 500)], nodes={"podsPerNode": 100})
    assert found.outcome.latency.max_seconds == 70


@pytest.mark.parametrize(("system", "stays"), [(CA, (904, 904)), (KARPENTER, (25, 36))])
def test_how_long_an_empty_node_stays(optimizer, system, stays):
    """The Cluster Autoscaler sees the pod on it, and so does not look again for five minutes."""
    found = run(optimizer, system, [0], "1s")
    empty_seconds = (found.cost_by_state.free_pods * 3600 - 7) / 8
    assert stays[0] <= round(empty_seconds, 3) <= stays[1]


def test_a_newcomer_passes_a_pod_that_has_failed_more_often(optimizer):
    """Room comes at 1, 2, 3, 4 and 6 s. By then the pod of time 0 is in a backoff of 8 s."""
    arrivals = {"timeMs": [0, 0, 0, 0, 0, 5000], "durationMs": [500_000] * 6}
    traffic = {"arrivals": arrivals, "runningMs": [1000, 2000, 3000, 4000, 6000]}
    found = run(optimizer, GKE, [], traffic=traffic, nodes={"podsPerNode": 5})
    waits = [each.from_seconds for each in found.distribution for _ in range(each.request_count)]
    assert waits == [1, 1, 2, 3, 4, 60]


def test_pods_that_were_already_running_hold_their_room(optimizer):
    def wait(running):
        found = run(optimizer, GKE, [0], "0s", traffic={"runningMs": running})
        return found.outcome.latency.max_seconds, found.outcome.cost.serving_pods * 3600

    assert wait([20_000] * 7) == pytest.approx((0, 140))
    assert wait([20_000] * 8) == pytest.approx((20, 160))


def of_kinds(optimizer, times, *kinds, **cluster):
    """One pod of each kind, on a single node of 4 CPUs."""
    arrivals = {"timeMs": times, "kind": [*range(len(kinds))]}
    nodes = {"types": [{"name": "a", "room": {"cpu": "4"}}], "limit": {"nodes": "1"}}
    traffic = {"arrivals": arrivals, "kinds": kinds}
    return run(optimizer, KARPENTER, [], "600s", traffic=traffic, nodes=nodes, **cluster)


WHOLE = {"requests": {"cpu": "4"}}


def test_a_background_pod_takes_room_but_is_no_request(optimizer):
    found = of_kinds(optimizer, [0, 100_000], WHOLE | {"background": True}, WHOLE).outcome
    assert (found.request_count, found.latency.max_seconds) == (1, 661 - 100)


def test_a_pod_preempts_one_of_a_lower_priority(optimizer):
    low = WHOLE | {"background": True}
    found = of_kinds(optimizer, [0, 100_000], low, WHOLE | {"priority": 1}).outcome
    assert (found.latency.max_seconds, found.eviction_count) == (0, 1)


def test_each_image_is_pulled_once_and_each_kind_has_its_own_start(optimizer):
    one = {"requests": {"cpu": "1"}, "image": "a"}
    kinds = one, one | {"extraStart": "7s"}, one | {"image": "b", "pullTime": "20s"}
    found = of_kinds(optimizer, [0, 200_000, 200_000], *kinds, pullTime="30s").outcome.latency
    assert 3 * found.mean_seconds == pytest.approx((61 + 30) + 7 + 20)


def test_the_timeline_of_mixed_sizes_adds_up_to_the_cost(optimizer):
    found = of_kinds(optimizer, [0, 1000], {"requests": {"cpu": "1"}}, {"requests": {"cpu": "3"}})
    points = found.timeline.points
    mean = sum(value for each in points for _, value in each.pods.ListFields()) / len(points)
    assert mean == pytest.approx(found.outcome.cost.total_pods, rel=0.01)
    assert found.outcome.cost.total_cpus == pytest.approx(2 * found.outcome.cost.total_pods)


def test_gke_counts_free_room_warm_standby_and_suspended_nodes_apart(optimizer):
    found = run(optimizer, GKE, [0, 0, 100_000] * 5, "600s", {"standby": 16}, resumeLatency="30s")
    tiers, cost = found.requests_by_tier, found.cost_by_state
    assert (tiers.resumed, tiers.active, found.outcome.latency.max_seconds) == (10, 5, 30)
    # The two nodes that refill the tier are warm for the idle timeout, and then suspended.
    assert cost.warm_pods == pytest.approx(16 * 300 / 3600)
    assert cost.suspended_pods == pytest.approx(0.05 * 16 * (3600 - 360) / 3600)
    assert (cost.active_pods, cost.free_pods > 0) == (0, True)
    assert sum(v for _, v in cost.ListFields()) == pytest.approx(found.outcome.cost.total_pods)


def test_packing_and_eviction_let_nodes_go(optimizer):
    times = [0] * 64 + [*range(200_000, 3_000_000, 20_000)]

    def cost(**cluster):
        return run(optimizer, CA, times, "200s", **cluster).outcome.cost.total_pods

    assert max(cost(placement="PLACEMENT_PACK"), cost(evictable=True)) < 0.75 * cost()


def test_reuse_absorbs_steady_churn(optimizer):
    patterns = {"length": "3600s", "parts": [{"steady": {"ratePerSecond": 1}}]}
    traffic = {"patterns": patterns, "podDuration": "20s"}
    found = [
        optimizer.Simulate(simulate_request(traffic=traffic, cluster=cluster))
        for cluster in ({}, {"autoscaler": CA})
    ]
    assert [each.outcome.latency.p90_seconds for each in found] == [60, 1]


def test_the_preset_fills_in_what_is_unset(optimizer):
    cluster = {"preset": "PRESET_GKE", "scaleUpLatency": "150s", "nodes": {"podsPerNode": 4}}
    used = optimizer.Simulate(simulate_request(cluster=cluster)).cluster
    times = used.resume_latency_max, used.scale_up_latency_max, used.nodes.scale_down_delay
    assert [each.seconds for each in times] == [35, 150, 600]
    assert (used.autoscaler, used.nodes.pods_per_node) == (pb.AUTOSCALER_GKE, 4)


def test_the_autoscaler_s_defaults_replace_a_preset_s(optimizer):
    cluster = {"preset": "PRESET_GKE", "autoscaler": KARPENTER}
    found = optimizer.Simulate(simulate_request(cluster=cluster))
    used = found.cluster
    assert (used.nodes.scale_down_delay.seconds, used.scale_up_latency_max.seconds) == (0, 120)
    assert (used.buffer_kind, used.placement) == (pb.BUFFER_KIND_BALLOON, pb.PLACEMENT_SPREAD)
    assert "NEVER_COMPARED" not in {each.reason for each in found.notices}
    again = simulate_request()
    again.cluster.CopyFrom(used)
    assert optimizer.Simulate(again).outcome == found.outcome


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"cluster": {"autoscaler": CA}, "maxStandby": 8}, "cluster-autoscaler has no standby"),
        ({"cluster": {"autoscaler": KARPENTER}, "current": {"standby": 1}}, "current.standby"),
        ({"cluster": {"autoscaler": KARPENTER, "frequentLoops": True}}, "frequent_loops"),
        ({"cluster": {"autoscaler": 9}}, "cluster.autoscaler is 9"),
        ({"cluster": {"autoscaler": CA, "dispatch": "DISPATCH_TIERED"}}, "cluster.dispatch"),
        (
            {
                "cluster": {"autoscaler": GKE, "bufferKind": "BUFFER_KIND_CAPACITY_BUFFER"},
                "exportFormat": "balloon",
            },
            "cluster.buffer_kind",
        ),
    ],
)
def test_settings_that_do_not_fit(optimizer, fields, words):
    targets = [{"percentile": 90, "maxLatency": "1s"}]
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        plan_of(optimizer, optimize_request(targets=targets, **fields))


def test_only_gke_simulates_or_exports_standby_pods(optimizer):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "karpenter has no standby"):
        run(optimizer, KARPENTER, [0], buffers={"standby": 8})
    plan = pb.Plan(best={"buffers": {"standby": 8}}, cluster={"autoscaler": KARPENTER})
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "karpenter has no standby"):
        optimizer.Export(pb.ExportRequest(plan=plan, capacity_buffer={"pod_template": "a"}))
