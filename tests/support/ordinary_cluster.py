"""The test cluster with what a guide takes for granted.

That is a pod network, Services and their names, a default StorageClass, Docker and a registry.
"""

import contextlib
import json

from support import cluster as clusters
from support import docker
from support.cluster import BUSYBOX

ADDRESS = "192.0.2.1"  # The node's, and the API server's.
REGISTRY = "localhost:5000"
PUBLIC_IMAGES = {
    "docker.io/library/busybox:1.37": BUSYBOX,
    "registry.k8s.io/pause:3.10": "localhost/pause:test",
}


@contextlib.contextmanager
def ordinary_cluster():
    kubelet_config = f"clusterDNS: [{ADDRESS}]\nclusterDomain: cluster.local"
    with clusters.cluster(kubelet_config, has_pod_network=True) as cluster:
        _route_services(cluster)
        _serve_names(cluster)
        _offer_a_volume(cluster)
        _serve_a_registry(cluster)
        for name, stand_in in PUBLIC_IMAGES.items():
            cluster.run("ctr", "images", "tag", stand_in, name)
        with docker.engine(cluster, "docker-of-guides"):
            cluster.run("iptables", "--policy", "FORWARD", "ACCEPT")  # Docker has cut the pods off.
            cluster.run("docker", "tag", docker.BASE_IMAGE, docker.default_base_image())
            yield cluster


def _route_services(cluster):
    # The API server's Service has no endpoints here, so the proxy would turn its clients away.
    skipped = "service.kubernetes.io/service-proxy-name=none"
    cluster.run("kubectl", "label", "service", "kubernetes", skipped)
    cluster.spawn(
        "kube-proxy",
        *["kube-proxy", "--kubeconfig", cluster.folder / "state/admin.kubeconfig"],
        # With these it changes no setting of the host.
        *["--oom-score-adj=0", "--conntrack-max-per-core=0"],
        *["--conntrack-tcp-timeout-established=0", "--conntrack-tcp-timeout-close-wait=0"],
    )


def _serve_names(cluster):
    kubeconfig = cluster.folder / "state/admin.kubeconfig"
    names = f"kubernetes cluster.local {{\nkubeconfig {kubeconfig} test\n}}"
    (cluster.folder / "Corefile").write_text(f".:53 {{\nbind {ADDRESS}\n{names}\n}}")
    cluster.spawn("coredns", "coredns", "-conf", cluster.folder / "Corefile")


def _offer_a_volume(cluster):
    """It belongs to root, as a new disk does."""
    (disk := cluster.folder / "disk").mkdir()
    is_default = {"storageclass.kubernetes.io/is-default-class": "true"}
    anywhere = {"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "Exists"}]}
    cluster.apply(
        {
            "apiVersion": "storage.k8s.io/v1",
            "kind": "StorageClass",
            "metadata": {"name": "local", "annotations": is_default},
            "provisioner": "kubernetes.io/no-provisioner",
        },
        {
            "apiVersion": "v1",
            "kind": "PersistentVolume",
            "metadata": {"name": "disk"},
            "spec": {
                "storageClassName": "local",
                "capacity": {"storage": "100Gi"},
                "accessModes": ["ReadWriteOnce"],
                "local": {"path": str(disk)},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [anywhere]}},
            },
        },
    )


def _serve_a_registry(cluster):
    storage = {"filesystem": {"rootdirectory": str(cluster.folder / "registry")}}
    settings = {"version": 0.1, "storage": storage, "http": {"addr": REGISTRY}}
    (cluster.folder / "registry.json").write_text(json.dumps(settings))
    cluster.spawn("registry", "docker-registry", "serve", cluster.folder / "registry.json")
