"""The examples on the reference pages work."""

import json
import re
from pathlib import Path

import pytest
import yaml
from guides import notices_page

from support.checks import ROOT
from support.commands import run
from support.nodes import node
from support.servers import Daemon
from turboroom.cli.optimizer.scenario_flags import ScenarioFlags, load_scenario
from turboroom.cli.optimizer.trace_flags import TraceFlags
from turboroom.controller.spec import read_spec
from turboroom.emulator.platform import load_platform
from turboroom.pct.config_file import load_config


def blocks(page, language, heading=None):
    text = (ROOT / "docs" / page).read_text()
    if heading:
        text = text.split(f"\n## {heading}\n")[1]
    return re.findall(rf"```{language}\n(.*?)```", text, re.DOTALL)


def first_yaml(page, heading, tmp_path):
    path = tmp_path / "example.yaml"
    path.write_text(blocks(page, "yaml", heading)[0])
    return path


@pytest.mark.parametrize(
    ("index", "command", "printed"),
    [
        (0, ["optimizer", "serve"], ["active:", "60", "standby:", "120"]),
        (1, ["pct", "serve", "--emulate", "xeon-6776p"], ["0-3,128-131"]),
    ],
)
def test_the_python_clients(index, command, printed, capsys):
    with Daemon(*command) as daemon:
        exec(re.sub(r"127\.0\.0\.1:\d+", daemon.address, blocks("api.md", "python")[index]), {})
    assert capsys.readouterr().out.split() == printed


def test_the_node_file(tmp_path):
    request, _ = load_config(first_yaml("files.md", "Node files", tmp_path))
    with node("xeon-6776p") as pct:
        assert not pct.stub.Configure(request).warnings


def test_the_platform_file(tmp_path):
    path = first_yaml("files.md", "Platform files", tmp_path)
    assert len(load_platform(str(path)).cores) == 32


def test_the_policy(tmp_path):
    policy = ["--policy", first_yaml("policies.md", "What a policy means", tmp_path)]
    assert "Never more than 200" in run("simulate", ROOT / "examples/classes.yaml", *policy).out


def test_the_buffer_autoscalers():
    planned, own = map(yaml.safe_load, blocks("controller.md", "yaml"))
    assert read_spec("ci", planned["spec"]).targets
    shared = {key: planned["spec"][key] for key in ("selector", "activeRef", "maxActive")}
    assert read_spec("ci", shared | own).policy.follow


def test_the_controllers_page_has_the_reasons_that_its_code_gives():
    code = "".join(map(Path.read_text, ROOT.glob("services/turboroom/controller/**/*.py")))
    table = re.findall(
        r"(?m)^\| (?:`[A-Z]\w+` )?\| (.*?) \|", (ROOT / "docs/controller.md").read_text()
    )
    listed = set(re.findall(r"\w+", " ".join(table)))
    given = set(re.findall(r'(?:Problem\(|_State\(\w+, )\s*"(\w+)"', code))
    assert given - listed == {"InvalidSpec", "Applying", "Recommending"}  # Those of Ready.
    assert [reason for reason in listed if f'"{reason}"' not in code] == []


def test_the_notices_page_is_what_make_docs_writes():
    assert (ROOT / "docs/notices.md").read_text() == notices_page.page()


def test_the_scenario_file(tmp_path):
    (tmp_path / "requests.csv").write_text("time\n2026-01-01 00:00:00\n")
    scenario, *_ = load_scenario(
        first_yaml("files.md", "Scenario files", tmp_path), ScenarioFlags(), TraceFlags()
    )
    assert (scenario.traffic.arrivals.time_ms, scenario.buffers.active) == ([0], 40)


def test_the_scenario_with_kinds(tmp_path):
    (path := tmp_path / "kinds.yaml").write_text(blocks("files.md", "yaml", "Scenario files")[1])
    assert json.loads(run("simulate", path, "--json").out)["outcome"]["cost"]["totalCpus"] >= 7
