"""Replicates and holdouts, against plain Simulate calls."""

import itertools
import statistics

import pytest

from support.checks import refused, slow_after
from support.plans import doubts_of, rows_of
from support.scenarios import optimize_request, plan_of, simulate_request
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.service import calls

TARGETS = [{"percentile": 90, "maxLatency": "1s"}, {"percentile": 100, "maxLatency": "30s"}]


def seeded(seed, cluster):
    part = {"steady": {"ratePerSecond": 0.04}, "spacing": "SPACING_POISSON"}
    traffic = {
        "patterns": {"length": "1200s", "seed": 5 + seed, "parts": [part]},
        "podDuration": "50s",
    }
    return {"traffic": traffic, "cluster": cluster | {"seed": seed}}


def meets(outcome):
    return outcome.latency.p90_seconds <= 1 and outcome.latency.max_seconds <= 30


@pytest.mark.parametrize(
    "cluster",
    slow_after(
        1,
        [
            {},
            {"dispatch": "DISPATCH_FIRST_READY"},
            {"scaleUpLatencyMax": "70s"},
        ],
    ),
)
def test_the_cheapest_plan_that_holds_in_a_share_of_the_runs(optimizer, cluster):
    request = optimize_request(
        **seeded(0, cluster), targets=TARGETS, replicates={"count": 5, "share": 0.8}
    )
    plan = plan_of(optimizer, request)

    def outcomes(active, standby, seeds=range(5)):
        fields = {"buffers": {"active": active, "standby": standby}, "maxTimelinePoints": 1}
        return [
            calls.simulate(simulate_request(**seeded(seed, cluster), **fields), Interrupt()).outcome
            for seed in seeds
        ]

    grid = {
        pair: outcomes(*pair)
        for pair in itertools.product(range(plan.peak_request_count + 1), repeat=2)
    }
    costs = {
        pair: statistics.fmean(each.cost.total_pods for each in runs)
        for pair, runs in grid.items()
        if sum(map(meets, runs)) >= 4
    }
    best = plan.best.buffers.active, plan.best.buffers.standby
    assert (best, plan.best.cost.total_pods) == (
        min(costs, key=costs.get),
        pytest.approx(costs[best]),
    )
    runs = plan.replication
    assert (runs.run_count, runs.needed_run_count, runs.met_run_count) == (
        5,
        4,
        sum(map(meets, grid[best])),
    )
    assert runs.fresh_met_run_count == sum(map(meets, outcomes(*best, range(5, 10))))
    assert ("MISSED_IN_FRESH_RUNS" in doubts_of(plan)) == (runs.fresh_met_run_count < 4)
    assert rows_of(plan)["no_buffer"].met_run_count == sum(map(meets, grid[0, 0]))


def test_a_holdout_shows_what_a_later_burst_does(optimizer):
    earlier, later = [0, 0, 100_000], [800_000] * 5
    traffic = {"arrivals": {"timeMs": earlier + later}, "window": "1000s", "podDuration": "650s"}
    instant = [{"percentile": 100, "maxLatency": "1s"}]
    plan = plan_of(
        optimizer,
        optimize_request(traffic=traffic, targets=instant, holdoutShare=0.3, current={"active": 5}),
    )
    held = plan.holdout
    assert (plan.best.buffers.active, plan.best.request_count, held.start.seconds) == (2, 3, 700)
    assert (
        held.best.outcome.request_count,
        held.best.meets_targets,
        held.current.meets_targets,
    ) == (5, False, True)
    # An earlier pod serves for another 51 s, two new ones for 199 s, and three for 140 s.
    assert held.best.outcome.cost.serving_pods == pytest.approx((51 + 2 * 199 + 3 * 140) / 300)
    assert (doubts_of(plan), plan.best_doubt) == (["MISSED_IN_HOLDOUT"], plan.doubt)
    assert rows_of(plan)["current"].doubt == held.current.doubt == plan.doubt


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"replicates": {"count": 3}}, "neither the traffic nor a latency is random"),
        ({"replicates": {"count": 1}}, "replicates.count"),
        ({"replicates": {"count": 2, "share": 0}}, "replicates.share"),
        ({"holdoutShare": 1}, "below 1"),
        ({"holdoutShare": 0.9, "traffic": {"arrivals": {"timeMs": [10**6]}}}, "earlier part"),
        ({"holdoutShare": 0.3, "replicates": {"count": 2}}, "not both"),
    ],
)
def test_bad_fields(optimizer, fields, words):
    with refused("INVALID_ARGUMENT", "INVALID_FIELD", words):
        plan_of(optimizer, optimize_request(targets=TARGETS, **fields))


@pytest.mark.parametrize(("over", "scale"), [("315360000s", 1), ("1s", 1e-6)])
def test_the_limit_counts_requests_that_are_cut_off_or_scaled_away(optimizer, over, scale):
    burst = {"burst": {"count": 60_000, "over": over}, "spacing": "SPACING_POISSON"}
    patterns = {"length": "1s", "parts": [{"burst": {"count": 1}}, burst]}
    request = optimize_request(
        traffic={"patterns": patterns, "scale": scale}, targets=TARGETS, replicates={"count": 1000}
    )
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", "60,001,000 requests"):
        plan_of(optimizer, request)
