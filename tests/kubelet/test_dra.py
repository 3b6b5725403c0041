import json

import grpc
import pytest

from support.fake_node import PUBLISHED, Refused, fake_node
from support.nodes import LP, small
from support.servers import eventually
from turboroom.api.kubelet import dra_pb2, dra_pb2_grpc
from turboroom.kubelet import slices

A, B, FAR = "hp-0-0-0", "hp-0-0-1", "hp-1-0-0"


@pytest.fixture
def node():
    with fake_node(use_dra=True) as made:
        yield made


def claim(node, name, pods, gpu=True, group=None, **requests):
    results = [
        {"request": request, "driver": "pct.turboroom.dev", "pool": "node", "device": id}
        for request, ids in requests.items()
        for id in ids
    ]
    if gpu:
        results.append({"request": "gpu", "driver": "gpu.example", "pool": "node", "device": "gpu"})
    users = [{"resource": "pods", "uid": f"uid-{pod}", "name": pod} for pod in pods]
    if group:
        kind = {"apiGroup": "scheduling.k8s.io", "resource": "podgroups"}
        users.append(kind | {"uid": f"uid-{group}", "name": group})
    node.api.claims[name] = {
        "metadata": {"namespace": "default", "name": name, "uid": f"uid-{name}"},
        "status": {
            "allocation": {"devices": {"results": results}},
            "reservedFor": users,
        },
    }


def call(node, method, name, uid=None):
    socket, uid = node.folder / "plugins_registry/pct.turboroom.dev.sock", uid or f"uid-{name}"
    request = dra_pb2.Claims(claims=[{"namespace": "default", "name": name, "uid": uid}])
    eventually(socket.exists)
    with grpc.insecure_channel(f"unix:{socket}") as channel:
        stub = dra_pb2_grpc.DRAPluginStub(channel)
        return getattr(stub, method)(request, wait_for_ready=True, timeout=30).claims[uid]


def prepare(node, name, uid=None):
    return call(node, "NodePrepareResources", name, uid)


def env_of(node, prepared, request):
    """What the runtime would inject."""
    ids = {
        id
        for each in prepared.devices
        if request in each.request_names
        for id in each.cdi_device_ids
    }
    specs = [json.loads(path.read_text()) for path in (node.folder / "cdi").iterdir()]
    return dict(
        entry.split("=", 1)
        for spec in specs
        for device in spec["devices"]
        if f"{spec['kind']}={device['name']}" in ids
        for entry in device["containerEdits"]["env"]
    )


def test_the_slices_describe_each_core():
    with fake_node(
        classes=[PUBLISHED[0], LP | {"publishExtendedResource": True}], use_dra=True
    ) as node:
        [published] = eventually(node.api.slices)
        devices = {each["name"]: each["attributes"] for each in published["spec"]["devices"]}
        assert devices["hp-1-1-2"] == {
            "className": {"string": "hp"},
            "highPriority": {"bool": True},
            "cpus": {"string": "98,226"},
            "packageId": {"int": 1},
            "punitId": {"int": 1},
            "numaNode": {"int": 1},
            "resource.kubernetes.io/numaNode": {"int": 1},
            "frequencyMhz": {"int": 4600},
        }
        assert devices["lp-0-0-9"]["frequencyMhz"] == {"int": 2300}
        node.pct.lease("other")
        eventually(lambda: node.api.slices()[0]["spec"]["pool"]["generation"] == 2)
        assert A not in [each["name"] for each in node.api.slices()[0]["spec"]["devices"]]
        node.pct.call("Shutdown", force=True)
        eventually(lambda: not node.api.slices())


def test_a_large_pool_is_cut_into_slices():
    specs = slices.specs("node", [{"name": str(n)} for n in range(300)], 7).values()
    assert [len(spec["devices"]) for spec in specs] == [128, 128, 44]
    assert all(
        spec["pool"] == {"name": "node", "generation": 7, "resourceSliceCount": 3} for spec in specs
    )


def test_each_container_gets_the_requests_that_it_names(node):
    claim(node, "c", ["p"], one=[A], two=[B, FAR])
    prepared = prepare(node, "c")
    assert prepare(node, "c") == prepared
    assert [each.device_name for each in prepared.devices] == [A, B, FAR]
    assert node.leased() == ["0,128", "1,129", "64,192"]
    one, two = env_of(node, prepared, "one"), env_of(node, prepared, "two")
    assert (
        node.runtime.cpus(node.runtime.run("p", "first", env=one))
        == one["TURBOROOM_CPUS"]
        == "0,128"
    )
    both = node.runtime.run("p", "both", env=one | two)
    assert (
        node.runtime.cpus(both) == node.runtime.env(both)["TURBOROOM_CPUS"] == "0-1,64,128-129,192"
    )
    assert node.runtime.cpus(node.runtime.run("p", "none")).startswith("2-63")
    for _ in range(2):
        assert not call(node, "NodeUnprepareResources", "c").error
    assert (node.leased(), list((node.folder / "cdi").iterdir())) == ([], [])


