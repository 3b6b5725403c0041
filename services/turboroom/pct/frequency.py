"""Frequencies as classes spell them."""

import re
from decimal import Decimal

from turboroom.core.sst.types import NO_LIMIT_MHZ, STEP_MHZ
from turboroom.pct.topology import Frequencies
from turboroom.runtime.errors import bad_value

NAMES = ("min", "base", "turbo")

_SPELLING = re.compile(r"([0-9]{1,12}(?:\.[0-9]{0,12})?|\.[0-9]{1,12})\s*(?:([kmg])(?:hz)?)?")
_UNIT_KHZ = {None: 1, "k": 1, "m": 10**3, "g": 10**6}

# A number of kHz, one of NAMES, or None for no limit.
Frequency = int | str | None


def parse_frequency(text: str, path: str) -> Frequency:
    spelled = text.strip().lower()
    if spelled in NAMES:
        return spelled
    if not spelled:
        return None
    match = _SPELLING.fullmatch(spelled)
    if not match:
        raise bad_value(path, text, "a frequency such as 3.2GHz or 2900MHz, or min, base or turbo")
    khz = Decimal(match[1]) * _UNIT_KHZ[match[2]]
    if khz and not STEP_MHZ * 1000 <= khz <= NO_LIMIT_MHZ * 1000:
        raise bad_value(path, text, "100MHz to 25.5GHz (a bare number counts kHz)")
    return int(khz) or None


def to_khz(frequency: int | str, machine: Frequencies) -> int:
    """0 for a name whose value this machine does not tell."""
    if isinstance(frequency, int):
        return frequency
    named = {"min": machine.min_mhz, "base": machine.base_mhz, "turbo": machine.turbo_mhz}
    return named[frequency] * 1000


def is_above(low: Frequency, high: Frequency, machine: Frequencies) -> bool:
    if low is None or high is None:
        return False
    if isinstance(low, str) and isinstance(high, str):
        return NAMES.index(low) > NAMES.index(high)
    return to_khz(low, machine) > to_khz(high, machine) > 0


def to_register_mhz(frequency: Frequency, machine: Frequencies, unset: int) -> int:
    if frequency is None:
        return unset
    return to_khz(frequency, machine) // 1000 // STEP_MHZ * STEP_MHZ or unset
