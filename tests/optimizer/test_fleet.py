"""OptimizeFleet, through a real server."""

import threading

import grpc
import pytest
from google.protobuf.json_format import ParseDict

from support.checks import refused
from support.scenarios import ENDLESS_SEARCH, optimize_request, plan_of
from support.servers import channel_to, eventually
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.domain.nodes import NO_MIX
from turboroom.optimizer.models.work import Work
from turboroom.optimizer.planner import make_plan
from turboroom.optimizer.service.requests import read_question
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.traffic.messages import describe_traffic

TARGETS = [{"percentile": 90, "maxLatency": "1s"}]
ONE = {"arrivals": {"timeMs": [0]}}
ROWS = [(60 * (row // 3), "abc"[row % 3], row * 7 % 11) for row in range(90)]


def fleet_request(*traffics, **settings):
    workloads = [{"name": f"w{i}", "traffic": each} for i, each in enumerate(traffics)]
    whole = {"workloads": workloads, "settings": {"targets": TARGETS} | settings}
    return ParseDict(whole, pb.OptimizeFleetRequest())


@pytest.mark.parametrize("scale", [1, 1.3])
@pytest.mark.parametrize("column", ["count", "duration_s"])
def test_each_plan_is_what_optimize_gives(optimizer, column, scale):
    content = f"time_s,app,{column}\n" + "".join(f"{t},{app},{n}\n" for t, app, n in ROWS)
    read = optimizer.ReadTraffic(
        pb.ReadTrafficRequest(content=content.encode(), options={"group_by": "app"}, scale=scale)
    )
    request = fleet_request(traffic={"podDuration": "40s"})
    request.workloads.extend(read.workloads)
    *progress, last = optimizer.OptimizeFleet(request)
    fractions, fleet = [update.progress.fraction for update in progress], last.plan
    assert (fractions, fractions[-1]) == (sorted(fractions), 1)

    def alone(traffic, has_details=False):
        single = optimize_request(targets=TARGETS)
        single.traffic.CopyFrom(traffic)
        single.traffic.pod_duration.seconds = 40
        single.traffic.window.CopyFrom(fleet.shared.plan.window)
        plan = plan_of(optimizer, single)
        plan.ClearField("frontier")
        if not has_details:
            plan.report.ClearField("details")
        return plan

    assert fleet.shared.plan == alone(read.traffic, has_details=True)
    assert [(each.name, each.plan) for each in fleet.workloads] == [
        (each.name, alone(each.traffic)) for each in read.workloads
    ]


def test_workloads_of_several_kinds_and_one_with_no_request(optimizer):
    burst = {"patterns": {"length": "600s", "parts": [{"burst": {"count": 4}}]}, "scale": 2}
    idle = {"counts": {"interval": "1s", "counts": [0]}}
    fleet = plan_of_fleet(optimizer, fleet_request(ONE, burst, idle, {"arrivals": {}}))
    assert [each.plan.best.request_count for each in (*fleet.workloads, fleet.shared)] == [1, 8, 9]
    assert {each.plan.window.seconds for each in fleet.workloads} == {600}
    assert [(n.reason, n.figures[0].value) for n in fleet.notices] == [("IDLE_WORKLOADS", 2)]


def plan_of_fleet(optimizer, request):
    *_, last = optimizer.OptimizeFleet(request)
    return last.plan


LARGE = {"patterns": {"length": "1s", "parts": [{"burst": {"count": 30_000_000}}]}}


@pytest.mark.parametrize(
    ("request_", "reason", "words"),
    [
        (fleet_request(), "INVALID_FIELD", "workloads: give at least one"),
        (fleet_request({"arrivals": {}}), "NO_REQUESTS", "no workload has a request"),
        (fleet_request(ONE, traffic=ONE), "INVALID_FIELD", "settings.traffic.arrivals"),
        (fleet_request(ONE, targets=[]), "INVALID_FIELD", "targets"),
        (
            fleet_request(ONE, {"arrivals": {"timeMs": [-1]}}),
            "INVALID_FIELD",
            "workloads[1].traffic.arrivals.time_ms[0] is -1",
        ),
        (
            fleet_request(ONE, ONE | {"startTime": "2026-01-01T00:00:00Z"}),
            "INVALID_FIELD",
            "the same time 0",
        ),
        (fleet_request(LARGE, LARGE), "LIMIT_EXCEEDED", "60,000,000 requests"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_fleet(optimizer, request_, reason, words):
    with refused("INVALID_ARGUMENT", reason, words):
        plan_of_fleet(optimizer, request_)


def test_cancelling_stops_every_workload():
    def is_admitted():
        try:
            return plan_of_fleet(optimizer, fleet_request(ONE)).HasField("sum")
        except grpc.RpcError:
            return False

    with channel_to(optimizer_service(max_jobs=1)) as channel:
        optimizer = OptimizerServiceStub(channel)
        call = optimizer.OptimizeFleet(fleet_request(ENDLESS_SEARCH["traffic"], ONE, fullGrid=True))
        next(call)
        assert not is_admitted()
        call.cancel()
        eventually(is_admitted)


def test_a_worker_starts_no_thread(monkeypatch):
    request = optimize_request(targets=TARGETS, current={"active": 3})
    traffic = describe_traffic(request.traffic, Interrupt())
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread was started"))
    plan = make_plan(
        traffic,
        read_question(request, request.traffic.history, NO_MIX, None),
        Work(Interrupt(), threads=1),
    )
    assert plan.best.outcome.buffers == (1, 0)
