"""Drives the real allocator through seeded calls, faults, hotplug, crashes and reboots.

`python -m support.soak FAULTS` runs seeds until that many faults have struck.
"""

import errno
import itertools
import logging
import random
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace

from support.nodes import (
    DELIVERED,
    INTERFACES,
    REAL_MACHINES,
    MemoryStore,
    WatchedMachine,
    case,
    is_write,
    small,
    two_packages,
)
from turboroom.emulator.device import failure
from turboroom.emulator.registers import CP_ENABLED, FEATURE_TF, Switches, busy_mhz
from turboroom.pct import offers, warnings
from turboroom.pct.allocator import Allocator
from turboroom.pct.books import LeaseRequest
from turboroom.pct.config import Config, CpuClass, Mode
from turboroom.pct.hardware import Hardware
from turboroom.pct.processes import Process
from turboroom.runtime.cpuset import NO_CPUS, CpuSet
from turboroom.runtime.errors import TurboroomError, Unavailable

STEPS = 60
FAULTS = ("fail", "keep failing", "each position", "ignore", "crash", "disk", "disk crash")
EVENTS = ("hotplug", "restart", "reboot", "operator", "exit")
CLASS_LISTS = [
    (CpuClass("hp", 0, True, "base", "turbo"), CpuClass("lp", 3, True, None, "base")),
    (CpuClass("hp", 0, True, None, 4_000_000), CpuClass("lp")),
    (CpuClass("hp", 0), CpuClass("lp", 3)),
    (CpuClass("hp", 0), CpuClass("lp", 1)),
    (CpuClass("lp"),),
]


class Crash(BaseException):
    """As kill -9: nothing in the product may catch it."""


