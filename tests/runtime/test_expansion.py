"""Requests that stand for much more than was sent."""

import contextlib
import gzip
import random
import zlib
from concurrent.futures import ThreadPoolExecutor

import grpc
import pytest
from benchmarks.report import memory_bytes
from fuzz.expansions import REQUESTS
from grpc_health.v1 import health_pb2
from grpc_reflection.v1alpha import reflection_pb2

from support.checks import refused
from support.nodes import node
from support.servers import Daemon, channel_to, eventually, listening
from support.wire import HEALTH, OPTIMIZER, PCT, REFLECTION, field
from turboroom.api.kubelet import device_plugin_pb2, dra_pb2, registration_pb2
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.optimizer_pb2_grpc import OptimizerServiceStub
from turboroom.api.pct.v1 import allocator_pb2
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.pct.servicer import pct_service
from turboroom.runtime import expansion
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.errors import Invalid
from turboroom.runtime.expansion import RequestLimits, read_request

GZIP, DEFLATE = grpc.Compression.Gzip, grpc.Compression.Deflate


@pytest.fixture(scope="module")
def optimizer():
    with channel_to(optimizer_service(1)) as channel:
        yield channel


def send(channel, method, content, compression=None):
    return list(channel.unary_stream(method)(content, compression=compression, timeout=60))


def too_large(*words):
    return refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", *words)


@pytest.mark.parametrize("compression", [GZIP, DEFLATE])
@pytest.mark.parametrize("count", [1, 20_000])
def test_a_compressed_request_gets_the_same_answer(optimizer, compression, count):
    request = pb.SimulateRequest(traffic={"arrivals": {"time_ms": range(count)}})
    simulate = OptimizerServiceStub(optimizer).Simulate
    assert simulate(request, compression=compression) == simulate(request)


@pytest.mark.parametrize("compression", [None, GZIP, DEFLATE])
def test_empty_messages_are_counted_before_they_are_parsed(optimizer, compression, caplog):
    with too_large("targets: ", "entries"):
        send(optimizer, f"{OPTIMIZER}/Optimize", field(3) * 1_500_000, compression)
    [line] = [record for record in caplog.records if record.message == "rpc failed"]
    assert (line.method, line.reason) == (f"{OPTIMIZER[1:]}/Optimize", "LIMIT_EXCEEDED")


@pytest.mark.slow
def test_a_trace_in_a_compressed_request_has_the_limits_of_what_was_sent(optimizer):
    read = OptimizerServiceStub(optimizer).ReadTraffic
    with too_large("8,000,000 lines"):
        read(pb.ReadTrafficRequest(content=b"time\n1" + b"\n" * 9_000_000), compression=GZIP)
    honest = pb.ReadTrafficRequest(content="\n".join(map(str, ["time", *range(9000)])).encode())
    assert read(honest, compression=GZIP) == read(honest)


@pytest.mark.slow
@pytest.mark.parametrize("name", REQUESTS)
def test_each_kind_of_expansion_is_refused(optimizer, name):
    kind = REQUESTS[name]
    with too_large("may expand to"):
        send(optimizer, kind.command[0], kind.content(kind.most))


def test_a_list_beyond_the_limit_is_not_parsed():
    def read(count):
        content = field(1, 1, 1, content=bytes(count))
        return read_request(content, pb.SimulateRequest.FromString, RequestLimits(1 << 20, 1000))

    assert len(read(1000).traffic.arrivals.time_ms) == 1000
    with pytest.raises(Invalid, match=r"traffic\.arrivals\.time_ms: the limit is 1,000 values"):
        read(1001)


def test_lists_that_fit_one_by_one_are_counted_together():
    noise = field(8, content=random.Random(0).randbytes(2000).hex().encode())
    content = gzip.compress(noise + field(1, 1, 1, content=bytes(1000)) * 70)
    with pytest.raises(Invalid, match="may expand to 41,943 numbers"):
        read_request(content, pb.SimulateRequest.FromString, RequestLimits(1 << 20))


@pytest.mark.parametrize("method", [f"{HEALTH}/Check", f"{HEALTH}/Watch", REFLECTION])
def test_the_standard_services_take_only_small_requests(optimizer, method):
    with too_large("65,536 bytes"):
        send(optimizer, method, field(1, content=b"a" * 100_000))


