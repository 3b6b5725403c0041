import json
import re

import pytest
from playwright.sync_api import expect

from support import exports
from support.checks import ROOT
from support.commands import run
from support.pages import control, figures, link_after, settled
from support.servers import Pages, eventually

LAUNCH = """
traffic:
  pod_duration: 2m
  patterns:
    length: 2h
    seed: 7
    parts:
      - {steady: {rate_per_second: 0.1}, spacing: poisson}
      - ramp: {from_rate_per_second: 0, to_rate_per_second: 2.5}
        start: 1h
        end: 1h6m
        spacing: poisson
      - {burst: {count: 90, over: 75s, every: 30m}, start: 10m, spacing: poisson}
"""
CLUSTER = ("--dispatch", "first-ready", "--scale-up-latency", "90s")


def by_command(path, *flags):
    rows = [line.split() for line in run("simulate", path, *CLUSTER, *flags).out.splitlines()]
    latencies = next(row for row in rows if row[:1] == ["Latency"])[1:5]
    return latencies + [row[-1] for row in rows if row[:1] == ["="]]


def upload(page, name, content):
    page.set_input_files(
        "#file", {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    )


def test_the_numbers_are_those_of_the_command(visit, tmp_path):
    path = tmp_path / "launch.yaml"
    path.write_text(LAUNCH)
    page = settled(visit())
    assert figures(page) == by_command(path, "--active", 30, "--standby", 90)
    control(page, "Active").fill("7")
    control(page, "Dispatch rule").select_option("tiered")
    page.get_by_label("Resume latency, slider").press("ArrowRight")
    flags = ("--active", 7, "--standby", 90, "--dispatch", "tiered", "--resume-latency", 31)
    expect(page.locator(".figure")).to_have_text(by_command(path, *flags))


def test_a_link_a_reload_and_the_back_button(visit):
    page = settled(visit())
    first = figures(page)
    link_after(page, page.get_by_role("button", name="Pin this run").click)
    link_after(page, lambda: page.select_option("#preset", "CI jobs every hour"))
    link_after(page, settled(page).get_by_role("button", name="Zoom in").click)

    def view(of):
        zoom = settled(of).evaluate("timeline.layout.xaxis.range")
        return of.inner_text("#outcome"), of.input_value("#preset"), zoom

    seen = view(page)
    assert f"pinned: {first[1]}" in seen[0]
    page.get_by_role("button", name="Copy link").click()
    expect(page.locator("#copy-link")).to_have_text("Copied")
    assert view(visit(page.evaluate("navigator.clipboard.readText()"))) == seen
    page.reload()
    assert view(page) == seen
    page.go_back()
    expect(page.locator(".figure")).to_have_text(first)
    expect(page.locator("#preset")).to_have_value("A product launch")


@pytest.mark.parametrize("case", json.loads((ROOT / "tests/vectors/links.json").read_text()))
def test_links_of_every_version_still_open(visit, case):
    page = settled(visit(case["hash"]))
    assert (figures(page), page.inner_text("#pinned")) == (case["figures"], case["pinned"])


@pytest.mark.parametrize(
    ("hash", "words"),
    [
        ("#v1.eJyrVg", "damaged"),
        ("#x", "damaged"),
        ("#v1.eJyrrgUAAXUA-Q", "damaged"),
        ("#v9.a", "newer"),
    ],
)
def test_a_damaged_link_gets_a_message_and_the_example(visit, hash, words):
    page = settled(visit(hash))
    expect(page.locator("#notice")).to_contain_text(words)
    expect(page.locator("#headline")).to_have_text("30 active and 90 standby pods")


def test_a_slow_reply_never_replaces_a_newer_one(visit):
    page, held = settled(visit()), []
    page.route("**/simulate", lambda route: route.continue_() if held else held.append(route))
    control(page, "Active").fill("1")
    eventually(lambda: page.wait_for_timeout(10) or held)
    control(page, "Active").fill("2")
    expect(page.locator("#headline")).to_contain_text("2 active")
    held[0].continue_()
    page.wait_for_timeout(300)
    expect(page.locator("#headline")).to_contain_text("2 active")


def test_a_small_file_goes_into_the_link_and_its_name_stays_text(visit, tmp_path):
    (tmp_path / "t.csv").write_text(exports.TABLE)
    page, name = settled(visit()), "<img src=x onerror=alert(1)>.csv"
    link = link_after(page, lambda: upload(page, name, exports.TABLE), "3 requests")
    expect(control(page, "Pod duration")).to_have_value("")
    for each in (page, visit(link)):
        expect(each.locator(".figure")).to_have_text(
            by_command(tmp_path / "t.csv", "--active", 30, "--standby", 90)
        )
        expect(each.locator("#file-status")).to_contain_text(f"{name}: 3 requests")


def test_a_long_file_stays_in_this_browser_and_the_link_asks_for_it(visit):
    text = "time_ms\n" + "".join(f"{n * 997}\n" for n in range(20_000))
    page = settled(visit())
    link = link_after(page, lambda: upload(page, "long.csv", text), "20,000 requests")
    assert len(link) < 2000
    page.get_by_role("link", name="Optimizer").click()
    expect(page.locator("#context")).to_contain_text("For P90")
    expect(page.locator("#context")).to_contain_text("20,000 requests")

    colleague = visit(link)
    expect(colleague.locator("#problem")).to_contain_text("needs the file “long.csv”")
    upload(colleague, "long.csv", text[:-9])
    expect(colleague.locator(".drop .warnings")).to_contain_text("not the “long.csv”")


def test_one_file_restores_a_run_and_a_pin_that_read_it_in_other_ways(visit):
    text = "time_ms\n" + "".join(f"{n * 997}\n" for n in range(20_000))
    page = settled(visit())
    link_after(page, lambda: upload(page, "long.csv", text), "20,000 requests")
    page.click("#pin")
    page.get_by_text("How to read it").click()
    control(page, "Since").fill("1h")
    link = link_after(page, lambda: page.keyboard.press("Tab"), "16,389 requests")

    colleague = visit(link)
    expect(colleague.locator("#problem")).to_contain_text("needs the file")
    upload(colleague, "long (1).csv", text)
    expect(colleague.locator("#pinned")).to_contain_text("20,000 requests")
    expect(colleague.locator("#context")).to_contain_text("16,389 requests")
    page.go_back()
    expect(page.locator("#context")).to_contain_text("20,000 requests")
    expect(control(page, "Since")).to_have_value("")
    page.select_option("#preset", "CI jobs every hour")
    expect(page.get_by_text("How to read it")).to_be_hidden()


def test_the_node_model_and_the_join(visit, tmp_path):
    (tmp_path / "launch.yaml").write_text(LAUNCH)
    page = settled(visit())
    page.locator("summary", has_text="Nodes").click()
    page.get_by_role("button", name="Use GKE's figures").click()
    flags = (
        "--active",
        30,
        "--standby",
        90,
        "--preset",
        "gke",
        "--scale-up-latency",
        "60s",
        "--scale-up-latency-max",
        "2m",
    )
    expect(page.locator(".figure")).to_have_text(by_command(tmp_path / "launch.yaml", *flags))
    control(page, "PCT class").fill("hp")
    control(page, "PCT cores").fill("4")
    expect(page.locator("#supply")).to_contain_text("1 present. One has cores for 4 such pods")
    page.get_by_role("button", name="Clear").click()
    expect(page.locator("#context")).to_contain_text("first-ready dispatch")


def test_the_page_recovers_when_the_server_is_back(visit):
    page = settled(visit())
    page.route("**/simulate", lambda route: route.abort(), times=1)
    control(page, "Active").fill("5")
    expect(page.locator("#problem")).to_contain_text("does not answer")
    expect(page.locator("#headline")).to_contain_text("5 active")


def test_a_doubtful_file_points_to_the_option_that_settles_it(visit):
    page = settled(visit())
    upload(page, "grafana.csv", exports.GRAFANA)
    expect(control(page, "Kind")).to_have_accessible_description(
        re.compile("Cannot tell.*set “Kind” to")
    )
    control(page, "Kind").select_option("counts")
    expect(page.locator("#context")).to_contain_text("1,212 requests")


def test_a_bad_value_is_explained_beside_its_field(visit):
    page = settled(visit())
    control(page, "Resume latency").fill("5m")
    error = page.locator('[data-path="cluster.resume_latency"] .error')
    expect(error).to_have_text(
        "Resume latency is '5m'; it must be at most the scale-up latency, 90s"
    )
    control(page, "Resume latency").fill("20")
    expect(error).to_be_hidden()

    page.get_by_text("Edit the patterns").click()
    page.get_by_role("button", name="+ Burst").click()
    page.keyboard.press("x")
    expect(page.locator('[data-path$="[3].burst.count"] .error')).to_contain_text("whole number")
    page.get_by_role("button", name="Remove", exact=True).last.click()
    expect(page.locator("#problem")).to_be_hidden()


def test_a_stopped_server_shows_a_message(visit):
    with Pages() as own:
        page, nodes = settled(visit(own.url)), visit(own.url + "node.html")
        expect(nodes.locator("#nodes")).to_contain_text("--pct-node")
        assert own.stop() == 0
    control(page, "Active").fill("3")
    for each in (page, nodes):
        expect(each.locator("#problem")).to_contain_text("does not answer")


def test_playing_and_zooming(visit):
    page = settled(visit())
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
