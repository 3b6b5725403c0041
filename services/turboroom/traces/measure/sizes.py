"""How much of a node the pods' sizes take."""

from turboroom.kube.sizes import Size, is_extended

_NEARLY_AS_SCARCE = 0.9


def pods_held(balloon: Size, pod: Size, room: Size) -> float:
    """A balloon holds room by the resources that fill a node, and must have the pods' devices."""
    scarce = scarce_part(pod, room).items()
    held = [
        balloon.get(name, 0) / its for name, its in scarce if is_extended(name) or name in balloon
    ]
    return min(held, default=0)


def scarce_part(pod: Size, room: Size) -> Size:
    """Its devices, and the resources by which such pods fill a node."""
    shares = _node_shares(pod, room)
    least = _NEARLY_AS_SCARCE * max(shares.values(), default=0)
    return {
        name: its
        for name, its in pod.items()
        if is_extended(name) or shares.get(name, least) >= least
    }


def _node_shares(size: Size, room: Size) -> dict[str, float]:
    return {name: amount / room[name] for name, amount in size.items() if name in room}
