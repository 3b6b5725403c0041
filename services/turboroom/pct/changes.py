"""What each call would change, in the books and in the registers. Nothing here has an effect."""

from dataclasses import dataclass, replace

from turboroom.core.sst_types import NO_LIMIT_MHZ, CorePower, Limits
from turboroom.pct.config import FALLBACK_CLOS, HP_CLOS, Config, CpuClass, Mode
from turboroom.pct.frequency import to_register_mhz
from turboroom.pct.node import Books, Node
from turboroom.pct.settings import Settings
from turboroom.runtime.cpuset import NO_CPUS, CpuSet


@dataclass(frozen=True)
class Change:
    books: Books
    writes: Settings


def configure(node: Node, config: Config) -> Change:
    names = {cpu_class.name for cpu_class in config.classes}
    after = replace(node, books=replace(node.books, config=config))
    members = {
        name: kept
        for name, cpus in node.books.members.items()
        if name in names and after.mode is not Mode.DISABLED and (kept := cpus & after.allowed)
    }
    lets_go = after.mode is Mode.DISABLED or (node.mode is Mode.MANAGED and after.mode != node.mode)
    restored = node.books.original if lets_go else Settings()
    books = Books(config, members, node.books.original.without(restored))
    after = Node(node.topology, node.registers | restored.within(node.registers), books)
    wanted = claims(after)
    return Change(
        _noting_originals(books, after.registers.within(wanted)),
        (after.registers | wanted).differing_from(node.registers),
    )


def shutdown(node: Node) -> Change:
    return configure(node, Config())


def use_class(node: Node, class_name: str, cpus: CpuSet) -> Change:
    if node.mode is Mode.DISABLED:
        return Change(node.books, Settings())
    cpus = node.topology.with_siblings(cpus) & node.allowed
    members = {name: held - cpus for name, held in node.books.members.items()}
    if any(cpu_class.name == class_name for cpu_class in node.books.config.classes):
        members[class_name] = members.get(class_name, NO_CPUS) | cpus
    books = replace(node.books, members={name: held for name, held in members.items() if held})
    clos = node.clos_of.get(class_name, FALLBACK_CLOS if node.mode is Mode.MANAGED else None)
    if clos is None:
        return Change(books, Settings())
    writes = Settings(clos=dict.fromkeys(node.topology.cores_of(cpus), clos))
    return Change(_noting_originals(books, node.registers.within(writes)), writes)


def claims(node: Node) -> Settings:
    """What the books say that the registers must hold. The others are not ours."""
    topology = node.topology
    associations = {
        core: node.clos_of[name]
        for name, cpus in node.books.members.items()
        if name in node.clos_of
        for core in topology.cores_of(cpus)
    }
    if node.mode is not Mode.MANAGED:
        return Settings(clos=associations)

    ours = topology.cpus if node.books.config.demote_outside_allowed else node.allowed
    # CP and the limits take effect only if the IO dies have them too.
    punits = list(node.registers.core_power)
    return Settings(
        core_power=dict.fromkeys(punits, CorePower(enabled=True, ordered=True)),
        turbo={punit.id: True for punit in topology.punits if punit.has_tf},
        limits={
            (punit, clos): _limits(node, clos, node.registers.limits[punit, clos].weight)
            for punit in punits
            for clos in (HP_CLOS, FALLBACK_CLOS)
        },
        clos=dict.fromkeys(topology.cores_of(ours), FALLBACK_CLOS) | associations,
    )


def _limits(node: Node, clos: int, weight: int) -> Limits:
    classes, machine = node.books.config.classes, node.topology.frequencies
    cpu_class = next((each for each in classes if each.clos == clos), CpuClass(""))
    return Limits(
        min_mhz=to_register_mhz(cpu_class.min_freq, machine, unset=0),
        max_mhz=to_register_mhz(cpu_class.max_freq, machine, unset=NO_LIMIT_MHZ),
        weight=weight,
    )


def _noting_originals(books: Books, found: Settings) -> Books:
    return replace(books, original=found | books.original)
