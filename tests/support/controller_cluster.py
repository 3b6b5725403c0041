"""The controller as a process of the real cluster, with the rights that the chart gives it."""

import contextlib
import json
import signal
import sys

from support.charts import CHART
from support.cluster import BUSYBOX, fetch
from support.controllers import JOB, autoscaler
from support.servers import TURBOROOM, eventually
from turboroom.kube import history_file

NOWHERE = {"nodeSelector": {"no-such": "node"}}


def soon(condition, seconds=90):
    return eventually(condition, seconds, pause=0.25)


def pod_spec(runs=False, cpu=None):
    container = {"name": "main", "image": BUSYBOX, "command": ["sleep", "3600"]}
    if cpu:
        container["resources"] = {"requests": {"cpu": cpu}}
    spec = {"hostNetwork": True, "terminationGracePeriodSeconds": 0, "containers": [container]}
    return spec if runs else spec | NOWHERE


def grant_the_charts_rights(cluster):
    """Writes a kubeconfig for the chart's service account."""
    values = "image.repository=turboroom,controller.enabled=true"
    only = ["--show-only", "templates/controller-rights.yaml", "--namespace", "default"]
    rights = cluster.run("helm", "template", "turboroom", CHART, "--set", values, *only)
    cluster.run("kubectl", "apply", "-f", CHART / "crds", "-f", "-", input=rights)
    cluster.run("kubectl", "wait", "--for=condition=Established", "-f", CHART / "crds")
    config = json.loads(cluster.run("kubectl", "config", "view", "--flatten", "-o", "json"))
    token = cluster.run("kubectl", "create", "token", "turboroom-controller", "--duration=2h")
    config["users"][0]["user"] = {"token": token}
    (cluster.folder / "controller.kubeconfig").write_text(json.dumps(config))


class Controller:
    def __init__(self, cluster, name, port=9465, state=None):
        self.cluster, self.name, self.port = cluster, name, port
        self.state = state or cluster.folder / f"state-of-{name}"
        self.optimizer = f"unix:{cluster.folder}/optimizer.sock"
        self.socket = cluster.folder / f"{name}.sock"

    def start(self, *flags, env=()):
        self.end = self.cluster.spawn(
            self.name,
            *["env", f"KUBECONFIG={self.cluster.folder}/controller.kubeconfig", *env],
            *[*TURBOROOM, "controller", "serve", "--state-dir", self.state, *flags],
            *["--optimizer", self.optimizer, "--listen", f"unix:{self.socket}"],
            *["--metrics-listen", f"127.0.0.1:{self.port}"],
        )
        return self

    @contextlib.contextmanager
    def frozen(self):
        id = (self.cluster.folder / f"{self.name}.pid").read_text()
        self.cluster.run("sh", "-c", f"kill -STOP {id}")
        try:
            yield
        finally:
            self.cluster.run("sh", "-c", f"kill -CONT {id}")
            self.end.process.send_signal(signal.SIGCONT)  # nsenter stops when its child does.

    def command(self, verb, *arguments, **settings):
        command = [*TURBOROOM, "controller", verb, "--state-dir", self.state, *arguments]
        return self.cluster.run(*command, **settings)

    def history(self):
        lines = self.command("save", "-").splitlines()
        return history_file.from_lines(enumerate(map(json.loads, lines)))

    def names(self, namespace, prefix="job"):
        pods = [pod for pod in self.history().pods if pod.namespace == namespace]
        return sorted(pod.name for pod in pods if pod.name.startswith(prefix))

    def metrics(self):
        return fetch(self.cluster, f"http://127.0.0.1:{self.port}/metrics")

    def log(self):
        return (self.cluster.folder / f"{self.name}.log").read_text()


