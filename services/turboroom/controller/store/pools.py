"""What Karpenter's objects state: each pool's settings, and when each node was ordered."""

import msgspec

from turboroom.controller.store.database import Database
from turboroom.kube.karpenter import Order, with_orders
from turboroom.kube.lives import NodeLife, PoolSettings, Time


def note_settings(db: Database, pool: PoolSettings, seen: float) -> None:
    """The latest sighting counts, in whichever order they come."""
    text = msgspec.json.encode(msgspec.structs.replace(pool, cluster="")).decode()
    db.rows(
        "INSERT INTO pools VALUES (?1, ?2, ?3) "
        "ON CONFLICT (name) DO UPDATE SET seen = ?2, settings = ?3 WHERE seen <= ?2",
        *(pool.name, seen, text),
    )


def settings(db: Database) -> list[PoolSettings]:
    rows = db.rows("SELECT settings FROM pools ORDER BY name")
    return [db.decoded(PoolSettings, text, "pools") for (text,) in rows]


def note_order(db: Database, order: Order) -> None:
    """Apart from its node, whose own watch may be behind."""
    db.rows("INSERT OR IGNORE INTO orders VALUES (?, ?)", order.node, order.time)


def with_its_order(db: Database, node: NodeLife) -> NodeLife:
    query = "SELECT time FROM orders WHERE node = ?"
    times = db.read(list[tuple[Time]], "orders", query, node.name)
    return with_orders([node], (Order("", node.name, time) for (time,) in times))[0]
