"""The cluster model's search against the full grid, and its plans in draws that it never saw.

A small case is up to two hours of steady traffic with bursts, with 2 to 30 pods on a node, under
any autoscaler and any of its settings. A long one is a day of over 12,000 pods, with no standby.

Takes FIRST_SEED COUNT.
"""

import sys
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from benchmarks.report import row

from support.scenarios import a_long_day, under_an_autoscaler, with_settings
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.further_runs import draws_for, search_and_confirm
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.cluster.simulation import simulate_cluster
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.buffers import find_buffers
from turboroom.runtime.errors import WrongState
from turboroom.traffic.sources import Listed, Traffic

UNSEEN_DRAWS = 500


def plan_with_margin(case, full_grid):
    """The search and its check in fresh runs, as a plan gets them by default."""
    draws = draws_for(Traffic(Listed(case.arrivals)), case, None)
    model, work = model_for(case.cluster), Work(Interrupt(), threads=1)

    def search(runs, part):
        return find_buffers(model, runs, full_grid, part)

    return search_and_confirm(model, draws, case, lambda run: run, search, work).found


def measure(seed):
    case = under_an_autoscaler(seed)
    found, grid = (plan_with_margin(case, full) for full in (False, True))

    def share_met(buffers):
        seeds = range(10**6, 10**6 + UNSEEN_DRAWS)
        draws = (with_settings(case, seed=each) for each in seeds)
        return np.mean(
            [simulate_cluster(run, buffers, Interrupt()).verdict.is_met for run in draws]
        )

    excess = found.best.outcome.total_pods / grid.best.outcome.total_pods - 1
    shares = share_met(found.best.outcome.buffers), share_met(found.without_margin)
    return excess, found.simulation_count / grid.simulation_count, *shares


def measure_long(seed):
    """None if the grid has no plan within the bounds."""
    try:
        grid = plan_with_margin(case := a_long_day(seed), True).best
    except WrongState:
        return None
    return plan_with_margin(case, False).best.outcome.total_pods / grid.outcome.total_pods - 1


def in_words(excess):
    found = f"{np.sum(excess < 1e-9)} best, {np.sum(excess <= 0.01)} within 1%"
    return f"{found}, at worst {excess.max():.1%} dearer"


if __name__ == "__main__":
    # The search was developed on seeds below 1,000.
    first, count = map(int, sys.argv[1:] or (10_000, 100))
    with ProcessPoolExecutor() as processes:
        results = np.array([*processes.map(measure, range(first, first + count))])
    excess, effort, *shares = results.T
    row(f"The search, of {count:,} small cases", in_words(excess))
    row("  its simulations against the grid's, median", f"{np.median(effort):.0%}")
    for name, share in zip(("With the margin", "Without it"), shares, strict=True):
        row(
            f"{name}, share of {UNSEEN_DRAWS} unseen draws met",
            f"median {np.median(share):.1%}, least {share.min():.1%}; "
            f"under 90% in {np.sum(share < 0.9)} cases",
        )
    with ProcessPoolExecutor() as processes:
        each = processes.map(measure_long, range(first, first + count // 10))
        long = np.array([excess for excess in each if excess is not None])
    row(f"The search, of {len(long):,} long cases", in_words(long))
