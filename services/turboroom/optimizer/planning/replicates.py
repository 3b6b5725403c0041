"""Further runs of a scenario, with other seeds."""

from dataclasses import replace

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.plan import Replication
from turboroom.optimizer.domain.question import Replicates
from turboroom.optimizer.domain.results import Verdict, rank
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.optimizer.models.interface import Model
from turboroom.runtime.errors import bad_field, over_limit
from turboroom.traffic.arrivals import MAX_REQUESTS
from turboroom.traffic.sources import Traffic, seed_of_run


def seeded_runs(
    traffic: Traffic, first: Scenario, replicates: Replicates | None, interrupt: Interrupt
) -> Runs:
    if not replicates:
        return Runs([first])
    (count, share), cluster = replicates, first.cluster
    if not (traffic.source.is_random or cluster.resume_spread_ms or cluster.scale_up_spread_ms):
        problem = "neither the traffic nor a latency is random; for a trace, try a holdout"
        raise bad_field("replicates.count", problem)
    each = len(first.arrivals)
    if traffic.source.is_random:  # Requests that are cut off, or scaled away, are made first.
        each = max(each, round(traffic.request_count))
    if count * each > MAX_REQUESTS:
        problem = f"{count * each:,} requests in all; the limit is {MAX_REQUESTS:,}"
        raise over_limit("replicates.count", problem)
    others = [_run(traffic, first, number, interrupt) for number in range(1, count)]
    return Runs([first, *others], needed=rank(round(share * 100, 9), count))


def check_in_fresh_runs(
    model: Model, traffic: Traffic, runs: Runs, best: Verdict, interrupt: Interrupt
) -> Replication | None:
    """The search picks what happens to suit its runs, so those flatter a plan."""
    if not best.runs:
        return None
    count, buffers = len(runs.scenarios), best.outcome.buffers
    fresh = (_run(traffic, runs.first, number, interrupt) for number in range(count, 2 * count))
    fresh_met = sum(model.judge(run, buffers, interrupt).is_met for run in fresh)
    return Replication(count, runs.needed, best.runs[0], fresh_met)


def _run(traffic: Traffic, first: Scenario, number: int, interrupt: Interrupt) -> Scenario:
    arrivals = traffic.arrivals(interrupt, number) if traffic.source.is_random else first.arrivals
    cluster = replace(first.cluster, seed=seed_of_run(first.cluster.seed, number))
    return replace(first, arrivals=arrivals, cluster=cluster)
