"""The controller against the real API server, with the chart's rights and no others."""

import contextlib
import json
import time

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support import cluster as clusters
from support.checks import ROOT
from support.controller_cluster import (
    Controller,
    Team,
    grant_the_charts_rights,
    pod_spec,
    restart_api_server,
    soon,
)
from support.controllers import BALLOONS, FOLLOW, WEEK_BALLOONS, agreeable_week
from support.histories import saved
from support.servers import TURBOROOM
from turboroom.controller.store.database import Database
from turboroom.kube.lives import PoolSettings, Protection, Toleration
from turboroom.kube.times import read_time

CAPACITY_BUFFER = {"apiVersion": "autoscaling.x-k8s.io/v1beta1", "kind": "CapacityBuffer"}


def constant(active, **more):
    return {"policy": {"base": {"active": active, **more}}}


def stand_in_for(api_version, kind, scope="Namespaced"):
    group, version = api_version.split("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": f"{kind.lower()}s.{group}",
            "annotations": {"api-approved.kubernetes.io": "unapproved"},
        },
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": f"{kind.lower()}s"},
            "versions": [{"name": version, "served": True, "storage": True, "schema": schema}],
        },
    }


@pytest.fixture(scope="module")
def cluster():
    with clusters.cluster() as made:
        made.apply(stand_in_for(*CAPACITY_BUFFER.values()))
        grant_the_charts_rights(made)
        yield made


@pytest.fixture
def start(cluster, request):
    """Starts controllers, and ends them and all objects with the test."""
    started = []

    def start(name="a", *flags, env=(), **settings):
        name = f"{request.node.name[5:30]}-{name}"
        started.append(Controller(cluster, name, **settings).start(*flags, env=env))
        return started[-1]

    yield start
    cluster.run("kubectl", "delete", "bufferautoscalers", "--all", "-A")
    for each in started:
        each.end("TERM")
        print(each.log())
        assert "Traceback" not in each.log()


def health(controller, service):
    with grpc.insecure_channel(f"unix:{controller.socket}") as channel:
        request = health_pb2.HealthCheckRequest(service=service)
        reply = health_pb2_grpc.HealthStub(channel).Check(request, wait_for_ready=True, timeout=60)
    return reply.status == health_pb2.HealthCheckResponse.SERVING


def test_it_follows_real_pods(cluster, start):
    controller, team = start(), Team(cluster, "follows", replicas=3)
    neighbour = Team(cluster, "follows-not", replicas=2)
    status = team.set(policy=FOLLOW, mode=None)
    assert (status["now"], status["recommended"]) == ({"active": 3}, {"active": 1})
    assert (team.replicas(), team.reason("Ready")) == (3, "Recommending")
    team.set(policy=FOLLOW)
    assert (team.replicas(), team.reason("Ready")) == (1, "Applying")

    names = team.add_jobs(2, runs=True) + team.add_jobs(4)
    team.add_jobs(3, "--dry-run=server")
    neighbour.add_jobs(5)
    soon(lambda: team.get("pod", names[0])["status"]["phase"] == "Running")
    team.delete_jobs()
    soon(lambda: team.replicas() == 7)  # At the next whole minute.
    assert team.poke()["recommended"] == {"active": 7}  # Its own balloons are no arrivals.
    assert team.status()["observed"] == {"podCount": 6}
    assert controller.names("follows") == names
    assert neighbour.replicas() == 2
    assert "Resized: Deployment balloons from 3 to 1 pods" in team.events()
    row = team.kubectl("get", "bufferautoscalers", "--no-headers").split()
    assert row[:6] == ["ci", "Apply", "7", "7", "True", "Applying"]

    team.set(policy=FOLLOW, maxActive=5)
    assert (team.replicas(), team.reason("Limited")) == (5, "MaxReached")
    assert health(controller, "")
    assert health(controller, "ready")
    assert 'state="now",tier="active"} 5' in controller.metrics()

    team.kubectl("delete", "bufferautoscaler", "ci")
    soon(lambda: 'object_name="ci"' not in controller.metrics())
    assert team.replicas() == 5


