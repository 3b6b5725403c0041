"""The controller with 200 objects and 100 pod events a second, on the real cluster. Needs root.

Half of the objects have targets, and one has a third of all pods. The peak memory includes making
its plan, but not the optimizer, which is another process. All share one node pool, so only about
ten get their plan in the three minutes.
"""

import itertools
import random
import re
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor

from benchmarks.report import print_machine

from support import cluster as clusters
from support.checks import ROOT
from support.controller_cluster import Controller, Team, grant_the_charts_rights, pod_spec, soon
from support.controllers import BALLOONS, DAY, P99, autoscaler
from support.servers import TURBOROOM
from turboroom.controller.store import lives, progress
from turboroom.controller.store.database import Database
from turboroom.kube.api import Api
from turboroom.kube.lives import NodeLife, PodLife, PodSpec, Toleration
from turboroom.kube.times import format_time

NAMESPACES, OBJECTS, SECONDS = 4, 200, 180
PODS_A_SECOND = 20  # Each is created, changes three times, and is deleted.
POLICY = {"follow": {"lookback": "6h", "activeCover": "10s"}}


def place_of(number):
    return f"team-{number % NAMESPACES}", f"app-{number}"


def make_pods():
    """Runs inside the cluster, and stands in for the scheduler and the kubelets."""
    api, began = Api(), time.monotonic()

    def live(number):
        namespace, app = place_of(number % OBJECTS)
        pods, name = f"/api/v1/namespaces/{namespace}/pods", f"job-{uuid.uuid4()}"
        spec = pod_spec() | {"schedulerName": "none"}
        api.create(pods, {"metadata": {"name": name, "labels": {"app": app}}, "spec": spec})
        conditions = []
        for type in ("PodScheduled", "Initialized", "Ready"):
            since = {"lastTransitionTime": format_time(time.time())}
            conditions.append({"type": type, "status": "True", **since})
            api.patch(f"{pods}/{name}/status", {"status": {"conditions": conditions}})
        api.delete(f"{pods}/{name}")

    with ThreadPoolExecutor(8) as pool:
        for number in itertools.count():
            time.sleep(max(began + number / PODS_A_SECOND - time.monotonic(), 0))
            pool.submit(live, number)


def spec_of(app, day):
    """Each has a new image every day."""
    tolerations = (Toleration("example.com/ci", "Exists", "", "NoSchedule"),)
    return PodSpec(
        0, (f"registry.example.com/{app}:{day}",), (("pool", "ci"),), tolerations, (), ()
    )


def node_for(name, created, seconds):
    times = {"created": created, "ready": created, "deleted": created + seconds}
    return NodeLife(name, **times, allocatable={"cpu": 64.0}, pool="ci", instance_type="large")


def fill(folder, count):
    """Four weeks of jobs. A third of them are the first object's, which has targets."""
    db, now, draw = Database(folder), time.time(), random.Random(1)
    start = now - 27 * DAY
    for first in range(0, count, 50_000):
        with db.transaction():
            writer = lives.Writer(db)
            for number in range(first, min(first + 50_000, count)):
                namespace, app = place_of(draw.randrange(OBJECTS) if number % 3 else 0)
                at, name = float(int(start + 27 * DAY * number / count)), f"build-{number}"
                labels = {"app": app, "job-name": name, "controller-uid": str(uuid.uuid4())}
                facts = {"labels": labels, "node": f"node-{number // 500}", "size": {"cpu": 1.0}}
                facts |= {"created": at, "scheduled": at, "ready": at + 2, "deleted": at + 300}
                facts["spec"] = spec_of(app, day=int(at // DAY))
                if number % 500 == 0:
                    writer.put(node_for(facts["node"], at, 27 * DAY * 500 / count + 900))
                writer.put(PodLife(namespace, f"{name}-x7k2p", str(uuid.uuid4()), **facts))
    progress.add_span(db, "", start, now)
    db.close()


def objects_with_buffers(cluster):
    objects = []
    teams = {name: Team(cluster, name) for name, _ in map(place_of, range(NAMESPACES))}
    for number in range(OBJECTS):
        namespace, app = place_of(number)
        teams[namespace].add_balloons(app, cpu="1")
        how = {"policy": POLICY} if number % 2 else {"targets": P99, "dedicatedNodes": True}
        where = {"selector": {"matchLabels": {"app": app}}, "activeRef": BALLOONS | {"name": app}}
        objects.append(autoscaler(namespace, app, **where, **how, maxActive=2))
    return objects


def total(controller, name):
    return sum(
        map(float, re.findall(rf"(?m)^turboroom_controller_{name}\S* (\S+)", controller.metrics()))
    )


def measure(cluster, objects, pod_count):
    cluster.run("kubectl", "delete", "bufferautoscalers", "--all", "-A", "--wait=false")
    controller = Controller(cluster, f"with-{pod_count}")
    if pod_count:
        fill(controller.state, pod_count)
    cluster.apply(objects[0])  # Alone at first, so that the largest plan is among those made.
    controller.start()
    soon(lambda: "has the lease" in controller.log())
    soon(lambda: total(controller, "last_pass"), seconds=600)
    cluster.apply(*objects[1:])
    process = f"/proc/{(cluster.folder / f'{controller.name}.pid').read_text().strip()}"

    def counters():
        ticks = cluster.run("cat", f"{process}/stat").split()[13:15]
        return time.monotonic(), sum(map(int, ticks)) / 100, total(controller, "pod_events_total")

    soon(lambda: controller.metrics().count('type="Ready"') == OBJECTS, seconds=600)
    before = counters()
    time.sleep(SECONDS)
    seconds, cpu_seconds, events = (b - a for a, b in zip(before, counters(), strict=True))
    soon(lambda: total(controller, "plans_total"), seconds=1800)
    status = dict(re.findall(r"(Vm\w+):\s+(\d+)", cluster.run("cat", f"{process}/status")))
    now_mb, peak_mb = (int(status[name]) * 1024 / 1e6 for name in ("VmRSS", "VmHWM"))
    print(
        f"{pod_count:>9,} earlier pods: {events / seconds:.0f} events/s, "
        f"{cpu_seconds / seconds:.2f} cores, {now_mb:.0f} MB, at most {peak_mb:.0f} MB, "
        f"{total(controller, 'plans_total'):.0f} plans, "
        f"a store of {total(controller, 'store_size_bytes') / 1e6:.0f} MB",
        flush=True,
    )
    controller.end("TERM")
    assert "Traceback" not in controller.log(), controller.log()


def main(pod_counts):
    print_machine()
    with clusters.cluster() as cluster:
        grant_the_charts_rights(cluster)
        objects = objects_with_buffers(cluster)
        address = Controller(cluster, "").optimizer
        ends = [
            cluster.spawn(
                "optimizer", "nice", *TURBOROOM, "optimizer", "serve", "--listen", address
            ),
            cluster.spawn(
                "pods", "env", f"PYTHONPATH={ROOT}/tests", sys.executable, __file__, "pods"
            ),
        ]
        for pod_count in pod_counts:
            measure(cluster, objects, pod_count)
        for end in ends:
            end("KILL")


if __name__ == "__main__":
    if sys.argv[1:] == ["pods"]:
        make_pods()
    else:
        main([int(each) for each in sys.argv[1:]] or [0, 750_000, 2_000_000])
