"""Callers that stop sending or reading, and calls that a stopping server ends."""

import contextlib
import queue

import grpc
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from support.checks import refused
from support.scenarios import ENDLESS_SEARCH, optimize_request
from support.servers import eventually
from support.wire import HEALTH, OPTIMIZER, REFLECTION
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime import server, stalls
from turboroom.runtime.addresses import UnixAddress

# Such a client gives the server no room for a reply until it asks for one.
NO_WINDOW = [("grpc.http2.lookahead_bytes", 0), ("grpc.http2.bdp_probe", 0)]
SERVING, NOT_SERVING = (
    health_pb2.HealthCheckResponse.SERVING,
    health_pb2.HealthCheckResponse.NOT_SERVING,
)


@pytest.fixture(autouse=True)
def impatient(monkeypatch):
    monkeypatch.setattr(stalls, "_CHECK_SECONDS", 0.02)
    monkeypatch.setattr(stalls, "CROWDED_SECONDS", 0.1)
    monkeypatch.setattr(server, "MAX_STREAMS", 1000)  # So that one channel can be a crowd.
    monkeypatch.setattr(server, "GRACE_SECONDS", 0.05)


def serve(folder):
    return server.serving(optimizer_service(1), server.Listener(UnixAddress(folder / "s")))


@pytest.fixture
def address(tmp_path):
    with serve(tmp_path) as address:
        yield str(address)


@contextlib.contextmanager
def silent_calls(address, methods):
    never = queue.SimpleQueue()
    with grpc.insecure_channel(address) as channel:
        try:
            yield channel, [channel.stream_stream(each)(iter(never.get, None)) for each in methods]
        finally:
            for _ in methods:
                never.put(None)


def health(channel):
    return health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest(), timeout=30)


def watch(channel, service=""):
    return health_pb2_grpc.HealthStub(channel).Watch(health_pb2.HealthCheckRequest(service=service))


def test_more_silent_calls_than_threads_starve_nobody(address):
    methods = [REFLECTION, f"{HEALTH}/Check", f"{HEALTH}/Watch", f"{OPTIMIZER}/Simulate"]
    with silent_calls(address, methods * (stalls.WAITING_THREADS // 3)) as (channel, calls):
        assert health(channel).status == SERVING
        request = pb.SimulateRequest(traffic={"arrivals": {"time_ms": [0]}})
        assert OptimizerServiceStub(channel).Simulate(request, timeout=30).outcome.request_count
        assert calls[0].code() == grpc.StatusCode.CANCELLED


def test_silent_calls_get_less_time_once_they_hold_every_thread(address, monkeypatch):
    monkeypatch.setattr(stalls, "CROWDED_SECONDS", 600)
    with silent_calls(address, [REFLECTION] * (stalls.WAITING_THREADS + 30)) as (channel, _):
        assert health(channel).status == SERVING


def test_a_few_idle_streams_are_left_alone(address):
    with silent_calls(address, [REFLECTION] * 32) as (channel, calls):
        assert health(channel).status == SERVING
        with pytest.raises(grpc.FutureTimeoutError):
            calls[0].result(timeout=3 * stalls.CROWDED_SECONDS)


def test_a_request_that_never_comes_is_given_up(address, monkeypatch):
    monkeypatch.setattr(stalls, "MESSAGE_SECONDS", 0.05)
    with silent_calls(address, [f"{OPTIMIZER}/ReadTraffic"]) as (_, [call]):
        assert call.code() == grpc.StatusCode.CANCELLED


def test_health_watchers_hold_no_thread_and_hear_of_the_stop(tmp_path):
    with grpc.insecure_channel(f"unix:{tmp_path}/s") as channel:
        with serve(tmp_path):
            streams = []
            for _ in range(stalls.WAITING_THREADS + 20):
                streams.append(watch(channel))
                assert next(streams[-1]).status == SERVING
            unknown = next(watch(channel, "other"))
            assert unknown.status == unknown.SERVICE_UNKNOWN
        assert next(streams[0]).status == NOT_SERVING


def test_a_watcher_that_never_reads_holds_up_no_check_and_no_stop(tmp_path):
    with (
        grpc.insecure_channel(f"unix:{tmp_path}/s", NO_WINDOW) as deaf,
        serve(tmp_path) as address,
        grpc.insecure_channel(str(address)) as channel,
    ):
        stream = watch(deaf)
        stream.initial_metadata()
        assert (health(channel).status, next(watch(channel)).status) == (SERVING, SERVING)


def test_a_search_that_is_never_read_gives_up_its_place(address, monkeypatch):
    monkeypatch.setattr(stalls, "STREAM_SECONDS", 0.2)
    traffic = {"arrivals": {"timeMs": [0]}}
    request = optimize_request(traffic=traffic, targets=ENDLESS_SEARCH["targets"])

    def plan(channel):
        with contextlib.suppress(grpc.RpcError):
            return [*OptimizerServiceStub(channel).Optimize(request)][-1].HasField("plan")

    with grpc.insecure_channel(address, NO_WINDOW) as deaf, grpc.insecure_channel(address) as other:
        stream = OptimizerServiceStub(deaf).Optimize(request)
        assert stream.code() == grpc.StatusCode.CANCELLED
        eventually(lambda: plan(other))


@pytest.mark.parametrize(("contents", "code"), [([], "UNIMPLEMENTED"), ([b"\xff"], "INTERNAL")])
def test_a_missing_or_damaged_request(address, contents, code):
    with grpc.insecure_channel(address) as channel:
        assert channel.stream_stream(f"{OPTIMIZER}/Simulate")(iter(contents)).code().name == code


def test_a_call_that_outlasts_the_grace_period_is_told_why(tmp_path):
    with grpc.insecure_channel(f"unix:{tmp_path}/s") as channel:
        with serve(tmp_path):
            search = OptimizerServiceStub(channel).Optimize(optimize_request(**ENDLESS_SEARCH))
            next(search)
        with refused("UNAVAILABLE", "STOPPING"):
            list(search)
