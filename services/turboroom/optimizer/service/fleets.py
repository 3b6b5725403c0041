"""Between a fleet's messages and plain data."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.nodes import mix_of
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.plan import Failure, FleetPlan, Plan
from turboroom.optimizer.fleet import Workload
from turboroom.optimizer.report.fleet import failures_of, fleet_report
from turboroom.optimizer.report.pools import pools_report
from turboroom.optimizer.service import replies
from turboroom.optimizer.service.pct_nodes import supply_message
from turboroom.optimizer.service.reports import report_message, sentence_message
from turboroom.optimizer.service.requests import read_question
from turboroom.runtime.errors import Invalid, bad_field, over_limit
from turboroom.traffic.arrivals import MAX_WORKLOADS
from turboroom.traffic.messages import describe_traffic
from turboroom.traffic.sources import Traffic


def read_workloads(
    request: pb.OptimizeFleetRequest, supply: PctSupply | None, interrupt: Interrupt
) -> list[Workload]:
    settings = request.settings.traffic
    for field, _ in settings.ListFields():
        if field.name in (settings.WhichOneof("source"), "running_ms", "running_kind", "history"):
            problem = "a fleet's traffic is that of its workloads"
            raise bad_field(f"settings.traffic.{field.name}", problem)
    if request.settings.HasField("tune"):
        raise bad_field("settings.tune", "it is for one node pool, so plan that alone")
    if not request.workloads:
        raise bad_field("workloads", "give at least one")
    if request.are_pools:
        _check_pools(request)
    if (count := len(request.workloads)) > MAX_WORKLOADS:
        raise over_limit("workloads", f"there are {count:,}; the limit is {MAX_WORKLOADS:,}")
    workloads, has_kinds = [], any(each.traffic.kinds for each in request.workloads)
    for index, each in enumerate(request.workloads):
        interrupt.check()
        path = f"workloads[{index}].traffic"
        if each.traffic.start_time != request.workloads[0].traffic.start_time:
            raise bad_field(f"{path}.start_time", "all workloads must have the same time 0")
        traffic = _read_traffic(each.traffic, settings, path, interrupt)
        own = None
        has_history = each.traffic.HasField("history") or request.shared_traffic.HasField("history")
        if traffic and (has_history or has_kinds or request.are_pools):
            own = read_question(request.settings, each.traffic.history, mix_of(traffic), supply)
        workloads.append(Workload(each.name, traffic, own))
    return workloads


def _check_pools(request: pb.OptimizeFleetRequest) -> None:
    if len({each.name for each in request.workloads}) < len(request.workloads):
        raise bad_field("workloads", "each pool must have a name of its own")
    if request.HasField("shared_traffic"):
        raise bad_field("shared_traffic", "node pools share no buffer")
    for name in "current", "current_policy":
        if request.settings.HasField(name):
            raise bad_field(f"settings.{name}", "each node pool has its own, so plan one alone")


def read_shared_traffic(request: pb.OptimizeFleetRequest, interrupt: Interrupt) -> Traffic | None:
    if not request.HasField("shared_traffic"):
        return None
    settings = request.settings.traffic
    return _read_traffic(request.shared_traffic, settings, "shared_traffic", interrupt)


def _read_traffic(
    message: pb.Traffic, settings: pb.Traffic, path: str, interrupt: Interrupt
) -> Traffic | None:
    """None if it has no request."""
    if message.HasField("arrivals") and not message.arrivals.time_ms:
        return None
    fields = {
        field.name: value for each in (settings, message) for field, value in each.ListFields()
    }
    try:
        traffic = describe_traffic(pb.Traffic(**fields), interrupt)
    except Invalid as error:
        field = error.details["field"].replace("traffic", path, 1)
        raise Invalid(error.reason, str(error).replace("traffic", path, 1), field=field) from None
    return traffic if traffic.request_count else None


def fleet_message(fleet: FleetPlan, supply: PctSupply | None) -> pb.FleetPlan:
    reply = pb.FleetPlan(
        workloads=(_workload_message(name, result, False) for name, result in fleet.workloads),
        shared=_workload_message("", fleet.shared, True) if fleet.shared else None,
        pct=supply_message(supply, fleet.needed_node_count),
        notices=map(replies.notice_message, fleet.notices),
        failures=map(sentence_message, failures_of(fleet)),
    )
    if report := fleet_report(fleet, supply) if fleet.shared else pools_report(fleet):
        reply.report.CopyFrom(report_message(report))
    for workload, (_, plan) in zip(reply.workloads, fleet.workloads, strict=True):
        if isinstance(plan, Plan):
            _add(reply.sum, workload.plan.best, fleet.weight_of(plan))
    return reply


def _workload_message(name: str, result: Plan | Failure, has_details: bool) -> pb.WorkloadPlan:
    if isinstance(result, Failure):
        return pb.WorkloadPlan(name=name, error=result.message)
    return pb.WorkloadPlan(name=name, plan=replies.plan_message(result, has_details))


def _add(total: pb.Outcome, part: pb.Outcome, weight: float) -> None:
    total.buffers.active += part.buffers.active
    total.buffers.standby += part.buffers.standby
    total.request_count += part.request_count
    total.eviction_count += part.eviction_count
    total.node_start_count += part.node_start_count
    for field, value in part.cost.ListFields():
        value *= weight if field.name.endswith("_pods") else 1
        setattr(total.cost, field.name, getattr(total.cost, field.name) + value)
