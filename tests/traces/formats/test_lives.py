"""When a pod holds its room, in each source, and what is said where the source cannot know."""

import json

import pytest

from support.checks import ROOT
from support.commands import run
from support.exports import (
    EPOCH,
    FOR_EVER,
    at,
    audit_event,
    cloud_entry,
    json_lines,
    left_out,
    lives,
    notices,
    pod,
    prometheus,
    read,
    times,
    told,
    warnings,
)
from support.histories import real_export, saved
from support.recordings import rows
from turboroom.kube.history import Caveat, Gap, History
from turboroom.kube.lives import PodLife
from turboroom.runtime.errors import Invalid

CASES = ROOT / "tests/cases/history"
SAVED = ROOT / "tests/vectors/history-v1.jsonl"


def reasons(reply):
    return [notice.reason for notice in reply.traffic.history.notices]


def with_metadata(body, **changes):
    return body | {"metadata": body["metadata"] | changes}


@pytest.mark.parametrize(
    ("name", "slack_ms", "unended"), [("audit.jsonl.gz", 300, 0), ("watch.json.gz", 1100, 3)]
)
def test_a_real_export_has_the_recorded_pods_and_no_balloon(name, slack_ms, unended):
    reply, truth = real_export(name), rows(ROOT / "tests/cases/history/real-exports/pods.csv")
    created, bound, ended = (
        [1000 * float(row[key]) for row in truth] for key in ("created_s", "bound_s", "ended_s")
    )
    # Whole seconds put the watch's time 0 early.
    shift = (reply.traffic.start_time.ToMilliseconds() - 1798274405903) if unended else 0
    starts = [time + shift for time in times(reply)]
    placed = [a + b for a, b in zip(starts, reply.traffic.history.wait_ms, strict=True)]
    ends = [time + shift + ms for time, ms in lives(reply) if ms != FOR_EVER]
    assert starts == pytest.approx(sorted(created), abs=slack_ms)
    assert sorted(placed) == pytest.approx(sorted(bound), abs=slack_ms)
    assert sorted(ends) == pytest.approx(sorted(ended)[: len(truth) - unended], abs=slack_ms)
    assert (left_out(reply)["placeholder"], reasons(reply)) == (216, [])


def test_a_finished_job_frees_its_room_before_it_is_deleted():
    reply = read((CASES / "finished-jobs.jsonl").read_text())
    assert lives(reply) == lives(read((CASES / "finished-jobs-truth.csv").read_text()))
    assert reasons(reply) == []


def test_a_log_that_cannot_know_that_says_so_beside_the_plan(tmp_path):
    events = map(json.loads, (CASES / "finished-jobs.jsonl").read_text().splitlines())
    path = tmp_path / "log.jsonl"
    path.write_text(json_lines(each | {"responseObject": None} for each in events))
    result = run("optimize", path, "--p90", "1s")
    assert "the history shows the deletion of 24 pods" in " ".join(result.out.split())
    assert "deletion of 24" not in result.err
    assert "deletion of 24" in run("traffic", path).err


def deletion(seconds, grace=None, user="someone"):
    event = audit_event("delete", "a", seconds, code=200) | {"user": {"username": user}}
    if grace is None:
        return event
    return event | {"responseObject": with_metadata(pod("a", 0), deletionGracePeriodSeconds=grace)}


@pytest.mark.parametrize(
    ("events", "seconds"),
    [
        ([deletion(60, 30)], 90),
        ([deletion(60, 30), deletion(70, 30)], 90),
        ([deletion(60, 30), deletion(64, 0)], 64),
        ([deletion(60), deletion(75, user="system:node:n1")], 75),
        ([deletion(60) | {"requestObject": {"gracePeriodSeconds": 5}}], 65),
        ([deletion(60) | {"requestObject": {"dryRun": ["All"]}}, deletion(80, 0)], 80),
        (
            [
                audit_event("deletecollection", "", 60)
                | {"responseObject": {"items": [pod("a", 0)]}}
            ],
            60,
        ),
    ],
)
def test_a_pod_holds_its_room_through_its_grace_period(events, seconds):
    reply = read(json_lines([audit_event("create", "a", 0), *events]))
    assert lives(reply) == [(0, 1000 * seconds)]
    assert "GRACE_PERIOD_UNKNOWN" not in reasons(reply)