def test_nothing_is_lost_or_counted_twice(cluster, start):
    controller, team = start(), Team(cluster, "crashes")
    team.set(policy=FOLLOW)
    names = team.add_jobs(5)
    controller.end("KILL")
    names += team.add_jobs(3)
    team.delete_jobs()
    controller.start()
    soon(lambda: team.replicas() == 9)
    assert (controller.names("crashes"), controller.history().gaps) == (names, [])

    restart_api_server(cluster)
    names += team.add_jobs(2)
    soon(lambda: controller.names("crashes") == names)
    soon(lambda: team.poke()["recommended"] == {"active": 11})


def test_an_expired_watch_is_a_gap_and_no_quiet_spell(cluster, start):
    controller, team = start(), Team(cluster, "gaps")
    short = {"base": {"active": 1}, "follow": {"lookback": "20s", "activeCover": "20s"}}
    team.set(policy=short)
    # A pod's creation time is cut to whole seconds, and must not fall before the recording.
    soon(lambda: team.reason("Recording") == "Watching")
    recording = time.time()
    soon(lambda: time.time() > recording + 1)
    names = team.add_jobs(6)
    soon(lambda: team.poke()["now"] == {"active": 7})
    controller.end("KILL")
    killed = time.time()
    soon(lambda: time.time() > killed + 1)
    team.add_jobs(4)
    team.delete_jobs()
    names += team.add_jobs(1)
    restart_api_server(cluster)
    soon(lambda: time.time() > killed + 21)
    controller.start()

    soon(lambda: team.reason("Recording") == "AfterGap")
    assert team.replicas() == 7
    history = controller.history()
    [gap] = history.gaps
    assert gap.start < killed < killed + 21 < gap.end
    assert controller.names("gaps") == names
    left = [pod.name for pod in history.pods if pod.namespace == "gaps" and not pod.deleted]
    assert [name for name in left if name in names] == names[-1:]
    soon(lambda: team.poke()["now"] == {"active": 1})


def test_a_full_disk_loses_nothing_and_stops_nothing(cluster, start):
    disk = cluster.folder / "small-disk"
    disk.mkdir()
    cluster.run("mount", "-t", "tmpfs", "-o", "size=4m", "tmpfs", disk)
    controller, team = start(state=disk), Team(cluster, "full")
    team.set(policy=FOLLOW, maxActive=200)
    names = team.add_jobs(3)
    soon(lambda: team.poke()["now"] == {"active": 4})

    cluster.run("dd", "if=/dev/zero", f"of={disk}/filler", "bs=4k", check=False)
    names += team.add_jobs(60)
    team.delete_jobs()
    soon(lambda: team.reason("Ready") == "StoreUnwritable")
    assert "full" in team.condition("Recording")["message"]
    assert (health(controller, ""), health(controller, "ready")) == (True, False)
    controller.end("KILL")
    team.kubectl("scale", "deployment", "balloons", "--replicas=0")
    controller.start()
    soon(lambda: team.replicas() >= 4)

    cluster.run("rm", disk / "filler")
    soon(lambda: team.replicas() == 64)
    assert (controller.names("full"), controller.history().gaps) == (names, [])
    assert team.reason("Ready") == "Applying"


def test_bad_objects_do_not_stop_a_good_one(cluster, start):
    start()
    team = Team(cluster, "mixed")
    team.set("zone", policy={"timeZone": "Europe/Atlantis"})
    team.set("missing", activeRef=BALLOONS | {"name": "later"}, **constant(2))
    team.set("unknown", activeRef={**BALLOONS, "apiVersion": "example.com/v1"}, **constant(2))
    team.set("fixed", activeRef=BALLOONS | {"kind": "DaemonSet"}, **constant(2))
    team.set("global", activeRef={"apiVersion": "v1", "kind": "Node", "name": "a"}, **constant(2))
    denied = {"apiVersion": "v1", "kind": "ReplicationController", "name": "a"}
    team.set("denied", activeRef=denied, **constant(2))
    team.set("good", **constant(3))
    assert team.replicas() == 3
    names = ["zone", "missing", "unknown", "fixed", "global", "denied", "good"]
    assert [team.reason("Ready", name) for name in names] == [
        *["InvalidSpec", "TargetNotFound", "TargetNotFound", "NotScalable", "NotScalable"],
        *["Forbidden", "Applying"],
    ]
    assert "Europe/Atlantis" in team.condition("Ready", "zone")["message"]

    team.add_balloons("later")
    team.poke("missing")
    assert (team.replicas("later"), team.reason("Ready", "missing")) == (2, "Applying")
    said = [each for each in team.events() if "Deployment later" in each]
    assert [each.split(":")[0] for each in sorted(said)] == ["Resized", "TargetNotFound"]


