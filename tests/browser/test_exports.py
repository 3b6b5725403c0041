"""The optimizer page's exports, beside the command line."""

import re

import pytest
from playwright.sync_api import expect

from support.pages import (
    HISTORY,
    assert_printed,
    control,
    enter,
    optimizer,
    press,
    printed_command,
    rows_of,
    saved,
    settled,
)


@pytest.mark.parametrize(
    ("system", "button", "options", "flags"),
    [
        ("karpenter", "Balloon pods", {"Pod size": "cpu=2, memory=4Gi"}, "balloon"),
        ("cluster-autoscaler", "KEDA schedule", {"Scale target": "Deployment/idle"}, "keda"),
        ("gke", "CapacityBuffer", {"Pod template": "web", "Namespace": "shop"}, "capacity-buffer"),
        ("nodes", "CapacityBuffer schedule", {"Pod template": "web"}, "cronjob"),
        ("jupyterhub", None, {}, "jupyterhub"),
        ("agones", None, {"Name": "arena", "Most replicas": "900"}, "agones"),
        ("sandbox_warm_pool", None, {"Pod template": "python"}, "sandbox-warm-pool"),
        ("arc", None, {}, "arc"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_export_is_that_of_the_printed_command(
    visit, tmp_path, system, button, options, flags
):
    page = optimizer(visit, system=system, limits={"p95": "20s"})
    if button:
        press(page, button)
    for label, text in options.items():
        enter(page, label, text)
    exported = saved(settled(page), "Save", tmp_path).read_text()
    assert f"--emit {flags}" in page.inner_text("#command")
    printed = printed_command(page, saved(page, "Save the scenario", tmp_path))
    assert exported == printed.out
    assert_printed(rows_of(page, "#comparison"), printed.err)
    active = re.search(r"(\d+) active", page.inner_text("#headline"))[1]
    assert re.search(rf"(?m)(eplicas|ReplicaCount|bufferSize|minRunners): {active}\b", exported)
    assert "dispatch" not in page.inner_text("#warnings")
    press(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == exported


def test_the_verdict_is_that_of_the_rounded_sizes_that_are_exported(visit):
    given = {"export_format": "capacity_buffer", "exports": {"pod_template": "web"}}
    page = optimizer(visit, system="nodes", limits={"p95": "30s"}, **given)
    page.set_input_files("#file", HISTORY)
    expect(page.locator("#source")).to_contain_text(HISTORY.name)
    expect(settled(page).locator("#verdict")).to_contain_text(
        "In doubt, since the export is rounded"
    )
    expect(page.locator("#headline")).to_contain_text("Keep 8 active")
    expect(page.locator("#export")).to_contain_text("replicas: 8")


def test_an_old_plan_cannot_be_exported_and_a_bad_size_is_refused(visit):
    page = optimizer(visit, export_format="balloon")
    control(page, "Pod size").fill("memory=512m")
    expect(control(page, "Pod size")).to_have_accessible_description(re.compile("0.512 bytes"))
    control(page, "Pod size").fill("memory=512Mi")
    expect(page.locator("#export")).to_contain_text("512Mi")
    page.route("**/optimize", lambda route: None)
    control(page, "P90 limit").fill("2s")
    expect(page.locator("#export")).to_be_hidden()
    expect(page.locator("#save-scenario")).to_be_disabled()


def test_a_scenario_for_pct_cores_runs_with_the_printed_command(visit, tmp_path):
    cluster = {"pct": {"class_name": "hp", "cores_per_pod": "4"}}
    page = optimizer(visit, system="nodes", cluster=cluster)
    report = printed_command(page, saved(page, "Save the scenario", tmp_path)).out
    assert_printed(rows_of(page, "#comparison"), report)
