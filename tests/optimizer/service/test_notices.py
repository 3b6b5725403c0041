"""Notices, and the warnings that are filled from them."""

import re

from support.commands import run
from support.plans import doubts_of, figures_of, notices_of
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.notices import Phrase, catalogue

INSTANT = [{"percentile": 100, "maxLatency": "1s"}]


def test_a_warning_has_its_reason_and_comes_first(optimizer):
    plan = plan_of(optimizer, optimize_request(targets=INSTANT, pricePerPodHour=1))
    notice = plan.notices[0]
    assert (notice.reason, notice.severity) == ("PRICED_FROM_A_SHORT_WINDOW", pb.SEVERITY_WARNING)
    assert plan.warnings == [notice.message]


def test_the_server_names_a_field_and_the_command_line_its_flag(optimizer, tmp_path):
    reply = optimizer.Simulate(simulate_request(cluster={"preset": "PRESET_GKE"}))
    notice = notices_of(reply)["PODS_TAKE_NO_TIME"]
    assert (notice.fields, figures_of(notice)) == (["traffic.pod_duration"], {"pod_share": 1})
    assert reply.warnings == [notice.message]
    (tmp_path / "t.csv").write_text("time_s\n0\n")
    shown = run("simulate", tmp_path / "t.csv", "--preset", "gke").err
    assert f"{notice.message} (--pod-duration)" in shown
    failed = run("simulate", tmp_path / "t.csv", "--standby-cost", 2)
    assert "cluster.standby_cost (--standby-cost) is 2.0" in failed.err


def test_a_plan_for_an_export_says_what_that_changed(optimizer):
    plan = plan_of(optimizer, optimize_request(targets=INSTANT, exportFormat="arc"))
    assert (plan.cluster.dispatch, plan.HasField("max_standby")) == (pb.DISPATCH_FIRST_READY, True)
    assert notices_of(plan)["FITTED_TO_EXPORT"].severity == pb.SEVERITY_INFO
    assert not plan.warnings


def test_no_notice_names_a_flag_or_a_field():
    phrases = [each for each in vars(catalogue).values() if isinstance(each, Phrase)]
    for each in (*catalogue.ENTRIES, *phrases):
        prose = re.sub(r"\{.*?\}", "", each.template)
        assert not re.search(r"--\w|\w_\w|\b(cluster|traffic|options)\.\w", prose), prose


def test_a_plan_that_reuses_room_is_in_doubt_until_its_pods_have_a_duration(optimizer):
    def doubt(**traffic):
        traffic["arrivals"] = {"timeMs": [0]}
        cluster = {"autoscaler": "AUTOSCALER_KARPENTER"}
        request = optimize_request(targets=INSTANT, traffic=traffic, cluster=cluster)
        return doubts_of(plan_of(optimizer, request))

    assert (doubt(), doubt(podDuration="60s")) == (["PODS_TAKE_NO_TIME"], [])
