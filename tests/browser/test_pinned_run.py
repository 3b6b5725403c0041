"""A pinned run is compared in all that its figures rest on."""

from playwright.sync_api import expect

from support.pages import control, figures, press, rows_of, settled, simulator

FOLLOWING = {"base": {"active": "10"}, "follow": {"lookback": "5m", "active_cover": "30s"}}


def differences(page):
    return [" ".join(row) for row in rows_of(settled(page), "#differences")]


def test_two_policies_are_told_apart_also_after_a_reload(visit):
    page = simulator(visit, sizing="policy", policy=FOLLOWING)
    press(page, "Pin this run")
    expect(page.locator("#differences")).to_have_text("This run has the same settings.")
    control(page, "Base active").fill("44")
    expect(page.locator("#differences td").nth(1)).to_contain_text("44 active pods")
    expect(page.locator("#differences td").nth(0)).to_contain_text("10 active pods")
    shown = figures(settled(page))
    page.click("#copy-link")
    expect(page.locator("#copy-link")).to_have_text("Copied")
    page.reload()
    assert figures(settled(page)) == shown
    lines = page.evaluate("Object.fromEntries(week.data.map(({ name, y }) => [name, y]))")
    pairs = zip(lines["Policy, active"], lines["Pinned, active"], strict=True)
    assert {own - pinned for own, pinned in pairs if own} == {34}
    expect(page.locator("#week-legend")).to_contain_text("Each step of 5m")


def test_it_keeps_its_warnings_and_shows_the_assumed_settings_that_differ(visit):
    burst = {"patterns": {"length": "1h", "parts": [{"burst": {"count": "20"}}]}}
    page = simulator(visit, traffic=burst, system="cluster-autoscaler")
    warning = page.inner_text("#warnings .warning").removeprefix("Beware: ").split(".")[0]
    press(page, "Pin this run")
    control(page, "Pod duration").fill("5m")
    control(page, "System").select_option("karpenter")
    expect(page.locator("#source")).to_contain_text("Karpenter")
    assert differences(page) == [
        "System Cluster Autoscaler Karpenter",
        "Pod duration not given 5m",
        "Scale-down delay 10m (assumed) 0s (assumed)",
    ]
    expect(page.locator("#warnings")).not_to_contain_text(warning)
    expect(page.locator("#pinned-warnings")).to_contain_text(warning)