def test_a_grace_period_that_is_not_shown():
    reply = read(json_lines([audit_event("create", "a", 0), deletion(60)]))
    assert (lives(reply), reasons(reply)) == (
        [(0, 60_000)],
        ["FINISH_UNKNOWN", "GRACE_PERIOD_UNKNOWN"],
    )


@pytest.mark.parametrize(
    "dry_run",
    [
        cloud_entry("create", "b", 5) | {"labels": {"command.gke.io/dryRun": ""}},
        cloud_entry("create", "b", 5) | {"labels": {"command_gke_io_dryrun": "All"}},
        cloud_entry("create", "fake-pod-x7k2p", 5),
        cloud_entry("create", "fake-pod-", 5, request={"metadata": {"generateName": "fake-pod-"}}),
    ],
)
def test_a_dry_run_is_no_pod(dry_run):
    real = [cloud_entry("create", "fake-pod-a", 0), cloud_entry("delete", "fake-pod-a", 9)]
    reply = read([*real, dry_run])
    assert (lives(reply), left_out(reply)) == ([(0, 9000)], {"other_entry": 1})


def test_pods_of_several_clusters():
    other = cloud_entry("create", "b", 5) | {"resource": {"labels": {"cluster_name": "two"}}}
    log = [cloud_entry("create", "a", 0), other]
    assert "SEVERAL_CLUSTERS" in reasons(read(log))
    assert "SEVERAL_CLUSTERS" not in reasons(read(log, where=["cluster=two"]))


def event(kind, body):
    return {"type": kind, "object": body}


def new(name, seconds):
    return event("ADDED", pod(name, seconds) | {"status": {"phase": "Pending"}})


def test_a_deleted_event_with_no_time_ends_its_pod():
    reply = read(json_lines([new("a", 0), new("b", 40), event("DELETED", pod("a", 0))]))
    assert (lives(reply), reasons(reply)) == ([(0, 40_000), (40_000, FOR_EVER)], ["ENDS_UNKNOWN"])


def test_the_pods_that_a_watch_lists_first_were_already_running():
    listed = [event("ADDED", pod("old-a", 0)), event("ADDED", pod("old-b", 100))]
    stream = [*listed, new("a", 3000), event("MODIFIED", pod("old-a", 0, finished=3050))]
    reply = read(json_lines(stream))
    assert (times(reply), reply.traffic.running_ms, reasons(reply)) == ([0], [50_000, FOR_EVER], [])
    assert reasons(read(json_lines([*stream, listed[1]]))) == ["GAP_IN_HISTORY"]


def test_waits_and_starts_follow_their_pods():
    def placed(name, created, scheduled, ready):
        moments = {"PodScheduled": scheduled, "Ready": ready}
        conditions = [
            {"type": kind, "status": "True", "lastTransitionTime": at(seconds)}
            for kind, seconds in moments.items()
        ]
        return pod(name, created, nodeName="n") | {"status": {"conditions": conditions}}

    no_room = {"type": "PodScheduled", "reason": "Unschedulable", "lastTransitionTime": at(20)}
    stuck = pod("web-c", 20) | {"status": {"conditions": [no_room]}}
    pods = [placed("web-b", 10, 50, 57), stuck, pod("api-a", 5), placed("web-a", 0, 1, 3)]
    reply = read(pods, group_by="workload")
    history = reply.traffic.history
    assert (history.wait_ms, history.start_ms) == ([1000, -1, 40_000, 37_000], [2000, -1, 7000, -1])
    assert [each.traffic.history.wait_ms for each in reply.workloads] == [
        [],
        [1000, 40_000, 37_000],
    ]


