"""A real cluster on the optimizer page: its money, its sizes, its node pools and its tuning."""

import pytest
from playwright.sync_api import expect

from support.checks import ROOT
from support.histories import in_pool, joined, like_the_recording
from support.histories import saved as saved_history
from support.pages import (
    HISTORY,
    assert_laid_out,
    control,
    enter,
    figures,
    link_to,
    mark_of,
    opening,
    opening_of,
    plan_of,
    press,
    printed_command,
    rows_of,
    saved,
    section,
    settled,
    to_optimizer,
    to_simulator,
)

FEW_RUNS = "--replicates", 8
M4 = "m4:cpu=4,memory=16Gi"


def dropped(visit, path=HISTORY, p95="30s", **given):
    given |= {"limits": {"p95": p95}, "replicates": {"count": "8"}}
    page = visit(link_to("optimizer", system="", **given))
    page.set_input_files("#file", path)
    expect(page.locator("#source")).to_contain_text(path.name)
    return settled(page)


def chart_of(plan, name):
    return next(each for each in plan["report"]["details"] if each["name"] == name)["chart"]


def test_the_charts_are_the_server_s(visit):
    path = ROOT / "tests/cases/verdicts/four-sizes.jsonl.gz"
    page, plan = dropped(visit, path), plan_of(path, "--p95", "30s", *FEW_RUNS)
    assert_laid_out(page, plan["report"])

    panes = page.locator("#spending-charts .chart")
    drawn = panes.evaluate_all("all => all.flatMap((e) => e.data.map(({ name, y }) => [name, y]))")
    series = chart_of(plan, "spending")["series"]
    assert (len(drawn), drawn) == (10, [[each["title"], each["y"]] for each in series])
    assert page.locator("#spending-charts h3").all_inner_texts() == ["Today", "Plan"]
    today, best = panes.evaluate_all("all => all.map((e) => e.layout.yaxis.range)")
    assert today == best

    points = page.locator("#trade-off").evaluate("e => e.data.map((t) => [t.name, t.x, t.y])")
    _, *series = chart_of(plan, "alternatives")["series"]
    assert points == [[each["title"], each["x"], each["y"]] for each in series]
    assert "Today" in [name for name, *_ in points]

    widths = page.locator(f"{section('sizes')} .bar.best").evaluate_all(
        "all => all.map((e) => parseFloat(e.style.width))"
    )
    shares = [each["lateShare"] for each in plan["sizes"]]
    assert [w / widths[-1] for w in widths] == pytest.approx([s / shares[-1] for s in shares], 1e-3)


def test_the_sizes_are_found_and_can_be_corrected(visit, tmp_path):
    page = dropped(visit)
    for label in "Pods' sizes", "Node types":
        expect(mark_of(page, label)).to_have_text("measured")
    press(page, "Edit: Pods' sizes")
    expect(control(page, "Pods' sizes")).to_have_value("cpu=1,memory=1Gi")
    enter(page, "Pods' sizes", "cpu=1,memory=2Gi")
    expect(page.locator(section("sizes"))).to_contain_text("1 CPU and 2Gi")
    scenario = saved(settled(page), "Save the scenario", tmp_path)
    assert opening(page) == opening_of(plan_of(scenario)["report"])
    for text, words in [("cpu=1\ncpu=2", "each of the 1 found"), ("cpu=lots", "lots")]:
        enter(page, "Pods' sizes", text)
        expect(page.locator('[data-path="pod_sizes"] .error')).to_contain_text(words)


