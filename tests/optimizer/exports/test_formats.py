"""What each format makes of a hand-made plan, and what it refuses or warns of."""

import csv
import io

import pytest

from support.checks import refused
from support.plans import (
    OFFICE,
    POOL,
    export_request,
    figures_of,
    notices_of,
    objects_in,
    on_nodes,
    period,
    reasons_of,
    schedule,
)
from turboroom.notices import catalogue

SCHEDULED = ["keda", "cronjob", "agones", "sandbox_warm_pool"]
CONSTANT = ["balloon", "capacity_buffer", "jupyterhub", "arc"]


@pytest.fixture
def export(optimizer):
    return lambda *arguments, **plan: optimizer.Export(export_request(*arguments, **plan))


def test_keda_scales_balloons(export):
    _, deployment, scaler = objects_in(export("keda", OFFICE).content)
    spec = scaler["spec"]
    assert "replicas" not in deployment["spec"]
    assert spec["scaleTargetRef"]["name"] == deployment["metadata"]["name"]
    assert (spec["minReplicaCount"], spec["maxReplicaCount"]) == (2, 150)
    assert [[*each["metadata"].values()] for each in spec["triggers"]] == [
        ["Europe/Berlin", "0 12 * * 1,3", "0 13 * * 1,3", "150"],
        ["Europe/Berlin", "50 7 * * 1-5", "0 18 * * 1-5", "40"],
    ]
    behavior = spec["advanced"]["horizontalPodAutoscalerConfig"]["behavior"]
    assert behavior["scaleUp"]["policies"] == [{"type": "Pods", "value": 150, "periodSeconds": 15}]
    assert behavior["scaleDown"]["stabilizationWindowSeconds"] == 45


@pytest.mark.parametrize(
    ("target", "reference", "reason"),
    [
        ("deployment/spare", "apps/v1 Deployment spare", "TARGET_MUST_BE_IDLE"),
        ("example.com/v1beta2/Pool/a.b", "example.com/v1beta2 Pool a.b", "TARGET_MUST_BE_IDLE"),
        ("v1/ReplicationController/a", "v1 ReplicationController a", "TARGET_MUST_BE_IDLE"),
        (
            "StatefulSet/hub-user-placeholder",
            "apps/v1 StatefulSet hub-user-placeholder",
            "NEEDS_POD_PRIORITY",
        ),
        ("SandboxWarmPool/a", "extensions.agents.x-k8s.io/v1beta1 SandboxWarmPool a", None),
    ],
)
def test_keda_scales_another_target(export, target, reference, reason):
    reply = export("keda", OFFICE, {"scale_target": target}, cluster=on_nodes() if reason else POOL)
    [scaler] = objects_in(reply.content)
    assert " ".join(scaler["spec"]["scaleTargetRef"].values()) == reference
    assert reasons_of(reply) == ([reason] if reason else [])


