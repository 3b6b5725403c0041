"""A buffer's pod goes where the real pods run. tests/cluster has the check by a real API server."""

import pytest

from support.checks import refused
from support.plans import NODE_POOL, export_request, notices_of, objects_in
from support.scenarios import optimize_request, plan_of
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

OWN_PODS = {
    "balloon": {},
    "keda": {},
    "capacity_buffer": {"pod_template": ""},
    "cronjob": {"pod_template": ""},
}


@pytest.fixture
def export(optimizer):
    def call(format="balloon", options=None, **pool):
        options = OWN_PODS.get(format) if options is None else options
        return optimizer.Export(export_request(format, None, options, pool=NODE_POOL | pool))

    return call


def pod_in(reply):
    kinds = "Deployment", "PodTemplate"
    (found,) = (each for each in objects_in(reply.content) if each["kind"] in kinds)
    return found.get("spec", found)["template"]["spec"]


@pytest.mark.parametrize("format", OWN_PODS)
def test_the_pod_has_the_pool_s_selector_and_tolerations(export, format):
    reply = export(format)
    pod = pod_in(reply)
    assert pod["nodeSelector"] == NODE_POOL["node_selector"] | {"karpenter.sh/nodepool": "1e3"}
    assert (pod["tolerations"], "affinity" in pod) == (NODE_POOL["tolerations"], False)
    assert pod["containers"][0]["resources"]["requests"] == {"cpu": "1"}
    assert not reply.warnings
    # Kubernetes would read these as a boolean and as numbers.
    for text in ('"y": "true"', 'nodepool: "1e3"', 'value: "010"'):
        assert reply.content.replace("'", '"').count(text) == 1


def test_several_pools_are_a_required_affinity(export):
    pod = pod_in(export(names=["a", "b"]))
    rule = {"key": "karpenter.sh/nodepool", "operator": "In", "values": ["a", "b"]}
    required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert required == {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}
    assert pod["nodeSelector"] == NODE_POOL["node_selector"]


def test_the_pods_own_affinity_holds_in_each_of_the_pools(export):
    arm = {"key": "arch", "operator": "In", "values": ["arm64"]}
    local = {"key": "disk", "operator": "Exists"}
    own = [{"match_expressions": [each]} for each in (arm, local)]
    pod = pod_in(export(names=["a", "b"], affinity=own))
    pools = {"key": "karpenter.sh/nodepool", "operator": "In", "values": ["a", "b"]}
    required = pod["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
    assert required["nodeSelectorTerms"] == [{"matchExpressions": [pools, e]} for e in (arm, local)]


@pytest.mark.parametrize("format", ["capacity_buffer", "cronjob"])
@pytest.mark.parametrize("name", ["", "web"])
def test_the_buffers_refer_to_their_own_template(export, format, name):
    options = {"pod_template": "", "name": name, "namespace": "shop"}
    template, active, standby, *_ = objects_in(export(format, options).content)
    about = template["metadata"]
    assert (about["name"], about["namespace"]) == (name or "turboroom-buffer", "shop")
    for each in active, standby:
        assert each["spec"]["podTemplateRef"] == {"name": about["name"]}


@pytest.mark.parametrize(
    ("format", "options"),
    [
        ("capacity_buffer", {"pod_template": "web"}),
        ("keda", {"scale_target": "Deployment/idle"}),
        ("jupyterhub", {}),
    ],
)
def test_a_pod_of_the_user_s_own_is_told_what_it_needs(export, format, options):
    reply = export(format, options, names=["a", "b"])
    assert notices_of(reply)["BUFFER_POD_MUST_JOIN_POOL"].message.endswith(
        "needs requests of 1 CPU; the node selector example.com/blank=,y=true; a required node "
        "affinity for karpenter.sh/nodepool in (a, b); to tolerate team=010:NoSchedule and "
        "*:NoExecute"
    )
    assert "nodeSelector" not in reply.content


@pytest.mark.parametrize(
    ("pool", "field"),
    [
        ({"label": ""}, "label"),
        ({"label": "Example.com/pool"}, "label"),
        ({"names": ["a\nkind: Secret"]}, "names"),
        ({"names": ["a" * 64]}, "names"),
        ({"node_selector": {"a/b/c": "d"}}, "node_selector"),
        ({"node_selector": {"/a": "d"}}, "node_selector"),
        ({"node_selector": {"a": "b\n"}}, "node_selector[a]"),
        ({"tolerations": [{"value": "a"}]}, "tolerations[0].key"),
        ({"tolerations": [{"key": "a", "operator": "In"}]}, "tolerations[0].operator"),
        ({"tolerations": [{"key": "a", "effect": "noschedule"}]}, "tolerations[0].effect"),
        ({"tolerations": [{"operator": "Exists", "value": "b"}]}, "tolerations[0].value"),
        ({"tolerations": [{"key": "a", "operator": "Gt", "value": "b"}]}, "tolerations[0].value"),
    ],
)
def test_what_kubernetes_would_refuse_is_refused(export, pool, field):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", f"plan.pool.{field}"):
        export(**pool)


def test_the_plan_has_the_history_s_pool(optimizer):
    traffic = {"arrivals": {"timeMs": [0]}, "history": {"pool": NODE_POOL}}
    targets = [{"percentile": 100, "maxLatency": "1s"}]
    request = optimize_request(traffic=traffic, targets=targets)
    assert plan_of(optimizer, request).pool == pb.NodePool(**NODE_POOL)

    workloads = [
        {"name": "a", "traffic": request.traffic},
        {"name": "b", "traffic": {"arrivals": {"time_ms": [0]}}},
    ]
    fleet = pb.OptimizeFleetRequest(workloads=workloads, settings={"targets": request.targets})
    *_, last = optimizer.OptimizeFleet(fleet)
    assert [each.plan.pool.names for each in last.plan.workloads] == [["1e3"], []]