def test_node_pools_stand_side_by_side_and_one_is_chosen(visit, tmp_path):
    names = {"<b>ci": "karpenter-sizes", "web": "ca-groups"}
    pools = [in_pool(like_the_recording(recording), name) for name, recording in names.items()]
    (path := tmp_path / "both.jsonl").write_bytes(saved_history(joined(*pools)))
    page, flags = dropped(visit, path), ("--p95", "30s", *FEW_RUNS)
    page.locator("#fleet > details > summary").evaluate_all("all => all.forEach((e) => e.click())")
    expect(page.locator("#fleet > details").last).to_contain_text("Karpenter")
    assert_laid_out(page, plan_of(path, *flags)["report"], "#fleet")
    expect(page.locator("#exports")).to_be_hidden()

    press(page, "web")
    expect(page.locator("#source")).to_contain_text("(Node pool: web)")
    alone = plan_of(path, *flags, "--where", "pool=web")
    assert opening(settled(page)) == opening_of(alone["report"])
    enter(page, "Node types", "big:cpu=16,memory=64Gi")
    control(page, "System").select_option("cluster-autoscaler")
    control(page, "Active today").fill("3")
    press(page, "Copy link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    page.reload()
    expect(page.locator("h1")).to_contain_text("Today you keep 3 of")
    page.select_option("#pool", "<b>ci")
    expect(page.locator("#source")).to_contain_text("System: Karpenter")
    for label in "Active today", "Node types":
        expect(control(page, label)).to_have_value("")


def test_changes_are_ticked_off_and_the_plan_the_export_and_a_link_follow(visit, tmp_path):
    page = dropped(visit, p95="10s", tune={"only": "delay,types,placement"})
    press(page, "Find more savings")
    enter(page, "Node types", M4)
    ticks = page.locator("#changes input")
    expect(ticks).to_have_count(3)
    flags = "--p95", "10s", "--tune-only", "delay,types,placement", "--node-type", M4, *FEW_RUNS
    tuned = plan_of(HISTORY, *flags)["report"]
    assert_laid_out(settled(page), tuned)
    assert rows_of(page, "#changes") == [
        " ".join(r["cells"]).split() for r in tuned["changes"]["rows"]
    ]

    placement = page.locator("#changes").get_by_label("Placement")
    placement.press("Space")
    expect(page.locator("h1")).to_contain_text("Make 2 changes")
    expect(placement).to_be_focused()
    page.route("**/optimize", lambda route: None)  # The search is not made again.
    placement.press("Space")
    expect(page.locator("h1")).to_have_text(tuned["advice"])
    page.unroute("**/optimize")

    placement.uncheck()
    expect(page.locator("h1")).to_contain_text("Make 2 changes")
    lines, cost = opening(settled(page)), rows_of(page, "#summary")[-1][-1]
    scenario = saved(page, "Save the scenario", tmp_path)
    assert lines == opening_of(plan_of(scenario)["report"])
    again = visit(page.url)
    expect(again.locator("#changes").get_by_label("Placement")).not_to_be_checked()
    assert opening(settled(again)) == lines
    to_simulator(again, "Tuned")
    expect(control(again, "Scale-down delay")).to_have_value("60s")
    expect(control(again, "Placement")).to_have_value("")
    assert float(figures(settled(again))[-1]) == pytest.approx(float(cost), rel=0.05)

    press(page, "Balloon pods")
    expect(page.locator("#export-problem")).to_contain_text("no export can change node groups")
    page.locator("#changes").get_by_label("Node types").uncheck()
    expect(page.locator("#export")).to_contain_text("scale-down-unneeded-time")
    assert "MostAllocated" not in page.inner_text("#export")
    printed = printed_command(page, saved(page, "Save the scenario", tmp_path))
    assert printed.out == page.text_content("#export")
    with page.expect_download() as download:
        page.click("#save-export")
    assert download.value.suggested_filename == "balloon.sh"


def test_a_row_is_simulated_without_the_types_that_were_only_tried(visit):
    page = dropped(visit, p95="10s", tune={"only": "delay,types,placement"})
    press(page, "Find more savings")
    enter(page, "Node types", M4)
    page.locator("#changes").get_by_label("Node types").uncheck()
    expect(page.locator("#changes input")).to_have_count(3)
    lines, cost = opening(settled(page)), rows_of(page, "#summary")[-1][-1]
    to_simulator(page, "Tuned")
    expect(control(page, "Scale-down delay")).to_have_value("60s")
    assert "m4" not in control(page, "Node types").input_value()
    assert float(figures(settled(page))[-1]) == pytest.approx(float(cost), rel=0.05)

    to_optimizer(page)
    expect(control(page, "Node types")).to_have_value(M4)
    expect(control(page, "Scale-down delay")).to_have_value("")
    assert opening(settled(page)) == lines


def test_a_look_at_today_leaves_the_plan_as_it_was(visit):
    page = dropped(visit, ROOT / "tests/recordings/ca-groups/audit.jsonl.gz")
    lines = opening(page)
    to_simulator(page, "Today")
    expect(page.locator("#headline")).to_contain_text("of 4 CPUs")
    enter(page, "P95 limit", "30s")
    to_optimizer(page)
    expect(page.locator("#opening")).to_be_visible()
    assert opening(settled(page)) == lines


def test_a_change_that_is_found_later_is_ticked(visit):
    page = dropped(visit, p95="10s", tune={"only": "delay"})
    press(page, "Find more savings")
    changes = page.locator("#changes")
    changes.get_by_label("Scale-down delay").uncheck()
    enter(page, "Tune only", "delay,placement")
    expect(changes.get_by_label("Placement")).to_be_checked()
    expect(changes.get_by_label("Scale-down delay")).not_to_be_checked()


def test_a_what_if_is_told_beside_the_export(visit):
    page = dropped(visit)
    enter(page, "Scale-down delay", "60s")
    press(page, "Balloon pods")
    expect(page.locator("#gist")).to_contain_text("The plan is for a scale-down delay of 60s")


def test_a_change_that_is_needed_can_be_ticked_again(visit):
    given = {"tuning": "true", "tune": {"only": "pull"}, "replicates": {"count": "3"}}
    cluster = {"pull_time": "2m", "nodes": {"scale_down_delay": "1m"}}
    traffic = {
        "pod_duration": "5m",
        "patterns": {
            "length": "3h",
            "parts": [{"burst": {"count": "16", "every": "1h"}, "start": "10m"}],
        },
    }
    address = link_to(
        "optimizer", traffic, system="karpenter", limits={"p95": "20s"}, cluster=cluster, **given
    )
    page = settled(visit(address))
    needed = page.locator("#changes").get_by_label("Pre-pulled images")
    needed.uncheck()
    expect(page.locator("#changes-problem")).to_contain_text("No buffer")
    expect(page.locator("#opening, #export, #plan").locator("visible=true")).to_have_count(0)
    expect(page.locator("#save-scenario")).to_be_disabled()
    needed.check()
    expect(page.locator("h1")).to_contain_text("Make one change")
