"""The optimizer page, beside the command line."""

import json
import re

import pytest
from playwright.sync_api import expect

from support.commands import run
from support.histories import ZERO
from support.histories import saved as saved_history
from support.pages import (
    HISTORY,
    assert_laid_out,
    assert_printed,
    control,
    drop_history,
    enter,
    figures,
    link_to,
    mark_of,
    optimizer,
    plan_of,
    press,
    printed_command,
    rows_of,
    saved,
    section,
    settled,
    to_simulator,
    upload,
)
from support.servers import eventually
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import PodLife

DAILY_RUSH = {
    "start_time": "2026-01-05T00:00:00Z",
    "pod_duration": "20m",
    "patterns": {
        "length": "14d",
        "parts": [
            {"steady": {"rate_per_second": "0.0005"}},
            {"burst": {"count": "60", "over": "2m", "every": "1d"}, "start": "9h"},
        ],
    },
}


def costs_of(outcome):
    return [f"{outcome['cost'][key]:,.2f}" for key in ("overheadPods", "totalPods")]


def test_the_plan_and_its_frontier_are_those_of_the_command(visit, tmp_path):
    limits = {"p50": "1s", "p90": "1s", "p95": "5.555s", "p99": "30s"}
    given = {"limits": limits, "price_per_pod_hour": "40", "current": {"active": "200"}}
    address = link_to("optimizer", system="gke", **given)
    page = settled(visit(address, viewport={"width": 1280, "height": 800}))
    scenario = saved(page, "Save the scenario", tmp_path)
    assert_laid_out(page, plan_of(scenario)["report"])
    expect(page.locator(".cost")).to_contain_text(re.compile(r"a month, \d+% less than today"))
    frontier = run("optimize", scenario, "--emit", "frontier").out
    assert saved(page, "Save the frontier as CSV", tmp_path).read_text() == frontier
    for table in page.locator("#outcome .scroll:visible").all():
        assert table.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_dropped_history_gets_the_command_s_checked_plan_with_no_choice_made(visit):
    page = visit()
    with page.expect_request("**/optimize") as request:
        drop_history(page)
    sent = request.value.post_data_json
    assert (sent["cluster"], "current" in sent) == ({}, False)
    assert_laid_out(page, plan_of(HISTORY, "--p95", "30s")["report"])
    expect(page.locator("#opening > :nth-child(3)")).to_have_class("verdict checked")
    expect(control(page, "System")).to_contain_text("Automatic: Cluster Autoscaler")
    expect(control(page, "Active today")).to_have_attribute("placeholder", "64")
    for label in ("System", "Active today", "Pods per node"):
        expect(mark_of(page, label)).to_have_text("measured")
    for label in ("Standby today", "Resume latency", "Dispatch rule"):
        expect(mark_of(page, label)).to_have_count(0)
    lines = page.evaluate("Object.fromEntries(waits.data.map(({ name, y }) => [name, y]))")
    real, predicted = (max(filter(None, lines[name])) for name in ("Real", "Predicted"))
    assert real == pytest.approx(predicted, rel=0.3)

    page.locator(section("settings")).get_by_role("button", name="Scale-up", exact=True).click()
    page.keyboard.type("20s")
    expect(page.locator(".verdict.in-doubt")).to_contain_text("counts on scale-ups of 20s")
    assert_nothing_is_met(page)
    press(page, "Take back: Scale-up latency")
    control(page, "Active today").fill("5")
    expect(page.locator("h1")).to_contain_text("Today you keep 5.")


def assert_nothing_is_met(page):
    assert not re.search(r"\b(met|meets)\b", settled(page).inner_text("#results"), re.IGNORECASE)


def test_traffic_with_no_sign_of_a_cluster_is_a_pool_and_the_page_leads_to_the_system(visit):
    page = optimizer(visit, system="")
    expect(page.locator("#source")).to_contain_text("Single pods (automatic)")
    expect(page.locator(".verdict")).to_have_class("verdict unchecked")
    expect(mark_of(page, "Pods per node")).to_have_count(0)
    note = page.locator("#report li", has_text="for a pool of single-use pods")
    note.get_by_role("button", name="Go to “System”").click()
    expect(control(page, "System")).to_be_focused()


def test_what_a_history_cannot_know_is_the_verdict_in_the_server_s_own_words(visit, tmp_path):
    pods = [PodLife(created=ZERO + 60 * n, scheduled=ZERO + 60 * n + 500) for n in range(30)]
    caveat = Caveat("SHORT_PODS_MISSED", "the pods max_active and --kind are missing")
    (path := tmp_path / "history.json").write_bytes(
        saved_history(History("test", pods, caveats=[caveat]))
    )
    page = optimizer(visit, system="")
    page.set_input_files("#file", path)
    expect(page.locator(".verdict.in-doubt")).to_contain_text("max_active and --kind are missing")


