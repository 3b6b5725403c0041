import pytest
from playwright.sync_api import expect

from support.commands import run

UNNAMED = """[...document.querySelectorAll("input, select, button")]
    .filter((e) => !e.labels.length && !e.ariaLabel && !(e.tagName == "BUTTON" && e.textContent))
    .map((e) => e.outerHTML)"""


@pytest.mark.parametrize("name", ["index.html", "optimizer.html", "node.html"])
def test_a_page_fits_a_phone_names_its_controls_and_has_both_themes(visit, name):
    page = visit(name, viewport={"width": 360, "height": 740}, color_scheme="dark")
    page.wait_for_selector(".card:visible")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert page.evaluate(UNNAMED) == []
    dark = page.evaluate("getComputedStyle(document.body).backgroundColor")
    page.locator("#theme").press("Enter")
    page.reload()
    expect(page.locator("body")).not_to_have_css("background-color", dark)


def test_the_node_page_follows_its_node(visit, pct):
    page = visit("node.html")
    expect(page.get_by_role("heading", level=2)).to_have_text("<b>node</b>Emulated")
    expect(page.locator(".core")).to_have_count(128)
    run("pct", "acquire", "--server", pct.address, "--id", "<i>job", "--class", "hp", "--cpus", 4)
    expect(page.locator(".core.leased.class-hp-0")).to_have_text(["0", "1"])
    expect(page.get_by_role("row").last).to_contain_text("<i>job")
    expect(page.locator(".punit").first).to_contain_text("4 used, 4 free of 8")
    expect(page.locator(".punit").first).to_contain_text("4 CPUs at 4,600 MHz")