def test_the_pct_service_allows_less_than_the_optimizer():
    with (
        node() as pct,
        channel_to(pct_service(pct.allocator)) as channel,
        too_large("classes: ", "entries"),
    ):
        send(channel, f"{PCT}/Configure", field(1) * 500_000)


@pytest.mark.parametrize("damage", [lambda data: data[:-5], lambda data: data + b"x"])
def test_damaged_compressed_data(optimizer, damage):
    with pytest.raises(grpc.RpcError, match="not a valid message"):
        send(optimizer, f"{HEALTH}/Check", damage(zlib.compress(b"")))


def test_a_request_that_waits_its_turn_ends_with_its_call_or_its_server(monkeypatch):
    monkeypatch.setattr("turboroom.runtime.server.GRACE_SECONDS", 0.1)
    turns, request = expansion._large_requests, field(8, content=bytes(1 << 20))
    with (
        turns.take(0, lambda: None),
        contextlib.ExitStack() as server,
        grpc.insecure_channel(server.enter_context(listening(optimizer_service(1)))) as channel,
    ):
        gone, waiting = (channel.unary_unary(f"{OPTIMIZER}/Simulate").future(request) for _ in "12")
        eventually(lambda: len(turns._waiting) == 2)
        gone.cancel()
        eventually(lambda: len(turns._waiting) == 1)
        server.close()
        with refused("UNAVAILABLE", "STOPPING"):
            waiting.result()


def test_the_cheapest_request_goes_first():
    turns, order = expansion._Turns(), []

    def wait(cost):
        with turns.take(cost, lambda: None):
            order.append(cost)

    with ThreadPoolExecutor(3) as pool, turns.take(0, lambda: None):
        pool.map(wait, [3, 1, 2])
        eventually(lambda: len(turns._waiting) == 3)
    assert order == [1, 2, 3]


def test_no_request_can_be_taken_for_compressed_data():
    kubelet = device_plugin_pb2, dra_pb2, registration_pb2
    modules = pb, allocator_pb2, health_pb2, reflection_pb2, *kubelet
    services = [each for module in modules for each in module.DESCRIPTOR.services_by_name.values()]
    for method in (method for service in services for method in service.methods):
        found = method.input_type.fields_by_number.get(15)
        assert not found or found.message_type, f"{found.full_name} must not be a number"


@pytest.mark.slow
def test_the_largest_requests_of_the_docs_fit():
    kind = {"requests": {"cpu": "250m", "memory": "512Mi"}}
    traffic = pb.Traffic(arrivals={"time_ms": [0]}, kinds=[kind] * 60)
    outcome = {"buffers": {"active": 1}, "latency": {"max_seconds": 1}, "cost": {"total_pods": 1}}
    requests = {
        pb.OptimizeFleetRequest: field(1, 2, content=traffic.SerializeToString()) * 10_000,
        pb.ExportRequest: field(1, 2, content=pb.Outcome(**outcome).SerializeToString()) * 100_000,
        pb.SimulateRequest: field(1, 1, 1, content=bytes(50_000_000)),
    }
    limits = RequestLimits(MAX_MESSAGE_BYTES, optimizer_service(1).max_list_length)
    for kind, content in requests.items():
        assert read_request(content, kind.FromString, limits).ListFields()


@pytest.mark.slow
def test_many_at_once_take_little_memory_and_it_returns():
    targets = gzip.compress(field(3) * 20_000_000)
    arrivals = gzip.compress(field(1, 1, 1, content=bytes(40_000_000)))
    with Daemon("optimizer", "serve") as daemon, daemon.channel() as channel:

        def call(method, content):
            with too_large():
                send(channel, f"{OPTIMIZER}/{method}", content)

        def growth(name):
            return memory_bytes(daemon.process.pid, name) - before

        before = memory_bytes(daemon.process.pid, "VmRSS")
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(call, ["Optimize", "Simulate"] * 8, [targets, arrivals] * 8))
        assert growth("VmHWM") < 100e6
        # This one is parsed, and then refused for its number of kinds.
        call("Simulate", field(1, content=field(16) * 1_000_000))
        assert growth("VmHWM") > 80e6
        eventually(lambda: growth("VmRSS") < 40e6, seconds=10)
