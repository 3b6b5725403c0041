"""Small files that stand for much more. `make fuzz` measures what they take."""

import gzip
import io
import json
import signal

import pytest
from fuzz.expansions import (
    EPOCH,
    EXPANSIONS,
    packed,
    parquet,
    prometheus,
    sparse_counts,
    wide_table,
)

from support.checks import ROOT, refused
from support.exports import counts, read
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.trace_pb2 import TraceOptions
from turboroom.core.interrupt import Interrupt, Interrupted
from turboroom.runtime.errors import Invalid
from turboroom.runtime.signals import run_stoppably
from turboroom.traces import allowance
from turboroom.traces.allowance import Allowance
from turboroom.traces.convert import series
from turboroom.traces.database import database
from turboroom.traces.reader import read_trace

CASES = ROOT / "tests/cases/limits"
BY_WORKLOAD = {"group_by": "workload"}
COUNTS = {"kind": "ROW_KIND_COUNTS"}


@pytest.mark.parametrize(
    ("name", "options", "words"),
    [("many-workloads.csv", BY_WORKLOAD, "options.interval"), ("dictionary.parquet", {}, "memory")],
)
def test_a_server_refuses(optimizer, name, options, words):
    request = pb.ReadTrafficRequest(content=(CASES / name).read_bytes(), options=options)
    with refused("INVALID_ARGUMENT", "LIMIT_EXCEEDED", words):
        optimizer.ReadTraffic(request)


def test_the_advice_for_too_many_intervals_works():
    reply = read((CASES / "many-workloads.csv").read_bytes(), interval="86400s", **BY_WORKLOAD)
    assert (len(reply.workloads), reply.summary.request_count) == (200, 401)


@pytest.fixture
def tight(monkeypatch):
    """A thousandth of each limit, so that the inputs are quick to make."""
    monkeypatch.setattr(Allowance, "most", lambda _, limit: limit.most / 1000)


@pytest.mark.parametrize(
    ("name", "count", "options", "words"),
    [
        ("series: intervals", 20_000, {}, "intervals"),
        ("gzip: rows", 100_000, {}, "bytes of text"),
        ("gzip: bytes that are not UTF-8", 60_000, {}, "bytes of text"),
        ("gzip: empty lines", 10_000, {}, "lines"),
        ("gzip: JSON numbers", 10_000, {}, "JSON values"),
        ("gzip: JSON numbers", 1000, {}, "rows"),
        ("gzip: pods", 200, {}, "records"),
        ("gzip: lines before an event", 500, {}, "values to search"),
        ("gzip: an access log", 500, {}, "access log"),
        ("gzip: spelled dates", 450, {}, "ISO 8601"),
        ("Parquet: runs", 200_000, {}, "cells"),
        ("Parquet: runs", 2000, {}, "cells in its first rows"),
        ("Parquet: dictionary", 1, {}, "characters in its first rows"),
        ("Parquet: dictionary", 2, {"where": ["workload=a"]}, "bytes of text"),
        ("Parquet: long field names", 3000, {}, "metadata"),
    ],
)
def test_each_limit(tight, name, count, options, words):
    with pytest.raises(Invalid, match=words) as caught:
        read(EXPANSIONS[name].content(count), **options)
    assert caught.value.reason == "LIMIT_EXCEEDED"


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (sparse_counts(47_000_000, 1), {}, "47,000,001 intervals"),
        ("time,replicas,workload\n0,0,a\n60,40000000,a\n", BY_WORKLOAD, "rise by 40,000,000"),
        ("time,replicas\n0,49000000\n1,0\n2,1\n", {}, "starts at 49,000,000"),
        (wide_table(999, "", 110) + "1\n" * 110_000, {}, "100,000,000 cells"),
        (EXPANSIONS["JSON: labels"].make(500), COUNTS, "500 labels"),
        ("time\n1\n", {"where": ["time=1"] * 20_000}, "options"),
    ],
    ids=["intervals", "levels", "first level", "padding", "labels", "filters"],
)
def test_files_that_are_not_compressed(content, options, words):
    with pytest.raises(Invalid, match=words) as caught:
        read(content, **options)
    assert caught.value.reason == "LIMIT_EXCEEDED"


def test_what_each_row_repeats_counts(tight):
    with pytest.raises(Invalid, match="bytes of text"):
        read(prometheus(f'"a":"{"x" * 1000}"', 200), **COUNTS)


def test_only_the_columns_that_are_used_count():
    content = parquet(f"{EPOCH} AS time, repeat('x', 1000) AS workload", 150_000)
    assert read(content).summary.request_count == 150_000
    with pytest.raises(Invalid, match="bytes of text"):
        read(content, **BY_WORKLOAD)


def test_dates_of_the_usual_form_are_not_limited_like_others(tight):
    rows = packed("time\n", "2026-01-13T10:00:00Z\n", 900)
    assert read(rows).summary.request_count == 900


def test_larger_files_leave_the_limits_behind():
    month_of_minutes = 30 * 24 * 60
    assert Allowance(3 << 20).most_intervals(100_000) > 1001 * month_of_minutes
    assert Allowance(200 << 20).most_intervals(3) < 20_000_000
    assert Allowance(11 << 20).most(allowance.TEXT) > 1032 * (11 << 20)  # The best that gzip does.


def test_many_columns_of_values_are_read_like_few():
    text = wide_table(60, "2", 3).replace(",2\n", ",\n", 1)
    assert counts(read(text, **COUNTS)) == (1, [118, 120, 120])


def test_text_that_took_quadratic_time():
    assert read(f"time,a\n1,x{' ' * 100_000}1\n").summary.request_count == 1
    content = json.dumps([{"time": 1, "a" * 100_000: {str(key): 1 for key in range(1000)}}])
    assert not read(gzip.compress(content.encode())).summary.unused_columns


def test_ctrl_c_ends_a_query(tmp_path):
    interrupt = Interrupt()

    def query():
        with database(tmp_path, Allowance(0), interrupt) as db:
            signal.setitimer(signal.ITIMER_REAL, 0.1)
            db.execute("FROM range(1000000000000) WHERE range < 200000 OR hash(range) = 1")
            db.fetchnumpy()

    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            run_stoppably(query, interrupt.set)
    finally:
        signal.signal(signal.SIGALRM, previous)


def test_an_interrupt_stops_the_loop_over_workloads(monkeypatch, tmp_path):
    interrupt, calls, count = Interrupt(), [], series.counts

    def count_and_interrupt(*arguments):
        calls.append(interrupt.set())
        return count(*arguments)

    monkeypatch.setattr(series, "counts", count_and_interrupt)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    content = io.BytesIO(sparse_counts(2, 9).encode())
    with pytest.raises(Interrupted):
        read_trace(content, TraceOptions(**BY_WORKLOAD), interrupt)
    assert (len(calls), list(tmp_path.iterdir())) == (1, [])
