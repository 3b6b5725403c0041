import pytest
from playwright.sync_api import expect

from support.checks import ROOT
from support.commands import run
from support.pages import HISTORY, control, drop_history, link_to, press, settled
from support.servers import Daemon, Pages

PHONE = {"viewport": {"width": 360, "height": 740}}
UNNAMED = """[...document.querySelectorAll("input, select, button")].filter((e) => e.offsetParent)
    .filter((e) => !e.labels.length && !e.ariaLabel && !(e.tagName == "BUTTON" && e.textContent))
    .map((e) => e.outerHTML)"""


@pytest.mark.parametrize(
    "address", ["", link_to("index"), link_to("optimizer"), "node.html"], ids=lambda a: a[:9]
)
def test_a_page_fits_a_phone_names_its_controls_and_has_both_themes(visit, address):
    page = visit(address, color_scheme="dark", **PHONE)
    page.wait_for_selector("h1:visible" if "#" in address else ".card:visible")
    page.evaluate("document.querySelectorAll('details').forEach((e) => e.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(UNNAMED) == []
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator("#theme").press("Enter")
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", dark)


def test_on_a_phone_the_figures_stay_in_sight_and_whole(visit):
    slow = {"scale_up_latency": "1h1m1.001s"}
    page = settled(visit(link_to("index", cluster=slow), **PHONE))
    press(page, "Pin this run")
    control(page, "Active").fill("0")
    expect(page.locator("#brief")).to_contain_text("P99 1h21.457s")
    expect(page.locator("#brief")).to_be_in_viewport(ratio=1)
    expect(control(page, "Active")).to_be_in_viewport()
    for figure in settled(page).locator(".figure").all():
        assert figure.evaluate("e => e.clientHeight < 30 && e.scrollWidth <= e.clientWidth")
    chart, legend = (page.locator(id).bounding_box() for id in ("#timeline", "#latency-legend"))
    expect(page.locator("#latency-legend")).to_contain_text("P99, pinned")
    assert legend["y"] >= chart["y"] + chart["height"]


def test_on_a_phone_the_answer_comes_before_the_settings_and_no_verdict_is_cut_off(visit):
    page = drop_history(visit(**PHONE))
    expect(page.locator(".verdict")).to_be_in_viewport()
    assert page.locator('td[data-title="Targets"]').count() > 5
    for table in page.locator("#outcome .scroll:visible").all():
        assert table.evaluate("e => e.scrollWidth <= e.clientWidth"), table.inner_text()


def test_the_target_is_two_keys_from_the_start_of_the_results(visit):
    page = drop_history(visit())
    page.locator("#skip").press("Enter")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect(control(page, "P95 limit")).to_be_focused()


def tab_to(page, text):
    for _ in range(80):
        page.keyboard.press("Tab")
        if page.evaluate("document.activeElement.textContent").startswith(text):
            return
    raise AssertionError(f"the keyboard does not reach {text!r}")


def test_a_newcomer_gets_from_the_bare_address_to_an_export_by_keyboard(visit):
    page = visit()
    expect(page.locator("#input-name")).to_have_text("Drop your history here")
    expect(page.locator(".warning:visible, #controls:visible")).to_have_count(0)
    with page.expect_file_chooser() as chooser:
        tab_to(page, "Choose a file")
        page.keyboard.press("Enter")
    chooser.value.set_files(HISTORY)
    expect(page.locator("#file-status")).to_contain_text("467 requests")
    expect(settled(page).locator(".verdict")).to_contain_text("Checked")
    expect(page.locator("#outcome")).not_to_contain_text("dispatch")
    tab_to(page, "Balloon pods")
    page.keyboard.press("Enter")
    expect(page.locator("#export")).to_contain_text("kind: PriorityClass")


@pytest.mark.parametrize("name", ["index", "optimizer"])
def test_a_page_says_that_it_waits_and_recovers_when_the_server_is_back(visit, site, name):
    page, held = visit("node.html"), []
    page.route("**/api/v1/{simulate,optimize}", held.append, times=1)
    with page.expect_request(lambda request: request.method == "POST"):
        page.goto(site.url + link_to(name))
    expect(page.locator("#state")).to_contain_text("ing…")
    expect(page.locator("#progress")).to_be_visible()
    held[0].abort()
    expect(page.locator("#problem")).to_contain_text("does not answer")
    expect(settled(page).locator("#problem")).to_be_hidden()


def test_a_stopped_server_shows_a_message(visit):
    with Pages() as own:
        page, nodes = settled(visit(own.url + "index.html")), visit(own.url + "node.html")
        expect(nodes.locator("#nodes")).to_contain_text("--pct-node")
        assert own.stop() == 0
    control(page, "Active").fill("3")
    for each in (page, nodes):
        expect(each.locator("#problem")).to_contain_text("does not answer")
    expect(page.locator("#state")).to_contain_text("out of date")


def test_the_node_page_follows_its_node(visit, pct):
    page = visit("node.html")
    expect(page.get_by_role("heading", level=2)).to_have_text("<b>node</b>Emulated")
    expect(page.locator(".core")).to_have_count(128)
    run("pct", "acquire", "--server", pct.address, "--id", "<i>job", "--class", "hp", "--cpus", 4)
    expect(page.locator(".core.leased.class-hp-0")).to_have_text(["0", "1"])
    expect(page.get_by_role("row").last).to_contain_text("<i>job")
    expect(page.locator(".punit").first).to_contain_text("4 used, 4 free of 8")
    expect(page.locator(".punit").first).to_contain_text("4 CPUs at 4,600 MHz")


def test_a_node_has_its_mode_and_keeps_its_name_when_it_stops(visit):
    flags = "--emulate", "dgx-b300", "--config", ROOT / "examples/node-association-only.yaml"
    with (
        Daemon("pct", "serve", *flags, "--node-name", "gpu-7") as node,
        Pages("--pct-node", node.address) as own,
    ):
        page = visit(own.url + "node.html")
        expect(page.locator("#nodes")).to_contain_text("association-only mode")
        node.stop()
        page.reload()
        expect(page.locator("#nodes")).to_contain_text("did not answer")
        expect(page.get_by_role("heading", level=2)).to_have_text("gpu-7")
