"""Small exports of each shape, made up for the tests, and a way to read them."""

import io
import json

from google.protobuf.json_format import ParseDict

from turboroom.api.optimizer.v1.optimizer_pb2 import SEVERITY_WARNING
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.runtime.durations import MAX_MS
from turboroom.traces.reader import read_trace

FOR_EVER = MAX_MS
EPOCH = 1768298400  # 2026-01-13 10:00:00 UTC


def read(content, scale=None, **options):
    if not isinstance(content, bytes | str):
        content = json.dumps(content, indent=1)
    data = content if isinstance(content, bytes) else content.encode()
    return read_trace(
        io.BytesIO(data), ParseDict(options, TraceOptions()), Interrupt(), scale=scale
    )


def times(reply):
    return list(reply.traffic.arrivals.time_ms)


def lives(reply):
    return list(zip(times(reply), reply.traffic.arrivals.duration_ms, strict=True))


def counts(reply):
    return reply.traffic.counts.interval.ToSeconds(), list(reply.traffic.counts.counts)


def left_out(reply):
    return {field.name: count for field, count in reply.summary.left_out.ListFields()}


def warnings(reply):
    return "\n".join(reply.summary.warnings)


def fields(reply):
    """Those that the warnings on how the file was read name."""
    return [field for each in reply.notices for field in each.fields]


def notices(traffic):
    """Each one's reason, and whether it is a warning."""
    return [(each.reason, each.severity == SEVERITY_WARNING) for each in traffic.history.notices]


def told(reply):
    return "\n".join(each.message for each in reply.traffic.history.notices)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def at(seconds):
    return f"2026-01-13T10:{seconds // 60:02}:{seconds % 60:02}Z"


def pod(name, created, finished=None, namespace="shop", owner="ReplicaSet", cpu="500m", **spec):
    container = {"image": "shop:1", "resources": {"requests": {"cpu": cpu, "memory": "1Gi"}}}
    status = {"phase": "Running"}
    if finished:
        ends = [{"state": {"terminated": {"finishedAt": at(end)}}} for end in (finished, created)]
        status = {"phase": "Succeeded", "containerStatuses": ends}
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {
            "name": name,
            "namespace": namespace,
            "uid": f"uid-{name}-{created}",
            "creationTimestamp": at(created),
            "labels": {"app.kubernetes.io/name": name.split("-")[0], "pod-template-hash": "5d8f"},
            "ownerReferences": [{"kind": owner, "name": f"{name.split('-')[0]}-5d8f"}],
        },
        "spec": {"containers": [container], **spec},
        "status": status,
    }


PODS = [
    pod("web-b", 30),
    pod("web-a", 0, finished=90),
    pod("api-a", 45, finished=50),
    pod("logs-a", 1, owner="DaemonSet"),
    pod("etcd-a", 2, owner="Node"),
    pod("dns-a", 3, namespace="kube-system"),
    pod("spare-a", 4, priorityClassName="balloon-priority"),
    pod("filler-a", 5, containers=[{"image": "example.com/pause:3.10"}]),
]
POD_LIST = {"apiVersion": "v1", "items": PODS, "kind": "List"}


def cloud_entry(verb, name, seconds, code=0, user="someone@example.com", **payload):
    return {
        "insertId": f"{verb}-{name}-{seconds}",
        "timestamp": at(seconds).replace("Z", ".123456789Z"),
        "receiveTimestamp": at(seconds * 2),
        "resource": {"type": "k8s_cluster", "labels": {"cluster_name": "one"}},
        "protoPayload": {
            "methodName": f"io.k8s.core.v1.pods.{verb}",
            "resourceName": f"core/v1/namespaces/shop/pods/{name}",
            "authenticationInfo": {"principalEmail": user},
            "status": {"code": code} if code else {},
            **payload,
        },
    }


CLOUD_LOG = [
    cloud_entry("create", "db-0", 100),
    cloud_entry("delete", "db-0", 95),
    cloud_entry("delete", "db-0", 90),
    cloud_entry("delete", "web-x7", 50),
    cloud_entry("create", "web-", 30, response=pod("web-x7", 30)),
    cloud_entry("create", "big", 20, code=7),
    cloud_entry(
        "create", "logs", 9, user="system:serviceaccount:kube-system:daemon-set-controller"
    ),
    cloud_entry("delete", "old", 5),
    cloud_entry("binding.create", "db-0", 1),
    cloud_entry("create", "db-0", 0),
    cloud_entry("create", "db-0", 0),
]


def audit_event(verb, name, seconds, code=201, stage="ResponseComplete", **target):
    return {
        "kind": "Event",
        "apiVersion": "audit.k8s.io/v1",
        "auditID": f"{verb}-{name}-{seconds}",
        "stage": stage,
        "verb": verb,
        "requestURI": "/api/v1/namespaces/shop/pods",
        "objectRef": {"resource": "pods", "namespace": "shop", "name": name, **target},
        "responseStatus": {"code": code},
        "requestReceivedTimestamp": at(seconds),
    }


AUDIT_LOG = [
    audit_event("create", "a", 0, stage="RequestReceived"),
    audit_event("create", "a", 0),
    audit_event("create", "a", 1, subresource="binding"),
    audit_event("create", "a", 2, code=409),
    audit_event("create", "b", 30),
    audit_event("create", "c", 31) | {"requestURI": "/api/v1/namespaces/shop/pods?dryRun=All"},
    audit_event("delete", "a", 60, code=200),
]


def prometheus(*series):
    """Each series is its labels, and a value a minute; None is a missing sample."""
    result = [
        {
            "metric": labels,
            "values": [[EPOCH + 60 * i, str(v)] for i, v in enumerate(values) if v is not None],
        }
        for labels, values in series
    ]
    return {"status": "success", "data": {"resultType": "matrix", "result": result}}


GRAFANA = (
    '\ufeff"Time","{app=""a"", zone=""x""}","b"\r\n'
    "2026-01-13 10:00:00,4,\r\n2026-01-13 10:01:00,1.2 K,3\r\n2026-01-13 10:02:00,,5\r\n"
)
TABLE = (
    "name,team,created_at,finished_at,cpu\n"
    "a,café,2026-01-13 10:00:00,2026-01-13 10:05:00,1.5\n"
    "b,ops,2026-01-13 10:00:30.25,,2\n"
    "c,café,2026-01-14 15:00:30,2026-01-14 16:00:30,1\n"
)
TABLE_LIVES = [(0, 300_000), (30_250, FOR_EVER), (104_430_000, 3_600_000)]
COUNTS = "time,count\n2026-01-13 10:00:00,1200\n2026-01-13 10:01:00,5\n2026-01-13 10:03:00,7\n"
