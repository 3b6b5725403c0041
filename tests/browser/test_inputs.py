"""No value outlives the file or the example that it belongs to, and a result names its input."""

import json
import re

import pytest
from playwright.sync_api import expect

from support import exports
from support.histories import ZERO
from support.histories import saved as saved_history
from support.pages import (
    HISTORY,
    LAUNCH,
    LONG_TRACE,
    control,
    drop_history,
    enter,
    figures,
    link_after,
    mark_of,
    opening,
    opening_of,
    optimizer,
    plan_of,
    press,
    saved,
    section,
    settled,
    simulator,
    to_optimizer,
    upload,
)
from turboroom.kube.history import History
from turboroom.kube.lives import PodLife

DROP = """(names) => {
    const dataTransfer = new DataTransfer();
    for (const name of names) dataTransfer.items.add(new File(["time_s\\n0\\n5\\n"], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""


def test_a_question_about_a_file_is_in_sight_while_the_old_result_looks_old(visit):
    page = simulator(visit)
    page.locator("#costs").scroll_into_view_if_needed()
    upload(page, "grafana.csv", exports.GRAFANA)
    expect(page.locator("#file-question")).to_contain_text(re.compile("Cannot tell.*pass “Kind”"))
    expect(page.locator("#file-question select")).to_be_in_viewport()
    expect(page.locator("#outcome")).to_have_class(re.compile("stale"))
    expect(page.locator("#source")).to_contain_text("the made-up example")
    control(page, "Kind").select_option("counts")
    expect(page.locator("#context")).to_contain_text("1,212 requests")
    expect(settled(page).locator("#source")).to_contain_text("“grafana.csv” (Kind: counts)")
    expect(page.locator("#file-question")).to_be_hidden()


def test_a_warning_about_a_file_names_the_control_that_settles_it(visit):
    page = simulator(visit)
    upload(page, "plain.csv", "time,duration_s\n0,5\n90,5\n")
    expect(page.locator("#input .warnings")).to_contain_text("they span 90s (see “Time unit”).")


def test_giving_a_file_up_brings_the_old_result_back(visit):
    page = simulator(visit)
    before = figures(page)
    upload(page, "grafana.csv", exports.GRAFANA)
    expect(page.locator("#file-question")).to_contain_text("Cannot tell")
    page.locator("#file-question").get_by_role("button", name="Cancel").click()
    assert figures(settled(page)) == before


def test_another_file_of_the_same_name_is_read_afresh(visit):
    page = simulator(visit)
    upload(page, "export.csv", exports.GRAFANA)
    page.locator("#file-question select").select_option("counts")
    expect(page.locator("#context")).to_contain_text("1,212 requests")
    upload(page, "export.csv", "time,duration_s\n2026-01-13 10:00:00,900\n2026-01-13 10:01:00,7\n")
    expect(page.locator("#context")).to_contain_text(re.compile("^2 requests"))
    expect(control(page, "Kind")).to_have_value("")


def test_the_same_file_keeps_its_options_after_a_reload(visit):
    page = simulator(visit)
    link_after(page, lambda: upload(page, "long.csv", LONG_TRACE), "20,000 requests")
    link_after(page, lambda: enter(page, "Where", "team=a"), "10,000 requests")
    page.reload()
    expect(control(page, "Where")).to_be_disabled()
    upload(page, "copy.csv", LONG_TRACE)
    expect(control(page, "Where")).to_be_enabled()
    expect(settled(page).locator("#source")).to_contain_text("“copy.csv” (Where: team=a)")


def test_a_wrong_drop_on_a_shared_link_loses_nothing(visit):
    page = simulator(visit)
    link_after(page, lambda: upload(page, "long.csv", LONG_TRACE), "20,000 requests")
    link = link_after(page, lambda: enter(page, "Where", "team=a"), "10,000 requests")
    assert len(link) < 2000

    colleague = visit(link)
    expect(colleague.locator("#problem")).to_contain_text("needs the file “long.csv” (Where: team")
    upload(colleague, "other.csv", exports.TABLE)
    expect(colleague.locator("#file-question")).to_contain_text("“other.csv” is not the file")
    expect(colleague.locator("#outcome")).to_be_hidden()
    upload(colleague, "long (1).csv", LONG_TRACE)
    assert figures(settled(colleague)) == figures(page)

    other = visit(link)
    expect(other.locator("#problem")).to_contain_text("needs the file")
    upload(other, "newer.csv", LONG_TRACE + "99999999,a\n")
    press(other, "Use it with Where: team=a")
    expect(other.locator("#context")).to_contain_text("10,001 requests")


def test_one_file_restores_a_run_and_a_pin_that_read_it_in_other_ways(visit):
    page = simulator(visit)
    link_after(page, lambda: upload(page, "long.csv", LONG_TRACE), "20,000 requests")
    press(page, "Pin this run")
    link = link_after(page, lambda: enter(page, "Since", "1h"), "16,389 requests")

    colleague = visit(link)
    expect(colleague.locator("#problem")).to_contain_text("needs the file")
    upload(colleague, "long (1).csv", LONG_TRACE)
    expect(colleague.locator("#pinned")).to_contain_text("20,000 requests")
    expect(colleague.locator("#context")).to_contain_text("16,389 requests")
    page.go_back()
    expect(page.locator("#context")).to_contain_text("20,000 requests")
    expect(control(page, "Since")).to_have_value("")
    to_optimizer(page)
    expect(page.locator(section("alternatives"))).to_contain_text("with 20,000 requests")


def test_facts_that_were_typed_for_an_example_go_and_those_for_a_file_stay(visit):
    page = settled(visit("index.html"))
    first = figures(page)
    expect(mark_of(page, "Pod duration")).to_have_text("example")
    control(page, "Length").fill("1h30m")
    for label, text in {"Scale": "2", "Scale-up latency": "9s", "P99 limit": "7s"}.items():
        control(page, label).fill(text)
    page.select_option("#example", "CI jobs every hour")
    expect(page.locator("#given")).to_have_text("You gave: Scale: 2 · Scale-up latency: 9s")
    upload(page, "t.csv", "time_s\n0\n5\n")
    expect(page.locator("#context")).to_contain_text(re.compile("^2 requests"))
    expect(control(page, "Pod duration")).to_have_value("")
    expect(control(page, "P99 limit")).to_have_value("7s")
    expect(page.locator("#given")).to_be_hidden()

    control(page, "Pod duration").fill("7m")
    upload(page, "u.csv", "time_s\n0\n5\n9\n")
    expect(page.locator("#context")).to_contain_text(re.compile("^3 requests"))
    expect(page.locator("#given")).to_have_text("You gave: Pod duration: 7m")

    press(page, "Take back: Pod duration")
    press(page, "Remove")
    expect(page.locator("#input-name")).to_have_text("Drop your history here")
    page.select_option("#example", "A product launch")
    expect(page.locator(".figure")).to_have_text(first)


def test_measurements_go_with_their_file(visit):
    page = simulator(visit, system="cluster-autoscaler")
    expect(mark_of(page, "Scale-up latency")).to_have_text("assumed")
    page.set_input_files("#file", HISTORY)
    expect(mark_of(page, "Scale-up latency")).to_have_text("measured")
    expect(control(page, "Slowest scale-up")).to_have_attribute("placeholder", "114s")
    control(page, "Pods per node").fill("20")
    expect(mark_of(page, "Pods per node")).to_have_text("given")
    warning = page.locator('[data-path="cluster.nodes.pods_per_node"] .warning')
    expect(warning).to_contain_text("This is for 20 pods a node, and the history shows 8")
    upload(page, "t.csv", "time_s\n0\n5\n")
    expect(mark_of(page, "Scale-up latency")).to_have_text("assumed")
    expect(warning).to_be_hidden()


def test_two_files_at_once_are_refused_and_one_after_another_is_read(visit):
    page = simulator(visit)
    page.evaluate(DROP, ["a.csv", "b.csv"])
    expect(page.locator("#file-question")).to_contain_text("Drop one file at a time")
    page.evaluate(DROP, ["a.csv"])
    page.evaluate(DROP, ["b.csv"])
    expect(page.locator("#source")).to_contain_text("“b.csv”")


def test_a_file_that_changes_on_the_disk_can_still_be_read_in_another_way(visit, tmp_path):
    (path := tmp_path / "t.csv").write_text("time_s,team\n0,a\n5,b\n")
    page = simulator(visit)
    page.set_input_files("#file", path)
    expect(page.locator("#context")).to_contain_text(re.compile("^2 requests"))
    path.write_text("time_s,team\n0,a\n5,b\n6,a\n7,a\n")
    enter(page, "Where", "team=a")
    expect(page.locator("#context")).to_contain_text(re.compile("^1 request "))


def test_a_small_file_goes_into_the_link_and_its_text_stays_text(visit):
    page, name = simulator(visit), "<img src=x onerror=alert(1)> --kind.csv"
    link = link_after(page, lambda: upload(page, name, exports.TABLE), "3 requests")
    colleague = settled(visit(link))
    assert figures(colleague) == figures(page)
    expect(colleague.locator("#source")).to_contain_text(name)
    enter(page, "Time column", "max_active --kind")
    expect(page.locator("#file-question")).to_contain_text("'max_active --kind'")


def test_today_s_buffer_goes_with_its_file_or_example_and_only_with_that(visit):
    page, content = optimizer(visit), "time_s,team\n0,a\n5,b\n"
    control(page, "Active today").fill("9")
    upload(page, "a.csv", content)
    expect(page.locator("#source")).to_contain_text("a.csv")
    expect(control(page, "Active today")).to_have_value("")
    control(page, "Active today").fill("7")
    expect(page.locator("h1")).to_contain_text("Today you keep 7.")
    press(page, "Copy link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    page.reload()
    expect(control(page, "Where")).to_be_disabled()
    upload(page, "a.csv", content)
    enter(page, "Where", "team=a")
    expect(page.locator(section("alternatives"))).to_contain_text("with 1 request ")
    expect(page.locator("h1")).to_contain_text("Today you keep 7.")
    upload(page, "b.csv", "time_s\n0\n")
    expect(control(page, "Active today")).to_have_value("")


def test_a_range_with_no_row_names_its_control_and_the_file_s_dates(visit):
    page = optimizer(visit)
    upload(page, "t.csv", "time\n2026-01-05 08:00:00\n2026-01-06 09:30:00\n")
    expect(page.locator("#source")).to_contain_text("t.csv")
    enter(page, "Until", "2025-12-01")
    words = "“Until” is 2025-12-01.*from 2026-01-05 08:00:00 UTC to 2026-01-06 09:30:00 UTC"
    expect(page.locator("#file-question")).to_contain_text(re.compile(words))
    expect(page.locator("#file-question input")).to_have_value("2025-12-01")


def test_a_saved_plan_is_dropped_in_again_whatever_was_typed_meanwhile(visit, tmp_path):
    page = drop_history(visit())
    typed = {"P95 limit": "", "P99 limit": "60s", "Price": "0.04", "Active today": "60"}
    for label, text in (typed | {"Other percentile": "99.9", "Its limit": "3m"}).items():
        enter(page, label, text)
    expect(page.locator(section("alternatives"))).to_contain_text("P99.9")
    scenario = saved(settled(page), "Save the scenario", tmp_path)

    other = optimizer(visit, cluster={"scale_up_latency": "5s"}, max_active="500")
    other.set_input_files("#file", scenario)
    expect(other.locator("#source")).to_contain_text("scenario.yaml")
    assert opening(settled(other)) == opening(page) == opening_of(plan_of(scenario)["report"])
    expect(control(other, "Price")).to_have_value("0.04")
    drop_history(other)
    expect(control(other, "Price")).to_have_value("")


@pytest.mark.parametrize("name", ["A product launch", "A day of sandboxes", HISTORY.name])
def test_a_saved_simulation_is_dropped_in_again(visit, tmp_path, name):
    page = settled(visit("index.html"))
    if name == HISTORY.name:
        drop_history(page)
    else:
        page.select_option("#example", name)
    control(page, "Sizes").select_option("policy")
    expect(page.locator("#headline")).to_contain_text("policy")
    scenario = saved(settled(page), "Save the scenario", tmp_path)
    other = simulator(visit)
    other.set_input_files("#file", scenario)
    expect(other.locator("#source")).to_contain_text("scenario.yaml")
    assert figures(settled(other)) == figures(page)


def test_a_scenario_that_the_page_cannot_hold_whole_is_refused(visit):
    targets = [{"percentile": p, "max_latency": "9s"} for p in (80, 85)]
    page = optimizer(visit)
    upload(page, "s.json", json.dumps({"traffic": LAUNCH, "targets": targets}))
    expect(page.locator("#file-question")).to_contain_text(
        "no control for this scenario's “targets”"
    )
    expect(control(page, "P90 limit")).to_have_value("1s")


def test_a_link_s_requests_with_another_history_get_a_warning(visit):
    def history(wait):
        times = [ZERO + 7.001 * n for n in range(5000)]
        pods = [PodLife(created=at, scheduled=at + wait) for at in times]
        return saved_history(History("test", pods)).decode()

    page = simulator(visit)
    colleague = visit(link_after(page, lambda: upload(page, "h.jsonl", history(1)), "5,000"))
    expect(colleague.locator("#problem")).to_contain_text("needs the file")
    upload(colleague, "h.jsonl", history(30))
    expect(colleague.locator("#input .warnings")).to_contain_text("the result may differ")


def test_too_many_counts_can_be_scaled_as_the_message_says(visit):
    page = simulator(visit)
    upload(page, "big.csv", exports.COUNTS.replace(",1200", ",90000000"))
    expect(page.locator("#file-question")).to_contain_text("“Scale” 0.1")
    page.locator("#file-question input").fill("0.0001")
    page.keyboard.press("Enter")
    expect(page.locator("#context")).to_contain_text("9,000 requests")
    expect(page.locator("#source")).to_contain_text("(Scale: 0.0001)")


def test_the_focus_is_not_lost_with_a_control_that_goes(visit):
    page = simulator(visit)
    upload(page, "t.csv", exports.TABLE)
    expect(page.locator("#source")).to_contain_text("t.csv")
    control(page, "Where").fill("nothing=x")
    page.keyboard.press("Enter")
    expect(page.locator("#file-question input")).to_be_focused()
    page.locator("#file-question").get_by_role("button", name="Cancel").click()
    page.locator("#input").get_by_role("button", name="Remove").press("Enter")
    expect(page.locator("#choose")).to_be_focused()
