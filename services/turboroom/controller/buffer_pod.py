"""What one pod of a buffer requests. Nothing here has an effect."""

from collections.abc import Sequence
from typing import Any

from turboroom.core.paths import list_at, mapping_at
from turboroom.kube.sizes import Size, pod_size
from turboroom.optimizer.domain.defaults import MAX_BUFFER_PODS
from turboroom.optimizer.domain.scenario import Buffers


def size_in_template(template: Any) -> Size:
    """A pod's limits stand in for requests that it lacks, but a template does not show that yet."""

    def with_defaults(container: Any) -> Any:
        resources = mapping_at(container, "resources")
        requests = mapping_at(resources, "limits") | mapping_at(resources, "requests")
        return mapping_at(container) | {"resources": {"requests": requests}}

    spec = mapping_at(template, "spec")
    parts = ("containers", "initContainers")
    return pod_size(spec | {key: list(map(with_defaults, list_at(spec, key))) for key in parts})


def smallest(pods: Sequence[Size]) -> Size:
    """A plan has one pod for both buffers, and must not count on more room than either holds."""
    shared = [name for name in pods[0] if all(name in each for each in pods)]
    return {name: min(each[name] for each in pods) for name in shared}


def counted_in(pod: Size, sizes: Buffers, of_pod: Size) -> Buffers:
    """How many of `pod` fit in the room of so many `of_pod`, by the resources that both request."""
    ratio = min((of_pod[name] / pod[name] for name in pod if name in of_pod), default=1)
    return Buffers(*(min(round(count * ratio), MAX_BUFFER_PODS) for count in sizes))
