"""Reads YAML and JSON files into protobuf messages, which serve as their schemas.

It is kinder than proto3 JSON: times and durations are typed as on the command line, enums by their
short names, and a misspelt key gets a suggestion.
"""

import contextlib
import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any

from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from turboroom.runtime.durations import format_ms, parse_ms
from turboroom.runtime.errors import Invalid, bad_field, bad_value, shorten, show, suggestion
from turboroom.runtime.times import parse_time_ns
from turboroom.runtime.yaml_reader import read_yaml

MAX_DOCUMENT_BYTES = 256 << 20
# The parts of a scenario or a request that may have a `time_zone`. The first one counts.
_PARTS_WITH_A_ZONE = ("trace", "policy", "policy_search", "policySearch")


@contextlib.contextmanager
def naming_file(path: Path | str) -> Iterator[None]:
    """Put the file's name in front of any complaint about it."""
    try:
        yield
    except Invalid as error:
        raise Invalid(error.reason, f"{path}: {error}", **error.details) from None
    except OSError as error:
        raise Invalid("UNREADABLE_FILE", f"{path}: {error.strerror}") from None


def read_mapping(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise Invalid("LIMIT_EXCEEDED", "the file is larger than 256 MiB")
    return mapping_in(content)


def mapping_in(content: bytes) -> dict[str, Any]:
    document = read_yaml(content)
    if not isinstance(document, dict):
        raise Invalid("INVALID_FILE", "the file must hold keys with values")
    return document


def take_version(document: dict[str, Any], newest: int) -> None:
    """Remove and check the format's version. A file that states none is of version 1."""
    version = document.pop("version", "1")
    if version not in [str(known) for known in range(1, newest + 1)]:
        raise bad_value("version", version, f"at most {newest} for this release of Turboroom")


def fields_by_key(message: Message) -> Mapping[str, Any]:
    return _fields_by_key(message.DESCRIPTOR)


@functools.cache
def _fields_by_key(descriptor: Any) -> Mapping[str, Any]:
    fields = descriptor.fields
    return {f.name: f for f in fields} | {f.json_name: f for f in fields}


def fill(
    message: Message, document: object, path: str = "", also: tuple[str, ...] = (), zone: str = ""
) -> None:
    """Set the message's fields from a mapping. `also` names keys that the caller has taken.

    A time that states no zone is in `zone`, or else in the document's own.
    """
    if not isinstance(document, dict):
        raise bad_value(path, document, "keys with values")
    fields, zone = fields_by_key(message), zone or _own_zone(document)
    given: dict[str, str] = {}
    for key, value in document.items():
        name = shorten(str(key))
        where = f"{path}.{name}" if path else name
        if key not in fields:
            names = [field.name for field in message.DESCRIPTOR.fields]
            # Suggest in the style that the user writes in.
            choices = [*fields, *also] if name.lower() != name else [*names, *also]
            raise bad_field(where, f"unknown key; {suggestion(name, choices)}")
        field = fields[key]
        slot = field.containing_oneof.name if field.containing_oneof else field.name
        if slot in given:
            raise bad_field(where, f"give either this or {given[slot]}, not both")
        given[slot] = key
        if value is not None:
            set_field(message, field, value, where, zone)


def _own_zone(document: dict[str, Any]) -> str:
    for key in _PARTS_WITH_A_ZONE:
        part = document.get(key)
        if isinstance(part, dict) and (zone := part.get("time_zone") or part.get("timeZone")):
            return _text(zone)
    return ""


def set_field(message: Message, field: Any, value: object, path: str, zone: str = "") -> None:
    target = getattr(message, field.name)
    if not field.is_repeated:
        if field.message_type:
            _set_message(target, value, path, zone)
        else:
            setattr(message, field.name, _scalar(field, value, path))
        return
    if _is_map(field):
        if not isinstance(value, dict):
            raise bad_value(path, value, "keys with values")
        entry = field.message_type.fields_by_name["value"]
        for key, each in value.items():
            target[key] = _scalar(entry, each, f"{path}[{shorten(key)}]")
        return
    # A long list may be one that is read as it is used.
    if isinstance(value, str | dict) or not isinstance(value, Iterable):
        raise bad_value(path, value, "a list")
    for index, item in enumerate(value):
        if field.message_type:
            _set_message(target.add(), item, f"{path}[{index}]", zone)
        else:
            target.append(_scalar(field, item, f"{path}[{index}]"))


def _set_message(message: Any, value: object, path: str, zone: str) -> None:
    message.SetInParent()
    if message.DESCRIPTOR.full_name == "google.protobuf.Duration":
        message.FromMilliseconds(parse_ms(_text(value), path))
    elif message.DESCRIPTOR.full_name == "google.protobuf.Timestamp":
        message.FromNanoseconds(parse_time_ns(_text(value), path, zone))
    else:
        fill(message, value, path, zone=zone)


def _text(value: object) -> str:
    """For a parser of single values. It refuses a collection, so a few words of one will do."""
    return show(value) if isinstance(value, list | dict) else str(value)


_INTEGER_RANGES = {
    FieldDescriptor.CPPTYPE_INT32: range(-(2**31), 2**31),
    FieldDescriptor.CPPTYPE_UINT32: range(2**32),
    FieldDescriptor.CPPTYPE_INT64: range(-(2**63), 2**63),
}
_BOOLEANS = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _scalar(field: Any, value: object, path: str) -> str | float | int:
    if isinstance(value, bool):  # From JSON.
        value = str(value)
    if not isinstance(value, str):
        raise bad_value(path, value, "a single value")
    if field.enum_type:
        return parse_enum(field.enum_type, value, path)
    if field.cpp_type == FieldDescriptor.CPPTYPE_STRING:
        return value
    if field.cpp_type == FieldDescriptor.CPPTYPE_BOOL:
        if value.lower() not in _BOOLEANS:
            raise bad_value(path, value, "true or false")
        return _BOOLEANS[value.lower()]
    whole = _INTEGER_RANGES.get(field.cpp_type)
    try:
        number = int(value) if whole else float(value)
    except ValueError:
        accepted = "a whole number" if whole else "a number"
        if "," in value:
            accepted += " with no comma" if whole else " with no comma, such as 0.04"
        raise bad_value(path, value, accepted) from None
    if whole and number not in whole:
        # The type's range would mislead, since most fields accept far less.
        raise bad_value(path, number, "a smaller number" if number > 0 else "a larger number")
    return number


def parse_enum(enum: Any, text: str, path: str) -> int:
    """Read `first-ready`, `first_ready` or `DISPATCH_FIRST_READY`."""
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    name = prefix + text.upper().replace("-", "_").removeprefix(prefix)
    if name not in enum.values_by_name:
        names = [short_enum_name(enum, value.number) for value in enum.values[1:]]
        raise bad_value(path, text, " or ".join(names))
    return int(enum.values_by_name[name].number)


def short_enum_name(enum: Any, number: int) -> str:
    prefix = enum.values[0].name.removesuffix("UNSPECIFIED")
    return str(enum.values_by_number[number].name.removeprefix(prefix).lower().replace("_", "-"))


def to_document(message: Message, camel_case: bool = False) -> dict[str, Any]:
    """What `fill` reads back."""

    def written(field: Any, value: Any) -> Any:
        if _is_map(field):
            return dict(sorted(value.items()))
        if field.is_repeated:
            return [_plain(field, each, camel_case) for each in value]
        return _plain(field, value, camel_case)

    fields: list[Any] = list(message.ListFields())
    return {
        field.json_name if camel_case else field.name: written(field, value)
        for field, value in fields
    }


def _is_map(field: Any) -> bool:
    return bool(field.message_type and field.message_type.GetOptions().map_entry)


def _plain(field: Any, value: Any, camel_case: bool) -> Any:
    if field.enum_type:
        known = value in field.enum_type.values_by_number
        return short_enum_name(field.enum_type, value) if known else value
    match field.message_type and field.message_type.full_name:
        case None:
            return value
        case "google.protobuf.Duration":
            return format_ms(value.ToMilliseconds())
        case "google.protobuf.Timestamp":
            return value.ToJsonString()
        case _:
            return to_document(value, camel_case)