class World:
    def __init__(self, seed, case_name=None):
        self.random = rng = random.Random(seed)
        self.is_unusual = seed % 3 == 0  # In its split of the bucket, and in its requests.
        self.is_uneven = False
        self.machine = WatchedMachine(case(case_name) if case_name else self.made_up())
        spec, cores = self.machine.platform.spec, self.machine.platform.cores
        self.cores = {(core.package, core.punit, core.id): core for core in cores}
        self.cpu_count = sum(len(core.threads) for core in cores)
        self.bucket_cores = next((bucket.cores for bucket in spec.punits[0].tf_buckets), 0)
        self.even_share = self.bucket_cores // len({c.punit for c in cores if c.package == 0})
        self.store, self.running, self.struck = MemoryStore(), set(), Counter()
        self._ioctl, self._save = self.machine.ioctl, self.store.save
        self.machine.ioctl, self.store.save = self.ioctl, self.save
        self.promised, self.config, self.asked_for = {}, Config(), None
        self.fault, self.ever_meddled = None, False
        self.booted()
        self.restart()
        # Each seed leaves some kinds out, so that the others come often enough to meet.
        self.faults = rng.sample(FAULTS, rng.randint(1, len(FAULTS)))
        self.events = rng.sample(EVENTS, rng.randint(1, len(EVENTS)))

    def made_up(self):
        rng = self.random
        delivered = rng.random() < 0.5
        shapes = [two_packages(name, delivered) for name in INTERFACES]
        shape = rng.choice([*shapes, DELIVERED if delivered else small()])
        buckets = {"tf_buckets": [{"cores": rng.randint(2, 3), "mhz": 4600}]}
        punits = [punit | buckets if "cpus" in punit else punit for punit in shape["punits"]]
        self.is_uneven = self.is_unusual and shape is DELIVERED
        uneven = {"clos": [{"id": 0, "max_mhz": 4600}, {"id": 3, "max_mhz": 2300, "cpus": "2-7"}]}
        return shape | {"punits": punits} | (uneven if self.is_uneven else {})

    # The edges, where faults strike and every write is watched.

    def strikes(self, *kinds):
        if not self.fault or self.fault[0] not in kinds:
            return None
        kind, position = self.fault
        self.seen += 1
        if self.seen == position or (kind == "keep failing" and self.seen > position):
            self.struck[kind] += self.seen == position
            self.was_struck = True
            return kind
        return None

    def ioctl(self, request, buffer):
        self.machine.requests.clear()
        writes = is_write(request, buffer)
        kind = self.strikes("fail", "each position", "crash", *["keep failing", "ignore"] * writes)
        if kind == "crash":
            raise Crash
        if kind == "ignore":
            return buffer[0] if request & 0xFF < 5 else 0
        if kind:
            raise failure(errno.ENOTTY)
        if not writes:
            return self._ioctl(request, buffer)
        before = self.closes()
        try:
            return self._ioctl(request, buffer)
        finally:
            self.check_write([core for core, clos in self.closes().items() if before[core] != clos])

    def save(self, books):
        kind = self.strikes("disk", "disk crash")
        if not kind or self.random.random() < 0.5:
            self._save(books)
        if kind:
            raise (
                Crash
                if kind == "disk crash"
                else Unavailable("STATE_NOT_SAVED", "the disk is full")
            )

    def closes(self):
        punits = self.machine.state.punits
        return {core: punits[core[:2]].clos[core[2]] for core in self.cores}

    # The invariants.

    def check_write(self, moved):
        configs = [self.allocator.node.books.config, *[self.asked_for] * bool(self.asked_for)]
        for core in moved:
            cpus = CpuSet.of(self.cores[core].threads)
            asked = any(
                not c.allowed or cpus <= c.allowed or c.demote_outside_allowed for c in configs
            )
            # Outside `allowed`, a core may only go back to a CLOS that it has had.
            assert asked or self.closes()[core] in self.had[core], f"{core} was touched unasked"
            self.had[core].add(self.closes()[core])
        for punit in self.machine.state.punits.values():
            assert punit.core_power.settled & CP_ENABLED or not punit.features.settled & FEATURE_TF

    def check_books(self):
        books = self.allocator.node.books
        cores = [core for lease in books.leases.values() for core in lease.cores]
        assert len(cores) == len(set(cores)), "a core is in two leases"
        assert books.config == self.config
        found = {id: (lease.cpus, lease.request.process) for id, lease in books.leases.items()}
        assert found.items() <= self.promised.items()
        for id, (_, process) in list(self.promised.items()):
            if id not in found:
                assert process, f"the lease {id} was lost"
                assert process not in self.running, f"the lease {id} was lost"
                del self.promised[id]
        self.check_free_capacity()

    def share_of(self, budget):
        """In cores. It is even, unless the firmware or the operator has split the bucket."""
        budgets, package = self.allocator.node.budgets, budget.punit.id.package
        shares = {b.punit.id: b.guaranteed // b.punit.threads_per_core for b in budgets}
        assert sum(n for id, n in shares.items() if id.package == package) <= self.bucket_cores
        is_even = shares[budget.punit.id] - self.even_share in (0, 1)
        assert self.is_uneven or self.ever_meddled or is_even
        assert self.config.mode is not Mode.MANAGED or shares[budget.punit.id] >= self.even_share
        return shares[budget.punit.id]

    def check_free_capacity(self):
        """The HP cores on offer equal a count made afresh, from the device and the leases."""
        node, closes = self.allocator.node, self.closes()
        books, managed = node.books, node.mode is Mode.MANAGED
        is_current = not books.owed and node.registers.clos.items() <= closes.items()
        if not is_current or "hp" not in node.hp_classes:
            return
        leased = {core: lease for lease in books.leases.values() for core in lease.cores}
        classes = books.class_of | {core: each.request.class_name for core, each in leased.items()}
        given = {core for core, name in classes.items() if name in node.hp_classes}
        fast = given | {core for core in node.registers.clos if closes[core] <= 1}
        for lease in leased.values():
            held = self.config.clos_of[lease.request.class_name]
            for core, had in lease.previous.items():
                # In managed mode a release gives low priority, whatever the core had before.
                after = self.config.clos_of.get(books.class_of.get(core), 3 if managed else had)
                fast |= {core} if min(held, after) <= 1 else set()
        for offer in offers.offers(node, "hp"):
            punit, most = offer.budget.punit, self.share_of(offer.budget) * offer.budget.eligible
            free = (punit.cores.keys() & node.allowed_cores) - leased.keys() - given
            free -= {core for core in free if books.threads_of[core] & self.config.reserved}
            room = max(0, most - sum(core[:2] == punit.id for core in fast))
            unpromised = max(0, most - sum(core[:2] == punit.id for core in given))
            count = min(unpromised, len(free & fast) + min(room, len(free - fast)))
            assert len(offer.cores) == count, f"{punit.id} should offer {count} HP cores"

    def check_not_oversold(self, lease, node):
        closes = self.closes()
        assert not lease.cpus & self.config.reserved
        self.check_speed(lease, node)
        for budget in node.budgets if lease.request.class_name in node.hp_classes else ():
            own = [core for core in lease.cores if core in budget.punit.cores]
            most = self.share_of(budget)
            assert all(closes[core] == node.clos_of[lease.request.class_name] for core in own)
            leases = [
                each
                for each in node.books.leases.values()
                if each.request.class_name in node.hp_classes
            ]
            assert not own or sum(c[:2] == budget.punit.id for e in leases for c in e.cores) <= most
            if any(lease.previous[core] > 1 for core in own):
                assert (
                    sum(closes[c] <= 1 for c in node.books.threads_of if c[:2] == budget.punit.id)
                    <= most
                )

    def check_speed(self, lease, node):
        """An HP lease that comes with no warning runs above the all-core turbo on the device."""
        machine = self.machine
        # The emulator is stricter with an operator's uneven split.
        if lease.request.class_name not in node.hp_classes or self.meddled:
            return
        if not any("HP" in warning for warning in warnings.about_lease(node, lease)):
            for core in lease.cores:
                mhz = busy_mhz(machine.platform, machine.state.punits, self.cores[core])
                assert mhz > machine.platform.spec.freq_mhz.all_core_turbo

    def check_calm(self):
        """With the faults over, the books, the disk and the hardware agree."""
        self.machine.set_offline(NO_CPUS)
        self.allocator.check()
        self.check_books()
        node, closes = self.allocator.node, self.closes()
        books, managed = node.books, self.config.mode is Mode.MANAGED and bool(self.bucket_cores)
        if self.config.mode is Mode.MANAGED and not managed:
            assert self.meddled or self.machine.registers() == self.at_boot
        assert self.store.load() == books
        assert not books.owed
        assert all(process in self.running for _, process in self.promised.values() if process)
        expected = {core: 3 for core in node.topology.cores_of(node.allowed) if managed}
        for core, name in books.class_of.items():
            expected |= {core: clos} if (clos := self.config.clos_of.get(name)) is not None else {}
        for lease in books.leases.values():
            assert self.meddled or set(lease.previous) == set(lease.cores)
            expected = {core: clos for core, clos in expected.items() if core not in lease.cores}
            expected |= dict.fromkeys(lease.previous, self.config.clos_of[lease.request.class_name])
        assert expected.items() <= closes.items()
        for punit in self.machine.state.punits.values() if managed else ():
            assert (punit.core_power.settled, punit.features.settled) == (3, FEATURE_TF)
        self.allocator.shutdown(force=True)
        assert self.meddled or self.machine.registers() == self.at_boot

    # The steps.

    def booted(self):
        self.at_boot, self.meddled = self.machine.registers(), False
        self.had = {core: {clos} for core, clos in self.closes().items()}

    def restart(self):
        while True:
            hardware = Hardware(self.machine, confirm_pause_seconds=0)
            self.allocator = Allocator(
                hardware, self.store, lambda process: process in self.running
            )
            self.let_time_pass()
            try:
                return self.allocator.start(None)
            except Crash:
                pass

    def let_time_pass(self):
        for punit in self.machine.state.punits.values():
            punit.core_power = Switches(punit.core_power.settled)
            punit.features = Switches(punit.features.settled)

    def some_cpus(self, most):
        return CpuSet.of(self.random.sample(range(self.cpu_count), self.random.randint(1, most)))

    def some_call(self):
        """A function that makes the call, and records what its reply promises."""
        rng, id = self.random, self.random.choice("abcde")
        name, cpus = rng.choice(["hp", "hp", "lp", "other"]), self.some_cpus(3)
        whole = [CpuSet.of(core.threads) for core in self.cores.values() if rng.random() < 0.8]
        allowed = CpuSet.union(whole) if rng.random() < 0.5 else NO_CPUS
        config = Config(rng.choices(CLASS_LISTS, [4, 2, 3, 2, 1])[0], allowed, rng.random() < 0.2)
        process = Process(rng.randrange(10**9), 1) if rng.random() < 0.3 else None
        exact = cpus if rng.random() < 0.2 else NO_CPUS
        most = max(3, self.bucket_cores)
        request = LeaseRequest(id, name, len(exact) or rng.randint(1, most), exact, None, process)
        if self.is_unusual:
            within = (
                NO_CPUS if exact or rng.random() < 0.5 else self.some_cpus(self.cpu_count * 3 // 4)
            )
            request = replace(request, within=within, span_packages=rng.random() < 0.5)
            config = replace(config, reserved=self.some_cpus(2) if rng.random() < 0.3 else NO_CPUS)
        force = rng.random() < 0.5

        def configure():
            self.asked_for = config
            self.allocator.configure(config)
            self.config = config

        def acquire():
            self.running.add(process)
            is_new = id not in self.promised
            lease, node = self.allocator.acquire(request)
            self.promised[id] = (lease.cpus, lease.request.process)
            if is_new:
                self.check_not_oversold(lease, node)

        def release():
            self.allocator.release(id)
            self.promised.pop(id, None)

        def shutdown():
            self.asked_for = Config()
            self.allocator.shutdown(force)
            self.promised, self.config = {}, Config()

        def use():
            self.allocator.use_class(name, cpus)

        def check():
            self.allocator.check()

        calls = [configure, acquire, release, shutdown, use, check, self.restart]
        return rng.choices(calls, [3, 6, 3, 1, 3, 1, 1])[0], id

    def attempt(self, call, id, fault):
        self.fault, self.seen, self.was_struck, self.asked_for = fault, 0, False, None
        try:
            call()
        except TurboroomError as error:
            if str(error).endswith("nothing was changed") and not self.meddled:
                # A repair of another package, before the call's own writes, may have left debts.
                node = self.allocator.node
                assert node.registers.without(node.books.owed).clos.items() <= self.closes().items()
        except Crash:
            self.restart()
            self.accept_either_outcome(call.__name__, id)
        self.fault = None
        self.let_time_pass()
        self.check_books()

    def accept_either_outcome(self, call, id):
        """A call that got no reply may have happened, but then whole."""
        books = self.allocator.node.books
        if self.asked_for and books.config == self.asked_for:
            self.config = self.asked_for
            self.promised = {} if call == "shutdown" else self.promised
        if call == "acquire" and (lease := books.leases.get(id)):
            self.promised[id] = (lease.cpus, lease.request.process)
        if call == "release" and id not in books.leases:
            self.promised.pop(id, None)

    def happen(self, event):
        rng, machine = self.random, self.machine
        self.struck[event] += 1
        if event == "hotplug":
            cpus = self.some_cpus(5)
            threads = {core: CpuSet.of(its.threads) for core, its in self.cores.items()}
            whole = CpuSet.union(each for each in threads.values() if each & cpus)
            last = max(threads)[:2]
            punit = CpuSet.union(each for core, each in threads.items() if core[:2] == last)
            machine.set_offline(rng.choice([NO_CPUS, cpus, whole, punit]))
        elif event == "exit":
            self.running.clear()
        elif event == "operator":
            self.meddled = self.ever_meddled = True
            machine.move(rng.randrange(self.cpu_count), rng.randrange(4))
            for core, clos in self.closes().items():
                self.had[core].add(clos)
            if rng.random() < 0.3:
                machine.switch_tf_off()
        else:
            if event == "reboot":
                machine.reboot()
                self.running.clear()
                self.booted()
            self.attempt(self.restart, "", self.some_fault())

    def some_fault(self):
        kind = self.random.choice(self.faults)
        most = {"disk": 2, "disk crash": 2, "ignore": 6, "keep failing": 8}.get(kind, 50)
        return kind, self.random.randint(1, self.random.choice([2, most]))

    def step(self):
        if self.random.random() < 0.2:
            return self.happen(self.random.choice(self.events))
        call, id = self.some_call()
        fault = self.some_fault() if self.random.random() < 0.6 else None
        if not fault or fault[0] != "each position":
            return self.attempt(call, id, fault)
        for position in range(1, 200 if self.random.random() < 0.1 else 2):
            self.attempt(call, id, (fault[0], position))
            if not self.was_struck:
                break
        return None


def run_seed(seed, case_name=None):
    """The count of each kind of fault that struck."""
    try:
        world = World(seed, case_name)
        for _ in range(STEPS):
            world.step()
        world.check_calm()
    except BaseException as error:
        error.add_note(f"To replay: support.soak.run_seed({seed}, {case_name!r})")
        raise
    return world.struck


def main(wanted):
    logging.disable(logging.WARNING)
    struck, seeds = Counter(), itertools.count()
    with ProcessPoolExecutor() as pool:
        while (count := sum(struck[kind] for kind in FAULTS)) < wanted:
            # A real machine takes as long as dozens of the small ones.
            machines = [*REAL_MACHINES, "cp-without-tf", *[None] * 195]
            struck += sum(pool.map(run_seed, itertools.islice(seeds, 200), machines), Counter())
    print(f"{count:,} faults in {next(seeds):,} seeds, and every invariant held")
    print(*(f"{count:>8,} {kind}" for kind, count in struck.most_common()), sep="\n")


if __name__ == "__main__":
    main(int(sys.argv[1]))
