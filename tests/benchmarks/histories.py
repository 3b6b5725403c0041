"""A history file and an audit log of 50,000 and of 500,000 pods, read by the real command."""

import json
import multiprocessing
import os
import subprocess
import tempfile
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

import msgspec
from benchmarks.report import print_machine, quickest, row, timed
from msgspec.structs import asdict, replace

from support.checks import ROOT
from support.made_up_cluster import made_up_history
from support.servers import TURBOROOM
from turboroom.core.interrupt import Interrupt
from turboroom.kube import history_file
from turboroom.kube.history import History
from turboroom.traces.reader import read_history

RECORDING = ROOT / "tests/recordings/karpenter-sizes/audit.jsonl.gz"
SIDE_BY_SIDE = 4


def repeated(pod_count):
    """The recording's hour, over and over, with new pods and nodes."""
    with RECORDING.open("rb") as log:
        hour = read_history(log, Interrupt())

    def moved(life, number, *names):
        seconds = 3600 * number / SIDE_BY_SIDE
        times = {k: v + seconds for k, v in asdict(life).items() if type(v) is float and v > 1e9}
        new = {name: f"{old}-{number}" for name in names if (old := getattr(life, name))}
        return replace(life, **times, **new)

    def ended(life):
        return life if life.deleted else replace(life, deleted=hour.end)

    numbers = range(-(-pod_count // len(hour.pods)))
    pods = [moved(ended(pod), n, "name", "uid", "node") for n in numbers for pod in hour.pods]
    nodes = [moved(ended(node), n, "name") for n in numbers for node in hour.nodes]
    return History("benchmark", pods[:pod_count], nodes)


def spelled(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")


def entry(time, verb, resource, life, subresource="", **bodies):
    target = {"resource": resource, "subresource": subresource, "name": life.name}
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "auditID": f"{verb}-{subresource}-{life.name}",
        "stage": "ResponseComplete",
        "verb": verb,
        "objectRef": target | {"namespace": getattr(life, "namespace", "")},
        "responseStatus": {"code": 200},
        "requestReceivedTimestamp": spelled(time),
        **bodies,
    }


def entries(history):
    for node in history.nodes:
        labels = {
            node.pool_label: node.pool,
            "node.kubernetes.io/instance-type": node.instance_type,
        }
        room = {name: f"{amount:.0f}" for name, amount in node.allocatable.items()}
        body = {"metadata": {"name": node.name, "labels": labels}, "status": {"allocatable": room}}
        yield entry(node.created, "create", "nodes", node, responseObject=body)
        yield entry(node.deleted, "delete", "nodes", node)
    for pod in history.pods:
        requests = {name: f"{amount:.0f}" for name, amount in pod.size.items()}
        container = {"image": pod.spec.images[0], "resources": {"requests": requests}}
        metadata = {"name": pod.name, "namespace": pod.namespace, "uid": pod.uid}
        body = {"metadata": metadata | {"labels": pod.labels}, "spec": {"containers": [container]}}
        yield entry(pod.created, "create", "pods", pod, responseObject=body)
        if pod.scheduled:
            binding = {"target": {"name": pod.node}}
            yield entry(pod.scheduled, "create", "pods", pod, "binding", requestObject=binding)
        if pod.ready:
            ready = {"type": "Ready", "status": "True", "lastTransitionTime": spelled(pod.ready)}
            running = body | {"status": {"phase": "Running", "conditions": [ready]}}
            yield entry(pod.ready, "patch", "pods", pod, "status", responseObject=running)
        yield entry(pod.deleted, "delete", "pods", pod, responseObject=body)


def write(folder, pod_count):
    history = repeated(pod_count)
    with Path(folder, "history file").open("wb") as file:
        file.writelines(history_file.to_lines(history))
    steady = made_up_history(1.8e9, 1.8e9 + 7 * 86400, pod_count, node_count=200)
    with Path(folder, "history file, nodes that stay").open("wb") as file:
        file.writelines(history_file.to_lines(steady))
    with Path(folder, "audit log").open("wb") as file:
        file.writelines(msgspec.json.encode(each) + b"\n" for each in entries(history))


def peak_bytes(path):
    command = [*TURBOROOM, "traffic", path]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        assert b"Measured" in process.stdout.read()
        return os.wait4(process.pid, 0)[2].ru_maxrss * 1024


def only_parse(path):
    with path.open("rb") as file:
        for line in file:
            json.loads(line)


if __name__ == "__main__":
    print_machine()
    with tempfile.TemporaryDirectory() as folder:
        for count in (50_000, 500_000):
            # A command's peak would count the memory of the process that starts it.
            writer = multiprocessing.Process(target=write, args=(folder, count))
            writer.start()
            writer.join()
            for path in sorted(Path(folder).iterdir()):
                seconds, peak = quickest(partial(peak_bytes, path), 1 if "log" in path.name else 3)
                baseline, _ = timed(partial(only_parse, path))
                row(
                    f"{path.name} of {count:,} pods, {path.stat().st_size / 1e6:,.0f} MB",
                    f"{seconds:.1f} s, {seconds / baseline:.1f}x json.loads, {peak / 1e9:.2f} GB",
                )
