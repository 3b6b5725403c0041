import re

import pytest
import yaml
from playwright.sync_api import expect

from support.pages import (
    HISTORY,
    LAUNCH,
    by_command,
    control,
    drop_history,
    figures,
    link_to,
    press,
    rows_of,
    saved,
    settled,
)
from support.servers import eventually

SLOWER = {"scale_up_latency": "90s"}
BUFFERS = ("--active", 30, "--standby", 90)


def simulator(visit, **given):
    return settled(visit(link_to("index", **{"cluster": SLOWER} | given)))


@pytest.fixture
def launch(tmp_path):
    path = tmp_path / "launch.yaml"
    path.write_text(yaml.dump({"traffic": LAUNCH, "cluster": SLOWER}))
    return path


def test_the_numbers_are_those_of_the_command(visit, launch):
    page = simulator(visit)
    assert figures(page) == by_command(launch, *BUFFERS, "--dispatch", "first-ready")
    control(page, "Active").fill("7")
    control(page, "Dispatch rule").select_option("tiered")
    control(page, "Resume latency, slider").press("ArrowRight")
    flags = ("--active", 7, "--standby", 90, "--resume-latency", 31)
    expect(page.locator(".figure")).to_have_text(by_command(launch, *flags))
    expect(page.locator("#tiles .over").first).to_have_text("over the limit: 1s")


def test_a_system_shows_and_sends_only_the_settings_that_apply_to_it(visit, launch):
    page = simulator(visit, system="gke", cluster=SLOWER | {"placement": "pack"})
    for system, flags, shown in [
        ("gke", (*BUFFERS, "--autoscaler", "gke", "--placement", "pack"), "Standby Placement"),
        (
            "karpenter",
            (*BUFFERS[:2], "--autoscaler", "karpenter", "--placement", "pack"),
            "Placement",
        ),
        ("", (*BUFFERS, "--placement", "pack"), "Standby Placement"),
        ("arc", (*BUFFERS[:2], "--dispatch", "first-ready"), ""),
    ]:
        control(page, "System").select_option(system)
        expect(page.locator(".figure")).to_have_text(by_command(launch, *flags))
        for label in ("Standby", "Placement"):
            field = page.locator(f'.field[data-label="{label}"]')
            expect(field).to_be_visible(visible=label in shown)


def test_single_pods_stay_a_pool_with_a_history_a_range_or_a_policy(visit):
    page = drop_history(settled(visit("index.html")))
    expect(page.locator("#source")).to_contain_text("Cluster Autoscaler (automatic)")
    control(page, "System").select_option("pods")
    expect(page.locator("#context")).to_contain_text("tiered dispatch")
    assert figures(settled(page)) == by_command(HISTORY, "--dispatch", "tiered")
    control(page, "Slowest scale-up").fill("2m")
    expect(page.locator("#context")).to_contain_text("first-ready dispatch")
    control(page, "Slowest scale-up").fill("")
    expect(page.locator("#context")).to_contain_text("tiered dispatch")
    control(page, "Sizes").select_option("policy")
    expect(page.locator("#context")).to_contain_text("first-ready dispatch")


def test_a_setting_of_nodes_makes_the_automatic_system_a_cluster(visit, launch):
    page = simulator(visit, system="", cluster=SLOWER | {"nodes": {"pods_per_node": "4"}})
    expect(page.locator("#source")).to_contain_text("GKE (automatic)")
    expect(control(page, "Slowest resume")).to_have_attribute("placeholder", "35s")
    assert figures(page) == by_command(launch, *BUFFERS, "--pods-per-node", 4)
    control(page, "PCT class").fill("hp")
    control(page, "PCT cores").fill("4")
    expect(page.locator("#context")).to_contain_text("1 present. One has cores for 4 such pods")


def test_the_saved_scenario_has_the_figures_of_a_pool(visit, tmp_path):
    page = simulator(visit, system="agones")
    expect(page.locator("#warnings")).to_contain_text("scale-ups of 120s")
    assert by_command(saved(page, "Save the scenario", tmp_path)) == figures(page)


