"""Bodies that stall or expand, and a server that stops during a search."""

import base64
import contextlib
import gzip
import http.client
import json
import select
import tracemalloc

import pytest

from support.scenarios import ENDLESS_SEARCH
from support.servers import eventually
from support.wire import field
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.optimizer.service.servicer import optimizer_service
from turboroom.runtime.addresses import TcpAddress, UnixAddress
from turboroom.runtime.pct_nodes import PctNodes
from turboroom.runtime.server import Listener, serving
from turboroom.web import gateway, json_reader, messages, uploads
from turboroom.web.server import serving_pages

SMALL = json.dumps({"traffic": {"arrivals": {"time_ms": [0]}}})


@pytest.fixture(scope="module")
def backend(tmp_path_factory):
    listener = Listener(UnixAddress(tmp_path_factory.mktemp("web") / "s"))
    with serving(optimizer_service(2), listener) as address:
        yield address


def pages(backend):
    return serving_pages(TcpAddress("127.0.0.1", 0), set(), backend, PctNodes())


@pytest.fixture(scope="module")
def site(backend):
    with pages(backend) as address:
        yield address


def post(site, route, body, missing_bytes=0):
    connection = http.client.HTTPConnection(str(site), timeout=30)
    length = {"Content-Length": str(len(body) + missing_bytes)}
    connection.request("POST", f"/api/v1/{route}", body, length)
    return contextlib.closing(connection)


def ending(connection):
    response = connection.getresponse()
    last = json.loads(response.read().splitlines()[-1])
    return response.status, last.get("error", {}).get("reason")


def call(site, route, body):
    with post(site, route, body) as connection:
        return ending(connection)


def test_a_stalled_body_times_out_and_frees_its_room(site, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 1000)
    monkeypatch.setattr(uploads, "RESERVED_BYTES", 0)
    with post(site, "traffic", " " * 1000, missing_bytes=1) as stalled:
        assert ending(stalled) == (408, "DEADLINE_EXCEEDED")
    assert call(site, "simulate", SMALL) == (200, None)


def test_a_trickle_does_not_keep_a_body_alive(site, monkeypatch):
    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.2)
    with post(site, "traffic", " " * 100_000, missing_bytes=500) as slow:
        with contextlib.suppress(ConnectionError):
            while not select.select([slow.sock], [], [], 0.02)[0]:
                slow.send(b" ")
        assert ending(slow) == (408, "DEADLINE_EXCEEDED")


def test_large_bodies_leave_room_for_small_ones(site, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", 2000)
    monkeypatch.setattr(uploads, "SMALL_BYTES", 100)

    def beside_a_large_one():
        with post(site, "traffic", " " * 2000, missing_bytes=1):
            return [call(site, "simulate", body) for body in (SMALL + " " * 100, SMALL)]

    # The server may read the later body first.
    eventually(lambda: beside_a_large_one() == [(429, "TOO_MANY_JOBS"), (200, None)])


@pytest.mark.slow
def test_a_reply_that_is_never_read_frees_its_body_s_room(site, monkeypatch):
    content = "time,count\n0,1\n1,1\n4500000,1\n"  # Its reply outgrows the sockets' buffers.
    monkeypatch.setattr(uploads, "STALL_SECONDS", 0.2)
    monkeypatch.setattr(uploads, "MAX_HELD_BYTES", len(SMALL))
    monkeypatch.setattr(uploads, "RESERVED_BYTES", 0)
    with post(site, "traffic", content) as deaf:
        response = deaf.getresponse()
        eventually(lambda: call(site, "simulate", SMALL) == (200, None))
        with pytest.raises(http.client.IncompleteRead):
            response.read()


def test_values_are_counted_but_for_lists_of_numbers(site, monkeypatch):
    monkeypatch.setattr(json_reader, "MAX_VALUES", 100)
    assert call(site, "simulate", json.dumps({"x": [{}] * 1000})) == (400, "LIMIT_EXCEEDED")
    for times in (range(10_000), map(str, range(10_000))):
        request = {"traffic": {"arrivals": {"time_ms": list(times)}}}
        with post(site, "simulate", json.dumps(request)) as connection:
            assert json.load(connection.getresponse())["outcome"]["requestCount"] == "10000"


def test_packed_traffic_is_counted_over_all_workloads(site):
    workload = {"packedTraffic": base64.b64encode(field(16) * 700_000).decode()}
    with post(site, "optimize-fleet", json.dumps({"workloads": [workload] * 2})) as connection:
        error = json.load(connection.getresponse())["error"]
    assert error["reason"] == "LIMIT_EXCEEDED"
    assert error["metadata"] == {"field": "workloads[1].packedTraffic.kinds"}


def test_a_content_encoding_is_not_unpacked(site):
    with contextlib.closing(http.client.HTTPConnection(str(site))) as connection:
        body = gzip.compress(SMALL.encode())
        connection.request("POST", "/api/v1/simulate", body, {"Content-Encoding": "gzip"})
        assert ending(connection) == (400, "INVALID_FIELD")


def test_a_long_list_is_never_in_memory_as_objects():
    body = json.dumps({"traffic": {"arrivals": {"time_ms": [10] * 200_000}}}).encode()
    tracemalloc.start()
    try:
        json_reader.read_json(body, lambda: None)
        assert tracemalloc.get_traced_memory()[1] < 4 * len(body)
    finally:
        tracemalloc.stop()


def test_reading_a_body_can_be_stopped():
    interrupt = Interrupt()
    interrupt.set()
    with pytest.raises(Interrupted):
        messages.from_json(SMALL, pb.SimulateRequest(), check=interrupt.check)


def test_a_stop_ends_searches_and_uploads_with_a_last_line(backend, monkeypatch, caplog):
    monkeypatch.setattr(gateway, "GRACE_SECONDS", 0.05)
    with contextlib.ExitStack() as connections:
        with pages(backend) as site:
            upload = connections.enter_context(post(site, "traffic", "1", missing_bytes=1))
            search = connections.enter_context(post(site, "optimize", json.dumps(ENDLESS_SEARCH)))
            lines = search.getresponse()
        error = json.loads(lines.read().splitlines()[-1])["error"]
        assert (error["code"], error["reason"]) == ("UNAVAILABLE", "STOPPING")
        assert ending(upload) == (503, "STOPPING")
    assert not [record for record in caplog.records if record.levelname == "ERROR"]
