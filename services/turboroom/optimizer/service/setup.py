"""The cluster to simulate, from the request, the PCT nodes and the traffic's history."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.analysis.history_wording import setting_notices
from turboroom.optimizer.domain import settings
from turboroom.optimizer.domain.cluster import Cluster, Dispatch
from turboroom.optimizer.domain.defaults import MAX_PODS_PER_NODE
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.settings import MeasuredTime, Measurements, Setting
from turboroom.optimizer.exports.interface import Traits
from turboroom.optimizer.service.clusters import PLACEMENTS, read_cluster
from turboroom.optimizer.service.exports import cluster_for
from turboroom.runtime.errors import bad_field, over_limit
from turboroom.runtime.fields import duration_ms, in_range

MAX_NOTICES = 64
_MAX_NOTICE_CHARACTERS = 1000
_PATH = "traffic.history.measured"


class Setup(NamedTuple):
    cluster: Cluster
    settings: tuple[Setting, ...]
    notices: tuple[Notice, ...]


def read_setup(
    given: pb.Cluster,
    traits: Traits,
    history: pb.History,
    supply: PctSupply | None,
    has_policy: bool,
) -> Setup:
    message = cluster_for(traits, given, history)
    cluster = read_cluster(message, supply.pods_per_node if supply else None)
    if has_policy and message.dispatch == pb.DISPATCH_TIERED:
        raise bad_field("cluster.dispatch", "a policy needs first-ready, not tiered")
    notices = [*_caveats(history)]
    if has_policy and cluster.dispatch is Dispatch.TIERED:
        cluster = replace(cluster, dispatch=Dispatch.FIRST_READY)
        why = "using first-ready dispatch, since tiered has no policies"
        notices.append(Notice("DISPATCH_FOR_POLICY", why, severity=Severity.INFO))
    found: tuple[Setting, ...] = ()
    if cluster.autoscaler:
        cluster, found = settings.settle(cluster, _given(given), _measurements(history.measured))
    return Setup(cluster, found, (*notices, *setting_notices(found)))


def _given(message: pb.Cluster) -> list[str]:
    is_given = {
        settings.START: message.HasField("active_latency"),
        settings.SCALE_UP: message.HasField("scale_up_latency")
        or message.HasField("scale_up_latency_max"),
        settings.PODS_PER_NODE: message.nodes.pods_per_node or message.HasField("pct"),
        settings.PLACEMENT: message.placement,
        settings.SCALE_DOWN_DELAY: message.nodes.HasField("scale_down_delay"),
    }
    return [field for field, is_set in is_given.items() if is_set]


def _measurements(message: pb.Measurements) -> Measurements:
    count, choice = message.pods_per_node, message.placement
    slots = placement = None
    if count.sample_count > 0:
        path = f"{_PATH}.pods_per_node.value"
        slots = in_range(count.value, path, 1, MAX_PODS_PER_NODE), count.sample_count
    if choice.sample_count > 0 and choice.value in PLACEMENTS:
        placement = PLACEMENTS[choice.value], choice.sample_count
    return Measurements(
        _time(message, "scale_up"),
        _time(message, "warm_start"),
        _time(message, "new_node_start"),
        _time(message, "scale_down_delay"),
        slots,
        placement,
    )


def _time(measured: Any, name: str) -> MeasuredTime | None:
    message, path = getattr(measured, name), f"{_PATH}.{name}"
    if message.sample_count <= 0:
        return None
    low, median, high = (duration_ms(message, key, path) for key in ("low", "median", "high"))
    if low > high:
        raise bad_field(f"{path}.low", "it is above `high`")
    return MeasuredTime(low, median, high, message.sample_count, message.is_upper_bound)


def _caveats(history: pb.History) -> Iterator[Notice]:
    if len(history.notices) > MAX_NOTICES:
        raise over_limit("traffic.history.notices", f"the limit is {MAX_NOTICES}")
    for each in history.notices:
        yield Notice(
            each.reason[:_MAX_NOTICE_CHARACTERS],
            each.message[:_MAX_NOTICE_CHARACTERS],
            severity=Severity.INFO if each.severity == pb.SEVERITY_INFO else Severity.WARNING,
            is_about_verdict=True,
        )