def test_a_slow_reply_never_replaces_a_newer_one(visit):
    page, held = simulator(visit), []
    page.route("**/simulate", lambda route: route.continue_() if held else held.append(route))
    control(page, "Active").fill("1")
    eventually(lambda: page.wait_for_timeout(10) or held)
    expect(page.locator("#state")).to_have_text("The result below is out of date. Simulating…")
    control(page, "Active").fill("2")
    expect(page.locator("#headline")).to_contain_text("2 active")
    held[0].continue_()
    page.wait_for_timeout(300)
    expect(page.locator("#headline")).to_contain_text("2 active")


@pytest.mark.parametrize(
    ("label", "text", "message"),
    [
        (
            "Resume latency",
            "5m",
            "“Resume latency” is '5m'; it must be at most “Scale-up latency”, 90s.",
        ),
        ("Active", "99999999999", "“Active” is 99999999999; it must be a smaller number."),
        ("Length", "cluster.seed", "“Length” is 'cluster.seed';"),
        ("P99 limit", "2 min", "“P99 limit” is '2 min'; it must be a duration"),
        ("P90 limit", "abc", "“P90 limit” is 'abc'; it must be a duration"),
        ("Rate", "", "Give a number."),
        ("To", "", "Give a number."),
    ],
)
def test_a_bad_value_is_explained_beside_its_field_in_the_page_s_words(visit, label, text, message):
    page = simulator(visit)
    before = control(page, label).input_value()
    control(page, label).fill(text)
    error = page.locator(f'.field[data-label="{label}"] .error')
    expect(error).to_contain_text(message)
    control(page, label).fill(before)
    expect(error).to_be_hidden()


def test_an_error_goes_with_its_pattern(visit):
    page = simulator(visit)
    control(page, "Length")
    press(page, "+ Burst")
    page.keyboard.press("x")
    expect(page.locator('[data-path$="[3].burst.count"] .error')).to_contain_text("“Size” is")
    page.locator("#controls").get_by_role("button", name="Remove", exact=True).last.click()
    expect(settled(page).locator("#problem")).to_be_hidden()


def test_a_pinned_run_shows_how_it_differs_and_can_be_restored(visit):
    page = simulator(visit)
    pinned = figures(page)
    press(page, "Pin this run")
    control(page, "Idle timeout").fill("1m")
    control(page, "Scale-up latency").fill("3m")
    control(page, "Length").fill("90m")
    expect(page.locator("#context")).to_contain_text("1h30m")
    assert [" ".join(row) for row in rows_of(settled(page), "#differences")] == [
        "Input the made-up example “A test” the made-up example “A test”, edited",
        "Scale-up latency 90s 3m",
        "Idle timeout 5m (assumed) 1m",
    ]
    expect(page.locator("#distribution .legend")).to_contain_text("Pinned")
    tails = page.evaluate("distribution.data.map(({ y }) => y)")
    assert [tail == sorted(tail, reverse=True) for tail in tails] == [True, True]
    assert tails[1][0] == 1564
    press(page, "Restore the pinned run")
    expect(page.locator(".figure")).to_have_text(pinned)
    expect(page.locator("#differences")).to_have_text("This run has the same settings.")


def test_no_latency_is_drawn_where_nothing_arrived(visit):
    bursts = {"length": "2h", "parts": [{"burst": {"count": "200", "every": "1h"}}]}
    page = simulator(visit, traffic={"patterns": bursts})
    line = page.evaluate("timeline.data.find((trace) => trace.name == 'P99')")
    assert list(zip(line["x"], line["y"], strict=True)) == [
        (start + after, y) for start in (0, 3600) for after, y in ((0, 90), (15, 90), (15, None))
    ]


def test_on_nodes_free_room_is_not_called_standby(visit):
    cluster = {"nodes": {"pods_per_node": "8"}}
    page = simulator(visit, system="cluster-autoscaler", cluster=cluster, buffers={"active": "3"})
    assert "standby" not in page.inner_text("#outcome").lower()
    expect(page.locator("#states")).to_contain_text("Free")
    costs = [float(row[-1]) for row in rows_of(page, "#costs")]
    assert sum(costs) == pytest.approx(float(figures(page)[-1]), abs=0.03)


