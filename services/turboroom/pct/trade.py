"""What a change of configuration gives to some cores, and takes from the others."""

from collections import Counter
from typing import NamedTuple

from turboroom.core.sst.types import CoreId
from turboroom.pct import offers
from turboroom.pct.config import Mode
from turboroom.pct.node import Node
from turboroom.pct.speed import busy_mhz


class SpeedChange(NamedTuple):
    core_count: int
    before_mhz: int
    after_mhz: int


def trade(before: Node, after: Node) -> list[SpeedChange]:
    """The greatest gain first. Empty unless `after` is managed, and the speeds are known."""
    if after.mode is not Mode.MANAGED:
        return []
    old, new = _speeds(before), _speeds(after)
    if 0 in (*old.values(), *new.values()):
        return []
    counts = Counter((old[core], new[core]) for core in new)
    changes = [SpeedChange(count, *speeds) for speeds, count in counts.items()]
    return sorted(changes, key=lambda each: (each.before_mhz - each.after_mhz, -each.after_mhz))


def _speeds(node: Node) -> dict[CoreId, int]:
    """Managed mode makes a core HP only for a lease, so there all are taken to be leased."""
    if node.mode is Mode.MANAGED and (name := min(node.hp_classes, default=None)):
        free = [core for offer in offers.offers(node, name) for core in offer.cores]
        node = offers.as_if_leased(node, name, free)
    speeds: dict[CoreId, int] = {}
    for budget in node.budgets:
        closes = {core: node.registers.clos[core] for core in budget.punit.cores}
        by_clos = {clos: busy_mhz(node, budget, clos) for clos in set(closes.values())}
        speeds |= {core: by_clos[clos] for core, clos in closes.items()}
    return speeds