@pytest.mark.parametrize(
    ("format", "options", "words"),
    [
        ("keda", {"scale_target": "agones.dev/v1/Fleet/a"}, "format agones"),
        ("keda", {"scale_target": "capacitybuffer/a"}, "format cronjob"),
        ("keda", {"scale_target": "Pool/a"}, "APIVERSION/KIND/NAME"),
        ("keda", {"scale_target": "a"}, "KIND/NAME"),
        ("keda", {"scale_target": "Deployment/a\nb: c"}, "KIND/NAME"),
        ("keda", {"scale_target": "Deployment/a", "image": "b"}, "keda.image"),
        ("keda", {"requests": {"cpu": "x"}}, "keda.requests[cpu]"),
        ("keda", {"name": "a" * 55}, "1 to 54"),
        ("cronjob", {"name": "a" * 44}, "1 to 43"),
        ("cronjob", {"image": "a b"}, "cronjob.image"),
        ("agones", {"name": ""}, "agones.name"),
        ("agones", {"max_replicas": 0}, "at least 150"),
        ("sandbox_warm_pool", {"pod_template": ""}, "sandbox_warm_pool.pod_template"),
    ],
)
def test_bad_options(export, format, options, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        export(format, OFFICE, options)


def test_a_constant_replaces_a_schedule(export):
    def last(format, policy):
        return objects_in(export(format, policy).content)[-1]

    for format in SCHEDULED:
        assert last(format, schedule(7))["metadata"] == last(format, OFFICE)["metadata"]
    spec = last("keda", schedule(7))["spec"]
    assert (spec["minReplicaCount"], spec["maxReplicaCount"], len(spec["triggers"])) == (7, 7, 1)
    paused = last("keda", schedule(0))["metadata"]["annotations"]
    assert paused == {"autoscaling.keda.sh/paused-replicas": "0"}
    assert last("cronjob", schedule(7))["spec"]["suspend"] is True
    assert last("cronjob", OFFICE)["spec"]["suspend"] is False
    assert last("agones", schedule(7))["spec"]["policy"]["buffer"]["bufferSize"] == 7


def test_the_buffers_of_a_cronjob_start_at_their_largest(export):
    policy = schedule(2, period("08:00", "09:00", 9), period("10:00", "11:00", 1, standby=30))
    reply = export("cronjob", policy, max_standby=0)
    assert [each["spec"]["replicas"] for each in objects_in(reply.content)[:2]] == [9, 30]
    assert "STARTS_AT_LARGEST" in reasons_of(reply)


def test_a_sandbox_pool_needs_keda_only_for_a_policy(export):
    [pool] = objects_in(export("sandbox_warm_pool").content)
    assert pool["spec"] == {"replicas": 3, "sandboxTemplateRef": {"name": "python"}}
    pool, scaler = objects_in(export("sandbox_warm_pool", OFFICE).content)
    assert "replicas" not in pool["spec"]
    assert scaler["spec"]["scaleTargetRef"]["kind"] == pool["kind"]


def test_helm_values(export):
    [values] = objects_in(export("jupyterhub").content)
    assert values["scheduling"] == {
        "podPriority": {"enabled": True},
        "userPlaceholder": {"enabled": True, "replicas": 3},
    }
    reply = export("arc", peak_pod_count=90)
    assert (reply.content, reasons_of(reply)) == ("minRunners: 3\n", ["NEEDS_MAX_RUNNERS"])


def test_the_bound_on_a_fleet(export):
    def bounds(reply):
        return {line.split()[1] for line in reply.content.splitlines() if "maxReplicas" in line}

    assert bounds(export("agones", OFFICE)) == {"2147483647"}
    assert bounds(export("agones", OFFICE, {"max_replicas": 500}, peak_pod_count=500)) == {"500"}
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "at least 500"):
        export("agones", OFFICE, {"max_replicas": 499}, peak_pod_count=500)
    assert "MAX_REPLICAS_NOT_CHECKED" in reasons_of(export("agones", OFFICE, {"max_replicas": 499}))


def test_what_the_early_starts_of_agones_cost(export):
    notice = export("agones", schedule(1, period("08:00", "09:00", 721))).notices[0]
    # 720 pods for two minutes a day.
    assert (notice.reason, figures_of(notice)["cost_pods"]) == (
        "PERIODS_START_EARLY",
        pytest.approx(1),
    )


@pytest.mark.parametrize("format", SCHEDULED + CONSTANT)
def test_no_format_follows_the_load(export, format):
    follow = {"lookback": {"seconds": 600}, "active_cover": {"seconds": 60}}
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "plan.policy.follow"):
        export(format, schedule(2, follow=follow))


@pytest.mark.parametrize(
    ("format", "other"),
    [*zip(CONSTANT, ["keda", "cronjob", "StatefulSet/user-placeholder", "no format"], strict=True)],
)
def test_a_format_without_a_schedule_names_one_with(export, format, other):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "plan.policy.periods", other):
        export(format, OFFICE)
    assert export(format, schedule(3)).content == export(format).content
    assert export(format, schedule(50, max={"active": 3})).content == export(format).content


@pytest.mark.parametrize("format", ["keda", "agones", "sandbox_warm_pool"])
def test_standby_pods_and_times_that_the_clock_skips_are_refused(export, format):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "4 standby pods"):
        export(format, schedule(2, period("08:00", "09:00", 9, standby=4)))
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "Sun 02:30", "Europe/Berlin"):
        export(format, schedule(2, period("02:30", "09:00", 9)))


@pytest.mark.parametrize("format", ["keda", "sandbox_warm_pool"])
def test_a_change_that_the_hpa_ignores_is_refused(export, format):
    export(format, schedule(100, period("08:00", "09:00", 112)))
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "from 100 to 110 on Mon 08:00"):
        export(format, schedule(100, period("08:00", "09:00", 110)))
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", "from 111 to 100 on Mon 09:00"):
        export(format, schedule(100, period("08:00", "09:00", 111)))


def lines_of(reply):
    return [each.strip() for each in reply.content.splitlines()]


def whole_nodes(meets_targets):
    row = {"outcome": {"buffers": {"active": 8}}, "meets_targets": meets_targets}
    return {"cluster": on_nodes(8), "alternatives": [{"name": "whole_nodes", "comparison": row}]}


