"""Between JSON and protobuf.

Requests are read like scenario files, so a page can pass on what its user typed. A file's traffic
travels as `packedTraffic`, the Traffic message in base64, which is small and quick however long.
"""

import base64
import json
from typing import Any, TypeVar

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError, Message

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.runtime import documents
from turboroom.runtime.errors import Invalid, TurboroomError, bad_field
from turboroom.web.json_reader import Check, read_json

_PACKED = "packedTraffic"

M = TypeVar("M", bound=Message)


def from_json(content: bytes | str, message: M, path: str = "", check: Check = lambda: None) -> M:
    try:
        document = read_json(content, check)
    except (ValueError, RecursionError):
        raise Invalid("INVALID_FIELD", f"{path or 'the request'} is not JSON") from None
    if not isinstance(document, dict):
        raise Invalid("INVALID_FIELD", f"{path or 'the request'} must be a JSON object")
    holder: Any = message.scenario if isinstance(message, pb.ExportRequest) else message
    if hasattr(holder, "traffic") and (packed := document.pop(_PACKED, None)):
        try:
            holder.traffic.MergeFromString(base64.b64decode(packed, validate=True))
        except (ValueError, TypeError, DecodeError):
            raise bad_field(_PACKED, "the traffic is damaged; read the file again") from None
    try:
        documents.fill(message, document, path)
    except UnicodeError:
        raise Invalid("INVALID_FIELD", "the request holds text that is not Unicode") from None
    return message


def to_dict(message: Message) -> dict[str, Any]:
    return MessageToDict(message, always_print_fields_with_no_presence=True)


def to_json(message: Message) -> str:
    if isinstance(message, pb.ReadTrafficResponse):
        packed = base64.b64encode(message.traffic.SerializeToString()).decode()
        return json.dumps({_PACKED: packed, "summary": to_dict(message.summary)})
    return json.dumps(to_dict(message), separators=(",", ":"))


def error_json(error: TurboroomError) -> str:
    facts = {"code": error.code, "reason": error.reason, "message": str(error)}
    return json.dumps({"error": facts | {"metadata": error.details}})
