import json
import re

import pytest
import yaml
from playwright.sync_api import expect

from support.checks import ROOT
from support.pages import (
    LAUNCH,
    figures,
    hash_of,
    link_after,
    link_to,
    opening,
    opening_of,
    plan_of,
    press,
    settled,
)

SAMPLES = [
    case
    for path in sorted(ROOT.glob("tests/vectors/links*.json"))
    for case in json.loads(path.read_text())
]
CLUSTER = {"dispatch": "first-ready", "scale_up_latency": "90s"}
ON_NODES = {"preset": "", "nodes": {"pods_per_node": "8"}}


def version_1(**values):
    empty = ("buffers", "search", "exports", "file", "pinned", "view", "traces")
    limits = {"p90": "1s", "p95": "", "p99": "30s"}
    return {key: {} for key in empty} | {"traffic": LAUNCH, "limits": limits} | values


def test_a_link_a_reload_and_the_back_button(visit):
    page = settled(visit("index.html"))
    first = figures(page)
    link_after(page, lambda: press(page, "Pin this run"))
    link_after(page, lambda: page.select_option("#example", "CI jobs every hour"), "of 8h")
    link_after(page, lambda: press(page, "Zoom in"))

    def view(of):
        zoom = settled(of).evaluate("timeline.layout.xaxis.range")
        return of.inner_text("#outcome"), of.input_value("#example"), zoom

    seen = view(page)
    assert f"pinned: {first[1]}" in seen[0]
    assert view(visit(page.evaluate("navigator.clipboard.readText()"))) == seen
    page.reload()
    assert view(page) == seen
    page.go_back()
    expect(page.locator(".figure")).to_have_text(first)
    expect(page.locator("#example")).to_have_value("A product launch")


@pytest.mark.parametrize("case", SAMPLES, ids=lambda case: case["hash"][:3])
def test_links_of_every_version_still_open(visit, case):
    """The peak of nodes is an answer of the cluster model, which a link does not store."""
    page = settled(visit(case["hash"]))
    shown, saved = (
        re.sub(r"up to \d+ nodes", "", each)
        for each in (page.inner_text("#pinned"), case["pinned"])
    )
    assert (figures(page), shown) == (case["figures"], saved)


@pytest.mark.parametrize(
    ("cluster", "search", "flags"),
    [
        ({"dispatch": "tiered"}, {"max_active": "40"}, "--dispatch tiered --max-active 40"),
        (
            {"nodes": {"pods_per_node": "8", "scale_down_delay": ""}, "pct": {}},
            {"holdout_share": "0.3"},
            "--pods-per-node 8 --holdout",
        ),
        (
            {"scale_up_latency_max": "2m"},
            {"replicates": {"count": "3"}},
            "--scale-up-latency-max 2m --replicates 3",
        ),
        ({"nodes": {"scale_down_delay": "1m"}}, {}, "--pods-per-node 1 --scale-down-delay 1m"),
    ],
)
def test_a_link_of_version_1_has_the_plan_of_the_same_flags(
    visit, tmp_path, cluster, search, flags
):
    state = version_1(cluster=CLUSTER | cluster, search=search)
    page = settled(visit("optimizer.html" + hash_of(state, 1)))
    (path := tmp_path / "s.yaml").write_text(yaml.dump({"traffic": LAUNCH, "cluster": CLUSTER}))
    plan = plan_of(path, "--p90", "1s", "--p99", "30s", *flags.split())
    assert opening(page) == opening_of(plan["report"])


@pytest.mark.parametrize("name", ["index", "optimizer"])
@pytest.mark.parametrize(
    ("given", "system"),
    [
        ({"system": "nodes"}, "GKE."),
        ({"system": "nodes", "cluster": ON_NODES, "max_standby": "50"}, "GKE (automatic)."),
        (
            {"system": "nodes", "cluster": ON_NODES, "buffers": {}},
            "Cluster Autoscaler (automatic).",
        ),
        (
            {"cluster": {"dispatch": ""}, "export_format": "balloon", "buffers": {}},
            "Cluster Autoscaler",
        ),
    ],
    ids=range(4),
)
def test_a_link_of_version_2_on_nodes_means_a_cluster(visit, name, given, system):
    page = settled(visit(link_to(name, version=2, **given)))
    expect(page.locator("#source")).to_contain_text(f"System: {system}")


def test_links_of_a_pool_keep_the_figures_that_they_were_made_with(visit):
    left_over = {"scale_up_latency_max": "9m", "nodes": {"pods_per_node": "8"}}
    page = settled(visit(link_to("index", version=2, cluster=left_over)))
    assert figures(page) == ["1s", "4.297s", "5.493s", "9.128s", "64.57", "90.51"]
    with_range = CLUSTER | {"dispatch": "tiered", "scale_up_latency_max": "2m"}
    state = version_1(cluster=with_range, buffers={"active": "30", "standby": "90"})
    assert figures(settled(visit("index.html" + hash_of(state, 1)))) == [
        "1s",
        "42.922s",
        "47.913s",
        "50.078s",
        "72.58",
        "98.52",
    ]


@pytest.mark.parametrize(
    ("hash", "words"),
    [
        ("#v1.eJyrVg", "damaged"),
        ("#x", "damaged"),
        ("#v1.eJyrrgUAAXUA-Q", "damaged"),
        ("#" + link_to("index", policy={"periods": ["x"]}).partition("#")[2], "damaged"),
        ("#" + link_to("index", traffic={"patterns": "x"}).partition("#")[2], "damaged"),
        ("#v9.a", "newer"),
    ],
    ids=range(6),
)
def test_a_damaged_link_gets_a_message_and_the_example(visit, hash, words):
    page = settled(visit(hash))
    expect(page.locator("#notice")).to_contain_text(words)
    expect(page.locator("#headline")).to_have_text("32 active and 96 standby pods")
