"""Which mode fits a machine as it is set up, and the node file for it."""

import json
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from google.protobuf.json_format import ParseDict

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.core.sst.types import CLOS_COUNT
from turboroom.pct.faults import clos_faults
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node
from turboroom.pct.speed import why_slow

_PUBLISHED = {"publishExtendedResource": True}
_MANAGED_CLASSES = (
    {"name": "hp", "pctPriority": "high", "pctMinFreq": "base", "pctMaxFreq": "turbo"} | _PUBLISHED,
    {"name": "lp", "pctPriority": "low", "pctMinFreq": "min", "pctMaxFreq": "base"},
)


class Fit(NamedTuple):
    reason: str
    classes: Sequence[Mapping[str, object]]

    @property
    def request(self) -> pb.ConfigureRequest:
        return ParseDict({"classes": self.classes}, pb.ConfigureRequest())

    @property
    def node_file(self) -> str:
        # None of these values needs quotes in YAML.
        lines = [f"  - {json.dumps(each)}".replace('"', "") for each in self.classes]
        return "\n".join(["version: 1", "cpuClasses:", *lines])


def fitting_mode(node: Node) -> Fit:
    def fullest(closes: list[int]) -> int:
        return max(closes, key=lambda clos: len(node.clos_cpus[clos]))

    hp = fullest([*HARDWARE_HP_CLOSES])
    if flaw := _flaw_of_set_up(node, hp):
        return Fit(f"Managed mode fits, since {flaw}.", _MANAGED_CLASSES)
    lp = fullest([clos for clos in range(CLOS_COUNT) if clos not in HARDWARE_HP_CLOSES])
    classes = [{"name": "hp", "sstClosID": hp} | _PUBLISHED]
    # A class on a CLOS with a higher limit would be taken for the HP one.
    if node.limits(lp).max_mhz <= node.limits(hp).max_mhz:
        classes.append({"name": "lp", "sstClosID": lp})
    reason = (
        "PCT is set up already. Unless Turboroom did that, association-only mode fits, since it "
        "keeps the set-up."
    )
    return Fit(reason, classes)


def _flaw_of_set_up(node: Node, hp_clos: int) -> str | None:
    budgets = [budget for budget in node.budgets if budget.punit.has_tf]
    if not any(node.tf_enabled(budget.punit) for budget in budgets):
        return "PCT is off"
    for budget in budgets:
        if (count := len(budget.punit.cpus & node.hardware_hp)) > budget.guaranteed:
            return f"{budget.punit.id} has {count} HP CPUs, too many for the top frequency"
        if why := why_slow(node, budget, hp_clos):
            return f"PCT has no effect on {budget.punit.id}: {why}"
    if any(clos_faults(node)):
        return "it replaces the limits that hold CPUs back"
    return None if node.fast_cpus else "no CPU is HP"
