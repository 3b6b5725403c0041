"""How much of a node a pod takes, as the scheduler counts it."""

from collections.abc import Iterable, Mapping
from typing import Any

from turboroom.core.paths import dig, list_at, mapping_at
from turboroom.kube.quantities import parse_quantity

# By resource: CPUs, bytes or devices.
Size = Mapping[str, float]

GPU = "nvidia.com/gpu"  # What the short name `gpu` stands for.


class FrozenSize(dict[str, float]):
    """One that is never changed, so that it can be a key."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


NO_SIZE = FrozenSize()


def is_extended(resource: str) -> bool:
    return "/" in resource


def is_gpu(resource: str) -> bool:
    return is_extended(resource) and ("gpu" in resource or resource.startswith("nvidia.com/"))


def is_near(one: Size, other: Size, ratio: float) -> bool:
    pairs = (sorted((one.get(name, 0), other.get(name, 0))) for name in {*one, *other})
    return all(more <= ratio * less for less, more in pairs)


def largest(sizes: Iterable[Size]) -> FrozenSize:
    """In each resource."""
    found = FrozenSize()
    for size in sizes:
        found.update({name: max(amount, found.get(name, 0)) for name, amount in size.items()})
    return found


def read_size(quantities: Mapping[str, Any]) -> dict[str, float]:
    amounts = {name: parse_quantity(str(text)) for name, text in quantities.items()}
    return {name: amount for name, amount in amounts.items() if amount}


def pod_size(spec: Any) -> dict[str, float]:
    def requests(holder: Any) -> dict[str, float]:
        return read_size(mapping_at(holder, "resources", "requests"))

    return size_of_parts(
        map(requests, list_at(spec, "containers")),
        [
            (requests(each), dig(each, "restartPolicy") == "Always")
            for each in list_at(spec, "initContainers")
        ],
        requests(spec),
        read_size(mapping_at(spec, "overhead")),
    )


def size_of_parts(
    containers: Iterable[Size],
    init_containers: Iterable[tuple[Size, bool]],
    pod_level: Size,
    overhead: Size,
) -> dict[str, float]:
    """Init containers are in their order, each with whether it is a sidecar."""
    sidecars: dict[str, float] = {}
    while_starting: dict[str, float] = {}
    for size, is_sidecar in init_containers:
        for name, amount in size.items():
            needed = sidecars.get(name, 0) + amount
            while_starting[name] = max(while_starting.get(name, 0), needed)
            if is_sidecar:
                sidecars[name] = needed
    while_running = total([*containers, sidecars])
    most = while_starting | {
        name: max(amount, while_starting.get(name, 0)) for name, amount in while_running.items()
    }
    whole = total([most | dict(pod_level), overhead])
    return {name: round(amount, 9) for name, amount in whole.items()}


def total(sizes: Iterable[Size]) -> dict[str, float]:
    found: dict[str, float] = {}
    for size in sizes:
        for name, amount in size.items():
            found[name] = found.get(name, 0) + amount
    return found