def test_a_claim_is_prepared_whole_or_not_at_all(node):
    node.pct.lease("early", cpus="64,192")
    claim(node, "c", ["p"], one=[A], two=[FAR])
    assert "CPUs 64,192 are leased" in prepare(node, "c").error
    assert node.leased() == ["64,192"]


@pytest.mark.parametrize(
    ("uid", "error"), [("uid-older", "no longer exists"), ("../x", "letters, digits and dashes")]
)
def test_a_wrong_uid_is_refused(node, uid, error):
    claim(node, "c", ["p"], one=[A])
    assert error in prepare(node, "c", uid).error
    assert node.leased() == []


def test_a_restart_needs_no_api_server_also_for_a_pod_that_joined_later(node):
    claim(node, "c", ["p"], one=[A])
    env = env_of(node, prepare(node, "c"), "one")
    claim(node, "c", ["p", "q"], one=[A])
    ids = [node.runtime.run(pod, env=env) for pod in ("p", "q", "forger")]
    eventually(lambda: "uid-q" in next((node.folder / "cdi").glob("*.json")).read_text())
    node.bridge.stop()
    node.api.is_down, before = True, node.runtime.update_count
    node.start_bridge()
    node.bridge.wait_until_unpinned()
    assert [node.runtime.cpus(id) for id in ids] == ["0,128", "0,128", "1-127,129-255"]
    assert node.runtime.update_count == before
    with pytest.raises(Refused, match="cannot read the claim"):
        node.runtime.run("unknown", env=env)


@pytest.mark.slow
def test_a_claim_that_the_kubelet_forgot_is_freed(node):
    claim(node, "c", ["p"], one=[A])
    prepare(node, "c")
    del node.api.claims["c"]

    def is_free_a_while_later():
        node.now += 1
        return not node.leased()

    eventually(is_free_a_while_later)
    assert node.now >= 60


def test_a_pod_is_held_back_where_the_runtime_ignores_cdi(node):
    claim(node, "c", ["p"], gpu=False, one=[A])
    prepare(node, "c")
    node.kubelet.pods["p"] = [{"name": "main", "claims": [{"name": "c"}]}]
    with pytest.raises(Refused, match="enable CDI"):
        node.runtime.run("p")


def test_the_static_cpu_manager_is_refused():
    with fake_node(small(), use_dra=True, static=True) as node:
        claim(node, "c", ["p"], one=["hp-0-0-1"])
        assert "use --kubelet device-plugin" in prepare(node, "c").error
        eventually(lambda: "static CPU manager" in node.warnings())
        assert (node.api.slices(), node.leased()) == ([], [])


def test_a_container_may_use_only_the_gpu_of_a_claim(node):
    claim(node, "c", ["p"], one=[A])
    prepare(node, "c")
    node.kubelet.pods["p"] = [{"name": "exporter", "claims": [{"name": "c"}]}]
    assert node.runtime.cpus(node.runtime.run("p", "exporter")) == "1-127,129-255"


def test_a_pod_that_joins_a_claim_is_held_back_without_cdi(node):
    claim(node, "c", ["p"], gpu=False, one=[A])
    prepare(node, "c")
    node.kubelet.pods["q"] = [{"name": "main", "claims": [{"name": "c"}]}]
    with pytest.raises(Refused, match="enable CDI"):
        node.runtime.run("q")


def test_a_claim_whose_file_was_lost_is_prepared_again(node):
    claim(node, "c", ["p"], one=[A])
    id = node.runtime.run("p", env=env_of(node, prepare(node, "c"), "one"))
    node.kubelet.pods["p"] = [{"name": "main", "claims": [{"name": "c"}]}]
    node.bridge.stop()
    (file,) = (node.folder / "cdi").iterdir()
    file.unlink()
    node.start_bridge()
    eventually(lambda: file.exists() and node.runtime.cpus(id) == "0,128")


def test_status_names_the_pods_at_risk_while_nri_is_away(node):
    claim(node, "c", ["p"], one=[A])
    prepare(node, "c")
    node.runtime.close()
    eventually(lambda: "pod default/p would start unpinned" in node.warnings())


def listing(*names):
    return [{"name": "main", "claims": [{"name": name} for name in names]}]


def after_a_review(node):
    """A claim that no longer exists is forgotten at the end of one."""
    claim(node, "marker", ["nobody"], one=["hp-1-1-3"])
    prepare(node, "marker")
    del node.api.claims["marker"]

    def is_forgotten():
        node.now += 30
        return not list((node.folder / "cdi").glob("*marker*"))

    eventually(is_forgotten)


