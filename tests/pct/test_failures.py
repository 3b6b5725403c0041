"""A failed call is rolled back, in the hardware and in the books, and says what is wrong."""

import itertools

import grpc
import pytest

from support.checks import refused
from support.nodes import ASSOC, HP, INTERFACES, node, small, two_packages, warns
from turboroom.emulator import tpmi

CALLS = {
    "configure": lambda pct: pct.configure([HP | {"pctMaxFreq": "4GHz"}], allowed="2-7,10-15"),
    "associate only": lambda pct: pct.configure(ASSOC),
    "use": lambda pct: pct.use("hp", "2-5"),
    "acquire": lambda pct: pct.acquire("a"),
    "shutdown": lambda pct: pct.call("Shutdown"),
}


def prepare(pct, configured):
    pct.machine.fails = lambda *_: False
    pct.call("Shutdown", force=True)
    if configured:
        pct.configure()
        pct.use("hp", "0")
    pct.machine.requests.clear()


def status_of(call, pct):
    try:
        call(pct)
    except grpc.RpcError as error:
        return error.code().name
    return "OK"


@pytest.mark.parametrize("interface", INTERFACES)
@pytest.mark.parametrize(
    ("name", "configured"), [("configure", False), *((n, True) for n in CALLS)]
)
def test_a_failure_at_any_request_changes_nothing(interface, name, configured):
    with node(two_packages(interface, busy_every=0)) as pct:
        prepare(pct, configured)
        before = pct.machine.registers(), pct.status()
        for position in itertools.count(1):
            pct.machine.requests.clear()
            pct.machine.fails = lambda number, _, position=position: number == position
            status = status_of(CALLS[name], pct)
            if len(pct.machine.requests) < position:
                break
            if status != "UNAVAILABLE":
                # Only the mailbox's second CP switch may fail without harm.
                assert (status, pct.machine.requests[position - 1][1][20]) == ("OK", 0x95)
                prepare(pct, configured)
            pct.machine.fails = lambda *_: False
            assert (pct.machine.registers(), pct.status()) == before, f"request {position}"
        assert (status, position > 2) == ("OK", True)


@pytest.mark.parametrize(
    ("fault", "diagnosis"),
    [
        ({"write_blocked": True}, "firmware may block writes"),
        ({"write_blocked": True, "inner_errors": True}, "firmware may block writes"),
        ({"hwp_disabled": True}, "(HWP) are off"),
        ({"ignores_switches": True}, "did not take effect"),
        ({"status_delay_reads": 70}, "did not take effect"),
    ],
)
def test_a_hardware_fault_is_diagnosed(fault, diagnosis):
    with node(small(**fault)) as pct:
        found = pct.machine.registers()
        with refused("UNAVAILABLE", "HARDWARE_FAILURE", diagnosis, "nothing was changed"):
            pct.configure()
        assert pct.machine.registers() == found
        assert not pct.call("Active").active


def test_a_missing_capability_is_diagnosed():
    with node(small(write_blocked=True)) as pct:
        read = pct.machine.read_text
        pct.machine.read_text = lambda path: "CapEff:\t0\n" if "status" in path else read(path)
        with refused("UNAVAILABLE", "HARDWARE_FAILURE", "CAP_SYS_ADMIN"):
            pct.configure()


def test_what_could_not_be_undone_is_reported_and_undone_by_the_next_call():
    with node() as pct:
        found, writes = pct.machine.registers(), itertools.count(1)
        pct.machine.fails = lambda _, write: write and next(writes) > 8
        with refused("UNAVAILABLE", "HARDWARE_FAILURE", "could not be undone"):
            pct.configure()
        assert warns(pct.status(), "to be put back")
        pct.machine.fails = lambda *_: False
        pct.call("Shutdown")
        assert pct.machine.registers() == found
        assert not warns(pct.status(), "to be put back")


def test_a_rollback_never_switches_cp_off_under_tf():
    with node() as pct:
        switches = itertools.count(1)
        requests = pct.machine.requests
        pct.machine.fails = lambda *_: (
            requests[-1][0] == tpmi.PERF_SET_FEATURE and next(switches) > 1
        )
        with refused("UNAVAILABLE", "HARDWARE_FAILURE", "could not be undone"):
            pct.configure()
        first = pct.status().punits[0]
        assert (first.tf_enabled, first.cp_enabled) == (True, True)
        with refused(
            "UNAVAILABLE", "HARDWARE_FAILURE", "TF of package 0 punit 0", "put back first"
        ):
            pct.call("Shutdown")
