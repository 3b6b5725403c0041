"""What a real API server does too seldom, or too slowly, for the tests on the cluster."""

import json
import shutil
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

import pytest
from lightkube import KubeConfig

from support.checks import slow_after
from support.collector import Collector
from support.controllers import agreeable_week, autoscaler, job
from support.servers import Daemon, eventually, turboroom
from support.stores import put
from turboroom.controller.autoscalers import conflict, drivers_of, read_autoscaler
from turboroom.controller.buffers import BufferApi
from turboroom.controller.gates import without_time_gated
from turboroom.controller.karpenter_recorder import KarpenterRecorder
from turboroom.controller.lease import Lease
from turboroom.controller.recorder import Recorder
from turboroom.controller.running import identity_of
from turboroom.controller.spec import Ref
from turboroom.controller.store import pools, progress, seeds
from turboroom.controller.store.database import Database
from turboroom.kube.api import Api, ApiError
from turboroom.kube.sightings import pod_life
from turboroom.kube.times import format_time, read_time


@pytest.fixture
def api_server(tmp_path, monkeypatch):
    """Its `answer` takes a method, a path, the query and the body. It returns a status and JSON."""

    class Handler(BaseHTTPRequestHandler):
        def respond(self):
            url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
            body = json.loads(self.rfile.read(size) or "null")
            status, reply = server.answer(self.command, url.path, dict(parse_qsl(url.query)), body)
            self.send_response(status)
            self.end_headers()
            self.wfile.write(reply if isinstance(reply, bytes) else json.dumps(reply).encode())

        do_GET = do_POST = do_PUT = do_PATCH = respond

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        config = {
            "current-context": "it",
            "contexts": [{"name": "it", "context": {"cluster": "it", "user": "it"}}],
            "clusters": [
                {"name": "it", "cluster": {"server": f"http://127.0.0.1:{server.server_port}"}}
            ],
            "users": [{"name": "it", "user": {"token": "t"}}],
        }
        server.kubeconfig = tmp_path / "kubeconfig"
        server.kubeconfig.write_text(json.dumps(config))
        monkeypatch.setattr(KubeConfig, "from_env", lambda: KubeConfig.from_dict(config))
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


def pod(name):
    times = {"creationTimestamp": "2026-01-01T00:00:00Z"}
    return {"metadata": {"namespace": "ci", "name": name, "uid": name, **times}}


def page(version, *items, more=""):
    return 200, {"metadata": {"resourceVersion": version, "continue": more}, "items": items}


def quiet_watch(query):
    time.sleep(min(int(query["timeoutSeconds"]), 1))
    return 200, b""


def test_a_watch_keeps_its_lines_and_notices_a_cut(api_server):
    event = {"type": "ADDED", "object": {"note": "a\u0085b\u2028c"}}
    content = json.dumps(event, ensure_ascii=False).encode() + b'\n{"type": "ADD'
    api_server.answer = lambda *_: (200, content)
    events = Api().watch("/api/v1/pods", 1)
    assert next(events) == ("ADDED", event["object"])
    with pytest.raises(ApiError, match="cut off"):
        next(events)


def test_a_store_from_another_cluster_is_not_watched_on(api_server, tmp_path):
    """The listing also has an empty page, a token that expires, and a pod that cannot be read."""
    broken = {"metadata": {"name": "broken", "creationTimestamp": "once"}}
    second_pages, watched_from = [page("90", more="last"), (410, {})], []

    def answer(method, path, query, body):
        if "watch" in query:
            watched_from.append(query["resourceVersion"])
            return quiet_watch(query)
        if query.get("continue") == "second":
            return second_pages.pop()
        return (
            page("90", pod("b"))
            if "continue" in query
            else page("90", pod("a"), broken, more="second")
        )

    api_server.answer, db = answer, Database(tmp_path)
    progress.begin_anew(db, "pods", "1000", 1_790_000_000)
    recorder = Recorder(Api(), db, "pods")
    recorder.start()
    eventually(lambda: watched_from and not recorder.problem)
    recorder.stop()
    assert set(watched_from) == {"90"}
    assert db.rows("SELECT name FROM pods") == [("a",), ("b",)]
    assert len(progress.overall_coverage(db).spans) == 2


def test_a_damaged_row_stops_the_recording_and_is_named(api_server, tmp_path):
    api_server.answer = lambda _, __, query, ___: (
        quiet_watch(query) if "watch" in query else page("9")
    )
    put(db := Database(tmp_path), job("a", 1_790_000_000))
    db.rows("UPDATE pods SET life = '{'")
    recorder = Recorder(Api(), db, "pods")
    recorder.start()
    eventually(lambda: recorder.problem.reason == "StoreDamaged")
    assert "the row with id 1 of the table pods" in recorder.problem.message
    db.rows("DELETE FROM pods WHERE id = 1")
    eventually(lambda: not recorder.problem)
    recorder.stop()


