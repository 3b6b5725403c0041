"""The autoscaler model's search against the full grid, and its plans in draws that it never saw.

Takes FIRST_SEED COUNT.
"""

import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

import numpy as np
from benchmarks.report import row

from support.scenarios import plan_with_margin, under_an_autoscaler
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.models.cluster.simulation import simulate_autoscaler

UNSEEN_DRAWS = 500


def measure(seed):
    case = under_an_autoscaler(seed)
    found, grid = (plan_with_margin(case, full, threads=1) for full in (False, True))

    def share_met(buffers):
        seeds = range(10**6, 10**6 + UNSEEN_DRAWS)
        draws = (replace(case, cluster=replace(case.cluster, seed=each)) for each in seeds)
        return np.mean(
            [simulate_autoscaler(run, buffers, Interrupt()).verdict.is_met for run in draws]
        )

    excess = found.best.outcome.total_pods / grid.best.outcome.total_pods - 1
    shares = share_met(found.best.outcome.buffers), share_met(found.without_margin)
    return excess, found.simulation_count / grid.simulation_count, *shares


if __name__ == "__main__":
    # The search was developed on seeds below 1,000.
    first, count = map(int, sys.argv[1:] or (10_000, 300))
    with ProcessPoolExecutor() as processes:
        results = np.array([*processes.map(measure, range(first, first + count))])
    excess, effort, *shares = results.T
    found = f"{np.sum(excess < 1e-9)} best, {np.sum(excess <= 0.01)} within 1%"
    row(f"The search, of {count:,} cases", f"{found}, at worst {excess.max():.1%} dearer")
    row("  its simulations against the grid's, median", f"{np.median(effort):.0%}")
    for name, share in zip(("With the margin", "Without it"), shares, strict=True):
        row(
            f"{name}, share of {UNSEEN_DRAWS} unseen draws met",
            f"median {np.median(share):.1%}, least {share.min():.1%}; "
            f"under 90% in {np.sum(share < 0.9)} cases",
        )
