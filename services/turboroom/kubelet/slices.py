"""The node's ResourceSlices: what they should hold, and keeping them so."""

import contextlib
import time

from turboroom.core.sst.types import CoreId, PunitId
from turboroom.kubelet.api_server import ApiServer, Object
from turboroom.kubelet.grants import DOMAIN, device_id
from turboroom.kubelet.pools import Pools, numa_node_of
from turboroom.pct.node import HARDWARE_HP_CLOSES, Node
from turboroom.pct.speed import top_mhz
from turboroom.runtime.errors import Unavailable
from turboroom.runtime.worker import Worker

DEVICES_PER_SLICE = 128
_RECHECK_SECONDS = 60  # In case the watch has died in silence.


def devices(node: Node, offer: Pools) -> list[Object]:
    return [_device(node, name, core) for name, cores in offer.items() for core in cores]


def _device(node: Node, name: str, core: CoreId) -> Object:
    is_hp = name in node.hp_classes
    punit = next(p for p in node.topology.punits if p.id == PunitId(core.package, core.punit))
    mhz = top_mhz(punit) if is_hp and punit.has_tf else node.topology.frequencies.turbo_mhz
    if node.tf_enabled(punit) and node.clos_of[name] not in HARDWARE_HP_CLOSES:
        mhz = punit.features.lp_clip_mhz or mhz
    limit_mhz = node.registers.limits[punit.id, node.clos_of[name]].max_mhz
    numa_node = numa_node_of(node, core)
    return {
        "name": device_id(name, core),
        "attributes": {
            "className": {"string": name},
            "highPriority": {"bool": is_hp},
            "cpus": {"string": str(node.topology.cores[core])},
            "packageId": {"int": core.package},
            "punitId": {"int": core.punit},
            "numaNode": {"int": numa_node},
            # The name that drivers share, so that one claim can match a core with a GPU.
            "resource.kubernetes.io/numaNode": {"int": numa_node},
            "frequencyMhz": {"int": min(mhz, limit_mhz)},
        },
    }


def specs(node_name: str, wanted: list[Object], generation: int) -> dict[str, Object]:
    """By the slice's name."""
    starts = range(0, len(wanted), DEVICES_PER_SLICE)
    pool = {"name": node_name, "generation": generation, "resourceSliceCount": len(starts)}
    return {
        f"{node_name[:230].rstrip('.-')}-turboroom-{index}": {
            "driver": DOMAIN,
            "nodeName": node_name,
            "pool": pool,
            "devices": wanted[start : start + DEVICES_PER_SLICE],
        }
        for index, start in enumerate(starts)
    }


class SlicePublisher:
    """The kubelet deletes a node's slices when it starts, so they are watched and put back."""

    def __init__(self, api: ApiServer) -> None:
        self.problem: str | None = None
        self._api = api
        self._wanted: list[Object] | None = None
        self._check_at = 0.0
        self._writer, self._watcher = Worker(self._write, 2), Worker(self._watch, 5)

    def publish(self, wanted: list[Object]) -> None:
        is_first, is_new = self._wanted is None, wanted != self._wanted
        self._wanted = wanted
        if is_first:
            self._writer.start()
            self._watcher.start()
        elif is_new:
            self._check_now()

    def close(self) -> None:
        self._watcher.stop(wait_seconds=0)  # A watch cannot be interrupted.
        self._writer.stop()

    def _check_now(self) -> None:
        self._check_at = 0
        self._writer.wake()

    def _watch(self) -> None:
        with contextlib.suppress(Unavailable):  # The writer meets the same fault, and reports it.
            for _ in self._api.slice_changes():
                self._check_now()
        self._check_now()

    def _write(self) -> None:
        if time.monotonic() < self._check_at and not self.problem:
            return
        self._check_at = time.monotonic() + _RECHECK_SECONDS
        try:
            self._reconcile(self._wanted or [])
        except Unavailable as error:
            self.problem = str(error)
        else:
            self.problem = None

    def _reconcile(self, wanted: list[Object]) -> None:
        api = self._api
        found = {each["metadata"]["name"]: each for each in api.slices()}
        generation = max((each["spec"]["pool"]["generation"] for each in found.values()), default=0)
        if {name: each["spec"] for name, each in found.items()} == specs(
            api.node_name, wanted, generation
        ):
            return
        new = specs(api.node_name, wanted, generation + 1)
        # With the node as their owner, they go when it does.
        owner = {"apiVersion": "v1", "kind": "Node", "name": api.node_name, "uid": api.node_uid()}
        for name, spec in new.items():
            fresh = {"name": name, "ownerReferences": [owner]}
            api.put_slice(
                {"metadata": found[name]["metadata"] if name in found else fresh, "spec": spec}
            )
        for name in found.keys() - new.keys():
            api.delete_slice(name)