@pytest.mark.parametrize(
    ("facts", "outcome"),
    [({}, (500_000, -1)), ({"scheduled": 5e8 + 2, "node": "n"}, (2000, 498_000))],
)
def test_pods_that_never_ran_are_named(facts, outcome):
    usual = PodLife(created=5e8, scheduled=5e8, ready=5e8 + 1, deleted=5e8 + 99, node="n")
    reply = read(
        saved(History("test", [*[usual] * 9, PodLife(created=5e8, deleted=5e8 + 500, **facts)]))
    )
    assert (reply.traffic.history.wait_ms[-1], reply.traffic.history.start_ms[-1]) == outcome
    assert f"1 of the pods (10%) never {'became ready' if facts else 'found room'}" in told(reply)
    assert notices(reply.traffic) == [("PODS_NEVER_STARTED", not facts)]


def created(name, seconds, samples):
    labels = {"__name__": "kube_pod_created", "namespace": "shop", "pod": name}
    return {"metric": labels, "values": [[EPOCH + t, str(EPOCH + seconds)] for t in samples]}


def reply_of(*series, **more):
    return {"data": {"resultType": "matrix", "result": series}, **more}


def test_placeholders_in_a_prometheus_reply():
    reply = read((CASES / "prometheus-placeholders.json").read_text())
    assert (times(reply), left_out(reply)) == ([0, 120_000], {"placeholder": 3})


def test_live_pods_go_on_where_scrape_times_differ():
    series = (
        created("a", 0, [10, 70, 130]),
        created("b", 1, [35, 95, 155]),
        created("c", 2, [20, 80]),
    )
    assert lives(read(reply_of(*series))) == [(0, FOR_EVER), (1000, FOR_EVER), (2000, 78_000)]


def test_a_reply_s_gaps_and_older_pods():
    old = created("old", -9000, [0, 60, 120, 1200, 1260])
    reply = read(reply_of(old, created("a", 50, [60, 120]), created("b", 1190, [1200, 1260])))
    assert (lives(reply)[0], reply.traffic.running_ms) == ((0, 1150_000), [FOR_EVER])
    assert "nothing was recorded for 18m from 2026-01-13 10:02 UTC" in warnings(reply)


def test_a_reply_s_warnings_are_kept():
    partial = {"warnings": ["store 3 is down"]}
    for reply in (
        read(reply_of(created("a", 0, [60]), **partial)),
        read(prometheus(({}, [1, 2])) | partial, kind="ROW_KIND_COUNTS"),
    ):
        assert "PARTIAL_REPLY" in reasons(reply)
        assert "store 3 is down" in warnings(reply)


def test_the_history_file_of_version_1():
    reply = read(SAVED.read_bytes(), where=["label:app=web", "cpu=500m"])
    assert (lives(reply), reply.traffic.running_ms) == (
        [(0, 90_000), (900_000, FOR_EVER)],
        [40_000],
    )
    assert (reply.traffic.history.wait_ms, reply.traffic.history.start_ms) == (
        [70_000, 0],
        [5000, -1],
    )
    assert (left_out(reply)["placeholder"], reply.traffic.history.measured.pods_per_node.value) == (
        1,
        7,
    )
    assert reasons(reply) == ["GAP_IN_HISTORY", "SHORT_PODS_MISSED"]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text.replace(b'"version":2', b'"version":3'), "version 3"),
        (lambda text: text[: text.rindex(b'{"pod"')], "cut short"),
        (lambda text: text[:-9], "line 3 is not JSON"),
        (lambda text: text + text, "line 4: a second history"),
        (lambda text: text.replace(b'"created":5', b'"created":-5'), r"line 2.*\$.pod.created"),
    ],
)
def test_a_damaged_history_is_refused(damage, words):
    pods = [PodLife(created=5e8), PodLife(created=6e8)]
    content = saved(History("test", pods, gaps=[Gap(1, 2)], caveats=[Caveat("A", "b")]))
    assert len(times(read(content))) == 2
    with pytest.raises(Invalid, match=words):
        read(damage(content))