def test_it_does_not_fight(cluster, start):
    start()
    team = Team(cluster, "fights", replicas=1)
    team.set("first", **constant(2))
    team.set("second", **constant(4))
    assert (team.replicas(), team.reason("Ready", "second")) == (2, "Conflict")
    team.kubectl("delete", "bufferautoscaler", "first")
    soon(lambda: team.replicas() == 4)

    team.kubectl("autoscale", "deployment", "balloons", "--min=1", "--max=9")
    team.set("second", **constant(6))
    assert "HorizontalPodAutoscaler balloons" in team.condition("Ready", "second")["message"]
    team.kubectl("delete", "hpa", "balloons", "--wait")
    assert team.replicas() == 4


def test_it_leaves_kedas_target_alone(cluster, start):
    cluster.apply(stand_in_for("keda.sh/v1alpha1", "ScaledObject"))
    start()
    team = Team(cluster, "keda", replicas=1)
    target = {"scaleTargetRef": {"name": "balloons"}}
    team.add("keda.sh/v1alpha1", "ScaledObject", "cron", spec=target)
    team.set(**constant(6))
    assert "ScaledObject cron" in team.condition("Ready")["message"]
    assert team.replicas() == 1


def test_capacity_buffers_and_quotas(cluster, start):
    controller, team = start(), Team(cluster, "quotas")
    for name in ("active", "standby"):
        team.add(*CAPACITY_BUFFER.values(), name, spec={"podTemplateRef": {"name": "job"}})
    refs = {f"{name}Ref": CAPACITY_BUFFER | {"name": name} for name in ("active", "standby")}
    team.set(**refs, **constant(4, standby=24), maxStandby=16)
    specs = [team.get("capacitybuffer", name)["spec"] for name in ("active", "standby")]
    assert specs == [{"podTemplateRef": {"name": "job"}, "replicas": each} for each in (4, 16)]

    def limit_after(**change):
        team.kubectl("patch", "capacitybuffer", "active", "--type=merge", "-p", json.dumps(change))
        team.poke()
        return team.condition("Limited")["message"].removeprefix("CapacityBuffer active ")

    assert limit_after() == "holds no room: its pod template does not exist"
    team.add("v1", "PodTemplate", "job", template={"spec": pod_spec(cpu="3")})
    assert limit_after() == "holds no room: no autoscaler has written its status"
    assert team.status()["bufferPod"] == {"cpu": "3"}
    capped = limit_after(spec={"limits": {"cpu": 6}}, status={"replicas": 2})
    assert capped == "has 2 of its 4 pods: its spec.limits allow no more"
    status = {"replicas": 1, "conditions": [{"type": "LimitedByQuotas", "status": "True"}]}
    assert limit_after(status=status) == "has 1 of its 4 pods"
    with contextlib.closing(Database(controller.state)) as db:
        assert db.rows("SELECT active, standby FROM sizes")[-3:] == [(0, 0), (2, 0), (1, 0)]

    team.add("v1", "ResourceQuota", "few", spec={"hard": {"pods": 2}})
    soon(lambda: team.get("resourcequota", "few").get("status"))
    team.set(**constant(5))
    soon(lambda: team.poke() and "has 2 of its 5 pods: exceeded quota" in str(team.status()))
    assert team.reason("Limited") == "LimitedByQuota"


