"""Helpers for driving the pages."""

import base64
import json
import re
import shlex
import zlib

from playwright.sync_api import expect

from support.checks import ROOT
from support.commands import run

HISTORY = ROOT / "examples/history.jsonl.gz"
LONG_TRACE = "time_ms,team\n" + "".join(f"{n * 997},{'ab'[n % 2]}\n" for n in range(20_000))
# The first example under the simplest model, which answers at once.
LAUNCH = {
    "pod_duration": "2m",
    "patterns": {
        "length": "2h",
        "seed": "7",
        "parts": [
            {"steady": {"rate_per_second": "0.1"}, "spacing": "poisson"},
            {
                "ramp": {"from_rate_per_second": "0", "to_rate_per_second": "2.5"},
                "start": "1h",
                "end": "1h6m",
                "spacing": "poisson",
            },
            {
                "burst": {"count": "90", "over": "75s", "every": "30m"},
                "start": "10m",
                "spacing": "poisson",
            },
        ],
    },
}


def hash_of(state, version):
    packed = zlib.compress(json.dumps(state).encode())
    return f"#v{version}.{base64.urlsafe_b64encode(packed).decode().rstrip('=')}"


def link_to(page, traffic=LAUNCH, version=3, **given):
    """An address at which the user has given these values."""
    given = {
        "system": "pods",
        "buffers": {"active": "30", "standby": "90"},
        "limits": {"p90": "1s", "p99": "30s"},
    } | given
    state = {
        "given": given,
        "input": {"kind": "example", "name": "A test", "values": {"traffic": traffic}},
        "assumed": {"cluster": {"dispatch": "first-ready"}},
    }
    if version == 2:
        state["assumed"]["cluster"]["preset"] = "gke"
    return f"{page}.html" + hash_of(state | {"pinned": {}, "view": {}, "traces": {}}, version)


def control(page, label):
    """With the sections around it unfolded."""
    found = page.get_by_label(re.compile(rf"^{label}( \(.*\))?$"))
    found = found.and_(page.locator(".field:not([hidden]) *"))
    found.evaluate("e => { while (e = e.parentElement.closest('details')) e.open = true }")
    return found


def enter(page, label, text):
    control(page, label).fill(text)
    page.keyboard.press("Tab")


def mark_of(page, label):
    return page.locator(f'.field[data-label="{label}"]:not([hidden]) .mark')


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def to_simulator(page, button):
    """A click returns before the page has left, since its link is packed first."""
    press(page, button)
    page.wait_for_url(re.compile(r"/index\.html#"))


def to_optimizer(page):
    page.get_by_role("link", name="Optimizer").click()
    page.wait_for_url(re.compile(r"/optimizer\.html#"))


def upload(page, name, content):
    file = {"name": name, "mimeType": "text/plain", "buffer": content.encode()}
    page.set_input_files("#file", file)


def saved(page, button, folder):
    """Any doubt is accepted."""
    if settled(page).locator("#doubt").is_visible():
        page.check("#accept-doubt")
    with page.expect_download() as download:
        press(page, button)
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def settled(page):
    page.wait_for_selector('#results[aria-busy="false"] #outcome:not(.stale)')
    return page


def figures(page):
    return page.locator(".figure").all_inner_texts()


def by_command(path, *flags):
    rows = [line.split() for line in run("simulate", path, *flags).out.splitlines()]
    latencies = next(row for row in rows if row[:1] == ["Latency"])[1:5]
    return latencies + [row[-1] for row in rows if row[:1] == ["="]]


def rows_of(page, selector):
    """Each row of the tables there, as its words."""
    return [text.split() for text in page.locator(f"{selector} tbody tr").all_inner_texts()]


def link_after(page, action, words=""):
    """The page's link, once it shows these words."""
    action()
    expect(page.locator("#context")).to_contain_text(words)
    settled(page).click("#copy-link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    expect(page.locator("#copy-link")).to_have_text("Copy link")
    return page.url


def drop_history(page):
    page.set_input_files("#file", HISTORY)
    expect(page.locator("#source")).to_contain_text(HISTORY.name)
    return settled(page)


def simulator(visit, **given):
    return settled(visit(link_to("index", **given)))


def optimizer(visit, **given):
    return settled(visit(link_to("optimizer", **given)))


def assert_printed(rows, report):
    """Each row's name and figures are on one line of the report, in this order."""
    assert rows
    for row in rows:
        pattern = r".* ".join(re.escape(cell) + r"(?![\w.])" for cell in row)
        assert re.search(rf"(?m)^ *{pattern}", report), (row, report)


def printed_command(page, scenario, *flags):
    words = shlex.split(page.inner_text("#command code"))
    assert words[:3] == ["turboroom", "optimize", scenario.name]
    return run("optimize", scenario, *words[3:], *flags)


def section(name):
    return f'[data-section="{name}"]'


def opening(page, card="#opening"):
    """The advice, the cost and the verdict, without the verdict's buttons."""
    lines = page.locator(f"{card} > :is(.advice, .cost, .verdict)")
    return lines.evaluate_all("all => all.map((each) => each.firstChild.textContent)")


def opening_of(report):
    return [report["advice"], report["cost"], report["verdict"]["text"]]


def plan_of(*arguments):
    return json.loads(run("optimize", *arguments, "--json").out)


def assert_laid_out(page, report, card="#opening"):
    """The page has every sentence and every row of the report, as the server wrote them."""
    assert opening(page, card) == opening_of(report)
    shown = page.inner_text("#outcome")
    for part in (report, *report["details"]):
        for sentence in part.get("notes", []) + part.get("sentences", []):
            assert sentence["text"] in shown
        for row in part.get("table", {}).get("rows", []):
            assert " ".join(row["cells"]).strip() in " ".join(shown.split())
