"""Histories whose truth is known: the recordings', and those of the reference autoscaler."""

import functools
import random

from msgspec.structs import replace

from support.autoscaler_reference import AutoscalerReference
from support.checks import ROOT
from support.exports import read
from support.recordings import rows
from turboroom.kube import history_file
from turboroom.kube.history import History
from turboroom.kube.lives import NodeLife, PodLife

ZERO = 1798274405.903  # Time 0 of the recording ci-balloon.
ONE_SLOT = {"cpu": 1.0}


def saved(history):
    return b"".join(history_file.to_lines(history))


@functools.cache
def real_export(name):
    """The reply for the audit log or the watch of the recording ci-balloon."""
    return read((ROOT / "tests/recordings/ci-balloon" / name).read_bytes())


def _at(seconds):
    return ZERO + float(seconds) if seconds else None


def recorded_history(folder):
    """From the tables of a recording, which lack its balloons. It says nothing of the orders."""
    pods = [
        PodLife(
            "default",
            row["name"],
            created=_at(row["created_s"]),
            scheduled=_at(row["bound_s"]),
            deleted=_at(row["ended_s"]),
            node=row["node"],
        )
        for row in rows(folder / "pods.csv")
    ]
    nodes = [
        NodeLife(row["name"], created=_at(row["ready_s"]), deleted=_at(row["deleted_s"]))
        for row in rows(folder / "nodes.csv")
    ]
    return History("recording", pods, nodes)


class _Recorder(AutoscalerReference):
    def __init__(self, case, buffers):
        self.random, self.lives, self.node_lives = random.Random(case.cluster.seed), {}, {}
        self.placed, self.pending = [], []
        super().__init__(case, buffers, [])

    @property
    def time(self):
        return ZERO + self.now / 1000

    def note(self, key, **facts):
        self.lives[key] = replace(self.lives.get(key, PodLife("shop", size=ONE_SLOT)), **facts)

    def check(self):
        for node in self.nodes:
            joined = self.time if self.now else ZERO - 3600
            life = NodeLife(f"node-{node.number}", created=joined, ready=joined)
            self.node_lives.setdefault(node, life)

    def choose(self):
        return self.random.choice(self.best_nodes())

    def bind(self, pod, node):
        super().bind(pod, node)
        self.note(
            pod,
            name=f"job-{len(self.lives)}",
            created=ZERO + pod.created / 1000,
            scheduled=self.time,
            ready=ZERO + pod.starts / 1000,
            deleted=ZERO + (pod.starts + pod.left) / 1000,
            node=f"node-{node.number}",
        )
        if node.balloons < sum(each is node for _, each in self.placed):
            self.note(self.placed.pop()[0], deleted=self.time)

    def add_pending_balloon(self):
        super().add_pending_balloon()
        self.pending.append(self.time)

    def add_balloon(self, node):
        super().add_balloon(node)
        key, created = object(), self.pending.pop(0) if self.pending else self.time
        self.placed.append((key, node))
        self.note(key, name="balloon", created=created, scheduled=self.time)
        self.note(key, node=f"node-{node.number}")

    def remove(self, is_occupied, most, notice_ms):
        for node in self.line("ripe", is_occupied)[:most]:
            gone = self.time + notice_ms / 1000
            self.node_lives[node] = replace(self.node_lives[node], retired=self.time, deleted=gone)
            for key in [key for key, each in self.placed if each is node]:
                self.note(key, deleted=gone)
            self.placed = [(key, each) for key, each in self.placed if each is not node]
        return super().remove(is_occupied, most, notice_ms)


def simulated_history(case, buffers):
    run = _Recorder(case, buffers)
    return History("simulation", list(run.lives.values()), list(run.node_lives.values()), ZERO)
