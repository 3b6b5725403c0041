"""What ReadTraffic says of a scenario, and of a range of time that holds no row."""

import grpc
import pytest

from support.checks import ROOT
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.service import scenario_file

DATED = b"time\n2026-01-05 08:00:00\n2026-01-06 09:30:00\n"


@pytest.mark.parametrize("name", ["launch", "classes", "sessions"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_scenario_is_read_as_the_command_line_reads_it(optimizer, name, encoding):
    path = ROOT / f"examples/{name}.yaml"
    content = path.read_text().replace("\n", "\r\n").encode(encoding)
    reply = optimizer.ReadTraffic(pb.ReadTrafficRequest(content=content))
    reply.scenario.traffic.CopyFrom(reply.traffic)
    assert reply.scenario == scenario_file.load(path)[0]


@pytest.mark.parametrize(
    ("content", "options", "words"),
    [
        (b"trace: {file: /etc/hostname}\n", {}, "names the trace '/etc/hostname', so give that"),
        (b"traffic: {arrivals: {time_ms: [0]}}\n", {"since": "1h"}, "options.since is for a trace"),
        (b"traffic: {arrival: {}}\n", {}, "traffic.arrival: unknown key"),
        (
            DATED,
            {"until": "2025-12-01"},
            "options.until is 2025-12-01 00:00:00 UTC, but the rows are from 2026-01-05 08:00:00 "
            "UTC to 2026-01-06 09:30:00 UTC",
        ),
        (b"time_s\n5\n90\n", {"since": "1h"}, "since is 1h, but the rows are from 5s to 90s"),
    ],
    ids=range(5),
)
def test_the_error_names_the_cause(optimizer, content, options, words):
    with pytest.raises(grpc.RpcError) as caught:
        optimizer.ReadTraffic(pb.ReadTrafficRequest(content=content, options=options))
    assert words in caught.value.details()
