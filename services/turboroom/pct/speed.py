"""How fast cores can run. The registers tell, since idle cores read low."""

import math

from turboroom.pct.node import HARDWARE_HP_CLOSES, Node, PunitBudget
from turboroom.pct.topology import Punit


def why_slow(node: Node, budget: PunitBudget, clos: int) -> str | None:
    """Why the members of the CLOS get no HP frequency on this punit, or None if they do."""
    punit = budget.punit
    if not (node.tf_enabled(punit) if punit.has_tf else budget.eligible):
        return "TF is off"
    if without := node.punit_without_cp(punit.id.package):
        return f"CP is off on {without}"
    if clos not in HARDWARE_HP_CLOSES:
        return f"CLOS {clos} has low priority"
    if not punit.has_tf:
        return None
    if node.registers.limits[punit.id, clos].max_mhz <= node.topology.frequencies.base_mhz:
        return f"CLOS {clos} is capped at base or below"
    if len(punit.cpus & node.hardware_hp) > max(budget.maximum, budget.guaranteed):
        return f"{punit.id} has more HP cores than the last TF bucket allows"
    return None


def top_mhz(punit: Punit) -> int:
    return max(bucket.mhz for bucket in punit.features.tf_buckets)


def busy_mhz(node: Node, budget: PunitBudget, clos: int) -> int:
    """What the members of the CLOS get on this punit while every core is busy. 0: unknown."""
    punit, machine = budget.punit, node.topology.frequencies
    max_mhz = node.registers.limits[punit.id, clos].max_mhz
    if max_mhz < machine.min_mhz:
        return machine.min_mhz
    if node.punit_without_cp(punit.id.package):
        return punit.features.all_core_mhz
    if not node.tf_enabled(punit):
        return min(punit.features.all_core_mhz, max_mhz)
    if clos in HARDWARE_HP_CLOSES:
        return min(_bucket_mhz(node, budget), max_mhz)
    return min(punit.features.lp_clip_mhz or machine.base_mhz, max_mhz)


def _bucket_mhz(node: Node, budget: PunitBudget) -> int:
    punit, topology = budget.punit, node.topology
    own = sum(core[:2] == punit.id for core in node.hardware_hp_cores)
    in_package = sum(core.package == punit.id.package for core in node.hardware_hp_cores)
    sharers = len(topology.bucket_sharers(punit))
    for bucket in sorted(punit.features.tf_buckets):
        most = max(math.ceil(bucket.cores / sharers), budget.guaranteed // punit.threads_per_core)
        if own * sharers <= bucket.cores or (own <= most and in_package <= bucket.cores):
            return bucket.mhz
    return punit.features.all_core_mhz
