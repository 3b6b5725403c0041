import re

import pytest
from playwright.sync_api import expect

from support.commands import run
from support.histories import ZERO
from support.histories import saved as saved_history
from support.pages import control, settled
from support.servers import eventually
from turboroom.kube.history import Caveat, History
from turboroom.kube.lives import PodLife


def saved(page, title, folder):
    page.get_by_role("button", name=title).click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Save").click()
    download.value.save_as(path := folder / download.value.suggested_filename)
    return path


def test_the_plan_and_its_files_are_those_of_the_command(visit, tmp_path):
    page = settled(visit("optimizer.html"))
    page.get_by_text("Today's setting, and bounds").click()
    control(page, "Active today").fill("200")
    control(page, "P95 limit").fill("5s")
    expect(page.locator("#context")).to_contain_text("P95 ≤ 5s")

    scenario = saved(settled(page), "Scenario", tmp_path)
    report = run("optimize", scenario).out
    lines = [line.split() for line in report.splitlines()]
    for name in ("Best", "Today", "Active alone", "Rule of thumb", "No buffer"):
        row = page.get_by_role("row").filter(
            has=page.get_by_role("rowheader", name=name, exact=True)
        )
        *cells, money, verdict, _ = row.locator("td").all_inner_texts()
        assert [*name.split(), *cells, money, verdict[2:]] in [
            [*line[:-3], *line[-2:]] for line in lines
        ]
    saving = re.search(r"It costs (\S+) a month less", report)[1]
    expect(page.locator("#headline")).to_contain_text(f"{saving} less than today's setting")

    assert (
        saved(page, "Frontier CSV", tmp_path).read_text()
        == run("optimize", scenario, "--emit", "frontier").out
    )
    objects = run("optimize", scenario, "--emit", "capacity-buffer", "--pod-template", "web").out
    assert saved(page, "CapacityBuffer YAML", tmp_path).read_text() == objects
    page.get_by_role("button", name="Copy", exact=True).click()
    assert page.evaluate("navigator.clipboard.readText()") == objects


def test_a_click_on_a_candidate_opens_it_in_the_simulator(visit):
    page = settled(visit("optimizer.html"))
    control(page, "Idle timeout").fill("7m")
    expect(page.locator("#assumptions")).to_contain_text("7m idle")
    best = re.search(r"Keep (.*? pods)", settled(page).inner_text("#headline"))[1]
    page.locator("#cost-curve .scatterlayer .trace").last.locator(".point").click(force=True)
    expect(page.locator("#headline")).to_have_text(best)
    expect(control(page, "Idle timeout")).to_have_value("7m")
    page.go_back()
    expect(page.locator("#assumptions")).to_contain_text("7m idle")


def test_cancelling_stops_the_search_on_the_server(visit, site):
    page = settled(visit("optimizer.html"))
    control(page, "Scale").fill("20000")
    page.wait_for_selector("#progress:visible")
    with page.expect_response("**/optimize"):
        pass
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#state")).to_have_text("Cancelled.")
    eventually(
        lambda: any(e.get("code") == "CANCELLED" and "Optimize" in e["method"] for e in site.logs())
    )


@pytest.mark.parametrize(
    ("label", "text", "words"),
    [
        ("P99 limit", "soon", "P99 limit is 'soon'"),
        ("P90 limit", "500ms", "No buffer reaches"),
        ("Price", "-1", "Price is -1"),
        ("Pod template", "A", "lower-case"),
    ],
)
def test_a_bad_value_is_explained_beside_its_field(visit, label, text, words):
    page = settled(visit("optimizer.html"))
    control(page, label).fill(text)
    expect(control(page, label)).to_have_accessible_description(re.compile(words))


def test_replicates_on_nodes_are_those_of_the_command(visit, tmp_path):
    page = settled(visit("optimizer.html"))
    page.locator("summary", has_text="Nodes").click()
    page.get_by_role("button", name="Use GKE's figures").click()
    page.get_by_text("Will it hold tomorrow?").click()
    control(page, "Runs").fill("3")
    expect(page.locator("#runs")).to_contain_text("3 of 3 runs")
    expect(page.locator("#context")).to_contain_text("room for 8")
    report = run("optimize", saved(settled(page), "Scenario", tmp_path)).out
    assert re.search(r"Best plan: (.*)", report)[1] in page.inner_text("#headline")
    assert page.inner_text("#runs") in report


def test_a_history_that_contradicts_the_model_puts_the_plan_in_doubt(visit, tmp_path):
    pods = [PodLife(created=ZERO + 60 * n, scheduled=ZERO + 60 * n + 500) for n in range(30)]
    caveat = Caveat("SHORT_PODS_MISSED", "some pods are missing")
    (path := tmp_path / "history.json").write_bytes(
        saved_history(History("test", pods, caveats=[caveat]))
    )
    page = settled(visit("optimizer.html"))
    page.set_input_files("#file", path)
    expect(page.locator("#warnings")).to_contain_text("Some pods are missing")
    page.get_by_text("Today's setting, and bounds").click()
    control(page, "Active today").fill("20")
    expect(page.locator("#headline")).to_contain_text("This plan is in doubt")
    expect(page.locator("#warnings")).to_contain_text("disagrees with what happened")
    expect(page.locator("#comparison")).not_to_contain_text("✓ met")
