"""Reads a node's configuration file: ours, or a BalloonsPolicy of nri-plugins."""

from pathlib import Path
from typing import Any

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.pct.config import read_config
from turboroom.pct.topology import NO_TOPOLOGY
from turboroom.runtime import documents
from turboroom.runtime.errors import bad_field, bad_value

FORMAT_VERSION = 1

# What an nri-plugins class can hold besides PCT, so that its classes can be pasted into our file.
_FOREIGN_CLASS_KEYS = {
    "energyPerformancePreference",
    "uncoreMinFreq",
    "uncoreMaxFreq",
    "freqGovernor",
    "disabledCstates",
    "turboPriority",
}


def load_config(path: Path) -> tuple[pb.ConfigureRequest, list[str]]:
    """The request that the file stands for, and warnings about it."""
    with documents.naming_file(path):
        document = documents.read_mapping(path)
        ignored: list[str] = []
        is_policy = "kind" in document
        if is_policy:
            document, ignored = _from_policy(document)
        else:
            documents.take_version(document, FORMAT_VERSION)

        request = pb.ConfigureRequest()
        if "cpuClasses" not in document:
            documents.fill(request, document, also=("cpuClasses", "version"))
            raise bad_field("cpuClasses", "the list of classes is missing")
        classes = document.pop("cpuClasses") or []
        if not isinstance(classes, list) or "classes" in document:
            raise bad_field("cpuClasses", "the classes must be one list, under this key")
        documents.fill(request, document, also=("version",))
        if request.validate_only:
            raise bad_field("validateOnly", "a file cannot hold this; pass --validate-only")
        for index, entry in enumerate(classes):
            message, where = request.classes.add(), f"cpuClasses[{index}]"
            if isinstance(entry, dict):
                unknown = [key for key in entry if key not in documents.fields_by_key(message)]
                foreign = [key for key in unknown if is_policy or key in _FOREIGN_CLASS_KEYS]
                ignored += [f"{where}.{key}" for key in foreign]
                entry = dict(entry)  # An alias may share it.
                for key in foreign:
                    del entry[key]
            documents.fill(message, entry, where)
        read_config(request, NO_TOPOLOGY.frequencies, "cpuClasses")
    return request, [f"{path}: Turboroom does not act on {', '.join(ignored)}"] if ignored else []


def _from_policy(document: dict[str, Any]) -> tuple[dict[str, Any], list[str]]:
    if document["kind"] != "BalloonsPolicy":
        raise bad_value("kind", document["kind"], "BalloonsPolicy")
    spec = document.get("spec")
    if not isinstance(spec, dict):
        raise bad_value("spec", spec, "keys with values")
    ours = {"cpuClasses": spec.pop("cpuClasses", [])}
    available = spec.get("availableResources")
    if isinstance(available, dict) and "cpu" in available:
        cpus = str(spec.pop("availableResources")["cpu"])
        if not cpus.startswith("cpuset:"):
            raise bad_value("spec.availableResources.cpu", cpus, "a set such as cpuset:2-63")
        ours["allowed"] = cpus.removeprefix("cpuset:")
    return ours, list(spec)
