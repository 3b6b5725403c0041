"""Pod lists and audit logs."""

import json

import pytest

from support.exports import (
    AUDIT_LOG,
    CLOUD_LOG,
    FOR_EVER,
    POD_LIST,
    PODS,
    at,
    audit_event,
    cloud_entry,
    json_lines,
    left_out,
    lives,
    pod,
    read,
    times,
    told,
    warnings,
)
from turboroom.runtime.errors import Invalid

SET_ASIDE = {"daemon_set": 1, "static_pod": 1, "kube_system": 1, "placeholder": 2}


@pytest.mark.parametrize(
    "content",
    [
        POD_LIST,
        json.dumps(POD_LIST),
        {"kind": "PodList", "items": [each | {"kind": None} for each in PODS]},
        "".join(json.dumps(each, indent=4) + "\n" for each in PODS),
        json_lines({"type": "ADDED", "object": each} for each in PODS),
    ],
)
def test_a_pod_list(content):
    reply = read(content)
    assert lives(reply) == [(0, 90_000), (30_000, FOR_EVER), (45_000, 5000)]
    assert left_out(reply) == SET_ASIDE
    assert "lacks the pods that were deleted" in warnings(reply)
    assert "differ" not in warnings(reply)


def test_a_watch_counts_a_pod_once_and_a_reused_name_twice():
    leaving = pod("db-0", 0)
    leaving["metadata"] |= {"deletionTimestamp": at(50), "deletionGracePeriodSeconds": 30}
    reply = read(json_lines([pod("db-0", 0), leaving, pod("db-0", 60)]))
    assert (lives(reply), left_out(reply)) == ([(0, 50_000), (60_000, FOR_EVER)], {"repeated": 1})


def test_pods_are_chosen_and_grouped_by_what_they_are():
    assert len(times(read(POD_LIST, all_pods=True))) == len(PODS)
    assert times(read(POD_LIST, where=["label:app.kubernetes.io/name=web"])) == [0, 30_000]
    assert [each.name for each in read(POD_LIST, group_by="workload").workloads] == [
        "shop/api",
        "shop/web",
    ]
    with pytest.raises(Invalid, match=r"options\.all_pods"):
        read(POD_LIST, where=["namespace=kube-system"])
    with pytest.raises(Invalid, match=r"1 daemon set; options\.all_pods"):
        read(PODS[3])


def test_pods_of_very_different_sizes():
    pods = [pod("web-a", 0), pod("train-a", 1, cpu="16")]
    assert [each.requests["cpu"] for each in read(pods).traffic.kinds] == ["500m", "16"]
    assert len(read(pods, where=["name=web*"]).traffic.kinds) == 1


def in_bigquery(entry):
    payload = dict(entry["protoPayload"])
    payload["responseJson"] = json.dumps(payload.pop("response", None))
    rest = {key: value for key, value in entry.items() if key != "protoPayload"}
    time = entry["timestamp"].replace("T", " ").replace("Z", " UTC")
    return rest | {"protopayload_auditlog": payload, "timestamp": time}


@pytest.mark.parametrize(
    "content", [CLOUD_LOG, json_lines(CLOUD_LOG), [*map(in_bigquery, CLOUD_LOG)]]
)
def test_a_cloud_logging_export(content):
    reply = read(content)
    assert lives(reply) == [(0, 90_000), (30_000, 20_000), (100_000, FOR_EVER)]
    once = ("repeated", "refused", "daemon_set", "already_running", "other_entry")
    assert left_out(reply) == dict.fromkeys(once, 1)
    assert "example.com" not in str(reply)


@pytest.mark.parametrize(
    "content", [json_lines(AUDIT_LOG), {"kind": "EventList", "items": AUDIT_LOG}]
)
def test_a_kubernetes_audit_log(content):
    reply = read(content)
    assert lives(reply) == [(0, 60_000), (30_000, FOR_EVER)]
    assert left_out(reply) == {"refused": 1, "other_entry": 3}


@pytest.mark.parametrize(
    ("events", "words"),
    [
        ([audit_event("create", "b", 9)], "no deletions"),
        ([audit_event("create", "", 9), audit_event("delete", "a", 20)], "names of 1 pod"),
    ],
)
def test_a_log_that_cannot_tell_ends_gives_none(events, words):
    reply = read(json_lines([audit_event("create", "a", 0), *events]))
    assert (times(reply), reply.traffic.arrivals.duration_ms) == ([0, 9000], [])
    assert words in told(reply)


@pytest.mark.parametrize("records", [PODS[:2], AUDIT_LOG[1:5:3]])
@pytest.mark.parametrize("cut", [True, False])
def test_a_bad_entry_is_named_or_skipped(records, cut):
    bad = json_lines(records[:1])
    text = json_lines(records) + (bad[:50] if cut else bad.replace("2026-", "soon"))
    with pytest.raises(Invalid, match="line 3"):
        read(text)
    reply = read(text, skip_bad_rows=True)
    assert (times(reply), left_out(reply)) == ([0, 30_000], {"bad": 1})


def test_other_objects_are_refused():
    with pytest.raises(Invalid, match="'Deployment'; export pods"):
        read({"items": [PODS[0] | {"kind": "Deployment"}]})
    assert "left out: objects of kind 'Deployment'" in warnings(
        read([PODS[1], PODS[0] | {"kind": "Deployment"}])
    )


@pytest.mark.parametrize("where", [["cpu=500m"], ["cpu=0.5", "memory=1Gi"], ["cpu!=16"]])
def test_pods_are_chosen_by_size_however_it_is_spelled(where):
    assert left_out(read([pod("web-a", 0), pod("train-a", 1, cpu="16")], where=where)) == {
        "filtered": 1
    }


def test_a_watch_that_was_stopped_within_a_record():
    text = "".join(json.dumps(each, indent=4) + "\n" for each in PODS[:3])[:-200]
    with pytest.raises(Invalid, match=r"options\.skip_bad_rows"):
        read(text)
    assert times(read(text, skip_bad_rows=True)) == [0, 30_000]


def test_an_eviction_ends_a_pod():
    cloud = [cloud_entry("create", "a", 0), cloud_entry("eviction.create", "a/eviction", 9)]
    own = [audit_event("create", "a", 0), audit_event("create", "a", 9, subresource="eviction")]
    system = audit_event("create", "", 1, namespace="kube-system")
    assert lives(read(cloud)) == lives(read([*own, system])) == [(0, 9000)]
    assert "names of 1 pod" in told(read([*cloud, cloud_entry("create", "web-", 1)]))
    assert "in bulk" in told(read([*cloud, cloud_entry("deletecollection", "", 20)]))
