"""Pods that ran before the first request hold their room from time 0."""

import json

import pytest

from support.commands import run
from support.exports import (
    CLOUD_LOG,
    EPOCH,
    FOR_EVER,
    POD_LIST,
    at,
    audit_event,
    cloud_entry,
    json_lines,
    lives,
    pod,
    read,
)


def running(part):
    return list(part.traffic.running_ms)


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        (f"start,end\n{EPOCH},{EPOCH + 5}\n,{EPOCH + 90}\n,{EPOCH - 1}\n", {}, [90_000]),
        ("name,start,end\na,10,15\nb,,\nc,,100\n", {}, [90_000, FOR_EVER]),
        (f"start,duration_s\n{EPOCH},5\n,90\n", {}, [90_000]),
        ("name,start\na,10\nb,\n", {}, []),
        (POD_LIST, {"since": at(20)}, [60_000]),
        (POD_LIST, {"since": at(40)}, [45_000, FOR_EVER]),
        (POD_LIST, {"since": at(40), "where": ["name=api*"]}, []),
        (POD_LIST, {"until": at(40)}, []),
        ("time,replicas\n0,3\n60,4\n120,2\n", {}, [120_000, 120_000, FOR_EVER]),
        (CLOUD_LOG, {}, [5000]),
    ],
)
def test_how_long_they_go_on(content, options, expected):
    reply = read(content, **options)
    assert (running(reply), reply.summary.running_at_start_count) == (expected, len(expected))


def test_an_earlier_row_with_a_bad_end_is_passed_over():
    content = f"start,end\n{EPOCH + 50},{EPOCH + 60}\n{EPOCH},soon\n{EPOCH + 1},{EPOCH}\n"
    assert running(read(content, since=at(10), end_column="end")) == []


def test_an_audit_log_s_own_kinds_of_pod_stay_out():
    balloon = pod("spare-a", 0, priorityClassName="balloon-priority")
    log = [
        *CLOUD_LOG,
        cloud_entry("delete", "spare-a", 70, response=balloon),
        cloud_entry("delete", "job", 80, user="system:node:n1"),
    ]
    assert running(read(log)) == [5000, 80_000]


def test_an_audit_log_may_begin_with_many_deletions():
    log = [audit_event("delete", f"old-{index}", 9) for index in range(2100)]
    reply = read(json_lines([*log, audit_event("create", "a", 0), audit_event("delete", "a", 60)]))
    assert (lives(reply), running(reply)) == ([(0, 60_000)], [9000] * 2100)


def test_each_workload_has_its_own():
    content = "team,start,end\na,0,5\nb,1,5\na,,7\nc,,9\n"
    reply = read(content, group_by="team")
    assert {each.name: running(each) for each in reply.workloads} == {"a": [7000], "b": []}
    assert running(reply) == [7000, 9000]


@pytest.mark.parametrize("model", [[], ["--autoscaler", "cluster-autoscaler"]])
def test_they_reach_the_cost_and_the_node_count(tmp_path, model):
    def simulate(rows):
        (tmp_path / "t.csv").write_text("name,start,end\na,0,500\n" + rows)
        flags = ("--pods-per-node", 4, "--window", "1000s", "--json", *model)
        return json.loads(run("simulate", tmp_path / "t.csv", *flags).out)

    alone, beside = simulate(""), simulate("b,,2000\n" * 8)
    assert (alone["peakNodeCount"], beside["peakNodeCount"]) == ("1", "3")
    added = beside["outcome"]["cost"]["totalPods"] - alone["outcome"]["cost"]["totalPods"]
    assert added == pytest.approx(8, abs=0.1)
    assert "At start   8 already running" in run("traffic", tmp_path / "t.csv").out


@pytest.mark.slow
def test_a_workload_s_plan_has_its_own_running_pods_and_no_others(tmp_path):
    (tmp_path / "t.csv").write_text("team,start,end\na,0,0\nb,1,1\n" + "a,,\n" * 5 + "c,,\n")
    result = run("optimize", tmp_path / "t.csv", "--p90", "1s", "--group-by", "team", "--json")
    fleet = json.loads(result.out)
    plans = [each["plan"] for each in (*fleet["workloads"], fleet["shared"])]
    assert [plan["best"]["cost"]["servingPods"] for plan in plans] == [5, 0, 6]
    assert "1 of the running pods belong to workloads with no request" in result.err
