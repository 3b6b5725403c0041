"""Which cores are on offer to Kubernetes, and which of them a container should get."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from turboroom.core.sst.types import CoreId
from turboroom.kubelet.grants import pod_leases
from turboroom.pct import offers, placement
from turboroom.pct.node import Node
from turboroom.runtime.cpuset import CpuSet

Pools = dict[str, list[CoreId]]


def pools(node: Node, class_names: Iterable[str]) -> Pools:
    """For each class, what pods hold and what they could all lease on top of that.

    So a pool does not change as pods come and go. Classes of one kind share a punit evenly.
    """
    names = [name for name in class_names if name in node.clos_of]
    held: Pools = {name: [] for name in names}
    for lease in pod_leases(node).values():
        held.get(lease.request.class_name, []).extend(lease.cores)
    found: Pools = {}
    trial = node
    for is_hp in (True, False):
        kind = [name for name in names if (name in node.hp_classes) == is_hp]
        for index, name in enumerate(kind):
            free = _share(trial, kind[index:], held)
            trial = offers.as_if_leased(trial, name, free)
            found[name] = sorted(core for core in held[name] + free if core in node.topology.cores)
    return found


def _share(node: Node, sharers: Sequence[str], held: Pools) -> list[CoreId]:
    """The free cores that fall to the first of the sharers."""
    name, topology = sharers[0], node.topology
    share: list[CoreId] = []
    for offer in offers.offers(node, name):
        punit, free = offer.budget.punit, offer.cores
        # Other containers need CPUs too: a core in each punit, or for HP's sake, on the node.
        beside = topology.cpus if name in node.hp_classes else punit.cpus
        if not beside - node.leased - topology.cpus_of(share + free):
            free = sorted(free)[1:]
        counts = [sum(core in punit.cores for core in held[each]) for each in sharers]
        quota = -(-(len(free) + sum(counts)) // len(sharers))
        share += free[: max(0, quota - counts[0])]
    return share


def preferred(
    node: Node, name: str, available: Collection[CoreId], given: Collection[CoreId], size: int
) -> list[CoreId]:
    """`size` cores with those that are `given`. `node` has no leases of pods.

    A container that wants more than half of a package's cores is taken to have GPUs on every
    socket. Where the kubelet knows better, only the cores near its devices are `available`.
    """
    on_offer = Counter(core.package for core in pools(node, [name]).get(name, ()))
    if 2 * size <= max(on_offer.values(), default=0):
        return _together(node, name, available, given, size)
    chosen: list[CoreId] = []
    for package, count in sorted(_even_counts(available, given, size).items()):
        its_available = [core for core in available if core.package == package]
        its_given = [core for core in given if core.package == package]
        chosen += _together(node, name, its_available, its_given, count)
    return chosen[:size]


def _even_counts(
    available: Collection[CoreId], given: Collection[CoreId], size: int
) -> Counter[int]:
    """By package. An odd core goes where the most are available."""
    room = Counter(core.package for core in {*available, *given})
    counts = Counter(core.package for core in given)
    for _ in range(min(size, room.total()) - len(given)):
        unfilled = [package for package in sorted(room) if counts[package] < room[package]]
        counts[min(unfilled, key=lambda package: (counts[package], -room[package]))] += 1
    return counts


def _together(
    node: Node, name: str, available: Collection[CoreId], given: Collection[CoreId], size: int
) -> list[CoreId]:
    """In as few punits as may be, and by the allocator's hints."""
    topology = node.topology
    free = topology.cpus_of(core for core in available if core not in given)
    own = topology.cpus_of(given)
    threads = max((punit.threads_per_core for punit in topology.punits), default=1)
    count = (size - len(given)) * threads
    hints = placement.hints(node, name, own, free, count)
    punits = [punit.cpus for punit in topology.compute_punits]
    packages = list(topology.packages.values())
    # Each wish narrows the choice, unless that would leave too few.
    wishes = [
        [area for area in punits + packages if own and own <= area],
        *hints.prefer.values(),
        *([free - cpus for cpus in avoided] for avoided in hints.avoid.values()),
        punits + packages,
    ]
    for candidates in wishes:
        free = next((free & each for each in candidates if len(free & each) >= count), free)
    # Where it must span punits, the fullest first make the fewest.
    parts = sorted((free & cpus for cpus in punits), key=len, reverse=True)
    chosen = [*given, *(core for part in parts for core in topology.cores_of(part)), *available]
    return list(dict.fromkeys(chosen))[:size]


def numa_node_of(node: Node, core: CoreId) -> int:
    cpus: CpuSet = node.topology.cores[core]
    return next((id for id, members in node.topology.numa_nodes.items() if members & cpus), 0)
