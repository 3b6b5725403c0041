"""What to do when the hardware is not as the books say. Nothing here has an effect."""

from dataclasses import replace

from turboroom.pct.books import Books
from turboroom.pct.changes import Change, claims, noting_originals
from turboroom.pct.node import Node
from turboroom.pct.settings import Settings
from turboroom.pct.topology import Topology


def pay_owed(node: Node) -> Change:
    owed = node.books.owed
    writes = owed.within(node.registers).differing_from(node.registers)
    return Change(replace(node.books, owed=owed.without(node.registers)), writes)


def enforce(node: Node) -> Change:
    wanted = claims(node)
    books = noting_originals(node.books, node.registers.within(wanted))
    return Change(books, wanted.differing_from(node.registers))


def noting_threads(books: Books, topology: Topology) -> Books:
    known = books.threads_of
    online = {core: cpus | known.get(core, cpus) for core, cpus in topology.all_cores.items()}
    return replace(books, threads_of={**known, **online})


def follow(node: Node, before: Settings) -> Books:
    """Association-only mode: a core that the operator moved is no longer ours to put back."""
    # A core whose package was offline until now may only have missed a Configure.
    books, now = node.books, Settings(clos=node.registers.clos).within(before)
    expected = Settings(clos=before.clos).within(books.original) | claims(node)
    moved = expected.within(now).differing_from(now).without(books.owed)
    if not moved:
        return books
    return replace(
        books,
        class_of={core: name for core, name in books.class_of.items() if core not in moved.clos},
        leases={
            id: replace(lease, previous=Settings(clos=lease.previous).without(moved).clos)
            for id, lease in books.leases.items()
        },
        original=books.original.without(moved),
    )


def after_reboot(node: Node, boot_id: str) -> Books:
    """The hardware has forgotten us, and no process of before is running."""
    now = node.registers.clos
    leases = {
        id: replace(lease, previous={core: now.get(core, 0) for core in lease.cores})
        for id, lease in node.books.leases.items()
        if not lease.request.process
    }
    books = Books(boot_id, node.topology.all_cores, node.books.config, node.books.class_of, leases)
    return enforce(replace(node, books=books)).books


def letting_go(books: Books) -> Books:
    """For a managed machine that turns out to have no HP cores, as after a change of its level."""
    return replace(books, original=Settings(), owed=books.owed | books.original)
