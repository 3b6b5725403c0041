"""Reads YAML and JSON files into protobuf messages, which serve as their schemas.

It is kinder than proto3 JSON: durations are typed as on the command line, enums by their short
names, and a misspelt key gets a suggestion.
"""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from google.protobuf.descriptor import FieldDescriptor
from google.protobuf.message import Message

from turboroom.runtime.durations import format_ms, parse_ms
from turboroom.runtime.errors import Invalid, bad_field, bad_value, show, suggestion

MAX_DOCUMENT_BYTES = 256 << 20


class _Loader(yaml.BaseLoader):
    """Leaves every scalar as text, since the schema knows its type and YAML only guesses.

    A guess would read the class name `off` as false, and the CPU list `010` as 8.
    """

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    problem = f"the key {show(key.value)} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)

    def construct_scalar(self, node: yaml.ScalarNode) -> Any:
        value = super().construct_scalar(node)
        return None if not node.style and value in ("", "~", "null") else value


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
    try:
        document = yaml.load(content, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f"line {error.problem_mark.line + 1}: " if error.problem_mark else ""
        raise Invalid("INVALID_FILE", f"{line}not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, RecursionError):
        raise Invalid("INVALID_FILE", "not a YAML text file") from None
    if not isinstance(document, dict):
        raise Invalid("INVALID_FILE", "the file must hold keys with values")
    return document


def take_version(document: dict[str, Any], newest: int) -> None:
    """Remove and check the format's version. A file that states none is of version 1."""
    version = document.pop("version", "1")
    if version not in [str(known) for known in range(1, newest + 1)]:
        raise bad_value("version", version, f"at most {newest} for this release of Turboroom")


def fields_by_key(message: Message) -> dict[str, Any]:
    fields: list[Any] = list(message.DESCRIPTOR.fields)
    return {f.name: f for f in fields} | {f.json_name: f for f in fields}


def fill(message: Message, document: object, path: str = "", also: tuple[str, ...] = ()) -> None:
    """Set the message's fields from a mapping. `also` names keys that the caller has taken."""
    if not isinstance(document, dict):
        raise bad_value(path, document, "keys with values")
    fields = fields_by_key(message)
    given: dict[str, str] = {}
    for key, value in document.items():
        where = f"{path}.{key}" if path else str(key)
        if key not in fields:
            names = [field.name for field in message.DESCRIPTOR.fields]
            # Suggest in the style that the user writes in.
            choices = [*fields, *also] if str(key).lower() != key else [*names, *also]
            raise bad_field(where, f"unknown key; {suggestion(str(key), choices)}")
        field = fields[key]
        slot = field.containing_oneof.name if field.containing_oneof else field.name
        if slot in given:
            raise bad_field(where, f"give either this or {given[slot]}, not both")
        given[slot] = key
        if value is not None:
            set_field(message, field, value, where)


def set_field(message: Message, field: Any, value: object, path: str) -> None:
    target = getattr(message, field.name)
    if not field.is_repeated:
        if field.message_type:
            _set_message(target, value, path)
        else:
            setattr(message, field.name, _scalar(field, value, path))
        return
    if field.message_type and field.message_type.GetOptions().map_entry:
        if not isinstance(value, dict):
            raise bad_value(path, value, "keys with values")
        entry = field.message_type.fields_by_name["value"]
        target.update({key: _scalar(entry, each, f"{path}[{key}]") for key, each in value.items()})
        return
    if not isinstance(value, list):
        raise bad_value(path, value, "a list")
    for index, item in enumerate(value):
        if field.message_type:
            _set_message(target.add(), item, f"{path}[{index}]")
        else:
            target.append(_scalar(field, item, f"{path}[{index}]"))


def _set_message(message: Any, value: object, path: str) -> None:
    message.SetInParent()
    if message.DESCRIPTOR.full_name == "google.protobuf.Duration":
        message.FromMilliseconds(parse_ms(str(value), path))
    elif message.DESCRIPTOR.full_name == "google.protobuf.Timestamp":
        try:
            message.FromJsonString(str(value))
        except ValueError:
            raise bad_value(path, value, "a time such as 2026-01-31T08:00:00Z") from None
    else:
        fill(message, value, path)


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
        raise bad_value(path, value, "a whole number" if whole else "a number") from None
    if whole and number not in whole:
        raise bad_value(path, number, f"{whole[0]:,} to {whole[-1]:,}")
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


def to_document(message: Message) -> dict[str, Any]:
    """What `fill` reads back."""
    fields: list[Any] = list(message.ListFields())
    return {
        field.name: [_plain(field, each) for each in value]
        if field.is_repeated
        else _plain(field, value)
        for field, value in fields
    }


def _plain(field: Any, value: Any) -> Any:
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
            return to_document(value)
