"""A real one-node Kubernetes cluster, and the PCT service inside it."""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc

from support.checks import ROOT
from support.nodes import HP, LP, Client
from support.servers import TURBOROOM, eventually
from turboroom.runtime.cpuset import CpuSet

TOOLS = ROOT / ".tools/cluster"
BUSYBOX = "localhost/busybox:test"
ALL_CPUS = CpuSet.parse(Path("/sys/devices/system/cpu/online").read_text())

# Two cores, of which one can be HP.
PLATFORM = {
    "freq_mhz": {"min": 800, "base": 2300, "turbo": 4600},
    "punits": [{"package": 0, "id": 0, "cpus": "0-1", "tf_buckets": [{"cores": 1, "mhz": 4600}]}],
}
# Two sockets, whose first cores are this machine's CPUs 0 and 1, on NUMA nodes 0 and 2.
TWO_SOCKETS = PLATFORM | {
    "punits": [
        PLATFORM["punits"][0] | {"package": n, "cpus": f"{n},{n + 2}", "numa_node": 2 * n}
        for n in (0, 1)
    ]
}
CONFIG = {"cpuClasses": [HP | {"publishExtendedResource": True}, LP]}
STATIC_CPU_MANAGER = "cpuManagerPolicy: static\nreservedSystemCPUs: '0'"

DEVICE_CLASS = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "DeviceClass",
    "metadata": {"name": "hp.pct.turboroom.dev"},
    "spec": {"selectors": [{"cel": {"expression": 'device.driver == "pct.turboroom.dev"'}}]},
}
ONE_CORE = {
    "devices": {
        "requests": [{"name": "cores", "exactly": {"deviceClassName": "hp.pct.turboroom.dev"}}]
    }
}
CLAIM_TEMPLATE = {
    "apiVersion": "resource.k8s.io/v1",
    "kind": "ResourceClaimTemplate",
    "metadata": {"name": "hp"},
    "spec": {"spec": ONE_CORE},
}

AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [
        {
            "level": "RequestResponse",
            "verbs": ["create", "update", "patch", "delete", "deletecollection"],
            "resources": [{"group": "", "resources": ["pods", "pods/*", "nodes", "nodes/*"]}],
        }
    ],
}

# The first line of its log shows where its first instruction ran.
_REPORT = "grep Cpus_allowed_list /proc/self/status | cut -f2; "
_WAIT = "until [ -e /tmp/end ]; do sleep 0.2; done"


def pod(name, mode=None, annotations=None, restart="Always", **changes):
    """With a mode, it asks for one HP core."""
    container = {"name": "main", "image": BUSYBOX, "command": ["sh", "-c", _REPORT + _WAIT]}
    spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 1, "restartPolicy": restart}
    if mode == "dra":
        spec["resourceClaims"] = [{"name": "hp", "resourceClaimTemplateName": "hp"}]
        container["resources"] = {"claims": [{"name": "hp"}]}
    elif mode:
        container["resources"] = {"limits": {"pct.turboroom.dev/hp": 1}}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "annotations": annotations or {}},
        "spec": spec | {"containers": [container | changes]},
    }


def soon(condition):
    """The kubelet retries some things only once in 90 s."""
    return eventually(condition, seconds=180, pause=0.25)