def test_a_policy_can_be_written_from_nothing(visit, tmp_path):
    page = simulator(visit)
    constant = figures(page)
    control(page, "Sizes").select_option("policy")
    expect(page.locator("#headline")).to_contain_text("A policy")
    assert figures(settled(page)) == constant
    press(page, "+ Period")
    press(page, "Go to “Start time”")
    page.keyboard.type("2026-01-05 07:00\t")
    control(page, "Period's active").fill("150")
    control(page, "Cap on active").fill("120")
    expect(page.locator("#problem")).to_contain_text("Cap both buffers, or neither")
    control(page, "Cap on standby").fill("50")
    page.get_by_label("Fri", exact=True).uncheck()
    expect(page.locator("#policy-words")).to_contain_text("Mon to Thu, 08:00 to 18:00 UTC: 150")
    assert by_command(saved(settled(page), "Save the scenario", tmp_path)) == figures(page)


def test_a_policy_s_blanks_are_never_taken_for_0(visit):
    period = {"weekdays": list("1234567"), "start": "00:00", "end": "24:00"}
    policy = {"base": {"standby": "90"}, "periods": [period | {"buffers": {"active": "7"}}]}
    traffic = LAUNCH | {"start_time": "2026-01-05 07:00"}
    page = simulator(visit, traffic=traffic, sizing="policy", policy=policy)
    expect(page.locator("#headline")).to_contain_text("7 active and 90 standby pods")
    control(page, "Lookback").fill("15m")
    expect(page.locator('[data-label="Active cover"] .error')).to_contain_text("Give a cover")
    control(page, "Standby cover").fill("1m")
    expect(settled(page).locator("#policy-words")).to_contain_text("15m")


def test_a_window_shorter_than_the_traffic_says_what_it_is_for(visit):
    page = simulator(visit)
    latencies = figures(page)[:4]
    control(page, "Window").fill("30m")
    expect(page.locator("#context")).to_contain_text("1,564 requests over 2 hours")
    expect(page.locator("#context")).to_contain_text("the cost is of the first 30m alone")
    assert figures(page)[:4] == latencies


def test_a_failed_save_is_forgotten_once_the_server_answers(visit):
    page = simulator(visit)
    page.route("**/export", lambda route: route.abort())
    press(page, "Save the scenario")
    expect(page.locator("#save-problem")).to_contain_text("does not answer")
    control(page, "Active").fill("3")
    expect(page.locator("#save-problem")).to_be_hidden()


@pytest.mark.parametrize("has_touch", [False, True])
def test_help_offers_a_drag_only_where_that_zooms(visit, has_touch):
    address = link_to("index", sizing="policy", policy={"base": {"active": "9"}})
    page = settled(visit(address, has_touch=has_touch))
    assert page.evaluate("[timeline, week].map((e) => !e.layout.dragmode)") == [has_touch] * 2
    assert page.inner_text("#outcome").count("Drag across") == (0 if has_touch else 2)


def test_playing_and_zooming(visit):
    page = simulator(visit)
    page.get_by_role("button", name="Play").click()
    expect(page.locator("#clock")).to_contain_text(re.compile(r"^\dm"))
    page.get_by_role("button", name="Pause").click()
    page.get_by_label("Time in the run").press("Home")
    expect(page.locator(".tier").nth(1)).to_contain_text(re.compile(r"(8\d|90) suspended"))
    page.get_by_label("Time in the run").fill("263")
    expect(page.locator(".tier").nth(2)).to_contain_text("120 scaling up")

    box = page.locator("#timeline").bounding_box()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + 150)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 0.75, box["y"] + 150, steps=5)
    page.mouse.up()
    expect(page.locator("#clock")).to_contain_text("in 5s")
    page.get_by_role("button", name="Show all").click()
    expect(page.locator("#clock")).to_contain_text("in 15s")
