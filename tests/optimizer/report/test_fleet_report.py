"""The report of a fleet, beside the plans that it sums up."""

import pytest
from google.protobuf.json_format import ParseDict

from support.commands import run
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb


def burst(count, at_ms=0):
    return {"arrivals": {"timeMs": [at_ms] * count}}


@pytest.fixture
def fleet_of(optimizer):
    def plan(traffics, **settings):
        usual = {"targets": [{"percentile": 100, "maxLatency": "1s"}], "maxStandby": 0}
        workloads = [{"name": name, "traffic": each} for name, each in traffics.items()]
        request = {"workloads": workloads, "settings": usual | settings}
        *_, last = optimizer.OptimizeFleet(ParseDict(request, pb.OptimizeFleetRequest()))
        return last.plan

    return plan


def cells_of(table, *columns):
    return [tuple(row.cells[column] for column in columns) for row in table.rows]


def test_the_dearest_workload_comes_first_and_then_the_totals(fleet_of):
    fleet = fleet_of({"a": burst(2), "": burst(5, 10**6)}, current={"active": 3})
    report = fleet.report
    assert cells_of(report.table, 0, 1, 2, 4) == [
        ("(blank)", "5", "5", "unchecked"),
        ("a", "2", "2", "unchecked"),
        ("= Sum", "7", "7", ""),
        ("One shared buffer", "7", "5", "unchecked"),
        ("Today", "7", "3", "missed"),
    ]
    saving = 1 - fleet.shared.plan.best.cost.total_pods / fleet.sum.cost.total_pods
    assert ("7 active pods" in report.advice, f"{saving:.0%} less" in report.cost) == (True, True)
    assert (report.verdict.text[:10], report.verdict.is_warning) == ("Unchecked:", False)


def test_one_workload_in_doubt_puts_the_fleet_in_doubt(fleet_of):
    gap = {"history": {"notices": [{"reason": "GAP_IN_HISTORY", "message": "a day is lost"}]}}
    report = fleet_of({"a": burst(2), "b": burst(1) | gap}).report
    assert (report.verdict.text[:9], report.verdict.is_warning) == ("In doubt:", True)
    assert [row.name for row in report.table.rows[:2] if row.is_warning] == ["b"]
    assert report.notes[0] == pb.Sentence(text="For 'b', a day is lost.", is_warning=True)
    assert "keep" not in report.advice.lower()


def test_a_sum_that_lacks_a_workload_says_so_and_no_plan_has_no_report(fleet_of):
    report = fleet_of({"a": burst(2), "b": burst(9)}, maxActive=2).report
    assert "1 of 2 workloads" in report.advice
    assert cells_of(report.table, 0) == [("a",), ("= Sum",)]
    assert not fleet_of({"b": burst(9)}, maxActive=2).HasField("report")


@pytest.mark.slow
def test_many_long_names_fit_one_screen_and_the_details_have_them_all(tmp_path):
    names = [f"{'team-' * 12}{number:02}" for number in range(12)]
    rows = [f"{name},{100 * number}" for number, name in enumerate(names)]
    (tmp_path / "t.csv").write_text("\n".join(["app,time_s", *rows]))
    command = "optimize", tmp_path / "t.csv", "--group-by", "app", "--p99", "1s", "--price", 1
    short, long = run(*command), run(*command, "--details")
    lines = (short.err + short.out).splitlines()
    assert (len(lines) <= 25, max(map(len, lines)) <= 80) == (True, True)
    assert "4 more workloads" in short.out
    assert all(name in long.out for name in names)
