"""Checks the prices in a request and in its history, and turns them into plain data."""

from collections.abc import Mapping

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.sizes import GPU
from turboroom.optimizer.domain.defaults import LEAST_PRICE, MAX_PRICE, MAX_PRICES
from turboroom.optimizer.domain.prices import PRICE_PER, PRICES, Prices
from turboroom.runtime.errors import bad_field, over_limit, shorten
from turboroom.runtime.fields import in_range
from turboroom.traffic.sizes import MAX_RESOURCES, bad_resource, is_resource


def read_prices(nodes: pb.Nodes, measured: pb.Measurements, has_pod_price: bool) -> Prices:
    """The types have been checked. A price for a pod takes the place of the history's."""
    own = {each.name: each.price for each in nodes.types}
    if len({*map(bool, own.values())}) > 1 and not (nodes.prices or nodes.price_per):
        raise bad_field("cluster.nodes.types", "give a price for every type, or for none")
    seen = *measured.node_types.value, *measured.unused_node_types
    return Prices(
        own,
        _read_table(nodes.prices),
        {} if has_pod_price else {each.name: each.price for each in seen},
        read_price_per(nodes.price_per, PRICE_PER),
    )


def read_price_per(given: Mapping[str, float], path: str) -> dict[str, float]:
    if len(given) > MAX_RESOURCES:
        raise over_limit(path, f"the limit is {MAX_RESOURCES} resources")
    if "gpu" in given and GPU in given:
        raise bad_field(path, f"give either gpu or {GPU}, not both")
    for name, price in sorted(given.items()):
        if name != "gpu" and not is_resource(name):
            raise bad_resource(path, name, "cpu, memory, gpu or DOMAIN/NAME")
        if price:
            _check(price, f"{path}[{shorten(name)}]")
    if given and not any(given.values()):
        raise bad_field(path, "give a price above 0")
    return {GPU if name == "gpu" else name: price for name, price in sorted(given.items())}


def _read_table(given: Mapping[str, float]) -> dict[str, float]:
    if len(given) > MAX_PRICES:
        raise over_limit(PRICES, f"there are {len(given):,}; the limit is {MAX_PRICES:,}")
    table: dict[str, float] = {}
    for name, price in given.items():
        _check(price, f"{PRICES}[{shorten(name)}]")
        if table.setdefault(name.lower(), price) != price:
            raise bad_field(PRICES, f"{shorten(name.lower())} has two prices")
    return table


def _check(price: float, path: str) -> None:
    in_range(price, path, LEAST_PRICE, MAX_PRICE)
