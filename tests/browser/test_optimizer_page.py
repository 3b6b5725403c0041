"""The optimizer page, beside the command line."""

import re

import pytest
from playwright.sync_api import expect

from support.commands import run
from support.histories import ZERO
from support.histories import saved as saved_history
from support.pages import (
    HISTORY,
    assert_printed,
    control,
    enter,
    figures,
    link_to,
    optimizer,
    press,
    printed_command,
    rows_of,
    saved,
    settled,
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


def test_the_plan_and_its_frontier_are_those_of_the_command(visit, tmp_path):
    limits = {"p50": "1s", "p90": "1s", "p95": "5.555s", "p99": "30s"}
    given = {"limits": limits, "price_per_pod_hour": "40", "current": {"active": "200"}}
    address = link_to("optimizer", system="gke", **given)
    page = settled(visit(address, viewport={"width": 1280, "height": 800}))
    scenario = saved(page, "Save the scenario", tmp_path)
    report = printed_command(page, scenario).out
    assert_printed(rows_of(page, "#comparison") + rows_of(page, "#stresses"), report)
    assert page.inner_text("#runs") in report
    assert re.search(r"The margin costs .*", report)[0] in page.inner_text("#trust")
    saving = re.search(r"It costs (\S+) a month less", report)[1]
    expect(page.locator("#headline")).to_contain_text(f"{saving} less than today's 200 active pods")
    frontier = run("optimize", scenario, "--emit", "frontier").out
    assert saved(page, "Save the frontier as CSV", tmp_path).read_text() == frontier
    for table in page.locator("#comparison .scroll, #stresses .scroll").all():
        assert table.evaluate("e => e.scrollWidth <= e.clientWidth")


def test_a_history_is_checked_as_by_the_command(visit):
    page = optimizer(visit, system="cluster-autoscaler", limits={"p95": "10s"})
    page.set_input_files("#file", HISTORY)
    press(page, "Go to “Active today”")
    page.keyboard.type("37")
    expect(page.locator("#verdict")).to_contain_text("agrees with your history")
    flags = "--autoscaler", "cluster-autoscaler", "--p95", "10s", "--current", "37,0"
    report = run("optimize", HISTORY, *flags).out
    tables = ("#history-figures", "#comparison", "#stresses")
    assert_printed([row for table in tables for row in rows_of(settled(page), table)], report)
    lines = page.evaluate("Object.fromEntries(waits.data.map(({ name, y }) => [name, y]))")
    real, predicted = (max(filter(None, lines[name])) for name in ("Real", "Predicted"))
    assert real == pytest.approx(predicted, rel=0.3)

    control(page, "Scale-up latency").fill("20s")
    expect(page.locator("#verdict")).to_contain_text("In doubt")
    expect(page.locator("#history")).to_contain_text("the likeliest cause is “Scale-up latency”")
    assert "✓" not in page.inner_text("#outcome")


def test_what_a_history_cannot_know_stands_beside_the_verdict(visit, tmp_path):
    pods = [PodLife(created=ZERO + 60 * n, scheduled=ZERO + 60 * n + 500) for n in range(30)]
    caveat = Caveat("SHORT_PODS_MISSED", "some pods are missing")
    (path := tmp_path / "history.json").write_bytes(
        saved_history(History("test", pods, caveats=[caveat]))
    )
    page = optimizer(visit)
    page.set_input_files("#file", path)
    expect(page.locator("#warnings")).to_contain_text("Some pods are missing")
    press(page, "I had no buffer")
    expect(page.locator("#verdict")).to_contain_text("In doubt")


def test_a_target_at_any_percentile(visit, tmp_path):
    page = optimizer(visit, limits={"p95": "30s"})
    percentile, limit = control(page, "Other percentile"), control(page, "Its limit")
    percentile.fill("101")
    expect(limit).to_have_attribute("aria-invalid", "true")
    limit.fill("2s")
    expect(percentile).to_have_attribute("aria-invalid", "true")
    percentile.fill("99.9")
    expect(page.locator("#context")).to_contain_text("P95 ≤ 30s and P99.9 ≤ 2s")
    report = printed_command(settled(page), saved(page, "Save the scenario", tmp_path)).out
    assert "P95 <= 30s and P99.9 <= 2s" in report
    assert_printed(rows_of(page, "#comparison"), report)
    page.locator("#comparison").get_by_role("button", name="Best", exact=True).click()
    expect(page.locator("#unchecked")).to_contain_text("your target for P99.9")


def test_nothing_is_called_met_for_pods_without_a_duration_or_after_a_missed_holdout(visit):
    times = [*range(0, 6000, 60), *range(6000, 9000, 2)]
    page = optimizer(visit, system="cluster-autoscaler", limits={"p95": "5s"})
    upload(page, "growing.csv", "time_s\n" + "\n".join(map(str, times)))
    expect(page.locator("#verdict")).to_have_text("? In doubt, since the pods have no duration")
    assert "✓" not in page.inner_text("#outcome")
    control(page, "Pod duration").fill("5m")
    control(page, "Holdout").fill("0.4")
    expect(page.locator("#verdict")).to_contain_text("misses on the later traffic")
    assert "✓" not in settled(page).inner_text("#outcome")


def test_a_policy_that_follows_the_load_keeps_its_figures_in_the_simulator(visit):
    wave = {"min_rate_per_second": "0", "max_rate_per_second": "0.3", "period": "17h"}
    traffic = {"patterns": {"length": "7d", "parts": [{"wave": wave}]}}
    search = {"policy_search": {"kind": "follow"}, "max_standby": "0"}
    page = optimizer(visit, traffic=traffic, limits={"p95": "1s"}, **search)
    expect(page.locator("#policy")).to_contain_text("No export can follow the load")
    best = rows_of(page, "#comparison")[0]
    press(page, "Edit and simulate this policy")
    expect(control(page, "Lookback")).not_to_have_value("")
    _, _, p95, _, overhead, total = figures(settled(page))
    assert [p95, overhead, total] == best[2:5]


def test_a_policy_is_found_drawn_edited_and_simulated(visit, tmp_path):
    page = optimizer(visit, traffic=DAILY_RUSH, system="agones", limits={"p95": "1s"})
    press(page, "Find a policy")
    expect(page.locator("#headline")).to_contain_text("Use a policy")
    report = printed_command(page, saved(settled(page), "Save the scenario", tmp_path)).err
    sentences = page.locator("#policy-words .plain li").all_inner_texts()
    assert_printed([[each] for each in sentences], report)
    best, constant = (row for row in rows_of(page, "#comparison") if row[0] == "Best")
    peaks = page.evaluate("week.data.map(({ name, y }) => [name, Math.max(...y)])")
    assert dict(peaks) == {
        "Requests a minute": pytest.approx(12, abs=0.3),
        "Policy, active": int(best[1]),
        "Best constant, active": int(constant[2]),
    }

    press(page, "Edit and simulate this policy")
    expect(page.locator("#headline")).to_have_text(f"A policy of up to {best[1]} active pods")
    _, _, p95, _, overhead, total = figures(settled(page))
    assert [p95, overhead, total] == best[2:5]
    expect(page.locator("#tiles")).to_contain_text(f"pinned: {constant[5]}")
    page.locator(".period summary").first.click()
    page.get_by_label("Period's active").first.fill("5")
    expect(page.locator("#policy-words")).to_contain_text("5 active pods")
    expect(page.locator("#tiles .over")).to_be_visible()


def test_a_fleet_s_table_is_that_of_the_command(visit, tmp_path):
    rows = [f"{n * 7 + n % 5},{('web', '<b>ci')[n % 3 == 0]}\n" for n in range(600)]
    (path := tmp_path / "fleet.csv").write_text("time_s,team\n" + "".join(rows))
    page = optimizer(visit, system="cluster-autoscaler", limits={"p95": "5s"})
    control(page, "Pod duration").fill("3m")
    upload(page, path.name, path.read_text())
    expect(page.locator("#context")).to_contain_text("600 requests")
    enter(page, "Group by", "team")
    expect(page.locator("#fleet h1")).to_have_text("2 workloads, each for P95 ≤ 5s")
    flags = "--autoscaler cluster-autoscaler --p95 5s --pod-duration 3m --group-by team"
    report = run("optimize", path, *flags.split()).out.replace("= Sum", "Sum")
    shown = rows_of(settled(page), "#fleet")
    assert [row[0] for row in shown] == ["web", "<b>ci", "Sum", "One"]
    assert_printed([row[: row.index("✓")] if "✓" in row else row for row in shown], report)
    page.locator("#fleet summary").first.click()
    expect(page.locator("#fleet .more").first).to_contain_text("A node is taken to hold 8")

    control(page, "Most active").fill("0")
    expect(page.locator("#fleet .problem").first).to_contain_text("There is no plan for “")
    expect(page.locator("#fleet")).to_contain_text("Your bounds limit the search (Most active: 0)")
    expect(page.locator("#brief")).to_have_text("2 workloads: 2 without a plan")


def test_a_click_on_the_edge_of_the_star_opens_the_best_plan(visit):
    page = optimizer(visit, cluster={"idle_timeout": "7m"}, limits={"p99": "30s"})
    best = re.search(r"Keep (.*? pods)", page.inner_text("#headline"))[1]
    for x in (2, 14):
        star = page.locator("#boundary .scatterlayer .trace").last.locator(".point")
        star.click(force=True, position={"x": x, "y": 7})
        expect(page.locator("#headline")).to_have_text(best)
        expect(control(page, "Idle timeout")).to_have_value("7m")
        page.go_back()
        expect(page.locator("#assumptions")).to_contain_text("7m idle")


def test_only_the_points_of_the_frontier_are_said_to_meet_the_targets(visit):
    page = optimizer(visit, system="nodes")
    expect(page.locator("#frontier")).to_contain_text("Other pairs may miss them")
    assert set(page.evaluate("boundary.data.map((trace) => trace.fill ?? trace.mode)")) == {
        "markers"
    }


@pytest.mark.parametrize(
    ("given", "words"),
    [({"replicates": {"count": "3"}}, "of 3 runs"), ({"holdout_share": "0.3"}, "earlier part")],
)
def test_the_simulator_explains_why_its_figures_differ_from_the_plan_s(visit, given, words):
    page = optimizer(visit, **given)
    total = rows_of(page, "#comparison")[0][6]
    press(page, "Best")
    expect(page.locator("#note")).to_contain_text(re.compile(f"cost of {total}.*{words}"))
    control(page, "Active").fill("1")
    expect(page.locator("#note")).to_be_hidden()


def test_bounds_are_named_when_they_shape_the_plan_or_rule_one_out(visit):
    page = optimizer(visit, max_standby="10")
    expect(page.locator("#limits")).to_have_text("Your bounds limit the search (Most standby: 10).")
    expect(page.locator("summary", has_text="Bounds")).to_contain_text("1 given")
    control(page, "Most active").fill("2")
    expect(page.locator("#problem")).to_contain_text("(Most active: 2, Most standby: 10)")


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
