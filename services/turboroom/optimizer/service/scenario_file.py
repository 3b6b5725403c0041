"""Reads the FILE of the optimizer's commands, a scenario or a trace, and writes scenarios.

Only the command line loads. A server never opens a file for a request.
"""

import difflib
import re
from pathlib import Path
from typing import Any

import yaml

from turboroom.api.optimizer.v1.optimizer_pb2 import Policy, Scenario
from turboroom.optimizer.domain.defaults import MAX_NODE_TYPES, MAX_PERIODS, MAX_TARGETS
from turboroom.runtime import documents
from turboroom.runtime.errors import Invalid, bad_field, bad_value, over_limit, show
from turboroom.runtime.text import encoding_of
from turboroom.traffic.kinds import MAX_KINDS
from turboroom.traffic.messages import MAX_PATTERNS

FORMAT_VERSION = 1
MAX_LISTED_VALUES = 500_000
_MAX_UPLOADED_BYTES = 16 << 20
_HEAD_BYTES = 1 << 16
_KEYS = {"version", *documents.fields_by_key(Scenario())}


def load(path: Path, time_zone: str = "") -> tuple[Scenario, Path | None]:
    """The scenario, and the trace that is still to be read into it. `time_zone` is the flag's."""
    with documents.naming_file(path):
        if not _is_scenario(path):
            return Scenario(), path
        scenario, trace = _parse(documents.read_mapping(path), time_zone)
    return scenario, path.parent / trace if trace else None


def uploaded(content: bytes) -> Scenario | None:
    """None if it is no scenario, which is told by its keys since it has no name."""
    head = _head(content)
    has_traffic = re.search(r"(?m)^(?:traffic|trace):", head) and not _is_export(head)
    if not (_is_scenario_in_json(head) or has_traffic):
        return None
    if len(content) > _MAX_UPLOADED_BYTES:
        raise over_limit("content", "a scenario takes up to 16 MiB; the command line reads more")
    scenario, trace = _parse(documents.mapping_in(content))
    if trace:
        message = f"this scenario names the trace {show(trace)}, so give that file in its place"
        raise Invalid("INVALID_FILE", message)
    return scenario


def _parse(document: dict[str, Any], time_zone: str = "") -> tuple[Scenario, str | None]:
    if "apiVersion" in document:
        raise Invalid("INVALID_FILE", "this is not a scenario; export pods with -o json")
    documents.take_version(document, FORMAT_VERSION)
    scenario, trace = Scenario(), document.get("trace")
    file = trace.pop("file", None) if isinstance(trace, dict) else None
    documents.fill(scenario, document, also=("version",), zone=time_zone)
    if not scenario.HasField("trace"):
        return scenario, None
    if source := scenario.traffic.WhichOneof("source"):
        raise bad_field("trace", f"give either this or traffic.{source}, not both")
    if not file or not isinstance(file, str):
        raise bad_value("trace.file", file or "", "the path of a trace")
    return scenario, file


def load_policy(path: Path) -> tuple[Policy, dict[str, str]]:
    """Of a scenario, or of a plan that was saved as JSON. With the pod that its sizes count."""
    found = Scenario()
    with documents.naming_file(path):
        document = documents.read_mapping(path)
        documents.take_version(document, FORMAT_VERSION)
        if "policy" not in document:
            raise Invalid("INVALID_FILE", "it has no key `policy`")
        documents.fill(found.policy, document["policy"], "policy")
        documents.fill(found.cluster, document.get("cluster") or {}, "cluster")
    return found.policy, dict(found.cluster.buffer_pod)


def to_text(scenario: Scenario) -> str:
    traffic = scenario.traffic
    listed = (
        traffic.arrivals.time_ms,
        traffic.arrivals.duration_ms,
        traffic.arrivals.kind,
        traffic.counts.counts,
        traffic.running_kind,
        traffic.running_ms,
    )
    if max(map(len, listed)) > MAX_LISTED_VALUES:
        problem = (
            f"a file lists at most {MAX_LISTED_VALUES:,} requests; let it name the trace instead"
        )
        raise over_limit("scenario.traffic", problem)
    for path, count, most in (
        ("scenario.targets", len(scenario.targets), MAX_TARGETS),
        ("scenario.traffic.patterns.parts", len(traffic.patterns.parts), MAX_PATTERNS),
        ("scenario.traffic.kinds", len(traffic.kinds), MAX_KINDS),
        ("scenario.cluster.nodes.types", len(scenario.cluster.nodes.types), MAX_NODE_TYPES),
        ("scenario.policy.periods", len(scenario.policy.periods), MAX_PERIODS),
    ):
        if count > most:
            raise over_limit(path, f"there are {count:,}; the limit is {most:,}")
    document = {"version": FORMAT_VERSION} | documents.to_document(scenario)
    return yaml.dump(
        document, Dumper=yaml.CSafeDumper, sort_keys=False, default_flow_style=None, width=100
    )


def _is_scenario(path: Path) -> bool:
    is_yaml = path.suffix.lower() in (".yaml", ".yml")
    if not (is_yaml or path.suffix.lower() == ".json") or not path.is_file():
        return is_yaml
    with path.open("rb") as file:
        head = _head(file.read(_HEAD_BYTES))
    return not _is_export(head) if is_yaml else _is_scenario_in_json(head)


def _head(content: bytes) -> str:
    head = content[:_HEAD_BYTES]
    return head.decode(encoding_of(head), "replace")


def _is_scenario_in_json(head: str) -> bool:
    first_key = re.match(r'\s*\{\s*"(\w+)"', head)
    has_traffic = re.search(r'"(?:traffic|trace)"\s*:\s*\{', head)
    return bool(first_key and first_key[1] in _KEYS and has_traffic)


def _is_export(head: str) -> bool:
    """Another tool's YAML has keys of its own, and not just misspelt ones."""
    own = re.findall(r"(?m)^(\w{1,40}):", head) or re.findall(r"(?m)^- (\w{1,40}):", head)
    are_known = [bool(difflib.get_close_matches(key, _KEYS, cutoff=0.7)) for key in own[:20]]
    return 2 * sum(are_known) < len(are_known)
