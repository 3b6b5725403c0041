"""What an operator should know about a node."""

from collections.abc import Iterator

from turboroom.core.sst.types import STEP_MHZ
from turboroom.pct.books import Lease
from turboroom.pct.config import FALLBACK_CLOS, Mode
from turboroom.pct.devices import Device
from turboroom.pct.faults import faults, faults_of, mild_limits
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node
from turboroom.pct.speed import why_slow
from turboroom.runtime.cpuset import MAX_CPUS, NO_CPUS, CpuSet
from turboroom.runtime.errors import show, suggestion


def about_node(node: Node, absent_reason: str | None) -> list[str]:
    found = []
    if node.mode is Mode.DISABLED:
        found.append(why_disabled(node, absent_reason))
    else:
        found += _about_allowed(node)
        found += _about_managed(node) if node.mode is Mode.MANAGED else _about_assoc_only(node)
        found += _overfull(node, node.allowed)
        found += [w for lease in node.books.leases.values() for w in _troubles_of(node, lease)]
        found += _about_bucket_scope(node)
    return [*found, *map(str, faults(node)), *_about_owed(node)]


def about_shutdown(node: Node) -> Iterator[str]:
    for fault in faults(node):
        yield f"the machine is back as it was found, with a fault: {fault}"
    yield from _about_owed(node)


def _about_owed(node: Node) -> Iterator[str]:
    if owed := node.books.owed.within(node.registers):
        yield f"a call that did not finish left {owed} to be put back"
    if owed := node.books.owed.without(node.registers):
        yield f"{owed} cannot be reached, and will be put back if the service runs when they can"


def why_disabled(node: Node, absent_reason: str | None) -> str:
    why = absent_reason or "no class with pctPriority or sstClosID is configured"
    if node.has_nothing_to_manage and not absent_reason:
        why = (
            "no punit has TF or BF, so managed mode would slow every core down for no HP core; "
            "the hardware is left alone"
        )
    return f"PCT is disabled: {why}"


def about_use(node: Node, absent_reason: str | None, name: str, cpus: CpuSet) -> Iterator[str]:
    if node.mode is Mode.DISABLED:
        yield why_disabled(node, absent_reason)
        return
    names = [cpu_class.name for cpu_class in node.books.config.classes]
    if name and name not in names:
        effect = f"went to CLOS {FALLBACK_CLOS}" if node.mode is Mode.MANAGED else "did not move"
        hint = suggestion(name, names[:20])
        yield f"there is no class {show(name)}, so the CPUs {effect}; {hint}"
    if missing := cpus - node.topology.cpus:
        yield f"CPUs {missing} are offline or do not exist"
    yield from _split_cores(node, cpus)
    if name in node.hp_classes:
        yield from _overfull(node, cpus & node.allowed)
    yield from map(str, faults_of(node, cpus & node.allowed))


def about_lease(node: Node, lease: Lease) -> Iterator[str]:
    request, given = lease.request, len(lease.cpus)
    if request.cpu_count not in (0, given):
        yield f"{request.cpu_count} CPUs were rounded up to {given}, to make whole cores"
    if request.near and (farther := _outside_numa_node(node, lease.cpus, request.near)):
        for_what = "" if request.cpu_count else " for the whole share of each of its GPUs"
        yield (
            f"CPUs {farther} are in the package of {request.near.address}, but its NUMA node, "
            f"{request.near.numa_node}, had no room{for_what}"
        )
    elif len({core[:2] for core in lease.cores}) > 1 and not request.span_packages:
        yield "the lease spans more than one punit"
    if request.class_name in node.hp_classes:
        yield from _overfull(node, lease.cpus)
    yield from _troubles_of(node, lease)
    yield from map(str, faults_of(node, lease.cpus))


def _outside_numa_node(node: Node, cpus: CpuSet, device: Device) -> CpuSet:
    beside = node.topology.neighbourhoods.get(device.numa_node)
    return (cpus & node.topology.cpus) - beside.numa if beside else NO_CPUS


def _troubles_of(node: Node, lease: Lease) -> Iterator[str]:
    online, name, id = lease.cpus & node.topology.cpus, lease.request.class_name, lease.request.id
    if offline := lease.cpus - online:
        yield f"CPUs {offline} of the lease {show(id)} are offline"
    if moved := online - node.clos_cpus[node.clos_of[name]]:
        yield f"CPUs {moved} of the lease {show(id)} were moved out of class {name}"
    if reserved := online & node.reserved:
        yield f"CPUs {reserved} of the lease {show(id)} are reserved, and will not be leased again"
    budgets = [b for b in node.budgets if b.punit.cpus & online and name in node.hp_classes]
    for why in dict.fromkeys(why_slow(node, budget, node.clos_of[name]) for budget in budgets):
        if why:
            yield f"the lease {show(id)} has no HP frequencies, since {why}"


def demoted_by_takeover(before: Node, after: Node) -> Iterator[str]:
    if after.mode is Mode.MANAGED and before.mode is not Mode.MANAGED:
        under_tf = CpuSet.union(p.cpus for p in before.topology.punits if before.tf_enabled(p))
        if demoted := (before.hardware_hp & under_tf) - after.hardware_hp:
            yield f"PCT was already on: managed mode demotes its HP CPUs, {demoted}, until Shutdown"