class Cluster:
    def __init__(self, folder):
        self.folder = folder
        path = f"{TOOLS / 'clients/bin'}:{os.environ['PATH']}"
        self.env = os.environ | {"CLUSTER_TOOLS": str(TOOLS / "tools"), "PATH": path}

    def command(self, verb, *arguments):
        return [ROOT / "tests/cluster/one-node-cluster.sh", verb, self.folder, *map(str, arguments)]

    def run(self, *arguments, check=True, env=None, **settings):
        done = subprocess.run(
            self.command("exec", *arguments),
            env=self.env | (env or {}),
            capture_output=True,
            text=True,
            timeout=900,
            **settings,
        )
        assert not check or done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return done.stdout.strip() if check else done

    def spawn(self, name, *arguments):
        """Returns a function that signals the process, and waits for its end."""
        id_file = self.folder / f"{name}.pid"
        id_file.unlink(missing_ok=True)
        noting_id = ["sh", "-c", f'echo $$ >{id_file}; exec "$@"', "sh"]
        with (self.folder / f"{name}.log").open("a") as log:
            command = self.command("exec", *noting_id, *arguments)
            process = subprocess.Popen(command, env=self.env, stdout=log, stderr=log)
        id = eventually(lambda: id_file.exists() and id_file.read_text().strip())

        def end(signal):
            if process.poll() is None:
                self.run("sh", "-c", f"kill -{signal} {id}")
            return process.wait(60)

        end.process = process
        return end

    def apply(self, *objects):
        listed = {"apiVersion": "v1", "kind": "List", "items": objects}
        self.run("kubectl", "apply", "-f", "-", input=json.dumps(listed))

    def get(self, *what):
        return json.loads(self.run("kubectl", "get", *what, "-o", "json"))

    def delete(self, *what):
        self.run("kubectl", "delete", *what)

    def start(self, *pods):
        self.apply(*pods)
        for each in pods:
            self.wait_for(each["metadata"]["name"])

    def phase(self, name):
        return self.get("pod", name)["status"]["phase"]

    def wait_for(self, name, phase="Running"):
        soon(lambda: self.phase(name) == phase)

    def inside(self, name, script):
        """Retried, since the kubelet may be starting."""
        command = ["kubectl", "exec", name, "--", "sh", "-c", script]
        done = soon(lambda: (done := self.run(*command, check=False)).returncode == 0 and done)
        return done.stdout.strip()

    def cpus(self, name):
        return CpuSet.parse(self.inside(name, "grep Cpus_allowed_list /proc/1/status | cut -f2"))

    def first_cpus(self, name, *flags):
        return CpuSet.parse(soon(lambda: self.run("kubectl", "logs", name, *flags)))

    def events(self, name):
        found = self.get("events", "--field-selector", f"involvedObject.name={name}")["items"]
        return "\n".join(f"{each['reason']}: {each['message']}" for each in found)

    def offered(self, mode):
        if mode == "dra":
            ours = self.get("resourceslices", "--field-selector", "spec.driver=pct.turboroom.dev")
            return sum(len(each["spec"]["devices"]) for each in ours["items"])
        allocatable = self.get("node", "test-node")["status"]["allocatable"]
        return int(allocatable.get("pct.turboroom.dev/hp", 0))

    def restart_kubelet(self):
        id_file = self.folder / "state/kubelet.pid"
        before = id_file.read_text()
        self.run("sh", "-c", f"kill -KILL {before}")
        soon(lambda: id_file.read_text() not in ("", before))


@contextlib.contextmanager
def cluster(kubelet_config="", audits=False, has_pod_network=False):
    with tempfile.TemporaryDirectory(prefix="turboroom-") as folder:
        made = Cluster(Path(folder))
        try:
            env = made.env | {"KUBELET_EXTRA_CONFIG": kubelet_config}
            if has_pod_network:
                env["CNI_PLUGINS"] = str(TOOLS / "clients/lib/cni")
            if audits:
                (made.folder / "policy.json").write_text(json.dumps(AUDIT_POLICY))
                env["API_SERVER_FLAGS"] = (
                    f"--audit-policy-file={folder}/policy.json --audit-log-path={folder}/audit.log"
                )
            subprocess.run(made.command("up"), env=env, check=True)
            yield made
        finally:
            subprocess.run(made.command("down"), env=made.env, check=True)


def client_at(socket):
    options = [("grpc.initial_reconnect_backoff_ms", 100), ("grpc.max_reconnect_backoff_ms", 200)]
    return Client(grpc.insecure_channel(f"unix:{socket}", options))


def answers(client):
    with contextlib.suppress(grpc.RpcError):
        return client.status()


class NodeDaemon:
    """`pct serve --kubelet` as a process of the cluster's node."""

    def __init__(self, cluster, mode, platform=PLATFORM, state="pct"):
        self.cluster, self.mode, self.folder = cluster, mode, cluster.folder
        self.state = self.folder / state
        (self.folder / "platform.json").write_text(json.dumps(platform))
        (self.folder / "node.json").write_text(json.dumps(CONFIG))
        self.pct = client_at(self.folder / "pct.sock")
        if mode == "dra":
            cluster.apply(DEVICE_CLASS, CLAIM_TEMPLATE)

    def start(self, *flags):
        folder = self.folder
        self.end = self.cluster.spawn(
            "pct",
            *[*TURBOROOM, "pct", "serve", "--kubelet", self.mode, "--grace-period", "3s", *flags],
            *["--emulate", folder / "platform.json", "--config", folder / "node.json"],
            *["--state-dir", self.state, "--listen", f"unix:{folder}/pct.sock"],
        )
        soon(lambda: answers(self.pct))

    def leased(self):
        return CpuSet.union(map(CpuSet.parse, self.pct.leases().values()))

    def warnings(self):
        return "\n".join(self.pct.status().warnings)

    def log(self):
        return (self.folder / "pct.log").read_text()


def fetch(cluster, url, host=None):
    """From within the cluster's network."""
    script = (
        "import sys, urllib.request as u; opener = u.build_opener(u.ProxyHandler({}));"
        "request = u.Request(sys.argv[1], headers={'Host': sys.argv[2]});"
        "print(opener.open(request).read().decode())"
    )
    return cluster.run(sys.executable, "-c", script, url, host or "localhost")
