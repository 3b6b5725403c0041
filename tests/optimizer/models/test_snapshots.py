"""A cluster's snapshots, against the plain twin and against the timeline."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.cluster_cases import SIZES, TYPES, cases
from support.scenarios import in_cluster, of_sizes
from support.twin import run_twin
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.domain.snapshots import MAX_SHOWN_NODES
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.cluster import snapshots
from turboroom.optimizer.models.cluster.simulation import kernels_for, layout_in
from turboroom.optimizer.models.steps import steps_in
from turboroom.optimizer.report.timeline import course_of
from turboroom.optimizer.service import calls
from turboroom.optimizer.service.snapshots import snapshots_message
from turboroom.runtime import documents
from turboroom.runtime.errors import Invalid
from turboroom.traffic.kinds import PodKind

ALL_NODES = 10**6


def course(case, buffers, points, part_ms=None, most_nodes=ALL_NODES):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(snapshots, "MAX_SHOWN_NODES", most_nodes)
        return course_of(model_for(case.cluster), case, buffers, points, Interrupt(), part_ms, True)


def twin_of(case, buffers):
    steps = steps_in(case, buffers)
    scheduler, autoscaler = kernels_for(case, layout_in(case), steps, Interrupt())
    scheduler.keep_choices()
    autoscaler.run()
    return run_twin(case, steps, scheduler.chosen_nodes)


def look_of(stay, case, now):
    if stay.pod.is_balloon:
        return "balloon", case.cluster.placed_buffer_size
    kind = case.arrivals.kinds[stay.pod.kind.number]
    role = "background" if kind.is_background else "starting" if now < stay.starts else "serving"
    return role, kind.size or case.cluster.mix.commonest


@pytest.mark.slow
@given(cases(), st.integers(1, 12), st.none() | st.just((100_000, 300_000)))
def test_each_snapshot_is_the_twin_at_that_moment(drawn, points, part_ms):
    case, buffers = drawn
    found, twin = course(case, buffers, points, part_ms), twin_of(case, buffers)
    looks, types, _, steps = found.snapshots
    requests = set(twin.requests)
    waits = [(s.created, s.bound) for s in twin.stays if s.pod in requests]

    def waiting_at(now):
        return sum(since <= now < until for since, until in waits)

    for point, step in zip(found.timeline, steps, strict=True):
        now, end = step.time_ms, min(point.start_ms + found.step_ms, case.window_ms)
        assert point.start_ms <= now < end
        assert step.waiting_request_count == waiting_at(now)
        moments = [point.start_ms, *(at for at, _ in waits if point.start_ms <= at < end)]
        assert max(map(waiting_at, moments)) <= 1.25 * step.waiting_request_count

        stays = [stay for stay in twin.stays if stay.bound <= now < stay.ends]
        expected = [
            Counter(look_of(stay, case, now) for stay in stays if stay.node is node)
            for node in twin.all_nodes
            if node.is_ready and node.ready_at <= now < node.deleted_at
        ]
        nodes = [node for node, _ in step.nodes]
        ready = [node for node in nodes if node.takes_pods or node.state == "leaving"]
        assert [{looks[at]: count for at, count in node.pods} for node in ready] == expected
        bills = np.array([(0, 0), *(bill[2:] for bill in twin.bills if bill[0] <= now)])
        asleep = sum(node.state == "suspended" for node in nodes)
        assert [len(nodes) - asleep, asleep] == bills.sum(axis=0).tolist()

        # What the explanation says: a pod waits only if no node could make room for it.
        for size in (looks[at].size for at, _ in step.waiting if looks[at].role != "balloon"):
            for node in (node for node in nodes if node.takes_pods):
                pods = [(looks[at].size, n) for at, n in node.pods if looks[at].role != "balloon"]
                assert not fits_beside(size, pods, types[node.type])


def fits_beside(size, pods, type):
    left = {
        name: room - sum((its | {"pods": 1}).get(name, 0) * count for its, count in pods)
        for name, room in type.room.items()
    }
    return type._replace(room=left).count_of(size) > 0


@given(cases())
def test_snapshots_change_nothing_and_explain_each_wait(drawn):
    case, buffers = drawn
    middle = case.window_ms // 2
    found = course(case, buffers, 20, (middle, middle + 20))
    plain = course_of(
        model_for(case.cluster), case, buffers, 20, Interrupt(), (middle, middle + 20)
    )
    assert replace(found, snapshots=None) == plain
    for step in snapshots_message(found.snapshots).steps:
        assert bool(step.explanation) == bool(step.waiting_request_count)


def test_a_snapshot_of_a_millisecond_has_the_pods_of_the_timeline():
    case = in_cluster(np.arange(0, 90_000, 1500), 30_000, 99_000, active_latency_ms=4000)
    found = course(case, Buffers(3, 0), 500, (63_000, 63_500))
    looks = found.snapshots.looks
    assert found.step_ms == 1
    for point, step in zip(found.timeline, found.snapshots.steps, strict=True):
        roles = Counter()
        for node, _ in step.nodes:
            roles.update({looks[at].role: count for at, count in node.pods})
        assert roles["starting"] + roles["serving"] > 0
        shown = [roles[role] for role in ("balloon", "starting", "serving")]
        assert shown == pytest.approx([point.pods.active, point.pods.starting, point.pods.serving])


def test_a_large_cluster_is_summed_up_and_keeps_its_roomiest_nodes():
    random = np.random.default_rng(1)
    times = np.sort(random.integers(0, 1_200_000, 20_000))
    case = in_cluster(times, random.exponential(600_000, len(times)).astype(int), 1_200_000)
    kinds, numbers = tuple(map(PodKind, SIZES[:5])), random.integers(0, 5, len(times))
    case = of_sizes(case, kinds, numbers, (TYPES[-1],), SIZES[1])
    brief, whole = (
        course(case, Buffers(50, 0), 4, most_nodes=most).snapshots
        for most in (MAX_SHOWN_NODES, ALL_NODES)
    )

    def pods_on(nodes):
        return sum(
            (Counter({at: n * alike for at, n in node.pods}) for node, alike in nodes), Counter()
        )

    def most_cpus_left(nodes):
        looks = whole.looks
        return 16 - min(
            sum(looks[at].size["cpu"] * n for at, n in node.pods if looks[at].role != "balloon")
            for node, _ in nodes
            if node.takes_pods
        )

    assert brief.resources[0] == "cpu"
    assert len(whole.steps[-1].nodes) > 1000
    assert brief.steps[-1].other_node_count > 0
    for short, long in zip(brief.steps, whole.steps, strict=True):
        assert len(short.nodes) <= MAX_SHOWN_NODES
        assert sum(alike for _, alike in short.nodes) + short.other_node_count == len(long.nodes)
        assert pods_on(short.nodes) + Counter(dict(short.other_pods)) == pods_on(long.nodes)
        assert most_cpus_left(short.nodes) == most_cpus_left(long.nodes)


def simulate(**fields):
    """Two nodes get a small pod and a balloon each, and then a large pod comes."""
    small, large = {"cpu": "6", "memory": "1Gi"}, {"cpu": "12", "memory": "24Gi"}
    document = {
        "traffic": {
            "arrivals": {"time_ms": ["30000"], "kind": ["1"]},
            "running_ms": ["900000"] * 3,
            "kinds": [{"requests": small}, {"requests": large}],
            "pod_duration": "1m",
            "window": "4m",
        },
        "cluster": {
            "nodes": {"types": [{"name": "m", "room": {"cpu": "16", "memory": "32Gi"}}]},
            "buffer_pod": {"cpu": "2"},
        },
        "buffers": {"active": "2"},
        "max_timeline_points": "4",
    }
    documents.fill(request := pb.SimulateRequest(), document | fields)
    return calls.simulate(request, Interrupt())


def test_a_reply_says_why_a_pod_waits():
    found = simulate(with_snapshots="true").snapshots
    first, second, *_, last = found.steps
    place, count = first.waiting_pods
    assert (first.time_seconds, found.pods[place].size, count) == (30, "12 CPUs and 24Gi", 1)
    assert first.explanation == (
        "A pod needs all its room on one node. The roomiest has 10 CPUs and 31Gi once its "
        "balloons are gone. No node is on its way."
    )
    assert second.explanation.endswith("1 node is booting.")
    assert (last.waiting_request_count, last.explanation) == (0, "")


def test_only_a_cluster_that_is_asked_has_snapshots_and_only_so_many():
    assert not simulate().HasField("snapshots")
    assert not simulate(with_snapshots="true", cluster={}).HasField("snapshots")
    with pytest.raises(Invalid, match="max_timeline_points is 501"):
        simulate(with_snapshots="true", max_timeline_points="501")