def test_a_target_at_any_percentile(visit, tmp_path):
    page = optimizer(visit, limits={"p95": "30s"})
    percentile, limit = control(page, "Other percentile"), control(page, "Its limit")
    percentile.fill("101")
    expect(limit).to_have_attribute("aria-invalid", "true")
    limit.fill("2s")
    expect(percentile).to_have_attribute("aria-invalid", "true")
    percentile.fill("99.9")
    expect(page.locator(section("alternatives"))).to_contain_text("P95 <= 30s and P99.9 <= 2s")
    report = printed_command(settled(page), saved(page, "Save the scenario", tmp_path)).out
    assert_printed(rows_of(page, "#report"), report)
    to_simulator(page, "Best")
    expect(page.locator("#tiles > div", has_text="P99.9")).to_contain_text("limit: 2s")


def test_nothing_is_called_met_for_pods_without_a_duration_or_after_a_missed_holdout(visit):
    times = [*range(0, 6000, 60), *range(6000, 9000, 2)]
    page = optimizer(visit, system="cluster-autoscaler", limits={"p95": "5s"})
    upload(page, "growing.csv", "time_s\n" + "\n".join(map(str, times)))
    expect(page.locator(".verdict.in-doubt")).to_contain_text("pods have no duration")
    assert_nothing_is_met(page)
    control(page, "Pod duration").fill("5m")
    control(page, "Holdout").fill("0.4")
    expect(page.locator(".verdict")).to_contain_text("misses on the later traffic")
    assert_nothing_is_met(page)


def test_a_policy_that_follows_the_load_keeps_its_figures_in_the_simulator(visit, tmp_path):
    wave = {"min_rate_per_second": "0", "max_rate_per_second": "0.3", "period": "17h"}
    traffic = {"patterns": {"length": "7d", "parts": [{"wave": wave}]}}
    search = {"policy_search": {"kind": "follow"}, "max_standby": "0"}
    page = optimizer(visit, traffic=traffic, limits={"p95": "1s"}, **search)
    expect(page.locator("#policy")).to_contain_text("No export can follow the load")
    best = plan_of(saved(page, "Save the scenario", tmp_path))["best"]
    to_simulator(page, "Edit and simulate this policy")
    expect(control(page, "Lookback")).not_to_have_value("")
    assert figures(settled(page))[-2:] == costs_of(best)


def test_a_policy_is_found_drawn_edited_and_simulated(visit, tmp_path):
    page = optimizer(visit, traffic=DAILY_RUSH, system="agones", limits={"p95": "1s"})
    with page.expect_response("**/optimize") as response:
        press(page, "Find a policy")
    plan = json.loads(response.value.text().splitlines()[-1])["plan"]
    expect(page.locator("h1")).to_contain_text("policy of up to")
    scenario = saved(settled(page), "Save the scenario", tmp_path)
    report = printed_command(page, scenario, "--details").err
    assert_printed(rows_of(page, "#report") + rows_of(page, section("policy_trials")), report)
    assert_laid_out(page, plan["report"])
    assert page.locator("#report .plain li").all_inner_texts() == plan["report"]["policy"]
    best, constant = plan["best"], plan["alternatives"][0]["comparison"]["outcome"]
    most = best["buffers"]["active"]
    peaks = page.evaluate("week.data.map(({ name, y }) => [name, Math.max(...y)])")
    assert dict(peaks) == {
        "Requests a minute": pytest.approx(12, abs=0.3),
        "Policy, active": most,
        "Best constant, active": constant["buffers"]["active"],
    }

    to_simulator(page, "Edit and simulate this policy")
    expect(page.locator("#headline")).to_have_text(f"A policy of up to {most} active pods")
    assert figures(settled(page))[-2:] == costs_of(best)
    expect(page.locator("#tiles")).to_contain_text(f"pinned: {costs_of(constant)[1]}")
    page.locator(".period summary").first.click()
    page.get_by_label("Period's active").first.fill("5")
    expect(page.locator("#policy-words")).to_contain_text("5 active pods")
    expect(page.locator("#tiles .over")).to_be_visible()


def test_the_best_constant_of_a_search_for_a_policy_is_simulated_under_its_rule(visit):
    search = {"policy_search": {"kind": "schedule"}, "max_standby": "0"}
    page = optimizer(visit, traffic=DAILY_RUSH, system="", limits={"p95": "1s"}, **search)
    to_simulator(page, "Best constant")
    expect(page.locator("#context")).to_contain_text("first-ready dispatch")


