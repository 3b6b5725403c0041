"""`optimize --group-by`: where the work goes, and what it comes to."""

import contextlib
import contextvars
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor

import grpc

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.cli.common.connection import PlanningConnection
from turboroom.cli.common.output import print_note, progress_bar
from turboroom.cli.optimizer import client
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.planning import fleet
from turboroom.optimizer.service import requests
from turboroom.optimizer.service.clusters import read_cluster
from turboroom.runtime import executors
from turboroom.runtime.addresses import Address, parse_address
from turboroom.runtime.client import explain
from turboroom.runtime.cores import usable_cores

_CALLS_AT_ONCE = 2
_BUSY_SECONDS = 0.2


def optimize_fleet(
    whole: pb.OptimizeRequest,
    workloads: Sequence[pb.Workload],
    connection: PlanningConnection,
    dask: str | None,
) -> pb.FleetPlan:
    # A simulation of one request checks the cluster once for all workloads, and asks the PCT nodes.
    requests.read_targets(whole.targets)
    probe = pb.SimulateRequest(
        traffic=pb.Traffic(arrivals=pb.Arrivals(time_ms=[0])), cluster=whole.cluster
    )
    settled = client.simulate(probe, connection)
    whole.cluster.CopyFrom(settled.cluster)
    cluster = read_cluster(whole.cluster)
    window_ms = requests.read_scenario(whole.traffic, cluster, Interrupt()).window_ms

    busy = [
        each
        for each in workloads
        if each.traffic.arrivals.time_ms or any(each.traffic.counts.counts)
    ]
    if len(busy) < len(workloads):
        print_note(
            f"{len(workloads) - len(busy):,} of the workloads have no request, and need no buffer"
        )
    with _workers(connection, dask) as (executor, job), progress_bar("Planning") as advance:
        each = fleet.requests_for(whole, busy, window_ms)
        found = fleet.plan_fleet([workload.name for workload in busy], each, job, executor, advance)
    if settled.HasField("pct"):
        found.pct.CopyFrom(settled.pct)
        found.pct.needed_node_count = sum(each.plan.peak_node_count for each in found.workloads)
    return found


@contextlib.contextmanager
def _workers(
    connection: PlanningConnection, dask: str | None
) -> Iterator[tuple[Executor, fleet.Job]]:
    if connection.server:
        with ThreadPoolExecutor(_CALLS_AT_ONCE) as threads, connection.stub() as stub:
            yield threads, _planning_on(stub, parse_address(connection.server, "--server"))
    elif dask:
        waiting = "the Dask cluster has no worker yet; waiting for one"
        with executors.dask_executor(dask, lambda: print_note(waiting)) as executor:
            yield executor, fleet.PlanHere()
    else:
        with executors.local_executor(usable_cores()) as executor:
            yield executor, fleet.PlanHere()


def _planning_on(stub: OptimizerServiceStub, address: Address) -> fleet.Job:
    trace = contextvars.copy_context()

    def plan(request: pb.OptimizeRequest) -> pb.Plan:
        while True:
            try:
                *_, last = stub.Optimize(request)
                return last.plan
            except grpc.RpcError as error:
                if (explained := explain(error, address)).reason != "TOO_MANY_JOBS":
                    raise explained from None
            time.sleep(_BUSY_SECONDS)

    return lambda request: fleet.outcome_of(
        lambda: trace.copy().run(plan, pb.OptimizeRequest.FromString(request))
    )