def _overfull(node: Node, touching: CpuSet) -> list[str]:
    return list(_overfull_punits(node, touching)) or list(_overfull_packages(node, touching))


def _overfull_punits(node: Node, touching: CpuSet) -> Iterator[str]:
    for budget in node.budgets:
        count = len(budget.punit.cpus & (node.hp_in_use | node.hardware_hp))
        if budget.eligible and count > budget.guaranteed and budget.punit.cpus & touching:
            yield (
                f"{budget.punit.id} has {count} HP CPUs, but only {budget.guaranteed} are "
                "guaranteed the top frequency"
            )


def _overfull_packages(node: Node, touching: CpuSet) -> Iterator[str]:
    """One punit can keep to its share while another uses up the bucket of both."""
    if node.buckets_per_punit:
        return
    punits = [punit for punit in node.topology.punits if punit.cpus & touching & node.fast_cpus]
    for package, size in {punit.id.package: punit.smallest_bucket for punit in punits}.items():
        cores = [core for core in node.hardware_hp_cores if core.package == package]
        if len(cores) > size:
            yield (
                f"package {package} has {len(cores)} HP cores, but only {size} are guaranteed the "
                "top frequency"
            )


def _about_bucket_scope(node: Node) -> Iterator[str]:
    if not node.books.config.buckets_per_punit:
        return
    if why := node.topology.why_buckets_span_punits:
        yield f"bucketScope is ignored: a bucket counts for the package, since {why}"
    elif len(node.topology.compute_punits) > len(node.topology.packages):
        yield (
            "real Xeons count a bucket for the package, so with bucketScope: punit expect HP cores "
            "to miss the top frequency"
        )


def _split_cores(node: Node, among: CpuSet) -> Iterator[str]:
    """CPUs outside `allowed` go unmentioned, but a split core would come as a surprise."""
    if split := (among & node.books.config.allowed & node.topology.cpus) - node.allowed:
        siblings = (
            CpuSet.union(node.books.threads_of[core] for core in node.topology.cores_of(split))
            - split
        )
        yield f"CPUs {split} are not used: allowed lacks their cores' other threads, {siblings}"


def _about_allowed(node: Node) -> Iterator[str]:
    if not node.allowed:
        yield "allowed holds no whole core, so there is nothing to hand out"
    config = node.books.config
    for key, named in (("allowed", config.allowed), ("reserved", config.reserved)):
        # A set that runs to the last possible CPU stands for "all but".
        if (missing := named - node.topology.cpus) and MAX_CPUS - 1 not in named:
            yield f"{key} names CPUs {missing}, which are offline or do not exist"
    yield from _split_cores(node, node.topology.cpus)


def _about_managed(node: Node) -> Iterator[str]:
    under_tf = CpuSet.union(punit.cpus for punit in node.topology.punits if punit.has_tf)
    if outside := (node.hardware_hp & under_tf) - node.allowed:
        yield (
            f"CPUs {outside} are outside allowed but high-priority, so they use up HP cores; "
            "set demoteOutsideAllowed to move them too"
        )
    if why := _why_no_core_gains(node):
        yield f"managed mode makes no core faster, and only slows cores down, since {why}"
    for budget in node.budgets:
        if not budget.eligible:
            yield f"{budget.punit.id} has neither TF nor BF, so it has no HP cores"
    for cpu_class in node.books.config.classes:
        for khz in dict.fromkeys((cpu_class.min_freq, cpu_class.max_freq)):
            if cpu_class.managed and isinstance(khz, int) and khz % (STEP_MHZ * 1000):
                yield f"class {cpu_class.name}: {khz / 1000:g} MHz is rounded down to a step of 100"


def _why_no_core_gains(node: Node) -> str | None:
    with_tf = [budget for budget in node.budgets if budget.punit.has_tf]
    if not node.hp_classes:
        return "no class has pctPriority: high"
    if not with_tf:
        return "no punit has TF"
    if not any(budget.guaranteed and budget.leasable for budget in with_tf):
        return "the cores that could be HP are all reserved or not allowed"
    return None


def _about_assoc_only(node: Node) -> Iterator[str]:
    for name in sorted(node.hp_classes):
        if (clos := node.clos_of[name]) not in HARDWARE_HP_CLOSES:
            yield (
                f"class {name} counts as HP, since CLOS {clos} has the highest maximum, but the "
                "hardware gives HP frequencies to CLOS 0 and 1 only"
            )
    for punit in node.topology.compute_punits:
        if not node.tf_enabled(punit):
            yield f"TF is off on {punit.id}, so it has no HP cores"
        elif not node.registers.core_power[punit.id].enabled:
            yield f"CP is off on {punit.id}, so a core's CLOS has no effect there"
        elif other := node.punit_without_cp(punit.id.package):
            yield f"CP is off on {other}, so a core's CLOS has no effect on {punit.id} either"
    yield from mild_limits(node)
