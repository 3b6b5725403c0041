"""The flags that give sizes and their prices: lists such as cpu=2,memory=4Gi."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

from turboroom.runtime.errors import bad_value

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1 import optimizer_pb2 as pb

_A_NODE_TYPE = "NAME:LIST, such as m8:cpu=8,memory=32Gi,price=0.384"


def read_list(
    text: str, flag: str, accepted: str = "a list such as cpu=2,memory=4Gi"
) -> dict[str, str]:
    pairs = [part.partition("=") for part in text.split(",") if part.strip()]
    found = {name.strip(): amount.strip() for name, _, amount in pairs}
    if not pairs or not all(sign for _, sign, _ in pairs):
        raise bad_value(flag, text, accepted)
    if len(found) < len(pairs):
        raise bad_value(flag, text, "a list that names each resource once")
    return found


def lay_sizes_over(
    cluster: "pb.Cluster", requests: str | None, node_types: Sequence[str] | None, limit: str | None
) -> None:
    """Each replaces the whole of what a scenario has."""
    from turboroom.traffic.sizes import read_quantities

    if requests is not None:
        cluster.ClearField("buffer_pod")
        cluster.buffer_pod.update(read_list(requests, "--requests"))
        read_quantities(cluster.buffer_pod, "--requests")
    if limit is not None:
        cluster.nodes.ClearField("limit")
        cluster.nodes.limit.update(read_list(limit, "--node-limit", "a list such as cpu=1000"))
        read_quantities(cluster.nodes.limit, "--node-limit", also="nodes")
    if node_types:
        cluster.nodes.ClearField("types")
    for text in node_types or ():
        name, _, rest = text.partition(":")
        if not name.strip() or "=" in name or not rest:
            raise bad_value("--node-type", text, _A_NODE_TYPE)
        room = read_list(rest, "--node-type", _A_NODE_TYPE)
        price = room.pop("price", "0")
        read_quantities(room, "--node-type", also="pods")
        try:
            cluster.nodes.types.add(name=name.strip(), room=room, price=float(price))
        except ValueError:
            raise bad_value("--node-type[price]", price, "a number, such as 0.384") from None


def lay_prices_over(
    cluster: "pb.Cluster", table: Mapping[str, float] | None, price_per: str | None
) -> None:
    """Each replaces the whole of what a scenario has."""
    if table is not None:
        cluster.nodes.ClearField("prices")
        cluster.nodes.prices.update(table)
    if price_per is not None:
        from turboroom.optimizer.service.prices import read_price_per

        accepted = "a list such as cpu=0.03,memory=0.004, with decimal points"
        try:
            texts = read_list(price_per, "--price-per", accepted)
            prices = {name: float(text) for name, text in texts.items()}
        except ValueError:
            raise bad_value("--price-per", price_per, accepted) from None
        cluster.nodes.ClearField("price_per")
        cluster.nodes.price_per.update(read_price_per(prices, "--price-per"))
