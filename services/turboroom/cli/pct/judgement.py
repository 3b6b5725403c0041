"""Whether measured speeds bear out PCT's promise, and if not, the likely cause."""

from typing import NamedTuple

# Two cores at the same clock measure within this share of each other.
_NOISE = 0.03
# The HP core may fall so far short. The others are the first to yield to a power limit.
_HP_SHORTFALL = 0.05
_ORDINARY_SHORTFALL = 0.15


class Speeds(NamedTuple):
    """In MHz. A promise of 0 is unknown."""

    hp: int
    ordinary: int


def failure(promised: Speeds, measured: Speeds) -> str | None:
    if measured.hp <= measured.ordinary * (1 + _NOISE):
        return "the HP core is not faster"
    if measured.hp < promised.hp * (1 - _HP_SHORTFALL):
        return "the HP core is faster, but slower than promised"
    if measured.ordinary < promised.ordinary * (1 - _ORDINARY_SHORTFALL):
        return "the ordinary core is slower than promised"
    return None


def likely_cause(promised: Speeds, measured: Speeds) -> str:
    """For a failure that the service has no warning about."""
    if promised.hp <= promised.ordinary:
        return "the CLOS limits give HP cores no more than the others"
    if measured.hp > measured.ordinary * (1 + _NOISE):
        if measured.hp >= promised.hp * (1 - _HP_SHORTFALL):
            return "a power or heat limit, or a cpufreq limit on the ordinary core"
        return (
            "a power or heat limit, an energy preference that saves power, or a turbo ratio "
            "limit (MSR 0x1AD) below the bucket; turbostat shows which"
        )
    if measured.ordinary > promised.ordinary * (1 + _NOISE):
        return (
            "the firmware does not act on TF, since the ordinary core is not held down; "
            "check the SST settings in the BIOS"
        )
    return (
        "something holds both cores down: a power or heat limit, turbo switched off in the BIOS, "
        "or the cpufreq governor"
    )
