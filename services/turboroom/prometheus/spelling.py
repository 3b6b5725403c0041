"""How the keys of labels and annotations are spelled in a series, which loses their punctuation."""

import re
from collections.abc import Iterable


def spellings(keys: Iterable[str], prefix: str = "") -> dict[str, str]:
    """The keys by their spellings. kube-state-metrics uses snake case, and OpenCost does not."""
    found: dict[str, str] = {}
    for key in keys:
        plain = re.sub(r"[^A-Za-z0-9]", "_", key)
        snake = re.sub(r"([a-z0-9])([A-Z])", r"\1_\2", plain).lower()
        found |= {prefix + snake: key, prefix + plain: key}
    return found
