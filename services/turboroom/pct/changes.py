"""What each call would change, in the books and in the registers. Nothing here has an effect."""

from dataclasses import dataclass, replace

from turboroom.core.sst.types import NO_LIMIT_MHZ, CorePower, Limits
from turboroom.pct.books import Books, Lease
from turboroom.pct.config import FALLBACK_CLOS, HP_CLOS, Config, CpuClass, Mode
from turboroom.pct.frequency import to_register_mhz
from turboroom.pct.node import Node
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import WrongState, show


@dataclass(frozen=True)
class Change:
    books: Books
    writes: Settings

    def applied_to(self, node: Node) -> Node:
        return replace(node, registers=node.registers | self.writes, books=self.books)


def configure(node: Node, config: Config) -> Change:
    books, after = node.books, replace(node, books=replace(node.books, config=config))
    if config != books.config:
        _check_no_lease_is_stranded(node, after)
    is_disabled = config.mode is Mode.DISABLED or after.has_nothing_to_manage
    names = set() if is_disabled else {each.name for each in config.classes}
    class_of = {
        core: name
        for core, name in books.class_of.items()
        if name in names and (core in after.allowed_cores or not books.threads_of.get(core))
    }
    was_managed = books.config.mode is Mode.MANAGED
    lets_go = is_disabled or (was_managed and config.mode is not Mode.MANAGED)
    restored = books.original if lets_go else Settings()
    books = replace(
        books,
        config=config,
        class_of=class_of,
        original=books.original.without(restored),
        owed=books.owed | restored.without(node.registers),
    )
    after = replace(node, registers=node.registers | restored.within(node.registers), books=books)
    wanted = claims(after)
    return Change(
        noting_originals(books, after.registers.within(wanted)),
        (after.registers | wanted).differing_from(node.registers),
    )


def _check_no_lease_is_stranded(node: Node, after: Node) -> None:
    for lease_id, lease in node.books.leases.items():
        if problem := _how_stranded(node, after, lease):
            raise WrongState(
                "LEASE_IN_THE_WAY",
                f"the lease {show(lease_id)} would be stranded, since {problem}; release it first",
                lease=lease_id,
            )


def _how_stranded(node: Node, after: Node, lease: Lease) -> str | None:
    name, old, new = lease.request.class_name, node.books.config, after.books.config
    if name not in new.clos_of:
        return f"its class {name} would be gone"
    if new.mode is not old.mode:
        return "the mode would change"
    is_hp = name in node.hp_classes
    if new.clos_of[name] != old.clos_of[name] or (name in after.hp_classes) != is_hp:
        return f"the CLOS or the priority of its class {name} would change"
    cpus = lease.cpus | CpuSet.union(
        node.books.threads_of.get(core, NO_CPUS) for core in lease.cores
    )
    if new.allowed != old.allowed and new.allowed and not cpus <= new.allowed:
        return f"its CPUs {cpus - new.allowed} would not be allowed"
    for was, budget in zip(node.budgets, after.budgets, strict=True):
        promised = len(budget.punit.cpus & after.leased & after.hp_in_use)
        if is_hp and cpus & budget.punit.cpus and budget.guaranteed < min(promised, was.guaranteed):
            return f"{budget.punit.id} would guarantee only {budget.guaranteed} HP CPUs"
    return None


def shutdown(node: Node, force: bool) -> Change:
    if node.books.leases and not force:
        ids = ", ".join(sorted(node.books.leases))
        raise WrongState(
            "LEASE_IN_THE_WAY", f"there are leases, {show(ids)}; release them, or force"
        )
    return configure(replace(node, books=replace(node.books, leases={})), Config())


def use_class(node: Node, class_name: str, cpus: CpuSet) -> Change:
    if node.mode is Mode.DISABLED:
        return Change(node.books, Settings())
    cores = node.topology.cores_of(cpus & node.allowed)
    if lease := next((node.lease_of[core] for core in cores if core in node.lease_of), None):
        message = f"CPUs {lease.cpus} belong to the lease {show(lease.request.id)}"
        raise WrongState("LEASE_IN_THE_WAY", message, lease=lease.request.id)
    given = dict.fromkeys(cores, class_name)
    names = {cpu_class.name for cpu_class in node.books.config.classes}
    class_of = {c: name for c, name in {**node.books.class_of, **given}.items() if name in names}
    books = replace(node.books, class_of=class_of)
    clos = node.clos_of.get(class_name, FALLBACK_CLOS if node.mode is Mode.MANAGED else None)
    if clos is None:
        return Change(books, Settings())
    writes = Settings(clos=dict.fromkeys(cores, clos))
    return Change(noting_originals(books, node.registers.within(writes)), writes)


def claims(node: Node) -> Settings:
    """What the books say that the registers must hold. The others are not ours."""
    associations = {
        core: node.clos_of[name]
        for core, name in node.class_of.items()
        if name in node.clos_of and core in node.registers.clos
        if core not in node.lease_of or core in node.lease_of[core].previous
    }
    if node.mode is not Mode.MANAGED:
        return Settings(clos=associations)

    demote_all = node.books.config.demote_outside_allowed
    ours = [core for core in node.registers.clos if demote_all or core in node.allowed_cores]
    # CP and the limits take effect only if the IO dies have them too.
    punits = list(node.registers.core_power)
    return Settings(
        core_power=dict.fromkeys(punits, CorePower(enabled=True, ordered=True)),
        turbo=dict.fromkeys(node.topology.tf_switches, True),
        limits={
            (punit, clos): _limits(node, clos, node.registers.limits[punit, clos].weight)
            for punit in punits
            for clos in (HP_CLOS, FALLBACK_CLOS)
        },
        clos=dict.fromkeys(ours, FALLBACK_CLOS) | associations,
    )


def _limits(node: Node, clos: int, weight: int) -> Limits:
    classes, machine = node.books.config.classes, node.topology.frequencies
    cpu_class = next((each for each in classes if each.clos == clos), CpuClass(""))
    return Limits(
        min_mhz=to_register_mhz(cpu_class.min_freq, machine, unset=0),
        max_mhz=to_register_mhz(cpu_class.max_freq, machine, unset=NO_LIMIT_MHZ),
        weight=weight,
    )


def noting_originals(books: Books, found: Settings) -> Books:
    return replace(books, original=found | books.original)
