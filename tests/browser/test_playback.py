"""Playing a run, and the nodes of a cluster."""

import re

import pytest
from playwright.sync_api import expect

from support.pages import control, link_after, press, settled, simulator

EXAMPLE = "Large pods among small ones"


def widths(page, selector):
    return page.locator(selector).evaluate_all(
        "all => all.map((e) => e.getBoundingClientRect().width)"
    )


@pytest.mark.parametrize("width", [1400, 390])
def test_a_large_pod_is_seen_to_wait_beside_small_balloons(visit, width):
    page = settled(visit("index.html", viewport={"width": width, "height": 900}))
    page.select_option("#example", EXAMPLE)
    waiting = page.locator("#waiting")
    expect(waiting).to_contain_text("1 request waits for room1 pod of 12 CPUs and 48Gi")
    most_cpus = int(re.search(r"roomiest has (\d+) CPUs and \d+Gi once", waiting.inner_text())[1])
    nodes = page.locator(".node.ready").evaluate_all("all => all.map((each) => each.title)")

    def cpus(noun, text):
        return sum(
            int(n) * int(its) for n, its in re.findall(rf"(\d+) {noun}s? of (\d+) CPU", text)
        )

    assert most_cpus == max(16 - cpus(r"\w+ pod", node) for node in nodes) < 12
    assert sum(cpus("balloon", node) for node in nodes) == 16
    (pod,), (row, *_) = widths(page, ".queue i"), widths(page, ".box > div")
    assert pod / row == pytest.approx(12 / 16, abs=0.01)
    taken = cpus(r"(?:\w+ pod|balloon)", nodes[0])
    assert sum(widths(page, ".node:first-child i")) / row == pytest.approx(taken / 16, abs=0.01)
    assert page.evaluate("document.documentElement.scrollWidth") == width

    page.get_by_label("Time in the run").press("ArrowRight")
    expect(waiting).to_contain_text("1 node is booting")
    expect(page.locator(".node.booting")).to_have_text("booting")


def test_a_cluster_opens_at_its_worst_moment_and_shows_each_node(visit):
    traffic = {
        "pod_duration": "1m",
        "patterns": {"length": "1h", "parts": [{"burst": {"count": "900"}, "start": "20m"}]},
    }
    page = simulator(visit, traffic=traffic, system="gke", buffers={"active": "8", "standby": "16"})
    expect(page.locator("#clock")).to_contain_text(re.compile("^20m:"))
    expect(page.locator("#waiting h3")).to_have_text("892 requests wait for room")
    line = page.evaluate("timeline.data.find(({ name }) => name == 'Waiting for room')")
    assert max(filter(None, line["y"])) == 892
    for step, state, text in [
        (0, "suspended", ["suspended"] * 2),
        (121, "resuming", ["2 alike, resuming"]),
        (121, "booting", ["113 alike, booting"]),  # With 2 that refill the standby buffer.
        (150, "empty", [re.compile(r"^1\d\d alike, empty")]),
    ]:
        page.get_by_label("Time in the run").fill(str(step))
        expect(page.locator(f".node.{state}")).to_have_text(text)


def is_stopped(page):
    expect(page.locator("#play")).to_have_text("Play")
    clock = settled(page).inner_text("#clock")
    page.wait_for_timeout(500)
    return page.inner_text("#clock") == clock


def test_another_example_stops_the_playback(visit):
    page = simulator(visit)
    press(page, "Play")
    page.select_option("#example", EXAMPLE)
    assert is_stopped(page)


def test_back_stops_the_playback_and_leaves_the_earlier_step_as_it_was(visit):
    page = simulator(visit)
    first = link_after(page, lambda: control(page, "Active").fill("11"))
    link_after(page, lambda: control(page, "Standby").fill("22"))
    press(page, "Play")
    # The earlier step takes so long to open that playback moves on, and is saved, meanwhile.
    page.evaluate("""() => {
        const { text } = Response.prototype;
        Response.prototype.text = async function () {
            await new Promise((resolve) => setTimeout(resolve, 1000));
            return text.call(this);
        };
    }""")
    addresses = []
    page.on("framenavigated", lambda frame: addresses.append(frame.url))
    page.go_back()
    expect(page.locator("#headline")).to_have_text("11 active and 90 standby pods")
    assert is_stopped(page)
    assert set(addresses[addresses.index(first) :]) == {first}
