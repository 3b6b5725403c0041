"""Kubernetes quantities, such as 500m and 1Gi."""

import re

FACTORS = {"": 1, "n": 1e-9, "u": 1e-6, "m": 1e-3, "k": 1e3}
FACTORS |= {letter: 1000.0**power for power, letter in enumerate("MGTPE", 2)}
FACTORS |= {f"{letter}i": 1024.0**power for power, letter in enumerate("KMGTPE", 1)}
_NUMBER = r"\+?(?:[0-9]{1,20}(?:\.[0-9]{0,20})?|\.[0-9]{1,20})"
_QUANTITY = re.compile(rf"({_NUMBER}(?:[eE][+-]?[0-9]{{1,2}})?)([A-Za-z]{{0,2}})")


def parse_quantity(text: str) -> float | None:
    match = _QUANTITY.fullmatch(text)
    return float(match[1]) * FACTORS[match[2]] if match and match[2] in FACTORS else None
