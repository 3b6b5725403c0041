"""Policies on the command line."""

import json
import re

import pytest

from support.checks import ROOT
from support.commands import run

CLASSES = ROOT / "examples/classes.yaml"
TRAFFIC = "traffic: {arrivals: {time_ms: [0, 1000]}, start_time: 2026-01-05T08:30:00Z}\n"


def as_json(*arguments):
    result = run(*arguments, "--json")
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.fixture
def scenario(tmp_path):
    def write(text=""):
        (tmp_path / "s.yaml").write_text(TRAFFIC + text)
        return tmp_path / "s.yaml"

    return write


def test_flags_make_a_policy_on_top_of_the_scenarios_buffers(scenario):
    flags = ["--period", "mon-Wed, saturday-Sun 9:00 - 10:00 7,8", "--period", "22:00-24:00 0"]
    flags += ["--follow", "15m,45s,2m", "--time-zone", "Europe/Berlin", "--standby", 4]
    reply = as_json("simulate", scenario("buffers: {active: 3}"), *flags)
    assert reply["policyDescription"] == [
        "Mon to Wed, Sat, Sun, 09:00 to 10:00 Europe/Berlin: 7 active and 8 standby pods.",
        "Every day, 22:00 to 24:00 Europe/Berlin: 0 active pods.",
        "At all other times: 3 active and 4 standby pods.",
        "On top of that: active pods for 45s and standby pods for 120s of requests, at the rate "
        "of the last 15m.",
    ]
    assert reply["outcome"]["latency"]["maxSeconds"] == 1


@pytest.mark.slow
def test_a_time_zone_is_never_passed_over(scenario):
    periods, tokyo = "periods: [{start: 08:00, end: 09:00}]", ["--time-zone", "Asia/Tokyo"]
    assert "09:00 UTC" in run("simulate", scenario(f"policy: {{{periods}}}")).out
    assert "09:00 Asia/Tokyo" in run("simulate", scenario(f"policy: {{{periods}}}"), *tokyo).out
    both = run("simulate", scenario(f"policy: {{time_zone: UTC, {periods}}}"), *tokyo)
    assert (both.status, "UTC, which is the policy's own" in both.err) == (1, True)
    plan = as_json("optimize", CLASSES, "--policy", "schedule", *tokyo)
    assert plan["policyDescription"][0].startswith("Mon to Fri, 16:5")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--period", "weekdays"], "'Mon-Fri 08:00-18:00 40,10'"),
        (["--period", "Mo 08:00-09:00 1"], "a day of --period"),
        (["--period", "22:00-06:00 1"], "give two periods"),
        (["--period", "08:00-09:00 1", "--time-zone", "CEST"], "IANA name"),
        (["--follow", "15m"], "such as 15m,220s"),
        (["--follow", "15m,soon"], "--follow"),
        (["--follow", "15m,1m", "--dispatch", "tiered"], "(--dispatch)"),
        (["--policy", CLASSES], "no key `policy`"),
        (["--policy", "auto"], "optimize --policy auto"),
    ],
)
def test_a_mistake_is_named(scenario, flags, words):
    result = run("simulate", scenario(), *flags)
    assert (result.status, words in result.err) == (1, True), result.err


def test_traffic_with_no_dates_can_be_given_a_start(tmp_path):
    (path := tmp_path / "t.csv").write_text("time_s\n0\n")
    period = ["--period", "Tue 08:00-09:00 1"]
    assert "(--start-time)" in run("simulate", path, *period).err
    flags = [*period, "--start-time", "2026-01-06T08:00:00Z"]
    result = run("simulate", path, *flags)
    assert result.out.startswith("A policy of up to 1 active")
    assert "the first request's" in result.err
    path.write_text("time\n2026-03-01 00:00:00\n")
    assert "its own dates" in run("simulate", path, *flags).err


def test_a_found_policy_can_be_simulated_again(tmp_path):
    plan = as_json("optimize", CLASSES, "--policy", "schedule")
    (saved := tmp_path / "plan.json").write_text(json.dumps(plan))
    again = as_json("simulate", CLASSES, "--policy", saved)["outcome"]
    assert plan["policy"]["timeZone"] == "Europe/Berlin"
    assert (again["latency"], again["buffers"]) == (
        plan["best"]["latency"],
        plan["best"]["buffers"],
    )
    assert again["cost"]["totalPods"] == pytest.approx(plan["best"]["cost"]["totalPods"])


@pytest.mark.slow
def test_the_report_has_the_policy_its_saving_and_the_worst_hour():
    lines = run("optimize", CLASSES, "--policy", "auto", "--details").out.splitlines()
    assert lines[0].startswith("Use a policy of up to")
    assert lines[lines.index("") + 1].startswith("  Mon to Fri, 08:5")
    for words in ("less overhead than the best constant", "Late, worst hour", "(chosen)"):
        assert any(words in line for line in lines)


@pytest.mark.slow
def test_each_workload_of_a_fleet_gets_its_own(tmp_path):
    rows = [
        f"{name},2026-01-{day:02}T{hour}:00:{second:02}"
        for name, hour in (("early", "07"), ("late", "19"))
        for day in range(5, 10)
        for second in range(40)
    ]
    (path := tmp_path / "t.csv").write_text("\n".join(["app,time", *rows]))
    flags = ["--p95", "1s", "--max-standby", 0, "--group-by", "app", "--policy", "schedule"]
    result = run("optimize", path, *flags, "--details")
    assert "early: Every day, 06:58 to 07:05 UTC" in result.out
    assert "late: Every day, 18:58 to 19:05 UTC" in result.out
    assert "(--time-zone)" in result.out


@pytest.mark.slow
def test_a_saving_that_the_margin_takes_away_is_not_left_standing():
    flags = "--p95 30s --pods-per-node 8 --time-zone Europe/Berlin --emit keda"
    target = "--scale-target", "StatefulSet/user-placeholder"
    report = run(
        "optimize", ROOT / "examples/sessions.yaml", *flags.split(), *target, "--details"
    ).err
    best, constant = (
        float(re.search(rf"(?m)^{name}  .* ([\d.]+) +[\d.]+  [a-z]", report)[1])
        for name in ("Best", "Best constant")
    )
    said = re.search(r"policy has ([\d.]+)% less overhead than the best constant", report)[1]
    assert float(said) == pytest.approx(100 * (1 - best / constant), abs=1)
