"""The controller's metrics. Only the holder of the Lease has those of the objects."""

from collections.abc import Callable, Iterable, Iterator, Mapping

from opentelemetry import metrics
from opentelemetry.metrics import Observation

from turboroom.controller.status import Status

Statuses = Mapping[tuple[str, str], Status]  # By namespace and name.
_Readings = Iterable[tuple[float | None, dict[str, str]]]

_PREFIX = "turboroom.controller."
_meter = metrics.get_meter(__name__)

pod_events = _meter.create_counter(f"{_PREFIX}pod_events", "{event}", "Sightings of pods stored")
plans = _meter.create_counter(f"{_PREFIX}plans", "{plan}", "Attempts to plan, by their result")
resizes = _meter.create_counter(f"{_PREFIX}resizes", "{resize}", "Changes to a buffer's size")


def publish_gauge(name: str, unit: str, description: str, read: Callable[[], float]) -> None:
    _meter.create_observable_gauge(
        _PREFIX + name, [lambda _: [Observation(float(read()))]], unit, description
    )


def publish_object_gauges(statuses: Callable[[], Statuses]) -> None:
    def gauge(name: str, description: str, read: Callable[[Status], _Readings]) -> None:
        def observe(_: object) -> Iterator[Observation]:
            for (namespace, object_name), status in statuses().items():
                about = {"object_namespace": namespace, "object_name": object_name}
                for value, labels in read(status):
                    if value is not None:
                        yield Observation(value, about | labels)

        _meter.create_observable_gauge(_PREFIX + name, [observe], description=description)

    gauge("buffer_pods", "Each buffer's size, now and as recommended", _sizes)
    gauge("late_share", "Of the pods, by the tightest target", _late_shares)
    gauge(
        "saving_pods",
        "What the policy saves against the cheapest constant buffers",
        lambda status: [(status.plan.saving_pods if status.plan else None, {})],
    )
    gauge(
        "condition",
        "1 for the state that each condition is in",
        lambda status: [
            (1, {"type": each.type, "status": each.status, "reason": each.reason})
            for each in status.conditions
        ],
    )


def _sizes(status: Status) -> _Readings:
    for state, sizes in (("now", status.now), ("recommended", status.recommended)):
        if sizes:
            yield sizes.active, {"state": state, "tier": "active"}
            yield sizes.standby, {"state": state, "tier": "standby"}


def _late_shares(status: Status) -> _Readings:
    if status.observed:
        yield status.observed.late_share, {"source": "observed"}
    if status.plan:
        yield status.plan.predicted_late_share, {"source": "predicted"}
