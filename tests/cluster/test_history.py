"""The audit log and a watch of a real API server and kubelet give the pods as they really lived."""

import json
import time

import pytest

from support import cluster as clusters
from support.cluster import BUSYBOX, pod, soon
from support.exports import left_out, lives, read

STOPS_AT_ONCE = ["sh", "-c", "trap exit TERM; while :; do sleep 0.2; done"]


def with_spec(body, **changes):
    return body | {"spec": body["spec"] | changes}


@pytest.fixture(scope="module")
def exports():
    """The two files, and for how many seconds each pod is known to have held its room."""
    with clusters.cluster(audits=True) as cluster:
        watch = ["kubectl", "get", "pods", "-A", "-o", "json", "--watch", "--output-watch-events"]
        stop_watch = cluster.spawn("watch", *watch)
        time.sleep(2)
        sidecar = {
            "name": "side",
            "image": BUSYBOX,
            "command": STOPS_AT_ONCE,
            "restartPolicy": "Always",
            "resources": {"requests": {"cpu": "50m"}},
        }
        prompt = pod("prompt", command=STOPS_AT_ONCE, resources={"requests": {"cpu": "100m"}})
        started = time.monotonic()
        cluster.apply(
            pod("job", restart="Never", command=["true"]),
            with_spec(pod("stubborn"), terminationGracePeriodSeconds=15),
            with_spec(prompt, terminationGracePeriodSeconds=300, initContainers=[sidecar]),
            pod("huge", resources={"requests": {"cpu": "1000"}}),
        )
        created = time.monotonic()
        cluster.run("kubectl", "create", "--dry-run=server", "-f-", input=json.dumps(pod("dry")))
        cluster.wait_for("job", "Succeeded")
        held = {"job": (0, time.monotonic() - started)}
        cluster.wait_for("stubborn")
        cluster.wait_for("prompt")
        for name, least in (("prompt", 0), ("stubborn", 15)):
            asked = time.monotonic() - created
            cluster.delete("pod", name)
            held[name] = asked + least, time.monotonic() - started
        cluster.delete("pod", "job", "huge")
        soon(lambda: (cluster.folder / "watch.log").read_text().count('"DELETED"') == 4)
        stop_watch("TERM")
        yield (
            {name: (cluster.folder / f"{name}.log").read_text() for name in ("audit", "watch")},
            held,
        )


@pytest.mark.parametrize("source", ["audit", "watch"])
def test_pods_end_when_they_free_their_room(exports, source):
    files, held = exports
    for name, (least, most) in held.items():
        [(_, ms)] = lives(read(files[source], where=[f"name={name}"]))
        assert least - 2 <= ms / 1000 <= most + 1, name
    assert read(files[source]).summary.request_count == 4
    notices = read(files[source]).traffic.history.notices
    assert [each.reason for each in notices] == ["SEVERAL_SIZES"]


@pytest.mark.parametrize("source", ["audit", "watch"])
def test_sizes_and_waits(exports, source):
    text = exports[0][source]
    assert left_out(read(text, where=["cpu=150m"]))["filtered"] == 3
    *placed, never = sorted(read(text).traffic.history.wait_ms)
    assert 0 <= min(placed) <= max(placed) < 10_000 < never
