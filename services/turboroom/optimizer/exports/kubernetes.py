"""What the exports of Kubernetes objects share: names, metadata and YAML."""

import abc
import re
from collections.abc import Iterator
from typing import Any

import yaml

from turboroom.optimizer.domain.cluster import Dispatch
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.exports.interface import Advice, Export
from turboroom.runtime.errors import bad_field, bad_value

LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"{LABEL}(?:\.{LABEL})*"
_MANAGED = {"app.kubernetes.io/managed-by": "turboroom"}

Object = dict[str, Any]


class KubernetesExport(Export):
    dispatch = Dispatch.FIRST_READY

    @abc.abstractmethod
    def objects(self, advice: Advice) -> list[Object]: ...

    def requests_pct_cores(self) -> bool:
        """Whether its pods are known to."""
        return False

    def write(self, advice: Advice) -> str:
        if self.why_no_standby and (count := advice.buffers.standby):
            problem = f"{self.why_no_standby}, but it has {count:,} standby pods"
            raise bad_field("plan", f"{problem}; plan with max_standby 0")
        return yaml.dump_all(self.objects(advice), Dumper=_Dumper, sort_keys=False)

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if advice.cluster.dispatch is not self.dispatch:
            message = "the plan is for tiered dispatch, but first-ready is nearer to the scheduler"
            yield Notice("PLANNED_FOR_OTHER_DISPATCH", message)
        if advice.needs_pct_cores and not self.requests_pct_cores():
            message = "the buffer's pods must request the PCT cores too, or they reserve none"
            yield Notice("PCT_CORES_NOT_REQUESTED", message)


class _Dumper(yaml.SafeDumper):
    """Kubernetes reads more as a number or a boolean than PyYAML does, such as 1e3 and y."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_safe = data[:1].isalpha() and data.lower() not in ("y", "n")
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_safe else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def metadata(name: str, namespace: str, parent: str) -> Object:
    place = (
        {"namespace": checked_name(namespace, f"{parent}.namespace", LABEL, 63)}
        if namespace
        else {}
    )
    return {"name": name, **place, "labels": dict(_MANAGED)}


def checked_name(name: str, path: str, pattern: str, longest: int) -> str:
    if len(name) > longest or not re.fullmatch(pattern, name):
        marks = "dashes" if pattern == LABEL else "dashes and dots"
        accepted = f"1 to {longest} lower-case letters, digits, and {marks} between them"
        raise bad_value(path, name, accepted)
    return name
