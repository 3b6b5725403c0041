"""Between JSON and protobuf.

Requests are read like scenario files, so a page can pass on what its user typed. A file's traffic
travels as `packedTraffic`, the Traffic message in base64, which is small and quick however long.
"""

import base64
import copy
import json
from typing import Any, TypeVar

from google.protobuf.message import DecodeError, Message

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.runtime import documents
from turboroom.runtime.client import MAX_MESSAGE_BYTES
from turboroom.runtime.errors import Invalid, TurboroomError, bad_field
from turboroom.runtime.expansion import Allowance, RequestLimits
from turboroom.runtime.proto_json import to_dict
from turboroom.traffic.arrivals import MAX_REQUESTS
from turboroom.traffic.kinds import MAX_KINDS
from turboroom.traffic.summaries import in_brief
from turboroom.web.json_reader import Check, read_json

_PACKED = "packedTraffic"
_RESIZED = "resized"

M = TypeVar("M", bound=Message)


def from_json(content: bytes | str, message: M, path: str = "", check: Check = lambda: None) -> M:
    try:
        document = read_json(content, check)
    except (ValueError, RecursionError):
        raise Invalid("INVALID_FIELD", f"{path or 'the request'} is not JSON") from None
    if not isinstance(document, dict):
        raise Invalid("INVALID_FIELD", f"{path or 'the request'} must be a JSON object")
    allowance = Allowance(RequestLimits(MAX_MESSAGE_BYTES, MAX_REQUESTS), len(content))
    try:
        if isinstance(message, pb.OptimizeFleetRequest):
            _fill_fleet(message, document, allowance)
        else:
            _fill(message, document, path, allowance)
    except UnicodeError:
        raise Invalid("INVALID_FIELD", "the request holds text that is not Unicode") from None
    return message


def _fill(message: Message, document: Any, path: str, allowance: Allowance) -> None:
    holder: Any = message.scenario if isinstance(message, pb.ExportRequest) else message
    if hasattr(holder, "traffic") and isinstance(document, dict):
        _unpack(document.pop(_PACKED, None), holder.traffic, path, allowance)
        _resize(holder.traffic, document.pop(_RESIZED, None))
    documents.fill(message, document, path)


def _fill_fleet(
    request: pb.OptimizeFleetRequest, document: dict[str, Any], allowance: Allowance
) -> None:
    """It takes `packedTraffic` and `workloads` as the traffic route gives them."""
    _unpack(document.pop(_PACKED, None), request.shared_traffic, "", allowance)
    if isinstance(document.get("workloads"), list):
        for index, workload in enumerate(document.pop("workloads")):
            _fill(request.workloads.add(), workload, f"workloads[{index}]", allowance)
    documents.fill(request, document, "")


def _unpack(packed: Any, traffic: pb.Traffic, parent: str, allowance: Allowance) -> None:
    field = f"{parent}.{_PACKED}" if parent else _PACKED
    try:
        if packed:
            content = base64.b64decode(packed, validate=True)
            allowance.spend(content, traffic.DESCRIPTOR, field)
            traffic.MergeFromString(content)
    except (ValueError, TypeError, DecodeError):
        raise bad_field(field, "the traffic is damaged; read the file again") from None


def _resize(traffic: pb.Traffic, document: Any) -> None:
    """Corrects sizes in packed traffic. `found` and `given` list kinds with their `requests`."""
    if document is None:
        return
    found, given = pb.Traffic(), pb.Traffic()
    for message, key in (found, "found"), (given, "given"):
        kinds = document.get(key) if isinstance(document, dict) else None
        documents.fill(message, {"kinds": kinds}, _RESIZED)
    if len(found.kinds) != len(given.kinds) or len(found.kinds) > MAX_KINDS:
        raise bad_field(_RESIZED, f"give one size for each of the {len(found.kinds):,} found")
    pairs = [*zip(found.kinds, given.kinds, strict=True)]
    for kind in traffic.kinds[:MAX_KINDS]:
        new = next((new for old, new in pairs if old.requests == kind.requests), None)
        if new and not kind.background:
            kind.ClearField("requests")
            kind.requests.update(new.requests)


def _pack(traffic: pb.Traffic) -> str:
    return base64.b64encode(traffic.SerializeToString(deterministic=True)).decode()


def _without_history(traffic: pb.Traffic) -> pb.Traffic:
    """Links name a file by a checksum of this, which must stay as more is read from a file."""
    bare = copy.copy(traffic)
    bare.ClearField("history")
    return bare


def to_json(message: Message) -> str:
    is_traffic = isinstance(message, pb.ReadTrafficResponse)
    return json.dumps(
        _traffic_reply(message) if is_traffic else to_dict(message), separators=(",", ":")
    )


def _traffic_reply(message: Any) -> dict[str, Any]:
    traffic = message.traffic
    reply: dict[str, Any] = {_PACKED: _pack(traffic)}
    if traffic.HasField("history"):
        reply["packedRequests"] = _pack(_without_history(traffic))
    notices = [*traffic.history.notices, *message.notices]
    reply["summary"] = to_dict(message.summary) | {"notices": [*map(to_dict, notices)]}
    reply["summary"]["brief"] = in_brief(message.summary)
    if traffic.HasField("start_time"):
        reply["summary"]["startTime"] = traffic.start_time.ToJsonString()
    reply["summary"]["hasKinds"] = bool(traffic.kinds)
    sizes = (sorted(each.requests.items()) for each in traffic.kinds if not each.background)
    reply["summary"]["sizes"] = [*map(dict, dict.fromkeys(map(tuple, filter(None, sizes))))]
    reply["workloads"] = [*map(_named, message.workloads)]
    if message.pools:
        reply["pools"] = [*map(_named, message.pools)]
    if message.HasField("scenario"):
        reply["scenario"] = documents.to_document(message.scenario)
    return reply


def _named(workload: pb.Workload) -> dict[str, str]:
    return {"name": workload.name, _PACKED: _pack(workload.traffic)}


def error_json(error: TurboroomError) -> str:
    facts = {"code": error.code, "reason": error.reason, "message": str(error)}
    return json.dumps({"error": facts | {"metadata": error.details}})