@pytest.mark.parametrize(
    ("written", "changed_at", "since"),
    [
        (["f:reason"], None, 600),
        (["f:reason"], 900, 600),
        (["f:reason", "f:lastTransitionTime"], 900, 0),
        ([], 900, 900),
        ([], None, 0),
    ],
)
def test_a_pod_lacks_room_only_once_its_gate_is_open(written, changed_at, since):
    body, start = pod("a"), read_time("2026-01-01T00:00:00Z", "")
    condition = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
    body["status"] = {"conditions": [condition | {"lastTransitionTime": format_time(start)}]}
    fields = {"f:conditions": {'k:{"type":"PodScheduled"}': {each: {} for each in written}}}
    writer = {"time": format_time(start + 600), "fieldsV1": {"f:status": fields}}
    body["metadata"]["managedFields"] = [writer]
    found = without_time_gated(pod_life(body), body, changed_at and start + changed_at)
    assert found.unschedulable == start + since


@pytest.mark.parametrize("refusal", [403, 404])
def test_karpenters_objects_are_read_once_they_can_be(api_server, tmp_path, caplog, refusal):
    db = Database(tmp_path)
    recorders = [KarpenterRecorder(Api(), db, kind) for kind in ("nodepools", "nodeclaims")]
    api_server.answer = lambda *_: (refusal, {})
    assert [each.watch() for each in recorders] == [60, 60]
    api_server.answer = lambda *_: (429, {})
    assert [each.watch() for each in recorders] == [0, 0]
    assert not [each for each in caplog.records if each.levelname in ("WARNING", "ERROR")]

    def pool(after):
        disruption = {"consolidateAfter": after}
        return {
            "metadata": {"name": "ci"},
            "spec": {"template": {"a": 1}, "disruption": disruption},
        }

    objects = {
        "nodepools": [pool("1m"), pool("soon"), pool("5m")],
        "nodeclaims": [pod("claim"), pod("claim") | {"status": {"nodeName": "a"}}],
    }

    def answer(method, path, *_):
        events = ({"type": "ADDED", "object": each} for each in objects[path.split("/")[-1]])
        return 200, "".join(json.dumps(each) + "\n" for each in events).encode()

    api_server.answer = answer
    for each in recorders:
        each.watch()
    assert [each.consolidate_after_seconds for each in pools.settings(db)] == [300]
    assert db.rows("SELECT * FROM orders") == [("a", read_time("2026-01-01T00:00:00Z", ""))]


LIMITS = {"limits": {"cpu": "4", "nvidia.com/gpu": "1"}, "requests": {"cpu": "2"}}
TEMPLATE, POD = {"spec": {"containers": [{"resources": LIMITS}]}}, {"cpu": 2, "nvidia.com/gpu": 1}
UNREADY = {"conditions": [{"type": "ReadyForProvisioning", "status": "False"}], "replicas": 5}
QUOTA = {"conditions": [{"type": "LimitedByQuotas", "status": "True"}], "replicas": 2}


def template(name):
    return {"podTemplateRef": {"name": name}}


def like(group, kind, name="it"):
    return {"scalableRef": {"apiGroup": group, "kind": kind, "name": name}}


@pytest.mark.parametrize(
    ("given", "status", "real_size", "reason", "shown"),
    [
        (template("it"), {"replicas": 5}, 5, None, POD),
        (template("it") | {"limits": {"cpu": 4}}, {"replicas": 2}, 2, "LimitedBySpec", POD),
        (template("it"), QUOTA, 2, "LimitedByQuota", POD),
        (template("it"), {"replicas": 2}, 2, "NotProvisioned", POD),
        (template("it"), {}, 0, "NotProvisioned", POD),
        (template("it"), UNREADY, 0, "NotProvisioned", POD),
        (template("gone"), {"replicas": 5}, 0, "NotProvisioned", {}),
        (template("../podtemplates/it"), {"replicas": 5}, 0, "NotProvisioned", {}),
        (template("secret"), {"replicas": 5}, 5, None, {}),
        (like("apps", "StatefulSet"), {"replicas": 5}, 5, None, POD),
        (like("apps", "StatefulSet", "gone"), {"replicas": 5}, 0, "NotProvisioned", {}),
        (like("batch", "Job"), {"replicas": 5} | template("it"), 5, None, POD),
        (like("batch", "Job"), {"replicas": 5}, 5, None, {}),
    ],
)
def test_what_a_capacity_buffer_really_holds(api_server, given, status, real_size, reason, shown):
    root, kind = "/apis/autoscaling.x-k8s.io/v1beta1", "CapacityBuffer"
    body = {"spec": given | {"replicas": 5}, "status": status}
    replies = {
        root: (200, {"resources": [{"name": "cbs", "kind": kind, "namespaced": True}]}),
        f"{root}/namespaces/ci/cbs/b": (200, body),
        "/api/v1/namespaces/ci/podtemplates/it": (200, {"template": TEMPLATE}),
        "/api/v1/namespaces/ci/podtemplates/secret": (403, {}),
        "/apis/apps/v1/namespaces/ci/statefulsets/it": (200, {"spec": {"template": TEMPLATE}}),
    }
    api_server.answer = lambda method, path, *_: replies.get(path, (404, {}))
    found = BufferApi(Api()).read("ci", Ref(root.removeprefix("/apis/"), kind, "b"))
    assert (found.size, found.real_size, found.pod) == (5, real_size, shown)
    assert (found.shrunk_by and found.shrunk_by.reason) == reason


