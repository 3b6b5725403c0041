"""Reads a node's configuration file: ours, or a policy of nri-plugins."""

from collections import defaultdict
from pathlib import Path
from typing import Any

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.pct import nri_policy
from turboroom.pct.config import read_config
from turboroom.pct.topology import NO_TOPOLOGY
from turboroom.runtime import documents
from turboroom.runtime.errors import bad_field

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
        warnings: list[str] = []
        if is_policy := nri_policy.is_policy(document):
            document, ignored, warnings = nri_policy.read_policy(document)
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
        ignored += _add_classes(request, classes, is_policy)
        read_config(request, NO_TOPOLOGY, "cpuClasses")
    if ignored:
        warnings.append(f"Turboroom does not act on {', '.join(ignored)}")
    return request, [f"{path}: {warning}" for warning in warnings]


def _add_classes(request: pb.ConfigureRequest, classes: list[Any], is_policy: bool) -> list[str]:
    """Returns the keys that were passed over, each once."""
    ignored: dict[str, list[str]] = defaultdict(list)
    for index, entry in enumerate(classes):
        message = request.classes.add()
        if isinstance(entry, dict):
            entry = dict(entry)  # An alias may share it.
            for key in [key for key in entry if key not in documents.fields_by_key(message)]:
                if is_policy or key in _FOREIGN_CLASS_KEYS:
                    ignored[key].append(str(index))
                    del entry[key]
        documents.fill(message, entry, f"cpuClasses[{index}]")
    return [f"cpuClasses[{','.join(indices)}].{key}" for key, indices in ignored.items()]
