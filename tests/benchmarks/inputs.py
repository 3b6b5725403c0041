"""Made-up inputs for the benchmarks."""

from datetime import UTC, datetime

import numpy as np
from msgspec.structs import asdict, replace

from support import weeks
from support.checks import ROOT
from turboroom.core.interrupt import Interrupt
from turboroom.kube.history import History
from turboroom.runtime.durations import DAY_MS
from turboroom.traces.reader import read_history

FIVE_TYPES = [f"--node-type=m{n}:cpu={n},memory={4 * n}Gi,price={n}" for n in (2, 4, 8, 16, 32)]
RECORDING = ROOT / "tests/recordings/karpenter-sizes/audit.jsonl.gz"
SIDE_BY_SIDE = 4


def varied_pods(seed, count, days=7, apps=1):
    """A CSV file's text: classes, surges and bursts of pods in three sizes, of varied lives."""
    random = np.random.default_rng(seed)
    parts = weeks.classes_and_surges(random, days, size=count / days / 1000)
    for start_ms in random.integers(0, days * DAY_MS, 20 * days):
        span_ms = random.choice([5_000, 30_000, 120_000])
        parts.append(start_ms + random.integers(0, span_ms, count // (15 * days) + 1))
    times = np.concatenate(parts)
    times = np.sort(random.choice(times[times < days * DAY_MS], count, replace=False))
    columns = (
        weeks.MONDAY_MS + times,
        5 + random.exponential(300, count),
        random.choice(["1,2", "2,8", "4,8"], count, p=(0.6, 0.3, 0.1)),
        random.integers(0, apps, count),
    )
    rows = map("{},{:.0f},{},app-{}\n".format, *(each.tolist() for each in columns))
    return "time_ms,duration_s,cpu,memory_gi,app\n" + "".join(rows)


def repeated_history(pod_count):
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


def audit_entries(history):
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