@pytest.mark.parametrize(
    ("format", "policy", "options", "plan", "reasons", "line"),
    [
        ("agones", schedule(0), {}, {}, ["RAISED_TO_LEAST_ACTIVE"], "bufferSize: 1"),
        ("balloon", None, {}, whole_nodes(True), ["ROUNDED_TO_WHOLE_NODES"], "replicas: 8"),
        ("jupyterhub", None, {}, whole_nodes(True), ["ROUNDED_TO_WHOLE_NODES"], "replicas: 8"),
        ("keda", None, {}, whole_nodes(True), ["ROUNDED_TO_WHOLE_NODES"], "maxReplicaCount: 8"),
        ("balloon", None, {"dedicated_nodes": True}, whole_nodes(True), [], "replicas: 3"),
        ("balloon", None, {"dedicated_nodes": True}, whole_nodes(False), [], "replicas: 3"),
    ],
)
def test_what_differs_from_the_plan_is_said(export, format, policy, options, plan, reasons, line):
    reply = export(format, policy, options, **plan)
    assert (reasons_of(reply), len(reply.notes)) == (reasons, len(reasons))
    assert line in lines_of(reply)


PROMPT = {"cluster": on_nodes() | {"policy_delay": {}}}
HELD_OUT = {"window": {"seconds": 700}, "holdout": {"start": {"seconds": 700}}}
IN_EIGHTS = {"cluster": on_nodes(8, "CAPACITY_BUFFER")}


@pytest.mark.parametrize(
    ("format", "policy", "plan", "difference", "line"),
    [
        ("balloon", None, {"cluster": POOL}, catalogue.FOR_A_POOL(), "replicas: 3"),
        ("capacity_buffer", None, {"cluster": {}}, catalogue.FOR_A_POOL(), "replicas: 3"),
        ("arc", None, {"cluster": on_nodes(8)}, catalogue.FOR_NODES(), "minRunners: 3"),
        ("arc", None, {"cluster": {}}, catalogue.FOR_TIERED(), "minRunners: 3"),
        (
            "capacity_buffer",
            None,
            {"cluster": on_nodes()},
            catalogue.FOR_OTHER_KIND(kind="balloon"),
            "replicas: 3",
        ),
        ("balloon", None, whole_nodes(False), catalogue.IN_PART_NODES(), "replicas: 3"),
        ("balloon", None, {"cluster": on_nodes(8)}, catalogue.IN_PART_NODES(), "replicas: 3"),
        (
            "keda",
            OFFICE,
            {"cluster": on_nodes(8)},
            catalogue.IN_PART_NODES(),
            "maxReplicaCount: 150",
        ),
        ("cronjob", OFFICE, IN_EIGHTS, catalogue.IN_PART_NODES(), "- Mon 12:00 150 0"),
        ("keda", OFFICE, PROMPT, catalogue.WITHOUT_DELAY(delay_seconds=30), "maxReplicaCount: 150"),
        (
            "agones",
            None,
            {"export_format": ""},
            catalogue.WITHOUT_DELAY(delay_seconds=30),
            "seconds: 30",
        ),
        ("arc", None, HELD_OUT, catalogue.ON_A_PART(), "minRunners: 3"),
    ],
)
def test_a_plan_that_was_not_made_for_the_format_is_in_doubt(
    export, format, policy, plan, difference, line
):
    options = {"requests": {"cpu": "1"}} if format == "balloon" else None
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", difference):
        export(format, policy, options, **plan)
    reply = export(format, policy, options, accept_doubt=True, **plan)
    assert difference in notices_of(reply)["NOT_PLANNED_FOR_EXPORT"].message
    assert reply.content.startswith("# In doubt")
    assert line in lines_of(reply)


@pytest.mark.parametrize("format", SCHEDULED + CONSTANT)
def test_only_the_frontier_of_a_plan_in_doubt_is_written_unasked(export, format):
    doubt = {"best_doubt": "it may miss\nkind: Secret"}
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", "it may miss"):
        export(format, **doubt)
    mark, rest = export(format, accept_doubt=True, **doubt).content.split("\n", 1)
    assert (mark.startswith("# In doubt: it may miss"), rest) == (True, export(format).content)
    assert export("frontier", **doubt).content == export("frontier").content


def test_the_trust_alone_refuses_an_export(export):
    with refused("FAILED_PRECONDITION", "PLAN_IN_DOUBT", "its trust says so"):
        export("arc", trust={"level": "TRUST_LEVEL_IN_DOUBT"})


def test_the_frontier_marks_the_best_constant_beside_a_policy(export):
    points = [{"buffers": {"active": active}} for active in (3, 90)]
    constant = {"name": "constant", "comparison": {"outcome": points[1]}}
    reply = export("frontier", OFFICE, frontier=points, alternatives=[constant])
    assert [row["best"] for row in csv.DictReader(io.StringIO(reply.content))] == ["0", "1"]
    assert reasons_of(reply) == ["POLICY_NOT_IN_FRONTIER"]
