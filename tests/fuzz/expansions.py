"""Inputs of under 1 MB that stand for much more, one for each way to do so that we know.

Each takes a count, which says how far it goes. The fuzzer tries counts up to the one given here.
"""

import gzip
import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import duckdb

from support.wire import OPTIMIZER, field

EPOCH = 1768298400
TRAFFIC = ("traffic", "FILE")
COUNTS = (*TRAFFIC, "--kind", "counts")
SIMULATE = ("simulate", "FILE")
CONFIGURE = ("pct", "serve", "--config", "FILE", "--emulate", "no-such-platform")


class Expansion(NamedTuple):
    make: Callable[[int], str | bytes]
    most: int
    command: tuple[str, ...] = TRAFFIC
    suffix: str = ""

    def content(self, count):
        made = self.make(count)
        return made.encode() if isinstance(made, str) else made


def packed(head, piece, count, tail=""):
    """Gzip members may be joined, so the whole is never in memory."""
    step = max(1, (4 << 20) // len(piece))
    members = gzip.compress((piece * min(step, count)).encode()) * (count // step)
    rest = piece * (count % step) + tail
    return gzip.compress(head.encode()) + members + gzip.compress(rest.encode())


def parquet(columns, rows, settings=""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "made")
        duckdb.execute(f"""
            COPY (SELECT {columns} FROM range({rows}) AS rows(i)) TO '{path}' (FORMAT parquet,
                COMPRESSION zstd, STRING_DICTIONARY_PAGE_SIZE_LIMIT 100000000 {settings})""")
        return path.read_bytes()


def joined(pattern, count, separator=","):
    return separator.join(pattern.replace("#", str(number)) for number in range(count))


def keys(count, value="1"):
    return joined(f'"k#":{value}', count)


def sparse_counts(seconds, workloads):
    rows = joined(f"{EPOCH},1,w#\n{EPOCH + 1},1,w#\n", workloads, "")
    return f"time,count,workload\n{rows}{EPOCH + seconds},1,w0\n"


def prometheus_ends(labels):
    head = f'{{"data":{{"resultType":"matrix","result":[{{"metric":{{{labels}}},"values":['
    return head, '[0,"1"]]}]}}'


def prometheus(labels, samples):
    head, tail = prometheus_ends(labels)
    return head + joined('[#,"#"],', samples, "") + tail


def packed_prometheus(samples):
    head, tail = prometheus_ends('"a":"b"')
    return packed(head, '[1,"0"],', samples, tail)


def wide_table(width, cell, rows=100):
    lines = (f"{EPOCH + row},{joined(cell, width)}\n" for row in range(rows))
    return f"Time,{joined('s#', width)}\n{''.join(lines)}"


def aliases(levels):
    lines = [f"  - &a{n + 1} [{joined(f'*a{n}', 9)}]" for n in range(levels)]
    return "\n".join(["buffers:", "  - &a0 [x]", *lines])


def pod(spec):
    metadata = {"creationTimestamp": "2026-01-13T10:00:00Z"}
    return json.dumps({"kind": "Pod", "metadata": metadata, "spec": spec})


def request(method, make, most):
    """Gzipped, for the optimizer's server. Its command is the method's path."""
    return Expansion(lambda n: gzip.compress(make(n)), most, (method, "FILE"))


_BY_WORKLOAD = (*TRAFFIC, "--group-by", "workload")
_FILTERED = (*TRAFFIC, *(f"--where=a!=*{number}z*" for number in range(1000)))
_TIME = f"{EPOCH} AS time"
_TEXT = "repeat('x', 100000)"
_SPELLED = '"Jan 13, 2026 10:00 AM"'

SERIES = {
    "intervals": Expansion(lambda n: sparse_counts(n + 1, 1), 47_000_000),
    "intervals of a counter": Expansion(
        lambda n: sparse_counts(n + 1, 1), 47_000_000, (*TRAFFIC, "--kind", "counter")
    ),
    "intervals of workloads": Expansion(
        lambda n: sparse_counts(n + 1, 9000), 1_000_000, _BY_WORKLOAD
    ),
    "levels of workloads": Expansion(
        lambda n: "time,replicas,workload\n" + joined(f"0,0,w#\n60,{n},w#\n", 9000, ""),
        5000,
        _BY_WORKLOAD,
    ),
    "a level that only falls": Expansion(lambda n: f"time,replicas\n0,{n}\n1,0\n2,1\n", 49_000_000),
}
GZIP = {
    "rows": Expansion(lambda n: packed("time\n", "1\n", n), 400_000_000),
    "spelled dates": Expansion(
        lambda n: packed("time,end\n", f"{_SPELLED},{_SPELLED}\n", n), 6_000_000
    ),
    "local times": Expansion(
        lambda n: packed("time\n", "2026-01-13 10:00:00\n", n),
        15_000_000,
        (*TRAFFIC, "--time-zone", "Europe/Berlin"),
    ),
    "spelled durations": Expansion(lambda n: packed("time,duration\n", "1,1h30m\n", n), 50_000_000),
    "empty lines": Expansion(lambda n: packed("time\n1\n", "\n", n, "x\n"), 900_000_000),
    "one line": Expansion(lambda n: packed("time\n1\n", "1", n), 900_000_000),
    "quotes": Expansion(lambda n: packed("time\n1\n", '"', n), 900_000_000),
    "long cells": Expansion(
        lambda n: packed("time,workload\n", f"1,{'é' * 50_000}\n", n), 8000, _BY_WORKLOAD
    ),
    "filters on long cells": Expansion(
        lambda n: packed("time,a\n", f"1,{'x0y' * 300}\n", n), 300_000, _FILTERED
    ),
    "spelled numbers": Expansion(
        lambda n: packed("time,count\n0,1\n", '"1,000.5","0.0 K"\n', n), 20_000_000, COUNTS
    ),
    "long times": Expansion(lambda n: packed("time\n", f"{'1' * 999}\n", n), 400_000),
    "bytes that are not UTF-8": Expansion(
        lambda n: gzip.compress(b"time\n1\n" + b"\xe9" * n), 200_000_000
    ),
    "wide rows": Expansion(
        lambda n: packed(wide_table(1999, "1", 1), f"{EPOCH},{joined('1.5', 1999)}\n", n),
        30_000,
        COUNTS,
    ),
    "JSON Lines": Expansion(lambda n: packed("", '{"time":1}\n', n, "x"), 40_000_000),
    "JSON objects": Expansion(lambda n: packed('{"items":[', "{},", n, "{}]}"), 200_000_000),
    "one JSON value": Expansion(lambda n: packed('{"a":[', "[[]],", n, "1]}"), 100_000_000),
    "JSON numbers": Expansion(lambda n: packed('{"time":[', "1,", n, "1]}"), 400_000_000),
    "JSON text": Expansion(lambda n: packed('{"time":1,"a":"😀', "x", n, '"}'), 900_000_000),
    "escaped JSON text": Expansion(
        lambda n: packed('{"time":1,"a":"\\ud83d\\ude00', "x", n, '"}'), 900_000_000
    ),
    "nested JSON objects": Expansion(
        lambda n: packed('{"time":1,"a":[', '{"a":{"a":{"a":"bc"}}},', n, "1]}"), 10_000_000
    ),
    "pods": Expansion(lambda n: packed("", pod({}) + "\n", n), 2_500_000),
    "lines before an event": Expansion(
        lambda n: packed("", '1 {"a":{"b":"c"}}\n', n, '"objectRef"'), 5_000_000
    ),
    "JSON in a text": Expansion(lambda n: packed('1 {"objectRef":[', "{},", n, "1]}"), 30_000_000),
    "wrapped pods": Expansion(lambda n: packed("", f"1 {pod({})}\n", n), 900_000),
    "starts and stops": Expansion(
        lambda n: packed("time,event,pod,id,uid\n", "1,add,a,a,a\n2,end,a,a,a\n", n), 4_000_000
    ),
    "spaced rows": Expansion(lambda n: packed("time a\n", "1 x\n", n), 25_000_000),
    "an access log": Expansion(
        lambda n: packed("", 'a - - [13/Jan/2026:10:00:00 +0000] "GET /" 200 1\n', n), 2_000_000
    ),
    "Prometheus samples": Expansion(packed_prometheus, 60_000_000, COUNTS),
}
PARQUET = {
    "runs": Expansion(lambda n: parquet(_TIME, n), 49_000_000),
    "dictionary": Expansion(
        lambda n: parquet(f"{_TIME}, {_TEXT} AS workload", n), 50_000, _BY_WORKLOAD
    ),
    "unused dictionaries": Expansion(
        lambda n: parquet(f"{_TIME}, {joined(f'{_TEXT} AS c#', n)}", 2000), 20
    ),
    "long lists": Expansion(lambda n: parquet(f"{_TIME}, repeat([1], {n}) AS a", 2000), 30_000),
    "lists of long text": Expansion(
        lambda n: parquet(f"{_TIME}, repeat([{_TEXT}], {n}) AS a", 2000), 20
    ),
    "long field names": Expansion(lambda n: parquet(f"{_TIME}, {{{'k' * n}: i}}", 2000), 200_000),
    "columns": Expansion(
        lambda n: parquet(f"{_TIME}, " + joined(f"'{'x' * 100}' AS c#", n), 2000), 1500
    ),
    "columns of values": Expansion(
        lambda n: parquet(f"{EPOCH} + i % 2 AS Time, {joined('0 AS c#', 200)}", n), 500_000, COUNTS
    ),
}
TABLES = {
    "columns of values": Expansion(lambda n: wide_table(n, "1"), 1999, COUNTS),
    "columns of labels": Expansion(
        lambda n: wide_table(n, "x").replace("s0", "count", 1).replace("0,x", "0,1"),
        1999,
        (*COUNTS, "--skip-bad-rows", "--interval", "1s"),
    ),
    "columns of dates": Expansion(lambda n: wide_table(n, "13/1/26", 50), 1999),
    "short rows": Expansion(
        lambda n: wide_table(1999, "", 110) + "1\n" * n, 350_000, (*COUNTS, "--skip-bad-rows")
    ),
    "a head of words": Expansion(lambda n: f"{joined('a', n)}\n" * 200, 2400),
    "long rows": Expansion(lambda n: f"{joined('a', n)}\n" * 3, 160_000),
    "a head of separators": Expansion(lambda n: f"{'a,b;c|d' * n}\n" * 200, 700),
    "spaces in a cell": Expansion(lambda n: "time,a\n" + f"1,x{' ' * n}1\n" * 7, 130_000),
    "spaces in a comment": Expansion(lambda n: "//" + " " * n, 70_000),
    "wildcards": Expansion(
        lambda n: f"time,a\n1,{'a' * n}\n", 100_000, (*TRAFFIC, "--where", f"a={'*a' * 20}b")
    ),
    "filters": Expansion(
        lambda n: "time,a\n" + "1,x\n" * n,
        240_000,
        _FILTERED,
    ),
    "names that are alike": Expansion(
        lambda n: f"time,{joined('ab' * n + '#', 1999)}\n{joined('1', 2000)}\n",
        29,
        (*TRAFFIC, "--group-by", "aabb" * 15),
    ),
}
JSON = {
    "keys": Expansion(lambda n: f'{{"time":1,{keys(n)}}}\n' * 2, 40_000),
    "sparse keys": Expansion(
        lambda n: f'{{"time":1,{keys(499)}}}\n' + "{}\n" * n, 320_000, (*COUNTS, "--skip-bad-rows")
    ),
    "sparse keys and a filter": Expansion(
        lambda n: f'{{"time":1,{keys(499)}}}\n' + "{}\n" * n, 320_000, (*TRAFFIC, "--where=k1=x")
    ),
    "keys under a long key": Expansion(lambda n: f'[{{"{"a" * n}":{{{keys(40_000)}}}}}]', 500_000),
    "sparse columns": Expansion(
        lambda n: '{"time":{' + joined('"#":1', n) + "}," + keys(n, "{}") + "}", 40_000
    ),
    "a long title": Expansion(lambda n: f'{{"{"a" * 400_000}":[{joined("1", n)}]}}', 250_000),
    "a long label": Expansion(lambda n: prometheus(f'"a":"{"x" * n}"', 25_000), 500_000, COUNTS),
    "labels": Expansion(lambda n: prometheus(keys(n, '"x"'), 25_000), 30_000, COUNTS),
    "labels of pods": Expansion(
        lambda n: prometheus('"__name__":"kube_pod_created",' + keys(n, '"x"'), 25_000), 30_000
    ),
    "an image's name": Expansion(
        lambda n: pod({"containers": [{"image": "/pause:" * n + "\n"}]}), 140_000
    ),
}
DOCUMENTS = {
    "aliases": Expansion(aliases, 12, SIMULATE, ".yaml"),
    "aliases of text": Expansion(
        lambda n: f"trace: {{where: [&a {'x' * 500_000}, {joined('*a', n)}]}}",
        150_000,
        SIMULATE,
        ".yaml",
    ),
    "values": Expansion(
        lambda n: f"traffic: {{arrivals: {{time_ms: [{joined('1', n)}]}}}}",
        490_000,
        SIMULATE,
        ".yaml",
    ),
    "messages": Expansion(lambda n: f"targets: [{joined('{}', n)}]", 330_000, SIMULATE, ".yaml"),
    "depth": Expansion(lambda n: "a: " + "[" * n, 990_000, SIMULATE, ".yaml"),
    "a long key": Expansion(lambda n: f"? {'traffic' * n}\n: 1", 140_000, SIMULATE, ".yaml"),
    "a long duration": Expansion(
        lambda n: f"traffic: {{window: {'1s' * n}}}", 490_000, SIMULATE, ".yaml"
    ),
    "keys of a class": Expansion(
        lambda n: f"kind: BalloonsPolicy\nspec: {{cpuClasses: [{{{joined('k#', n)}}}]}}",
        120_000,
        CONFIGURE,
    ),
    "CPUs of a platform": Expansion(
        lambda n: (
            "freq_mhz: {min: 800, base: 2300, turbo: 4600}\n"
            f"punits: [{{cpus: &a '{joined('0-8191', n)}', siblings: *a}}]"
        ),
        8000,
        ("pct", "doctor", "--emulate", "FILE"),
    ),
}
_SIMULATE, _OPTIMIZE = f"{OPTIMIZER}/Simulate", f"{OPTIMIZER}/Optimize"
REQUESTS = {
    "empty messages": request(_OPTIMIZE, lambda n: field(3) * n, 20_000_000),
    "nested messages": request(
        f"{OPTIMIZER}/OptimizeFleet", lambda n: field(1, 2, 15, 5) * n, 5_000_000
    ),
    "one message again and again": request(
        _SIMULATE, lambda n: field(1, content=(field(1) + field(3)) * n), 10_000_000
    ),
    "maps": request(_SIMULATE, lambda n: field(1, content=field(16, 1) * n), 5_000_000),
    "empty texts": request(
        f"{OPTIMIZER}/ReadTraffic", lambda n: field(2, content=field(12) * n), 20_000_000
    ),
    "unknown fields": request(_SIMULATE, lambda n: (field(99) + b"\x20\0") * n, 8_000_000),
    "packed numbers": request(_SIMULATE, lambda n: field(1, 1, 1, content=bytes(n)), 40_000_000),
    "single numbers": request(_SIMULATE, lambda n: field(1, 1, content=b"\x08\0" * n), 20_000_000),
    "a trace": request(
        f"{OPTIMIZER}/ReadTraffic", lambda n: field(1, content=b"time\n" + b"1\n" * n), 50_000_000
    ),
    "a long text": request(_SIMULATE, lambda n: field(8, content=b"a" * n), 40_000_000),
}

_KINDS = {
    "series": SERIES,
    "gzip": GZIP,
    "Parquet": PARQUET,
    "table": TABLES,
    "JSON": JSON,
    "YAML": DOCUMENTS,
    "gRPC": REQUESTS,
}
EXPANSIONS = {
    f"{kind}: {name}": expansion
    for kind, expansions in _KINDS.items()
    for name, expansion in expansions.items()
}
