"""The search for a cluster."""

from dataclasses import replace

import pytest

from support.scenarios import (
    plan_for,
    under_an_autoscaler,
)
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.further_runs import Draws
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.optimizer.models import model_for
from turboroom.optimizer.models.cluster.simulation import simulate_cluster
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.search.buffers import find_buffers


@pytest.mark.parametrize("seed", range(2000, 2004))
def test_the_search_against_the_full_grid(seed):
    """tests/benchmarks/cluster_search.py measures this on many more."""
    case = under_an_autoscaler(seed)
    runs = Draws(count=10, share=0.9).runs(case, Interrupt())
    runs = runs.changed(lambda run: replace(run, bounds=Buffers(150, min(case.bounds.standby, 30))))
    found, grid = (
        find_buffers(model_for(case.cluster), runs, full, Work(Interrupt(), threads=threads))
        for full, threads in ((False, 2), (True, 1))
    )
    assert 1 <= found.best.outcome.total_pods / grid.best.outcome.total_pods <= 1.01
    assert found == find_buffers(model_for(case.cluster), runs, False, Work(Interrupt(), threads=1))


def test_a_lattice_that_misses_every_valid_buffer_does_not_end_the_search(monkeypatch):
    def is_met(active):
        return simulate_cluster(case, Buffers(active, 0), Interrupt()).verdict.is_met

    for seed in range(100):
        case = under_an_autoscaler(seed)
        if bound := next((a + 1 for a in range(60) if is_met(a) and not is_met(a + 1)), None):
            break
    monkeypatch.setattr("turboroom.optimizer.search.lattice._LATTICE_STEPS", 0)
    monkeypatch.setattr("turboroom.optimizer.search.lattice._LEAST_LINES", (2, 2))
    assert plan_for(replace(case, bounds=Buffers(bound, 0))).best.is_met
