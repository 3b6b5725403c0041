"""The chart's alerts and dashboard, in a real Prometheus that scrapes real PCT services."""

import contextlib
import json
import re
import socket
import subprocess
import urllib.parse
import urllib.request
from pathlib import Path

import pytest
import yaml

from support.checks import ROOT
from support.nodes import ASSOC, DELIVERED, HP, LP, Client, WatchedMachine, small
from support.prometheus import serving
from support.servers import Daemon, eventually

ALERTS = ROOT / "deploy/helm/turboroom/monitoring/alerts.yaml"
CONTROLLER_ALERTS = ALERTS.with_name("controller-alerts.yaml")
UNIT_TESTS = Path(__file__).with_name("alerts_test.yaml")
RULES = yaml.safe_load(ALERTS.read_text())["groups"][0]["rules"]
DASHBOARD = json.loads(ALERTS.with_name("dashboard.json").read_text())
TARGETS = [target for panel in DASHBOARD["panels"] for target in panel["targets"]]
JOB = "turboroom-pct"

# Each node's platform and classes.
NODES = {
    "healthy": (small(), [HP, LP]),
    "drifted": (small(), [HP, LP]),
    "slow": (DELIVERED, ASSOC),
    "clamped": (small(clos=[{"id": 0, "max_mhz": 0}]), []),
    "blocked": (small(write_blocked=True), [HP, LP]),
}


def promtool(*arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def test_promtool_accepts_the_rules():
    promtool("check", "rules", "--lint-fatal", ALERTS, CONTROLLER_ALERTS)


def test_each_alert_fires_when_it_should_and_only_then():
    promtool("test", "rules", UNIT_TESTS)
    rules = RULES + yaml.safe_load(CONTROLLER_ALERTS.read_text())["groups"][0]["rules"]
    assert [rule["alert"] for rule in rules if rule["alert"] not in UNIT_TESTS.read_text()] == []


def pct_service(folder, platform, classes):
    folder.mkdir()
    (folder / "platform.json").write_text(json.dumps(platform))
    (folder / "node.json").write_text(json.dumps({"cpuClasses": classes}))
    return Daemon(
        *["pct", "serve", "--emulate", folder / "platform.json", "--config", folder / "node.json"],
        *["--state-dir", folder, "--check-interval", "200ms", "--metrics-listen", "127.0.0.1:0"],
    )


def scraping(addresses):
    """With the labels that the PodMonitor gives a target."""
    targets = [
        {"targets": [address], "labels": {"namespace": "turboroom", "node": node}}
        for node, address in addresses.items()
    ]
    return {
        "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
        "rule_files": [str(ALERTS)],
        "scrape_configs": [{"job_name": JOB, "static_configs": targets}],
    }


def query_at(address):
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def query(expression):
        url = f"http://{address}/api/v1/query?{urllib.parse.urlencode({'query': expression})}"
        with opener.open(url) as reply:
            found = json.load(reply)["data"]["result"]
        return [each["metric"] | {"value": float(each["value"][1])} for each in found]

    return query


@pytest.fixture(scope="module")
def query(tmp_path_factory):
    """Asks a Prometheus that has seen each node before and after its trouble."""
    folder = tmp_path_factory.mktemp("monitoring")
    (folder / "blocks").mkdir()
    with contextlib.ExitStack() as stack:
        daemons = {
            node: stack.enter_context(pct_service(folder / node, *setup))
            for node, setup in NODES.items()
        }
        addresses = {n: d.wait_for("serving metrics")["address"] for n, d in daemons.items()}
        refusing = stack.enter_context(socket.socket())
        refusing.bind(("127.0.0.1", 0))
        addresses["down"] = f"127.0.0.1:{refusing.getsockname()[1]}"
        config = json.dumps(scraping(addresses))
        query = query_at(stack.enter_context(serving(folder / "blocks", config=config)))

        # The healthy node's two HP cores are both leased, which is no lack of capacity.
        for node, count in {"healthy": 4, "slow": 2}.items():
            with daemons[node].channel() as channel:
                Client(channel).lease("held", count)
        eventually(lambda: query('turboroom_pct_drift_repairs_total{node="drifted"} == 0'))
        for node in ("drifted", "slow"):
            WatchedMachine(NODES[node][0], folder / node).switch_tf_off()
        eventually(lambda: query("turboroom_pct_drift_repairs_total > 0"))
        eventually(lambda: query("turboroom_pct_leases_without_hp_frequency > 0"))
        eventually(lambda: len(query("rate(turboroom_pct_failures_total[5m])")) == len(NODES))
        eventually(lambda: query("rate(rpc_server_call_duration_seconds_count[5m])"))
        yield query


def test_each_trouble_raises_its_alert_on_its_node_alone(query):
    expected = {
        ("down", "TurboroomDown"),
        ("drifted", "TurboroomDriftRepaired"),
        ("slow", "TurboroomLeaseWithoutHpFrequency"),
        ("slow", "TurboroomCapacityGone"),
        ("clamped", "TurboroomCpusHeldBack"),
        ("blocked", "TurboroomFailing"),
    }

    def raised():
        """Pending ones too: the unit tests cover the waits."""
        return {(each.get("node"), each["alertname"]) for each in query("ALERTS")}

    with contextlib.suppress(AssertionError):  # The last line shows the difference.
        eventually(lambda: raised() == expected)
    assert raised() == expected


def test_the_gauges_count_what_was_leased(query):
    def values(name, label):
        found = query(f'turboroom_pct_{name}{{node="healthy"}}')
        return {each[label]: each["value"] for each in found}

    assert eventually(lambda: values("leases", "class") == {"hp": 1, "lp": 0})
    assert values("hp_cpus_capacity", "package") == {"0": 4}
    assert values("hp_cpus_in_use", "punit") == {"0": 2, "1": 2}
    assert values("mode", "mode") == {"managed": 1}


def named_in(text):
    """The metrics and the labels of a query, with its legend or its annotations."""
    metrics = set(re.findall(r"(\w+)\{\w", text))
    labels = set(re.findall(r'(\w+)(?:=|!=|=~|!~)"', text))
    labels |= set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+)", text))
    for listed in re.findall(r"\b(?:by|on) \((.*?)\)", text):
        labels |= set(listed.split(", "))
    if variable := re.fullmatch(r"label_values\((\w+).*, (\w+)\)", text):
        metrics, labels = {variable[1]}, labels | {variable[2]}
    return metrics, labels


@pytest.mark.parametrize(
    "text",
    [
        *(" ".join([rule["expr"], *rule["annotations"].values()]) for rule in RULES),
        *(f"{target['expr']} {target['legendFormat']}" for target in TARGETS),
        *(each["query"] for each in DASHBOARD["templating"]["list"] if each["type"] == "query"),
    ],
    ids=lambda text: text[:60],
)
def test_each_metric_and_label_that_is_named_is_served(query, text):
    metrics, labels = named_in(text)
    assert metrics
    for metric in metrics:
        [served, *_] = eventually(lambda m=metric: query(f'{m}{{node="healthy"}}'))
        assert labels <= served.keys()


@pytest.mark.parametrize("target", TARGETS, ids=lambda target: target["expr"][:60])
def test_each_query_of_the_dashboard_draws_something(query, target):
    expression = target["expr"]
    for variable, value in {"$job": JOB, "$node": ".*", "$__rate_interval": "5m"}.items():
        expression = expression.replace(variable, value)
    legend = set(re.findall(r"\{\{(\w+)", target["legendFormat"]))
    assert all(legend <= series.keys() for series in eventually(lambda: query(expression)))
