"""A real scheduler's and autoscaler's hour, as Prometheus would have seen it."""

from unittest import mock

import pytest
from google.protobuf.json_format import Parse

from support.checks import ROOT
from support.commands import run
from support.histories import ZERO, rows, saved
from support.kube_state_metrics import Target
from support.prometheus import backfill, fetch, scraped, serving
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt
from turboroom.kube.lives import Role
from turboroom.traces.formats import audit
from turboroom.traces.reader import read_trace

FOLDER = ROOT / "tests/cases/history/real-exports"
WINDOW_SECONDS = 3900
START, END = int(ZERO) - 300, int(ZERO) + WINDOW_SECONDS
SCRAPE_SECONDS = 30


@pytest.fixture(scope="module")
def audited():
    with (
        mock.patch.object(audit, "pod_table", wraps=audit.pod_table) as make_table,
        (FOLDER / "audit.jsonl.gz").open("rb") as file,
    ):
        read_trace(file, TraceOptions(), Interrupt())
    return make_table.call_args.args[0]


@pytest.fixture(scope="module")
def history(audited, tmp_path_factory):
    blocks = tmp_path_factory.mktemp("recording") / "blocks"
    backfill(blocks, scraped(audited, Target(SCRAPE_SECONDS), START, END))
    with serving(blocks) as address:
        return fetch(f"http://{address}", START, END)


def by_name(table):
    return {row["name"]: row for row in rows(FOLDER / table)}


def seconds(row, column):
    return float(row[column] or "inf")


def test_the_jobs_are_those_that_ran(history):
    jobs, truth = {pod.name: pod for pod in history.pods if not pod.role}, by_name("pods.csv")
    assert set(jobs) == set(truth)
    for name, row in truth.items():
        created, bound, ended = (seconds(row, key) for key in ("created_s", "bound_s", "ended_s"))
        job = jobs[name]
        assert job.created - ZERO == pytest.approx(created, abs=1.05)
        assert (job.scheduled - ZERO, job.node) == (pytest.approx(bound, abs=1.05), row["node"])
        if job.deleted:
            assert job.deleted - ZERO == pytest.approx(ended, abs=SCRAPE_SECONDS)
        else:
            assert ended > WINDOW_SECONDS - 2 * SCRAPE_SECONDS


def test_the_balloons_are_known_as_such(history):
    balloons = [pod for pod in history.pods if pod.role is Role.PLACEHOLDER]
    assert sum(pod.created < ZERO < (pod.ended or END) for pod in balloons) == 37


def test_the_nodes_are_those_that_ran(history):
    nodes, truth = {node.name: node for node in history.nodes}, by_name("nodes.csv")
    assert set(nodes) == {*truth, "system"}
    for name, row in truth.items():
        gone = nodes[name].deleted - ZERO if nodes[name].deleted else float("inf")
        assert nodes[name].created - ZERO == pytest.approx(seconds(row, "ready_s"), abs=1.05)
        assert gone == pytest.approx(seconds(row, "deleted_s"), abs=16)


def test_the_delays_are_measured_and_the_model_agrees(history, tmp_path):
    (path := tmp_path / "history.jsonl").write_bytes(saved(history))
    plan = Parse(run("optimize", path, "--p99", "30s", "--json").out, pb.Plan())
    # These series have only the taint of a removal, which comes and goes between two scrapes.
    unmeasured = [each.field for each in plan.settings if each.origin != pb.ORIGIN_MEASURED]
    assert unmeasured == ["cluster.autoscaler"]
    assert plan.report.advice.endswith("Today you keep 37.")
    cluster = plan.cluster
    times = cluster.scale_up_latency, cluster.scale_up_latency_max, cluster.nodes.scale_down_delay
    assert [each.seconds for each in times] == pytest.approx([60, 120, 600], rel=0.15)
    assert (cluster.nodes.pods_per_node, cluster.placement) == (8, pb.PLACEMENT_SPREAD)
    assert plan.history_check.agrees
