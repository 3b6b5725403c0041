"""A message in protobuf's JSON form."""

from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import Message


def to_dict(message: Message) -> dict[str, Any]:
    document = MessageToDict(message, always_print_fields_with_no_presence=True)
    _sort_maps(message, document)
    return document


def _sort_maps(message: Message, document: dict[str, Any]) -> None:
    """Their order differs from one process to the next."""
    fields: list[Any] = list(message.ListFields())
    for field, value in fields:
        if not field.message_type or field.message_type.file.package == "google.protobuf":
            continue
        part = document[field.json_name]
        if field.message_type.GetOptions().map_entry:
            document[field.json_name] = dict(sorted(part.items()))
        else:
            for pair in zip(value, part, strict=True) if field.is_repeated else [(value, part)]:
                _sort_maps(*pair)