class Leases:
    def __init__(self):
        self.lease, self.version, self.is_down = None, 0, False

    def answer(self, method, path, query, body):
        if self.is_down:
            return 503, {}
        if method != "GET":
            self.version += 1
            self.lease = body | {"metadata": {"resourceVersion": str(self.version)}}
        return (200, self.lease) if self.lease else (404, {})


def test_two_never_hold_the_lease_at_once(api_server):
    leases, now = Leases(), 1000
    api_server.answer = leases.answer
    first, second, successor = (Lease(Api(), "default", id, lambda: now) for id in "aba")

    def holders_after(seconds, *trying):
        nonlocal now
        now += seconds
        for each in trying:
            each.take_or_renew()
        return [each for each in (first, second, successor) if each.is_held]

    assert holders_after(0, first, second) == [first]
    leases.is_down = True
    assert holders_after(9, first) == [first]
    assert holders_after(1, first) == []
    leases.is_down = False
    assert holders_after(9, second) == []
    assert holders_after(1, second, first) == [second]
    second.hand_over()
    assert holders_after(0, first) == [first]
    assert successor in holders_after(0, successor)  # It has the lock that the first one had.


def test_a_copy_of_the_store_is_no_successor(tmp_path):
    path = Database(tmp_path).path
    assert identity_of(path) == identity_of(path) != identity_of(shutil.copy(path, tmp_path / "b"))


@pytest.mark.parametrize(("refused", "reason"), [("keda.sh", None), ("/autoscaling/", "Forbidden")])
def test_only_the_list_of_hpas_is_needed(api_server, refused, reason):
    api_server.answer = lambda method, path, *_: (403, {}) if refused in path else page("1")
    ours = autoscaler("ci")
    ours["metadata"] |= {"uid": "u", "generation": 1}
    drivers = drivers_of(BufferApi(Api()).other_drivers(), [read := read_autoscaler(ours)])
    problem = conflict(read, read.spec.refs[0], drivers)
    assert (problem and problem.reason) == reason


@pytest.mark.slow
def test_one_trace_leads_through_the_optimizer(api_server, tmp_path):
    ours = autoscaler("ci")
    ours["metadata"] |= {"uid": "u", "generation": 1}
    leases, collector = Leases(), Collector()

    def answer(method, path, query, body):
        if "leases" in path:
            return leases.answer(method, path, query, body)
        if "watch" in query:
            return quiet_watch(query)
        return page("1", ours) if path.endswith("/bufferautoscalers") else page("1")

    api_server.answer = answer
    seeds.add(Database(tmp_path), agreeable_week(time.time()))
    with collector.over_grpc() as env, Daemon("optimizer", "serve", env=env) as optimizer:
        flags = ["--state-dir", tmp_path, "--optimizer", optimizer.address]
        env["KUBECONFIG"] = str(api_server.kubeconfig)
        with Daemon("controller", "serve", *flags, env=env) as controller:
            controller.wait_for("planned")
            assert (controller.stop(), optimizer.stop()) == (0, 0)
    assert collector.ancestry(collector.span("history.check"))[:2] == [
        "turboroom-controller controller.plan",
        "turboroom-optimizer Optimize",
    ]
    assert collector.span("ReadTraffic").trace_id == collector.span("controller.plan").trace_id


@pytest.mark.parametrize(
    ("flags", "named"),
    slow_after(
        1,
        [
            (["--retention", "28"], "--retention is '28'; it must be at least 1h"),
            (["--lease-namespace", "a/b"], "--lease-namespace"),
            (["--listen", "0.0.0.0:1"], "beyond loopback"),
        ],
    ),
)
def test_bad_flags_are_named(tmp_path, flags, named):
    result = turboroom("controller", "serve", "--state-dir", tmp_path, *flags)
    assert (result.returncode, named in result.stderr) == (1, True), result.stderr


@pytest.mark.parametrize(
    "content", ["a: 1\n---\nb: 2\n", "token: [s3cret", "", "- a", "clusters: [{}]", "users: 7"]
)
def test_a_damaged_kubeconfig_is_named_and_not_quoted(tmp_path, monkeypatch, content):
    (tmp_path / "config").write_text(content)
    monkeypatch.setattr(KubeConfig, "from_env", lambda: KubeConfig.from_file(tmp_path / "config"))
    with pytest.raises(ApiError, match="kubeconfig") as raised:
        Api().connect()
    assert "s3cret" not in str(raised.value)
