"""The entries of an audit log, in the API server's form or in that of Google's Cloud Logging."""

import contextlib
import json
import re
from typing import Any, NamedTuple

from turboroom.core.paths import dig, mapping_at, text_at
from turboroom.kube.karpenter import API_GROUP

_METHOD = re.compile(r"(?:io\.k8s\.core|sh\.karpenter)\.v1\.(\w+)\.(?:(\w+)\.)?(\w+)")
_RESOURCE = re.compile(r"core/v1/(?:namespaces/([^/]+)/pods|nodes)(?:/([^/]+))?")
_DRY_RUN_LABEL = "command.gke.io/dryRun"
# What is done, by resource, subresource and verb.
_ACTIONS = {
    ("pods", "", "create"): "create",
    ("pods", "", "delete"): "delete",
    ("pods", "", "deletecollection"): "deletecollection",
    ("pods", "eviction", "create"): "evict",
    ("pods", "binding", "create"): "bind",
    ("pods", "status", "patch"): "update",
    ("pods", "status", "update"): "update",
    ("nodes", "", "create"): "create",
    ("nodes", "", "delete"): "delete",
    ("nodes", "", "patch"): "update",
    ("nodes", "", "update"): "update",
    ("nodes", "status", "patch"): "update",
    ("nodes", "status", "update"): "update",
    ("nodeclaims", "status", "patch"): "update",
    ("nodeclaims", "status", "update"): "update",
    ("nodeclaims", "", "patch"): "update",
    ("nodeclaims", "", "update"): "update",
    ("nodeclaims", "", "delete"): "update",
    ("nodepools", "", "create"): "update",
    ("nodepools", "", "patch"): "update",
    ("nodepools", "", "update"): "update",
    ("nodepools", "status", "patch"): "update",
    ("nodepools", "status", "update"): "update",
}
_GROUPS = {"nodeclaims": API_GROUP, "nodepools": API_GROUP}


class Entry(NamedTuple):
    id: str
    resource: str
    action: str
    time: Any
    cluster: str
    namespace: str
    name: str
    is_refused: bool
    user: str
    request: Any
    response: Any

    @property
    def body(self) -> Any:
        return _body(self.request, self.response)


def is_entry(value: Any) -> bool:
    return bool(is_from_cloud_logging(value) or dig(value, "auditID") or dig(value, "objectRef"))


def is_from_cloud_logging(value: Any) -> bool:
    return bool(_payload(value))


def read_entry(value: Any) -> Entry | None:
    """None if it changes no pod, no node and none of Karpenter's objects."""
    entry = _cloud_entry(value) if is_from_cloud_logging(value) else _kubernetes_entry(value)
    if entry and (dig(entry.request, "dryRun") or dig(entry.request, "deleteOptions", "dryRun")):
        return None
    return entry


def _payload(value: Any) -> dict[str, Any]:
    return mapping_at(value, "protoPayload") or mapping_at(value, "protopayload_auditlog")


def _cloud_entry(value: Any) -> Entry | None:
    payload = _payload(value)
    method = _METHOD.fullmatch(text_at(payload, "methodName"))
    action = method and _ACTIONS.get((method[1], method[2] or "", method[3]))
    if not method or not action or _has_dry_run_label(value):
        return None
    resource = _RESOURCE.search(text_at(payload, "resourceName"))
    namespace, name = resource.groups("") if resource else ("", "")
    request, response = _embedded(payload, "request"), _embedded(payload, "response")
    body = _body(request, response)
    return Entry(
        id=text_at(value, "insertId"),
        resource=method[1],
        action=action,
        time=value.get("timestamp"),
        cluster=text_at(value, "resource", "labels", "cluster_name"),
        namespace=namespace or text_at(body, "metadata", "namespace"),
        name=text_at(body, "metadata", "name") or _whole_name(name),
        is_refused=dig(payload, "status", "code") not in (None, 0, "0"),
        user=text_at(payload, "authenticationInfo", "principalEmail"),
        request=request,
        response=response,
    )


def _has_dry_run_label(value: Any) -> bool:
    """BigQuery spells it with underscores, and gives each entry every label, if only as null."""
    labels = mapping_at(value, "labels")
    return _DRY_RUN_LABEL in labels or labels.get("command_gke_io_dryrun") is not None


def _embedded(payload: dict[str, Any], key: str) -> Any:
    """BigQuery keeps a body as text."""
    with contextlib.suppress(ValueError, RecursionError):
        return payload.get(key) or json.loads(text_at(payload, f"{key}Json"))
    return None


def _kubernetes_entry(value: Any) -> Entry | None:
    target = mapping_at(value, "objectRef")
    resource, subresource = text_at(target, "resource"), text_at(target, "subresource")
    action = _ACTIONS.get((resource, subresource, text_at(value, "verb")))
    if (
        not action
        or text_at(target, "apiGroup") != _GROUPS.get(resource, "")
        or value.get("stage") not in ("ResponseComplete", None)
        or "dryRun=" in text_at(value, "requestURI")
    ):
        return None
    request, response = value.get("requestObject"), value.get("responseObject")
    name = text_at(_body(request, response), "metadata", "name")
    return Entry(
        id=text_at(value, "auditID"),
        resource=resource,
        action=action,
        time=value.get("requestReceivedTimestamp") or value.get("stageTimestamp"),
        cluster="",
        namespace=text_at(target, "namespace"),
        name=name or _whole_name(text_at(target, "name")),
        is_refused=not str(dig(value, "responseStatus", "code") or 200).startswith("2"),
        user=text_at(value, "user", "username"),
        request=request,
        response=response,
    )


def _whole_name(name: str) -> str:
    """A create may be logged under the prefix from which its pod's name was generated."""
    return "" if name.endswith("-") else name


def _body(request: Any, response: Any) -> Any:
    return response if dig(response, "metadata") else request
