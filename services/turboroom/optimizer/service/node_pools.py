"""Checks a NodePool message by the API server's rules, and turns it into plain data."""

import re

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.kube.lives import Toleration
from turboroom.optimizer.exports.node_pool import NodePool
from turboroom.optimizer.exports.objects import SUBDOMAIN
from turboroom.runtime.errors import bad_field, bad_value, over_limit, shorten

_NAME = r"[A-Za-z0-9](?:[-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?"
_OPERATORS = ("Equal", "Exists", "Lt", "Gt")  # The last two need a feature gate.
_EFFECTS = ("NoSchedule", "PreferNoSchedule", "NoExecute")
_MOST_ENTRIES = 1000


def read_node_pool(message: pb.NodePool, path: str) -> NodePool:
    if len(message.names) + len(message.node_selector) + len(message.tolerations) > _MOST_ENTRIES:
        raise over_limit(path, f"the limit is {_MOST_ENTRIES:,} names, labels and tolerations")
    if message.names and not message.label:
        raise bad_field(f"{path}.label", "give the key of the label that has these names")
    where = f"{path}.node_selector"
    return NodePool(
        _key(message.label, f"{path}.label") if message.names else "",
        [_value(name, f"{path}.names") for name in dict.fromkeys(message.names)],
        {
            _key(key, f"a key of {where}"): _value(value, f"{where}[{shorten(key)}]")
            for key, value in message.node_selector.items()
        },
        [_toleration(t, f"{path}.tolerations[{at}]") for at, t in enumerate(message.tolerations)],
    )


def _toleration(message: pb.Toleration, path: str) -> Toleration:
    key, operator, value, effect = message.key, message.operator, message.value, message.effect
    if operator and operator not in _OPERATORS:
        raise bad_value(f"{path}.operator", operator, " or ".join(_OPERATORS))
    if effect and effect not in _EFFECTS:
        raise bad_value(f"{path}.effect", effect, " or ".join(_EFFECTS))
    if operator == "Exists" and value:
        raise bad_value(f"{path}.value", value, "empty, since the operator is Exists")
    if key or operator != "Exists":
        _key(key, f"{path}.key")
    if operator not in ("Lt", "Gt"):
        _value(value, f"{path}.value")
    elif not re.fullmatch(r"0|-?[1-9][0-9]{0,17}", value):
        raise bad_value(f"{path}.value", value, "a whole number")
    return Toleration(key, operator, value, effect)


def _key(key: str, path: str) -> str:
    prefix, slash, name = key.rpartition("/")
    has_good_prefix = not slash or (len(prefix) <= 253 and re.fullmatch(SUBDOMAIN, prefix))
    if not (has_good_prefix and re.fullmatch(_NAME, name)):
        raise bad_value(path, key, "a label's key, such as example.com/pool")
    return key


def _value(value: str, path: str) -> str:
    if value and not re.fullmatch(_NAME, value):
        raise bad_value(path, value, "up to 63 letters and digits, with - _ or . between them")
    return value