class Team:
    """A namespace with a Deployment of balloons, whose pods have the jobs' label too."""

    def __init__(self, cluster, namespace, replicas=0):
        self.cluster, self.namespace, self.job_count = cluster, namespace, 0
        cluster.run("kubectl", "create", "namespace", namespace)
        self.add_balloons("balloons", replicas)
        soon(lambda: self.get("serviceaccounts")["items"])

    def kubectl(self, *arguments, **settings):
        return self.cluster.run("kubectl", "-n", self.namespace, *arguments, **settings)

    def get(self, *what):
        return self.cluster.get("-n", self.namespace, *what)

    def add(self, api_version, kind, name, **parts):
        metadata = {"name": name, "namespace": self.namespace}
        self.cluster.apply({"apiVersion": api_version, "kind": kind, "metadata": metadata, **parts})

    def add_balloons(self, name, replicas=0, cpu=None):
        labels = JOB | {"of": name}
        template = {"metadata": {"labels": labels}, "spec": pod_spec(cpu=cpu)}
        spec = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
        self.add("apps/v1", "Deployment", name, spec=spec)

    def add_jobs(self, count, *flags, runs=False):
        names = [f"job-{self.job_count + number:03}" for number in range(count)]
        pods = [
            {"apiVersion": "v1", "kind": "Pod", "spec": pod_spec(runs)}
            | {"metadata": {"name": name, "labels": JOB}}
            for name in names
        ]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": pods})
        self.kubectl("create", "-f", "-", *flags, input=listed)
        self.job_count += count
        return names

    def delete_jobs(self):
        self.kubectl(
            "delete", "--raw", f"/api/v1/namespaces/{self.namespace}/pods?labelSelector=!of"
        )

    def set(self, name="ci", **changes):
        """Returns the status, once it is of this spec."""
        self.cluster.apply(autoscaler(self.namespace, name, **changes))
        generation = self.get("bufferautoscaler", name)["metadata"]["generation"]
        soon(lambda: self.status(name).get("observedGeneration") == generation)
        return self.status(name)

    def poke(self, name="ci"):
        """A change that means nothing, so that a test need not wait for the next minute."""
        most = self.get("bufferautoscaler", name)["spec"]["maxActive"] ^ 1
        change = json.dumps({"spec": {"maxActive": most}})
        patch = ["patch", "bufferautoscaler", name, "--type=merge", "-p", change, "-o", "json"]
        generation = json.loads(self.kubectl(*patch))["metadata"]["generation"]
        soon(lambda: self.status(name).get("observedGeneration") == generation)
        return self.status(name)

    def status(self, name="ci"):
        return self.get("bufferautoscaler", name).get("status", {})

    def condition(self, type, name="ci"):
        found = (each for each in self.status(name).get("conditions", ()) if each["type"] == type)
        return next(found, {})

    def reason(self, type, name="ci"):
        return self.condition(type, name).get("reason")

    def replicas(self, name="balloons", kind="deployment"):
        return self.get(kind, name)["spec"]["replicas"]

    def events(self):
        found = self.get("events", "--field-selector", "involvedObject.kind=BufferAutoscaler")
        return [f"{each['reason']}: {each['message']}" for each in found["items"]]


def restart_api_server(cluster):
    """It forgets the events so far, so that every watch from an earlier version has expired."""
    script = (
        "import pathlib, sys\n"
        "for each in pathlib.Path('/proc').glob('[0-9]*/cmdline'):\n"
        "    try: words = each.read_text().split(chr(0))[:-1]\n"
        "    except OSError: continue\n"
        "    if words[:1] == ['kube-apiserver']: print(each.parent.name, *words, sep='\\n')"
    )
    id, *command = cluster.run(sys.executable, "-c", script).splitlines()
    cluster.run("sh", "-c", f"kill -KILL {id}")
    soon(lambda: not cluster.run(sys.executable, "-c", script))
    cluster.spawn("kube-apiserver", *command)
    soon(lambda: cluster.run("kubectl", "get", "--raw", "/readyz", check=False).returncode == 0)
