import pytest

from support import cluster as clusters
from support.cluster import ALL_CPUS, STATIC_CPU_MANAGER, NodeDaemon, pod, soon


@pytest.fixture(scope="module")
def node():
    with clusters.cluster(STATIC_CPU_MANAGER) as cluster:
        daemon = NodeDaemon(cluster, "device-plugin")
        daemon.start()
        soon(lambda: cluster.offered("device-plugin") == 1)
        yield daemon
        daemon.end("TERM")


def test_the_exclusive_core_is_made_hp(node):
    cluster = node.cluster
    limits = {"cpu": 1, "memory": "32Mi", "pct.turboroom.dev/hp": 1}
    cluster.start(pod("plain"), pod("exclusive", resources={"limits": limits}))
    core = cluster.first_cpus("exclusive")
    assert str(core) == "1"
    assert node.pct.members() == {0: "1", 3: "0"}
    assert cluster.inside("exclusive", "echo $TURBOROOM_CPUS") == "1"
    soon(lambda: cluster.cpus("plain") == ALL_CPUS - core)  # The kubelet's own doing.

    cluster.restart_kubelet()
    soon(lambda: node.warnings() == "")
    assert (cluster.cpus("exclusive"), cluster.cpus("plain")) == (core, ALL_CPUS - core)

    node.end("KILL")
    node.start()
    soon(lambda: node.pct.status().leases[0].holder == "default/exclusive")
    assert (node.leased(), node.warnings()) == (core, "")
    cluster.delete("pod", "exclusive")
    soon(lambda: node.pct.members() == {3: "0-1"})
    soon(lambda: not list((cluster.folder / "state/run/cdi").iterdir()))


def test_a_pod_without_exclusive_cpus_is_held_back(node):
    node.cluster.apply(pod("burstable", "device-plugin"))
    soon(lambda: "Guaranteed" in node.cluster.events("burstable"))
    soon(lambda: "pod default/burstable does not get its hp cores" in node.warnings())
    assert node.cluster.phase("burstable") == "Pending"
    node.cluster.delete("pod", "burstable")
    soon(lambda: node.warnings() == "")