def test_it_records_what_a_plan_needs_to_know_of_pods_and_nodes(cluster, start):
    controller, team = start(), Team(cluster, "facts")
    team.set(policy=FOLLOW)
    node = cluster.get("nodes")["items"][0]["metadata"]["name"]
    labels = ["eks.amazonaws.com/nodegroup=ci", "node.kubernetes.io/instance-type=m7i.large"]
    cluster.run("kubectl", "label", "node", node, *labels)
    volumes = {"volumes": [{"name": "a", "emptyDir": {}}]}
    tolerant = {"tolerations": [{"key": "ci", "operator": "Exists"}]}
    team.add("v1", "Pod", "evicted", spec=pod_spec(runs=True) | volumes | tolerant)
    team.add("v1", "Pod", "rejected", spec=pod_spec(runs=True, cpu="999") | {"nodeName": node})
    team.add("v1", "Pod", "gated", spec=pod_spec() | {"schedulingGates": [{"name": "queue"}]})
    team.add("v1", "Pod", "stuck", spec=pod_spec())
    created = time.time()
    soon(lambda: team.get("pod", "evicted")["status"]["phase"] == "Running")
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": "evicted"}}
    path = "/api/v1/namespaces/facts/pods/evicted/eviction"
    team.kubectl("create", "--raw", path, "-f", "-", input=json.dumps(eviction))

    # The gate opens while the controller is down, so its own clock is of no help.
    controller.end("KILL")
    soon(lambda: time.time() > created + 3)
    opened = int(time.time())
    team.kubectl("patch", "pod", "gated", "--type=merge", "-p", '{"spec":{"schedulingGates":[]}}')
    soon(lambda: "Unschedulable" in str(team.get("pod", "gated")["status"]))
    tried = time.time()
    soon(lambda: time.time() > tried + 1)
    controller.start()

    def pods():
        return {pod.name: pod for pod in controller.history().pods if pod.namespace == "facts"}

    soon(lambda: (found := pods()).get("gated") and found["gated"].unschedulable)
    found = pods()
    assert opened <= found["gated"].unschedulable <= tried
    assert found["stuck"].unschedulable < opened
    assert found["rejected"].rejection == "OutOfcpu"
    assert found["evicted"].evicted >= found["evicted"].scheduled
    assert found["evicted"].spec.protections == (Protection.LOCAL_STORAGE,)
    assert found["evicted"].spec.tolerations == (Toleration("ci", "Exists"),)
    [recorded] = controller.history().nodes
    assert (recorded.pool, recorded.instance_type) == ("ci", "m7i.large")
    assert "nodepools, since the cluster has none" in controller.log()


def test_it_records_karpenters_objects(cluster, start):
    crd = ROOT.parent / "shared/facts/crds/karpenter.sh_nodepools.yaml"
    if not crd.exists():
        pytest.skip(f"Karpenter's {crd.name} is not in ../shared/facts/crds")
    cluster.run("kubectl", "create", "-f", "-", input=crd.read_text())
    cluster.apply(stand_in_for("karpenter.sh/v1", "NodeClaim", "Cluster"))
    cluster.run("kubectl", "wait", "--for=condition=Established", "crd", "--all")
    controller = start()

    def add(kind, name, **parts):
        api_version = "v1" if kind == "Node" else "karpenter.sh/v1"
        cluster.apply({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}} | parts)

    types = {"key": "node.kubernetes.io/instance-type", "operator": "In", "values": ["a", "b"]}
    node_class = {"group": "example.com", "kind": "Class", "name": "a"}
    template = {"spec": {"nodeClassRef": node_class, "requirements": [types]}}
    disruption = {"consolidationPolicy": "WhenEmpty", "consolidateAfter": "5m"}
    add(
        "NodePool",
        "ci",
        spec={"template": template, "disruption": disruption, "limits": {"cpu": 8}},
    )
    add("NodeClaim", "ci-1")
    add("Node", "ordered")
    add("NodeClaim", "ci-1", status={"nodeName": "ordered"})
    ordered = read_time(cluster.get("nodeclaim", "ci-1")["metadata"]["creationTimestamp"], "")
    assert soon(lambda: health(controller, "ready"))
    soon(lambda: ordered in [node.ordered for node in controller.history().nodes])
    assert soon(lambda: controller.history().pools) == [
        PoolSettings("ci", "", 300, True, {"cpu": 8}, ("a", "b"))
    ]
    cluster.run("kubectl", "delete", "node", "ordered")


