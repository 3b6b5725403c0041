"""Reads the FILE of `simulate` and `optimize`: a YAML scenario, or a trace.

Only the command line calls this. A server never opens a file for a request.
"""

from dataclasses import dataclass
from pathlib import Path

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.optimizer.v1.scenario_pb2 import Scenario
from turboroom.runtime import documents
from turboroom.runtime.errors import bad_field, bad_value
from turboroom.traffic.csv_trace import read_csv

FORMAT_VERSION = 1
SCENARIO_SUFFIXES = (".yaml", ".yml", ".json")

_CHUNK = 1 << 16


@dataclass(frozen=True)
class TraceOptions:
    time_column: str | None = None
    time_unit: str | None = None


def load(path: Path, options: TraceOptions) -> tuple[Scenario, tuple[str, ...]]:
    """The scenario, and warnings about how it was read."""
    scenario = Scenario()
    if path.suffix.lower() not in SCENARIO_SUFFIXES:
        return scenario, _read_trace(path, options, scenario.traffic.arrivals)

    with documents.naming_file(path):
        document = documents.read_mapping(path)
        documents.take_version(document, FORMAT_VERSION)
        documents.fill(scenario, document, also=("version",))
        if not scenario.HasField("trace"):
            return scenario, ()
        if source := scenario.traffic.WhichOneof("source"):
            raise bad_field("trace", f"give either this or traffic.{source}, not both")
        if not scenario.trace.file:
            raise bad_value("trace.file", "", "the path of a CSV file")
    options = TraceOptions(
        options.time_column or scenario.trace.time_column or None,
        options.time_unit or scenario.trace.time_unit or None,
    )
    trace_path = path.parent / scenario.trace.file
    return scenario, _read_trace(trace_path, options, scenario.traffic.arrivals)


def _read_trace(path: Path, options: TraceOptions, arrivals: pb.Arrivals) -> tuple[str, ...]:
    with documents.naming_file(path):
        trace = read_csv(path, options.time_column, options.time_unit)
    # In pieces, since a list of Python integers takes five times the array's memory.
    for start in range(0, len(trace.times_ms), _CHUNK):
        arrivals.time_ms.extend(trace.times_ms[start : start + _CHUNK].tolist())
    return trace.warnings
