"""Checks a size that is written as Kubernetes quantities."""

import math
import re
from collections.abc import Callable, Mapping

from turboroom.kube.quantities import is_in_bytes, parse_quantity, quantities
from turboroom.kube.sizes import GPU, FrozenSize, Size
from turboroom.runtime.errors import Invalid, bad_field, bad_value, over_limit, shorten, show

MAX_RESOURCES = 16

_LABEL = r"[a-z0-9](?:[-a-z0-9]*[a-z0-9])?"
_RESOURCE = re.compile(
    r"cpu|memory|ephemeral-storage|hugepages-[0-9]+[KMG]i"
    rf"|{_LABEL}(?:\.{_LABEL})*/[A-Za-z0-9][-\w.]{{0,62}}",
    re.ASCII,
)
_LEAST_BYTES, _MOST_BYTES, _MOST_UNITS = 2**16, 2**50, 10**9


def is_resource(name: str) -> bool:
    return len(name) <= 316 and bool(_RESOURCE.fullmatch(name))


def bad_resource(path: str, name: str, accepted: str) -> Invalid:
    return bad_field(path, f"a resource is {show(name)}; it must be {accepted}")


def _most_of(resource: str) -> int:
    return _MOST_BYTES if is_in_bytes(resource) else _MOST_UNITS


def is_amount(resource: str, amount: float) -> bool:
    least = _LEAST_BYTES if is_in_bytes(resource) else 0
    return amount > 0 and least <= amount <= _most_of(resource)


def read_quantities(given: Mapping[str, str], path: str, also: str = "") -> FrozenSize:
    """Rounded up to a millicore or a byte, as Kubernetes does. `also` is a further resource."""
    if len(given) > MAX_RESOURCES:
        raise over_limit(path, f"the limit is {MAX_RESOURCES} resources")
    if "gpu" in given and GPU in given:
        raise bad_field(path, f"give either gpu or {GPU}, not both")
    size = FrozenSize()
    for short_name, text in sorted(given.items()):
        name, where = GPU if short_name == "gpu" else short_name, f"{path}[{shorten(short_name)}]"
        if not is_resource(name) and not (also and name == also):
            accepted = f"cpu, memory, gpu{also and ', ' + also} or DOMAIN/NAME"
            raise bad_resource(path, short_name, accepted)
        amount, parts = parse_quantity(text) or 0, 1000 if name == "cpu" else 1
        if is_in_bytes(name) and amount and not is_amount(name, amount):
            # Kubernetes accepts 512m, and reads it as half a byte.
            accepted = f"a size such as 512Mi; as it is written, it means {amount:,g} bytes"
            raise bad_value(where, text, accepted)
        is_counted = name != "cpu" and not is_in_bytes(name)
        if not is_amount(name, amount) or (is_counted and amount % 1):
            accepted = (
                "a whole number above 0"
                if is_counted
                else "a quantity above 0, such as 500m or 1Gi"
            )
            raise bad_value(where, text, accepted)
        size[name] = math.ceil(round(amount * parts, 6)) / parts
    return size


def writable(size: Size, rounded: Callable[[float], int] = math.ceil) -> dict[str, str]:
    """What a file says, as far as a message may."""
    names = [name for name in size if is_resource(name)][: MAX_RESOURCES - 1]
    written = quantities({name: min(size[name], _most_of(name)) for name in names}, rounded)
    return {name: text for name, text in written.items() if parse_quantity(text)}