@pytest.mark.slow
def test_the_kubelet_is_asked_once_for_a_container_and_once_after_a_restart():
    classes = [PUBLISHED[0], LP | {"publishExtendedResource": True}]
    with fake_node(classes=classes, use_dra=True) as node:
        envs = {}
        for core in range(32):
            name = f"p{core}"
            claim(node, name, [name], gpu=False, one=[f"lp-0-0-{core}"])
            envs[name] = env_of(node, prepare(node, name), "one")
            node.kubelet.pods[name] = listing(name)
        for count, (name, env) in enumerate(envs.items(), 1):
            assert node.runtime.cpus(node.runtime.run(name, env=env)) == env["TURBOROOM_CPUS"]
            assert node.kubelet.list_count == count
        after_a_review(node)
        assert node.kubelet.list_count == 32
        node.bridge.stop()
        node.start_bridge()
        eventually(lambda: node.kubelet.list_count > 32)
        after_a_review(node)
        assert node.kubelet.list_count == 33


def test_a_kubelet_that_refuses_holds_back_only_the_pods_of_claims(node):
    for name, device in [("p", A), ("q", B)]:
        claim(node, name, [name], gpu=False, one=[device])
        prepare(node, name)
    node.kubelet.is_limiting = True
    with pytest.raises(Refused, match="rate limit"):
        node.runtime.run("q")
    assert node.kubelet.list_count == 1
    assert node.runtime.cpus(node.runtime.run("plain")) == "2-127,130-255"


@pytest.fixture
def group_env(node):
    claim(node, "c", [], group="team", one=[A])
    return env_of(node, prepare(node, "c"), "one")


def join(node, pod, env):
    node.kubelet.pods[pod] = listing("c")
    return node.runtime.run(pod, env=env)


def noted_pods(node):
    spec = json.loads(next((node.folder / "cdi").glob("*uid-c.json")).read_text())
    return sorted(json.loads(spec["annotations"]["pct.turboroom.dev/note"])["pods"].values())


def test_the_pods_of_a_group_are_pinned_and_stay_so(node, group_env):
    ids = []
    for pod in ("p", "q"):
        ids.append(join(node, pod, group_env))
        assert node.runtime.cpus(ids[-1]) == group_env["TURBOROOM_CPUS"] == "0,128"
        eventually(lambda pod=pod: pod in noted_pods(node))
    prepare(node, "c")  # As a kubelet does that has restarted.
    eventually(lambda: node.pct.status().leases[0].holder == "default/p, default/q")
    node.bridge.stop()
    node.api.is_down, before = True, node.runtime.update_count
    node.start_bridge()
    node.bridge.wait_until_unpinned()
    assert [node.runtime.cpus(id) for id in ids] == ["0,128", "0,128"]
    assert node.runtime.update_count == before


@pytest.mark.slow
def test_a_groups_pod_that_has_left_is_forgotten(node, group_env):
    for pod in ("gone", "resting"):
        join(node, pod, group_env)
        eventually(lambda pod=pod: pod in noted_pods(node))
        node.runtime.stop_pod(pod)
    del node.kubelet.pods["gone"]
    after_a_review(node)
    join(node, "new", group_env)
    eventually(lambda: noted_pods(node) == ["new", "resting"])


def test_an_init_container_shares_the_claim_of_its_pods_group(node, group_env):
    node.kubelet.pods["p"] = listing("c")
    assert node.runtime.cpus(node.runtime.run("p", "init", env=group_env)) == "0,128"


@pytest.mark.parametrize("has_namesake", [False, True])
def test_a_pod_that_the_kubelet_does_not_vouch_for_is_held_back(node, group_env, has_namesake):
    join(node, "member", group_env)
    node.kubelet.pods["p"] = listing()
    if has_namesake:
        node.kubelet.leaving["p"] = listing("c")
    with pytest.raises(Refused, match=r"reserved for podgroups/team.* main or sidecar container"):
        node.runtime.run("p", env=group_env)
    eventually(lambda: "pod default/p does not get its hp cores" in node.warnings())


def test_a_groups_pod_waits_for_the_kubelet(node, group_env):
    node.kubelet.is_limiting = True
    with pytest.raises(Refused, match="rate limit"):
        join(node, "p", group_env)


def test_a_claim_of_the_same_name_in_another_namespace_gives_nothing(node, group_env):
    node.kubelet.pods["other/p"] = listing("c")
    id = node.runtime.run("p", env=group_env, namespace="other")
    assert node.runtime.cpus(id) == "1-127,129-255"


@pytest.mark.slow
@pytest.mark.parametrize("is_file_lost", [False, True])
def test_a_groups_pod_that_started_meanwhile_is_pinned_late(node, group_env, is_file_lost):
    node.bridge.stop()
    node.runtime.close()
    id = join(node, "p", group_env)
    if is_file_lost:
        next((node.folder / "cdi").iterdir()).unlink()
    node.runtime.start()
    node.start_bridge()
    eventually(lambda: node.runtime.cpus(id) == "0,128")


@pytest.mark.slow
def test_a_groups_pod_is_pinned_once_an_unusable_file_is_replaced(node, group_env):
    node.bridge.stop()
    next((node.folder / "cdi").iterdir()).write_text("{}")
    node.start_bridge()
    id = join(node, "p", group_env)
    eventually(lambda: node.runtime.cpus(id) == "0,128")
