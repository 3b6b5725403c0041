"""Plans each workload of a fleet on a standard Executor, and one buffer for all of them."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Executor, Future, as_completed
from importlib.metadata import version

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.models.search.contour import OnProgress
from turboroom.optimizer.service import calls
from turboroom.runtime.errors import TurboroomError, WrongState

# From an OptimizeRequest to a WorkloadPlan. Both are serialized, so that any process can take them.
Job = Callable[[bytes], bytes]


def requests_for(
    whole: pb.OptimizeRequest, workloads: Sequence[pb.Workload], window_ms: int
) -> Iterator[bytes]:
    """The shared buffer's, then each workload's. With one window, their costs can be added."""
    request = pb.OptimizeRequest()
    request.CopyFrom(whole)
    request.traffic.window.FromMilliseconds(window_ms)
    yield request.SerializeToString()
    request.ClearField("current")  # Today's setting is that of the whole.
    for workload in workloads:
        request.traffic.ClearField(request.traffic.WhichOneof("source") or "arrivals")
        request.traffic.MergeFrom(workload.traffic)
        yield request.SerializeToString()


def plan_fleet(
    names: Sequence[str],
    requests: Iterator[bytes],
    job: Job,
    executor: Executor,
    on_progress: OnProgress,
) -> pb.FleetPlan:
    futures = [executor.submit(job, request) for request in requests]
    try:
        for done, _ in enumerate(as_completed(futures), 1):
            on_progress(done / len(futures))
    finally:
        for future in futures:
            future.cancel()
    shared, *each = map(_result, futures)
    fleet = pb.FleetPlan(workloads=each, shared=shared)
    for name, workload in zip(names, fleet.workloads, strict=True):
        workload.name = name
        _add(fleet.sum, workload.plan.best)
    return fleet


def outcome_of(plan: Callable[[], pb.Plan]) -> bytes:
    try:
        found = pb.WorkloadPlan(plan=plan())
        found.plan.ClearField("frontier")
    except TurboroomError as error:
        found = pb.WorkloadPlan(error=str(error))
    return found.SerializeToString()


class PlanHere:
    """The Job for a worker process. It takes one thread, as the executor has one for each core."""

    def __init__(self) -> None:
        self._version = version("turboroom")

    def __call__(self, request: bytes) -> bytes:
        def plan() -> pb.Plan:
            if (found := version("turboroom")) != self._version:
                raise WrongState(
                    "OTHER_VERSION", f"a worker has Turboroom {found}, not {self._version}"
                )
            return calls.plan_for(pb.OptimizeRequest.FromString(request), Interrupt(), threads=1)

        return outcome_of(plan)


def _result(future: Future[bytes]) -> pb.WorkloadPlan:
    try:
        return pb.WorkloadPlan.FromString(future.result())
    except CancelledError:
        return pb.WorkloadPlan(error="its job was dropped, as when the scheduler is lost")
    except Exception as error:  # Whatever a worker died of, the others count.
        cause = str(error).partition("\n")[0][:200]
        return pb.WorkloadPlan(error=f"its worker failed: {type(error).__name__}: {cause}")


def _add(total: pb.Outcome, part: pb.Outcome) -> None:
    total.buffers.active += part.buffers.active
    total.buffers.standby += part.buffers.standby
    total.request_count += part.request_count
    for field, value in part.cost.ListFields():
        setattr(total.cost, field.name, getattr(total.cost, field.name) + value)
