"""Files that are no traces, and what to say of them. Nothing here has an effect."""

import re
from typing import Any

from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
from turboroom.runtime.errors import Invalid
from turboroom.traces.problems import unreadable

_SCENARIO_KEYS = {"version"} | {
    name for field in Scenario.DESCRIPTOR.fields for name in (field.name, field.json_name)
}


def refuse_by_head(head: bytes) -> None:
    if re.match(rb"\s*(?://|```json)[^\n\[{]*(?:\n\s*)?[\[{]", head):
        raise unreadable("line 1: JSON cannot start with a comment or a code fence")
    text = head.decode(errors="replace")
    # YAML's top level: the lines that are not indented, in a list, or comments.
    lines = re.findall(r"(?m)^[^-#\s].*", text)[:20]
    keys = [found[1] if (found := re.match(r"(\w+):(?: |$)", line)) else "" for line in lines]
    if all(keys) and {"traffic", "trace"} & set(keys) and keys[0] in _SCENARIO_KEYS:
        raise _scenario()
    # A log's lines may all start with `INFO:`.
    is_mapping = len(set(keys)) == len(keys) > 0
    is_nested = re.search(r"(?m)^(?:---\n|- | +(?:- )?)[A-Za-z_][\w.]*:(?: |$)", text)
    if keys[:1] == ["apiVersion"] or (all(keys) and (is_mapping or is_nested)):
        raise unreadable(
            "this is YAML, and not a scenario; export it as JSON, with -o json for kubectl, "
            "--format=json for gcloud, or --output json for aws and az"
        )


def refuse_json_scenario(value: Any) -> None:
    is_like = isinstance(value, dict) and value.keys() <= _SCENARIO_KEYS
    if is_like and isinstance(value.get("traffic") or value.get("trace"), dict):
        raise _scenario()


def _scenario() -> Invalid:
    return unreadable(
        "this is a scenario, not a history of traffic; give it to `turboroom simulate` or "
        "`turboroom optimize` as a .yaml or .json file, or use the history that it was made from"
    )
