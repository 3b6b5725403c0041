"""A simulation, for people."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from turboroom.notices import Notice
from turboroom.optimizer.domain.capacity import Capacity
from turboroom.optimizer.domain.pct_supply import PctSupply
from turboroom.optimizer.domain.pod_size import size_in_words
from turboroom.optimizer.domain.policy_description import in_words
from turboroom.optimizer.domain.results import HOURS_A_MONTH
from turboroom.optimizer.domain.settings import Setting
from turboroom.optimizer.report.costs import Unit, paid_for, units_for
from turboroom.optimizer.report.details import about_supply, settings_section
from turboroom.optimizer.report.parts import Row, Section, Sentence, Table
from turboroom.optimizer.report.timeline import Course
from turboroom.optimizer.report.usual_week import Week
from turboroom.runtime.durations import format_ms, format_span

_TIERS = "an active pod", "a warm pod", "a resumed pod", "a new pod", "freed room"


class Simulated(NamedTuple):
    course: Course
    window_ms: int
    last_arrival_ms: int
    notices: list[Notice]
    policy_description: list[str]
    week: Week | None


def summary_of(simulated: Simulated, capacity: Capacity, supply: PctSupply | None) -> Section:
    course, count = simulated.course, simulated.course.outcome.request_count
    title = "A policy of up to " * bool(simulated.policy_description)
    model = f"{capacity.serving_rule.value} dispatch"
    if (nodes := course.peak_node_count) is not None:
        model = f"on up to {nodes:,} node{'s' * (nodes != 1)}"
        if not capacity.buffer_size:
            model += f" with room for {capacity.pods_bought_together:,} each"
    requests = f"{count:,} request{'s' * (count != 1)}"
    window = format_ms(simulated.window_ms)
    sentences = [Sentence(f"{requests} in a window of {window}, {model}.")]
    if simulated.last_arrival_ms > simulated.window_ms:
        sentences = [
            Sentence(f"{requests} over {format_span(simulated.last_arrival_ms)}, {model}."),
            Sentence(
                f"The latencies are of them all, but the cost is of the first {window} alone."
            ),
        ]
    if paid := paid_for(course.outcome):
        money = Unit.MONEY.total(course.outcome, capacity.pod_price)
        a_month = f", or {Unit.MONEY.in_words(money)}" if money else ""
        sentences.append(Sentence(f"It pays for {paid} on average{a_month}."))
    sentences += [about_supply(supply, nodes or 0)] if supply else []
    title += in_words(course.outcome.buffers)
    if capacity.buffer_size and any(course.outcome.buffers):
        title += f" of {size_in_words(capacity.buffer_size)}"
    return Section("summary", title, None, sentences)


def details_of(
    course: Course, capacity: Capacity, settings: Sequence[Setting]
) -> Iterator[Section]:
    outcome = course.outcome
    titles = "", ">P50", ">P90", ">P95", ">P99", ">max", ">mean"
    latencies = ["Latency", *(format_ms(round(ms)) for ms in outcome.latency)]
    yield Section("latency", "Latency", _table(titles, [latencies]))
    served = [
        (name, f"{count:,}", f"{count / outcome.request_count:.1%}")
        for name, count in zip(_TIERS, course.tiers, strict=True)
        if count or name != _TIERS[-1]
    ]
    yield Section("tiers", "Tiers", _table(("Served by", ">Requests", ">Share"), served))
    costs = {name.replace("_", " "): pods for name, pods in course.cost_by_state._asdict().items()}
    serving, free = costs.pop("serving"), costs.pop("free")
    costs |= {} if course.peak_node_count is None else {"free room": free}
    costs |= {
        "= overhead": outcome.overhead_pods,
        "serving": serving,
        "= total": outcome.total_pods,
    }
    unit = units_for(capacity, capacity.pod_price)[0]
    each = unit.of_a_pod(outcome, capacity.pod_price)
    rows = [(name, f"{pods * each:,.2f}") for name, pods in costs.items()]
    about = f"Cost is in {unit.value} at full price, averaged over the window."
    if unit is Unit.MONEY:
        about = f"Cost is for a month of {HOURS_A_MONTH} hours like the window."
    yield Section("costs", "Costs", _table(("Pod state", ">Cost"), rows), [Sentence(about)])
    yield from settings_section(settings)


def _table(titles: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    return Table(titles, [*map(Row, rows)])