def test_it_plans_for_the_pod_of_the_buffers_template(cluster, start):
    controller, team = start(), Team(cluster, "templates", replicas=WEEK_BALLOONS)

    def request(cpu):
        team.kubectl("set", "resources", "deployment/balloons", f"--limits=cpu={cpu}")

    request("1")
    assert team.set(dedicatedNodes=True, mode=None)["bufferPod"] == {"cpu": "1"}
    controller.command("seed", "-", input=saved(agreeable_week(time.time(), "templates")).decode())
    request("8")
    team.kubectl("scale", "deployment", "balloons", "--replicas=2")
    team.poke()
    serve = [*TURBOROOM, "optimizer", "serve", "--listen", controller.optimizer]
    end = cluster.spawn("second-optimizer", *serve)
    try:
        cheaper = soon(lambda: team.status().get("plan", {}).get("cheaperBufferPod"))
    finally:
        end("TERM")
    assert (team.status()["bufferPod"], cheaper["requests"]) == ({"cpu": "8"}, {"cpu": "1"})
    soon(lambda: any(each.startswith("CheaperBufferPod") for each in team.events()))
    assert team.status()["plan"]["tuning"]["time"]
    [container] = team.get("deployment", "balloons")["spec"]["template"]["spec"]["containers"]
    assert container["resources"] == {"limits": {"cpu": "8"}}


def test_balloons_without_a_node_are_reported(cluster, start):
    controller, team = start(), Team(cluster, "pending")
    team.set(**constant(3))
    soon(lambda: len(team.get("pods")["items"]) == 3)
    with contextlib.closing(Database(controller.state)) as db:
        pods = "pods WHERE namespace = 'pending'"
        soon(lambda: len(db.rows(f"SELECT 1 FROM {pods}")) == 3)
        team.poke()
        assert team.reason("Limited") == "WithinLimits"
        # As if two of them had been made an hour ago.
        db.rows(
            f"UPDATE pods SET created = created - 3600 WHERE id IN (SELECT id FROM {pods} LIMIT 2)"
        )
    soon(lambda: team.poke() and team.reason("Limited") == "PodsPending")
    assert team.condition("Limited")["message"].startswith("2 of the 3 pods")


def test_only_one_instance_acts(cluster, start):
    first, team = start("a"), Team(cluster, "lease")
    team.set(policy=FOLLOW)
    successor, other = start("b", state=first.state, port=9466), start("c", port=9467)
    soon(lambda: "is using the state folder" in successor.log())
    soon(lambda: "has the lease" in other.log())
    team.set(**constant(3))
    assert ["Resized" in each.log() for each in (first, successor, other)] == [True, False, False]

    first.end("KILL")
    team.set(**constant(4))
    assert ["Resized" in each.log() for each in (successor, other)] == [True, False]

    # As if its node hung. When it comes back, it must know that its time is over.
    with successor.frozen():
        team.set(**constant(5))
    soon(lambda: "waiting" in successor.log().splitlines()[-1])
    team.set(**constant(6))
    assert [each.log().count("Resized") for each in (successor, other)] == [1, 2]


def test_it_plans_from_a_seed_and_goes_on_without_the_optimizer(cluster, start):
    controller, team = start(), Team(cluster, "plans", replicas=WEEK_BALLOONS)
    team.set(pricePerPodHour=0.05, dedicatedNodes=True)
    soon(lambda: team.reason("Ready") == "TooLittleHistory")
    assert "recommended" not in team.status()

    week = saved(agreeable_week(time.time() - 60, "plans")).decode()
    assert controller.command("seed", "-", input=week).startswith("Added")
    soon(lambda: team.reason("Planned") == "OptimizerUnavailable")
    assert team.replicas() == WEEK_BALLOONS

    end = cluster.spawn(
        "optimizer", *TURBOROOM, "optimizer", "serve", "--listen", controller.optimizer
    )
    soon(lambda: team.reason("Trusted") == "AgreesWithHistory")
    status = team.status()
    planned = status["recommended"]["active"]
    assert 0 < team.replicas() == planned < WEEK_BALLOONS
    assert status["policy"]["base"] == {"active": planned}
    assert status["plan"]["predictedLateShare"] <= 0.01
    assert (status["observed"]["latePercent"], team.reason("TargetsMet")) == ("0.0%", "TargetsMet")

    end("KILL")
    controller.end("KILL")
    team.kubectl("scale", "deployment", "balloons", "--replicas=30")
    controller.start("--plan-interval", "1s")
    soon(lambda: team.reason("Planned") == "OptimizerUnavailable")
    assert (team.replicas(), team.reason("Ready")) == (planned, "Applying")