def test_a_fleet_s_report_is_that_of_the_command(visit, tmp_path):
    rows = [f"{n * 7 + n % 5},{('web', '<b>ci')[n % 3 == 0]}\n" for n in range(600)]
    (path := tmp_path / "fleet.csv").write_text("time_s,team\n" + "".join(rows))
    page = optimizer(visit, system="cluster-autoscaler", limits={"p95": "5s"})
    upload(page, path.name, path.read_text())
    expect(page.locator(section("alternatives"))).to_contain_text("600 requests")
    enter(page, "Pod duration", "3m")
    enter(page, "Group by", "team")
    expect(page.locator("#fleet h1")).to_contain_text("each of 2 workloads")
    flags = "--autoscaler cluster-autoscaler --p95 5s --pod-duration 3m --group-by team"
    fleet = plan_of(path, *flags.split())
    page.locator("#fleet > details > summary").evaluate_all("all => all.forEach((e) => e.click())")
    expect(page.locator("#fleet > details").last).to_contain_text("Each holds 8")
    assert_laid_out(settled(page), fleet["report"], "#fleet")
    assert_laid_out(page, fleet["shared"]["plan"]["report"])
    page.locator("#fleet summary", has_text="<b>ci").first.click()
    own = fleet["workloads"][0]["plan"]["report"]
    expect(page.locator("#fleet details[open] .advice")).to_have_text(own["advice"])

    control(page, "Most active").fill("0")
    failures = page.locator("#fleet .problem")
    expect(failures.first).to_contain_text("“Most active” allows no more")
    printed = run("optimize", path, *flags.split(), "--max-active", 0, "--json").out
    told = [each["text"] for each in json.loads(printed)["failures"]]
    assert failures.all_inner_texts() == [t.replace("max_active", "“Most active”") for t in told]
    assert ("the shared buffer" in " ".join(told), "1 more" in " ".join(told)) == (True, False)


def test_a_click_on_the_edge_of_the_star_opens_the_best_plan(visit):
    page = optimizer(visit, cluster={"idle_timeout": "7m"}, limits={"p99": "30s"})
    best = re.search(r"Keep (.*? pods)", page.inner_text("h1"))[1]
    for x in (2, 14):
        star = page.locator("#boundary .scatterlayer .trace").last.locator(".point")
        star.click(force=True, position={"x": x, "y": 7})
        expect(page.locator("#headline")).to_have_text(best)
        expect(control(page, "Idle timeout")).to_have_value("7m")
        page.go_back()
        expect(page.locator(section("assumptions"))).to_contain_text("7m idle")


def test_only_the_points_of_the_frontier_are_said_to_meet_the_targets(visit):
    page = optimizer(visit, system="gke")
    expect(page.locator("#frontier")).to_contain_text("Other pairs may miss the targets")
    assert set(page.evaluate("boundary.data.map((trace) => trace.fill ?? trace.mode)")) == {
        "markers"
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [({"replicates": {"count": "3"}}, "of 3 runs"), ({"holdout_share": "0.3"}, "earlier part")],
)
def test_the_simulator_explains_why_its_figures_differ_from_the_plan_s(
    visit, tmp_path, given, words
):
    page = optimizer(visit, **given)
    total = costs_of(plan_of(saved(page, "Save the scenario", tmp_path))["best"])[1]
    to_simulator(page, "Best")
    expect(page.locator("#note")).to_contain_text(re.compile(f"cost of {total}.*{words}"))
    control(page, "Active").fill("1")
    expect(page.locator("#note")).to_be_hidden()


def test_a_bound_that_rules_every_plan_out_gets_the_mark(visit):
    page = optimizer(visit, max_standby="10")
    expect(page.locator("#report")).to_contain_text("Most standby: 10")
    expect(page.locator("summary", has_text="Bounds")).to_contain_text("1 given")
    control(page, "Most active").fill("5")
    expect(page.locator("#problem")).to_contain_text("“Most active” allows no more")
    assert page.locator('.field:has([aria-invalid="true"]) label').all_inner_texts() == [
        "Most active"
    ]


def test_cancelling_stops_the_search_on_the_server(visit, site):
    page = optimizer(visit)
    with page.expect_response("**/optimize"):
        control(page, "Scale").fill("20000")
    press(page, "Cancel")
    expect(page.locator("#state")).to_have_text("The result below is out of date. Cancelled.")
    eventually(
        lambda: any(e.get("code") == "CANCELLED" and "Optimize" in e["method"] for e in site.logs())
    )


@pytest.mark.parametrize(
    ("label", "text", "words"),
    [
        ("P99 limit", "soon", "“P99 limit” is 'soon'"),
        ("P90 limit", "500ms", "No buffer reaches"),
        ("Price", "0,04", "no comma, such as 0.04"),
        ("Price", "-1", "“Price” is -1"),
        ("Runs", "1", "“Runs” is 1"),
        ("Runs", "0", "“Runs” is 0"),
    ],
)
def test_an_error_stands_beside_its_field_and_goes_with_its_cause(visit, label, text, words):
    page = optimizer(visit)
    control(page, label).fill(text)
    expect(control(page, label)).to_have_accessible_description(re.compile(words))
    page.route("**/optimize", lambda route: None)
    control(page, label).fill("5")
    expect(page.locator("#problem, .error").locator("visible=true")).to_have_count(0)
