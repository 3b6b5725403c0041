"""A made-up past of a cluster, in which every time is known."""

import random
import uuid

from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife

ALLOCATABLE = {"cpu": 7.91, "memory": 2.0**35, "pods": 110.0}


def made_up_history(start, end, job_count, node_count=1, mean_seconds=300, seed=1):
    """Jobs at random times on nodes that stay, each with a DaemonSet's pod."""
    draw = random.Random(seed)

    def uid():
        return str(uuid.UUID(int=draw.getrandbits(128)))

    old = start - 5000
    nodes = [
        NodeLife(f"node-{n}", created=old, ready=old + 20, allocatable=ALLOCATABLE)
        for n in range(node_count)
    ]
    pods = [
        PodLife(
            "logging",
            f"agent-{node.name}",
            uid(),
            created=old + 1,
            scheduled=old + 1,
            ready=old + 30,
            size={"cpu": 0.1},
            owner_kind="DaemonSet",
            owner_name="agent",
            node=node.name,
            runs_only_pause=False,
        )
        for node in nodes
    ]
    for number in range(job_count):
        created = draw.uniform(start, end)
        waits = draw.random() < 0.1
        scheduled = created + (draw.uniform(70, 120) if waits else 0.05)
        ready = scheduled + draw.uniform(1, 5)
        over = ready + 61 + draw.expovariate(1 / (mean_seconds - 61))
        is_job = number % 2
        pods.append(
            PodLife(
                "ci" if is_job else "shop",
                f"pod-{number}",
                uid(),
                created=created,
                unschedulable=created + 0.02 if waits else None,
                scheduled=scheduled,
                ready=ready,
                finished=over if is_job else None,
                deleted=over + 100 if is_job else over,
                size={"cpu": draw.choice([0.5, 1.0]), "memory": 2.0**30},
                owner_kind="Job" if is_job else "ReplicaSet",
                owner_name=f"build-{number}" if is_job else "web-5d8f7c9b6d",
                node=draw.choice(nodes).name,
                priority_class="" if is_job else "high",
                labels={"team": draw.choice("abc")},
                runs_only_pause=False,
            )
        )
    return History("made up", pods, nodes)
