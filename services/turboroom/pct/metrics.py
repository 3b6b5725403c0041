"""Gauges of a node's HP CPUs and leases. They show the last check, and never touch the device."""

from collections import Counter
from collections.abc import Callable, Iterable

from opentelemetry import metrics
from opentelemetry.metrics import Observation

from turboroom.pct import offers
from turboroom.pct.allocator import Allocator
from turboroom.pct.faults import Cause, faults
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node, PunitBudget
from turboroom.pct.speed import why_slow
from turboroom.runtime.cpuset import CpuSet

_meter = metrics.get_meter(__name__)


def publish_gauges(allocator: Allocator) -> None:
    def gauge(
        name: str, unit: str, description: str, observe: Callable[[Node], Iterable[Observation]]
    ) -> None:
        _meter.create_observable_gauge(
            name, [lambda _: observe(allocator.node)], unit=unit, description=description
        )

    gauge(
        "turboroom.pct.hp_cpus.in_use",
        "{cpu}",
        "CPUs that were given to an HP class",
        lambda node: _by_punit(node, lambda budget: len(budget.punit.cpus & node.hp_in_use)),
    )
    gauge(
        "turboroom.pct.hp_cpus.guaranteed",
        "{cpu}",
        "CPUs that can have the top frequency at once",
        lambda node: _by_punit(node, lambda budget: budget.guaranteed if budget.eligible else 0),
    )
    gauge(
        "turboroom.pct.hp_cpus.capacity",
        "{cpu}",
        "CPUs with an HP frequency that leases could have if all were released",
        lambda node: [Observation(n, {"package": id}) for id, n in hp_capacity(node).items()],
    )
    gauge(
        "turboroom.pct.leases",
        "{lease}",
        "Leases of each PCT class",
        lambda node: [Observation(n, {"class": name}) for name, n in _lease_counts(node).items()],
    )
    gauge(
        "turboroom.pct.leases.without_hp_frequency",
        "{lease}",
        "Leases of an HP class with a CPU that cannot run at an HP frequency",
        lambda node: [Observation(len(leases_without_hp_frequency(node)))],
    )
    gauge(
        "turboroom.pct.cpus.held_back",
        "{cpu}",
        "CPUs that a setting of the machine keeps from their speed",
        lambda node: [Observation(n, {"cause": c.value}) for c, n in held_back(node).items()],
    )
    gauge(
        "turboroom.pct.mode",
        "",
        "1 for the mode that the node is in",
        lambda node: [Observation(1, {"mode": node.mode.value})],
    )


def hp_capacity(node: Node) -> dict[int, int]:
    """For each package that is meant to have HP cores.

    The books remember the packages, so a device that has gone gives zeros, and a machine that
    never had one gives nothing.
    """
    if not _hp_classes(node):
        return {}
    found = dict.fromkeys(sorted({core.package for core in node.leasable_cores}), 0)
    if name := min(node.hp_classes, default=None):
        for offer in offers.offers(node, name):
            punit = offer.budget.punit
            if punit.id.package in found and not why_slow(node, offer.budget, node.clos_of[name]):
                cores = offers.core_count_if_empty(node, name, offer)
                found[punit.id.package] += cores * punit.threads_per_core
    return found


def leases_without_hp_frequency(node: Node) -> list[str]:
    hp_classes = _hp_classes(node)
    fast = CpuSet.union(
        budget.punit.cpus & node.clos_cpus[clos]
        for budget in node.budgets
        for clos in HARDWARE_HP_CLOSES
        if not why_slow(node, budget, clos)
    )
    fast -= CpuSet.union(fault.cpus for fault in faults(node))
    return [
        id
        for id, lease in node.books.leases.items()
        if lease.request.class_name in hp_classes and not lease.cpus <= fast
    ]


def held_back(node: Node) -> dict[Cause, int]:
    found = faults(node)
    return {cause: sum(len(each.cpus) for each in found if each.cause is cause) for cause in Cause}


def _hp_classes(node: Node) -> frozenset[str]:
    """Without the device no class is in effect, but the configuration still tells."""
    configured = node.books.config.clos_of.items()
    return node.hp_classes or frozenset(n for n, clos in configured if clos in HARDWARE_HP_CLOSES)


def _by_punit(node: Node, count: Callable[[PunitBudget], int]) -> list[Observation]:
    return [Observation(count(budget), budget.punit.id._asdict()) for budget in node.budgets]


def _lease_counts(node: Node) -> dict[str, int]:
    counts = Counter(lease.request.class_name for lease in node.books.leases.values())
    return {name: counts[name] for name in node.books.config.clos_of}
