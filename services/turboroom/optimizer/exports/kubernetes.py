"""What the exports of Kubernetes objects share: names, metadata and YAML."""

import abc
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import yaml

from turboroom.optimizer.domain.cluster import Dispatch
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.scenario import in_whole_nodes
from turboroom.optimizer.exports.interface import Advice, Export
from turboroom.runtime.errors import bad_field, bad_value

LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
SUBDOMAIN = rf"{LABEL}(?:\.{LABEL})*"
_MANAGED = {"app.kubernetes.io/managed-by": "turboroom"}

Object = dict[str, Any]


@dataclass(frozen=True)
class KubernetesExport(Export):
    dedicated_nodes: bool = False

    dispatch = Dispatch.FIRST_READY
    rounds_to_whole_nodes = True

    @abc.abstractmethod
    def objects(self, advice: Advice) -> list[Object]: ...

    def replicas(self, advice: Advice) -> int:
        """A plan counts on the rest of its last node, which any other pod could take."""
        if self.dedicated_nodes:
            return advice.buffers.active
        return in_whole_nodes(advice.buffers, advice.cluster).active

    def requests_pct_cores(self) -> bool:
        """Whether its pods are known to."""
        return False

    def write(self, advice: Advice) -> str:
        if self.why_no_standby and (count := advice.buffers.standby):
            problem = f"{self.why_no_standby}, but it has {count:,} standby pods"
            raise bad_field("plan", f"{problem}; plan with max_standby 0")
        # The file outlives the warnings that were printed beside it.
        mark = "# In doubt: the plan's own history contradicts it.\n" if advice.is_in_doubt else ""
        return mark + yaml.dump_all(self.objects(advice), Dumper=_Dumper, sort_keys=False)

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if advice.is_in_doubt:
            message = "the plan's own history contradicts it; settle that before you apply these"
            yield Notice("PLAN_IN_DOUBT", message)
        if advice.cluster.dispatch is not self.dispatch:
            message = "the plan is for tiered dispatch, but first-ready is nearer to the scheduler"
            yield Notice("PLANNED_FOR_OTHER_DISPATCH", message)
        if advice.needs_pct_cores and not self.requests_pct_cores():
            message = "the buffer's pods must request the PCT cores too, or they reserve none"
            yield Notice("PCT_CORES_NOT_REQUESTED", message)
        yield from self._rounding_notices(advice)
        if advice.holdout_is_met is not None:
            result = "holds" if advice.holdout_is_met else "misses its targets"
            message = (
                f"the plan is for the earlier traffic alone, and {result} on the rest; export one "
                "that was made without a holdout"
            )
            yield Notice("PLANNED_ON_A_PART", message)
        if not (rules := advice.cluster.autoscaler):
            yield Notice(
                "OLDER_MODEL",
                "this plan's model leaves out how the real scheduler and autoscaler work, so a "
                "cluster may cost more and miss the targets; plan with cluster.autoscaler",
                fields=("cluster.autoscaler",),
            )
        elif rules.buffer_kind is not self.buffer_kind:
            yield Notice(
                "PLANNED_FOR_OTHER_KIND",
                f"the plan is for cluster.buffer_kind {rules.buffer_kind.value}, which behaves "
                "differently from these objects",
                fields=("cluster.buffer_kind",),
            )

    def _rounding_notices(self, advice: Advice) -> Iterator[Notice]:
        planned, replicas = advice.buffers.active, self.replicas(advice)
        if replicas == planned:
            return
        figures = {"planned_pods": planned, "exported_pods": replicas}
        message = (
            f"the plan's {planned:,} active pods count on whole nodes, so {replicas:,} are "
            "exported; if no other pods can use the nodes, say so with dedicated_nodes"
        )
        yield Notice(
            "ROUNDED_TO_WHOLE_NODES", message, figures, ("dedicated_nodes",), Severity.INFO
        )
        if advice.misses_in_whole_nodes:
            message = f"with {replicas:,} active pods the simulation misses the targets"
            yield Notice("MISSED_IN_WHOLE_NODES", message, figures)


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
