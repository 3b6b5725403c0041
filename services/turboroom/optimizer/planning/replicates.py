"""Further runs of a scenario, with other seeds."""

from dataclasses import replace

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.scenario import Buffers, Scenario, rank
from turboroom.optimizer.models.search.runs import Runs, simulation
from turboroom.runtime.errors import bad_field, bad_value, over_limit
from turboroom.runtime.fields import in_range
from turboroom.traffic.arrivals import MAX_REQUESTS
from turboroom.traffic.messages import read_traffic

MAX_RUNS = 1000
DEFAULT_SHARE = 0.9


def read_runs(request: pb.OptimizeRequest, first: Scenario, interrupt: Interrupt) -> Runs:
    if not request.HasField("replicates"):
        return Runs([first])
    message, cluster = request.replicates, first.cluster
    if not message.count:
        raise bad_field("replicates.count", "say how many runs there are (--replicates)")
    count = in_range(message.count, "replicates.count", 2, MAX_RUNS)
    share = message.share if message.HasField("share") else DEFAULT_SHARE
    if not 0 < share <= 1:
        raise bad_value("replicates.share", share, "above 0, and at most 1")
    if not (_is_random(request.traffic) or cluster.resume_spread_ms or cluster.scale_up_spread_ms):
        problem = "neither the traffic nor a latency is random; for a trace, try a holdout"
        raise bad_field("replicates.count", problem)
    if count * len(first.arrivals) > MAX_REQUESTS:
        problem = f"{count * len(first.arrivals):,} requests in all; the limit is {MAX_REQUESTS:,}"
        raise over_limit("replicates.count", problem)
    others = [_run(request.traffic, first, number, interrupt) for number in range(1, count)]
    return Runs([first, *others], needed=rank(round(share * 100, 9), count))


def met_in_fresh_runs(
    traffic: pb.Traffic, runs: Runs, buffers: Buffers, interrupt: Interrupt
) -> int:
    """The search picks what happens to suit its runs, so those flatter a plan."""
    count = len(runs.scenarios)
    fresh = (_run(traffic, runs.first, number, interrupt) for number in range(count, 2 * count))
    return sum(simulation(run, buffers, interrupt).verdict.is_met for run in fresh)


def _is_random(traffic: pb.Traffic) -> bool:
    spacings = [traffic.counts.spacing, *(part.spacing for part in traffic.patterns.parts)]
    return pb.SPACING_POISSON in spacings


def _run(traffic: pb.Traffic, first: Scenario, number: int, interrupt: Interrupt) -> Scenario:
    arrivals = first.arrivals
    if _is_random(traffic):
        reseeded = pb.Traffic()
        reseeded.CopyFrom(traffic)
        source = reseeded.counts if reseeded.HasField("counts") else reseeded.patterns
        source.seed = (source.seed + number) % 2**32
        arrivals, _ = read_traffic(reseeded, interrupt)
    cluster = replace(first.cluster, seed=(first.cluster.seed + number) % 2**32)
    return replace(first, arrivals=arrivals, cluster=cluster)
