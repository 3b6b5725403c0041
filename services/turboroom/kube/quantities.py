"""Kubernetes quantities, such as 500m and 1Gi."""

import math
import re
from collections.abc import Callable, Mapping

FACTORS = {"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3}
FACTORS |= {letter: 1000.0**power for power, letter in enumerate("MGTPE", 2)}
FACTORS |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_NUMBER = r"\+?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
_QUANTITY = re.compile(rf"({_NUMBER}(?:[eE][+-]?[0-9]{{1,2}})?)([A-Za-z]{{0,2}})")


def parse_quantity(text: str) -> float | None:
    match = _QUANTITY.fullmatch(text)
    return float(match[1]) * FACTORS[match[2]] if match and match[2] in FACTORS else None


def quantities(
    size: Mapping[str, float], rounded: Callable[[float], int] = math.ceil
) -> dict[str, str]:
    """As Kubernetes writes them, to a millicore or a mebibyte."""
    return {name: _quantity(name, amount, rounded) for name, amount in sorted(size.items())}


def _quantity(name: str, amount: float, rounded: Callable[[float], int]) -> str:
    if name == "cpu":
        milli = rounded(round(amount * 1000, 3))
        return f"{milli}m" if milli % 1000 else str(milli // 1000)
    if not is_in_bytes(name):
        return str(rounded(amount))
    mebibytes = rounded(round(amount / 2**20, 6))
    if amount % 10**6 == 0 and amount % 2**20:
        return f"{amount // 10**6:.0f}M" if amount % 10**9 else f"{amount // 10**9:.0f}G"
    return f"{mebibytes}Mi" if mebibytes % 1024 else f"{mebibytes // 1024}Gi"


def is_in_bytes(resource: str) -> bool:
    return resource in ("memory", "ephemeral-storage") or resource.startswith("hugepages-")
