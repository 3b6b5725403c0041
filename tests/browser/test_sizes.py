"""Pod sizes, node types and the pull."""

import re

import pytest
import yaml
from playwright.sync_api import expect

from support.commands import run
from support.pages import (
    LONG_TRACE,
    by_command,
    control,
    drop_history,
    enter,
    figures,
    link_after,
    link_to,
    mark_of,
    saved,
    settled,
    upload,
)

TYPES = "m8:cpu=8,memory=32Gi,price=0.4\n\nm16: cpu=16, memory=64Gi, price=0.7"
SMALL, LARGE = "cpu=2,memory=8Gi", "cpu=12,memory=48Gi"


def traffic_of(small, large, **more):
    parts = [{"steady": {"rate_per_second": "0.05"}} | small]
    parts.append({"burst": {"count": "2", "every": "20m"}, "start": "5m"} | large)
    return {"pod_duration": "5m", "patterns": {"length": "1h", "parts": parts}} | more


def on_nodes(visit, page="index", **given):
    traffic = traffic_of({}, {"size": LARGE}, kinds=SMALL)
    given = {"system": "cluster-autoscaler", "buffers": {"active": "3"}} | given
    return settled(visit(link_to(page, traffic, **given)))


def test_the_figures_are_the_command_s_also_by_a_link_and_a_saved_scenario(visit, tmp_path):
    page = on_nodes(visit)
    enter(page, "Node types", TYPES)
    enter(page, "Pull time", "40s")
    control(page, "Pre-pulled").select_option("true")
    link = link_after(page, lambda: enter(page, "Buffer's pod", "cpu=4,memory=16Gi"), "a month")
    expect(page.locator("#headline")).to_have_text("3 active pods of 4 CPUs and 16Gi")

    sizes = {"cpu": "2", "memory": "8Gi"}, {"cpu": "12", "memory": "48Gi"}
    traffic = traffic_of({}, {"kind": 1}, kinds=[{"requests": each} for each in sizes])
    (path := tmp_path / "own.yaml").write_text(yaml.dump({"traffic": traffic}))
    flags = (
        "--active 3 --requests cpu=4,memory=16Gi --pull-time 40s --pre-pulled"
        " --node-type m8:cpu=8,memory=32Gi,price=0.4 --node-type m16:cpu=16,memory=64Gi,price=0.7"
    )
    printed = run("simulate", path, *flags.split()).out
    assert page.inner_text("#context") in " ".join(printed.split())  # With the cost in money.
    expected = by_command(path, *flags.split())
    assert figures(page)[:4] == expected[:4]
    assert figures(settled(visit(link))) == figures(page)
    assert by_command(saved(page, "Save the scenario", tmp_path)) == expected


@pytest.mark.parametrize(
    ("label", "text", "message"),
    [
        ("Node types", "cpu=8", "Write one type a line"),
        ("Node types", "m:cpu=16,memory=64m", "“Node types” is '64m'"),
        ("Node types", "m:cpu=16,price=free", "“Node types” is 'free'; it must be a number"),
        ("Node types", "m:cpu=8", "fit on no node"),
        ("Pods' size", "2", "Write a size such as"),
        ("Pods' size", "cpu=1,cpu=2", "Name each resource once"),
        ("Pods' size", "cpus=2", "'cpus'"),
        ("Its pods' size", "cpu=many", "“Its pods' size” is 'many'"),
        ("Buffer's pod", "cpu=0", "“Buffer's pod” is '0'"),
        ("Pull time", "long", "“Pull time” is 'long'"),
    ],
)
def test_a_bad_size_is_explained_beside_its_control(visit, label, text, message):
    page = on_nodes(visit)
    page.evaluate("document.querySelectorAll('details').forEach((each) => each.open = true)")
    field = page.locator(f'.field[data-label="{label}"]').last
    field.locator("input, textarea").fill(text)
    page.keyboard.press("Tab")
    expect(field.locator(".error")).to_contain_text(message)


def test_a_file_takes_a_size_only_if_it_has_none_and_shows_its_measured_nodes(visit):
    page = settled(visit("index.html"))
    upload(page, "times.csv", LONG_TRACE[:3000].rpartition("\n")[0])
    expect(page.locator("#source")).to_contain_text("times.csv")
    control(page, "System").select_option("cluster-autoscaler")
    enter(page, "Pods' size", SMALL)
    expect(page.locator("#context")).to_contain_text("CPUs on average")
    drop_history(page)
    expect(page.locator('[data-path="traffic.kinds"]')).to_be_hidden()
    expect(control(page, "Node types")).to_have_attribute("placeholder", re.compile(r".:cpu=\d"))
    expect(mark_of(page, "Node types")).to_have_text("measured")


def test_a_plan_opens_in_the_simulator_with_its_own_pod(visit):
    page = on_nodes(visit, "optimizer", limits={"p99": "10s"})
    enter(page, "Buffer's pod", LARGE)
    expect(page.locator("#opening")).to_contain_text("of 12 CPUs and 48Gi")
    page.locator("#report tr.best").get_by_title("Open in the simulator").click()
    expect(page.locator("#headline")).to_contain_text("of 12 CPUs and 48Gi")
