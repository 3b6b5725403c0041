"""Policies as they stand in an object. One in a status can be copied into a spec."""

import re
from typing import Any

from google.protobuf.message import Message

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.pool import Pool
from turboroom.optimizer.service.policies import policy_message, read_policy
from turboroom.runtime import documents

_WITH_BOTH_TIERS = Pool()
_FIELD_PATH = re.compile(r"\b(cluster|policy|policy_search|targets)[.\[][a-z0-9_.\[\]]+")


def read_policy_document(document: object) -> Policy:
    message = pb.Policy()
    fill_from_json(message, document, "policy")
    return policy_from(message)


def policy_from(message: pb.Policy) -> Policy:
    return read_policy(message, "policy", _WITH_BOTH_TIERS)


def policy_document(policy: Policy) -> dict[str, Any]:
    return documents.to_document(policy_message(policy), camel_case=True)


def fill_from_json(message: Message, document: object, path: str = "") -> None:
    documents.fill(message, _with_numbers_as_text(document), path)


def _with_numbers_as_text(value: object) -> object:
    """As the reader of files gives them."""
    if isinstance(value, dict):
        return {key: _with_numbers_as_text(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_numbers_as_text(each) for each in value]
    return str(value) if isinstance(value, int | float) else value


def as_in_a_spec(message: str) -> str:
    """The optimizer's messages name the fields of its request."""

    def camel_case(path: re.Match[str]) -> str:
        return re.sub(r"_([a-z])", lambda found: found[1].upper(), path[0])

    return _FIELD_PATH.sub(camel_case, message).replace("policySearch.", "")
