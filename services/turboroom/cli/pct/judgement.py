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


class Failure(NamedTuple):
    finding: str
    likely_cause: str  # As far as the speeds tell. A warning of the service tells more.


def judge(promised: Speeds, measured: Speeds) -> Failure | None:
    if measured.hp <= measured.ordinary * (1 + _NOISE):
        return Failure("the HP core is not faster", _why_not_faster(promised, measured))
    if measured.hp < promised.hp * (1 - _HP_SHORTFALL):
        return Failure(
            "the HP core is faster, but slower than promised",
            "a power or heat limit, an energy preference that saves power, or a turbo ratio "
            "limit (MSR 0x1AD) below the bucket; turbostat shows which",
        )
    if measured.ordinary < promised.ordinary * (1 - _ORDINARY_SHORTFALL):
        return Failure(
            "the ordinary core is slower than promised",
            "a power or heat limit, or a cpufreq limit on the ordinary core",
        )
    return None


def _why_not_faster(promised: Speeds, measured: Speeds) -> str:
    if 0 < promised.hp <= promised.ordinary:
        return "the CLOS limits give HP cores no more than the others"
    if measured.ordinary > promised.ordinary * (1 + _NOISE):
        return (
            "the firmware does not act on TF, since the ordinary core is not held down; "
            "check the SST settings in the BIOS"
        )
    return (
        "something holds both cores down: a power or heat limit, turbo switched off in the BIOS, "
        "or the cpufreq governor"
    )
