"""The optimizer page's exports, beside the command line."""

import re

import pytest
from playwright.sync_api import expect

from support.pages import (
    assert_printed,
    control,
    drop_history,
    enter,
    link_to,
    opening,
    optimizer,
    press,
    printed_command,
    rows_of,
    saved,
    section,
    settled,
)


@pytest.mark.parametrize(
    ("system", "button", "options", "flags"),
    [
        ("karpenter", "Balloon pods", {"Buffer's pod": "cpu=2, memory=4Gi"}, "balloon"),
        ("cluster-autoscaler", "KEDA schedule", {"Scale target": "Deployment/idle"}, "keda"),
        ("gke", "CapacityBuffer", {"Pod template": "web", "Namespace": "shop"}, "capacity-buffer"),
        ("karpenter", "CapacityBuffer", {"Buffer's pod": "cpu=2,memory=4Gi"}, "capacity-buffer"),
        ("", "CapacityBuffer schedule", {"Pod template": "web"}, "cronjob"),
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
    exported = saved(page, "Save", tmp_path).read_text()
    assert f"--emit {flags}" in page.inner_text("#command")
    printed = printed_command(page, saved(page, "Save the scenario", tmp_path), "--details")
    assert exported == printed.out
    assert_printed(rows_of(page, section("alternatives")), printed.err)
    active = re.search(r"(\d+) (active|balloon)", page.inner_text("h1"))[1]
    assert re.search(rf"(?m)(eplicas|ReplicaCount|bufferSize|minRunners): {active}\b", exported)
    press(page, "Copy")
    assert page.evaluate("navigator.clipboard.readText()") == exported


def test_a_plan_in_doubt_is_exported_only_while_that_is_accepted(visit):
    page = optimizer(visit, export_format="balloon", cluster={"buffer_pod": "cpu=1"})
    expect(page.locator(".verdict.in-doubt")).to_contain_text("for a pool of started servers")
    accept, export = page.get_by_label("although it is in doubt"), page.locator("#export")

    def assert_refused(page):
        expect(page.locator("#export-problem")).to_contain_text("The plan is in doubt")
        expect(page.locator("#accept-doubt")).not_to_be_checked()
        expect(
            page.locator("#export, #copy-export, #save-export").locator("visible=true")
        ).to_have_count(0)
        for button in "#save-scenario", "#save-frontier":
            expect(page.locator(button)).to_be_disabled()
        assert "--accept-doubt" not in page.inner_text("#command")

    assert_refused(page)
    accept.check()
    expect(export).to_contain_text("# In doubt: ")
    enter(page, "Namespace", "shop")
    expect(export).to_contain_text("namespace: shop")
    page.click("#copy-link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    assert_refused(settled(visit(page.url)))
    accept.uncheck()
    assert_refused(page)
    accept.check()
    expect(export).to_be_visible()
    control(page, "P90 limit").fill("2s")
    assert_refused(settled(page))


def test_balloons_have_the_pods_size_and_another_size_is_judged(visit, tmp_path):
    page = drop_history(visit("optimizer.html"))
    press(page, "Balloon pods")
    expect(page.locator("#export")).to_contain_text('memory: "1Gi"')
    enter(page, "Buffer's pod", "cpu=2,memory=2Gi")
    expect(page.locator("h1")).to_contain_text("of 2 CPUs and 2Gi")
    count = re.search(r"(\d+) balloon", page.inner_text("h1"))[1]
    expect(page.locator("#export")).to_contain_text(f"replicas: {count}")
    printed = printed_command(page, saved(page, "Save the scenario", tmp_path))
    assert printed.out == page.text_content("#export")

    enter(page, "Buffer's pod", "cpu=9")
    expect(control(page, "Buffer's pod")).to_have_accessible_description(re.compile("no node"))
    expect(page.locator("#export")).to_be_hidden()


def test_a_size_is_sent_only_for_balloons_and_an_export_has_its_notes(visit):
    given = {"export_format": "keda", "scale_target": "Deployment/idle"}
    page = visit(link_to("optimizer", cluster={"buffer_pod": "cpu=1"}, **given))
    expect(page.locator("#export")).to_contain_text("kind: ScaledObject")
    expect(page.locator("#export-notes")).to_contain_text("KEDA sets the whole count")


def test_a_size_is_asked_for_a_bad_one_is_refused_and_an_old_plan_is_not_exported(visit):
    page = optimizer(visit, system="karpenter", export_format="balloon")
    expect(page.locator("#export-problem.prompt")).to_contain_text("does not show the pods' size")
    expect(page.locator("#export")).to_be_hidden()
    for text, words in [("memory=512m", "0.512 bytes"), ("cpu=", "Write a size")]:
        enter(page, "Buffer's pod", text)
        expect(control(page, "Buffer's pod")).to_have_accessible_description(re.compile(words))
    enter(page, "Buffer's pod", "memory=512Mi")
    expect(page.locator("#export")).to_contain_text("512Mi")
    page.route("**/optimize", lambda route: None)
    control(page, "P90 limit").fill("2s")
    expect(page.locator("#export")).to_be_hidden()
    expect(page.locator("#save-scenario")).to_be_disabled()


def test_a_capacity_buffer_asks_for_a_size_or_a_template(visit):
    page = optimizer(visit, system="karpenter", export_format="capacity_buffer")
    expect(page.locator("#export-problem.prompt")).to_contain_text("Buffer's pod")
    enter(page, "Buffer's pod", "cpu=2")
    expect(page.locator("#export")).to_contain_text("kind: PodTemplate")
    enter(page, "Pod template", "web")
    expect(page.locator("#export")).to_contain_text("name: web-active")
    expect(page.locator("#export")).not_to_contain_text("kind: PodTemplate")


def test_a_scenario_for_pct_cores_runs_with_the_printed_command(visit, tmp_path):
    cluster = {"pct": {"class_name": "hp", "cores_per_pod": "4"}}
    page = optimizer(visit, system="gke", cluster=cluster)
    report = printed_command(page, saved(page, "Save the scenario", tmp_path), "--details").out
    assert_printed(rows_of(page, section("alternatives")), report)


def test_a_plan_in_doubt_is_not_saved_before_an_export_is_chosen_either(visit, tmp_path):
    page = drop_history(visit())
    control(page, "Scale-up latency").fill("20s")
    expect(page.locator(".verdict.in-doubt")).to_be_visible()
    expect(settled(page).locator("#save-scenario")).to_be_disabled()
    page.get_by_label("although it is in doubt").check()
    assert "scale_up_latency: 20s" in saved(page, "Save the scenario", tmp_path).read_text()


def test_each_export_has_options_of_its_own(visit):
    page = drop_history(visit())
    export, own = page.locator("#export"), {"Image": "example.com/pause:1", "Name": "room"}
    press(page, "Balloon pods")
    for label, text in own.items():
        enter(page, label, text)
    expect(export).to_contain_text("name: room")
    press(page, "CapacityBuffer")
    enter(page, "Pod template", "web")
    press(page, "CapacityBuffer schedule")
    for label in *own, "Pod template":
        expect(control(page, label)).to_have_value("")
    if "in-doubt" in settled(page).locator(".verdict").get_attribute("class"):
        page.check("#accept-doubt")
    expect(export).to_contain_text("kind: CapacityBuffer")
    assert not re.search(r"example\.com|\broom-|\bweb\b", export.inner_text())
    press(page, "Balloon pods")
    expect(export).to_contain_text("example.com/pause:1")


def test_the_options_of_an_old_link_go_to_its_export_alone(visit):
    options = {"image": "example.com/pause:1", "requests": "cpu=2", "pod_template": "web"}
    given = {"system": "karpenter", "export_format": "balloon", "exports": options}
    page = visit(link_to("optimizer", version=2, **given))
    expect(page.locator("#export")).to_contain_text(
        re.compile('example.com/pause:1.*cpu: "2"', re.S)
    )
    press(page, "CapacityBuffer schedule")
    expect(control(page, "Image")).to_have_value("")


def test_the_plan_that_an_export_leads_to_is_in_sight_beside_it(visit):
    page = drop_history(visit(viewport={"width": 1280, "height": 700}))
    before = page.inner_text("h1")
    press(page, "Apply it")
    press(page, "Balloon pods")
    expect(page.locator("#export")).to_be_visible()
    assert page.inner_text("h1") != before  # It is now in whole nodes.
    expect(page.locator("#gist")).to_contain_text("{} {}{}".format(*opening(page)))
    expect(page.locator("#gist")).to_be_in_viewport(ratio=1)
