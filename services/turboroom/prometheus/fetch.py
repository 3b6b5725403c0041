"""Asks for a history a day at a time, and for less at once where the server cannot give that."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence

from opentelemetry import trace

from turboroom.kube.history import History
from turboroom.kube.sightings import INSTANCE_TYPE_LABEL
from turboroom.prometheus import queries
from turboroom.prometheus.client import Client
from turboroom.prometheus.history import history_of
from turboroom.prometheus.offerings import Offerings
from turboroom.prometheus.queries import Matcher, Metric, Query
from turboroom.prometheus.read_ahead import read_ahead
from turboroom.prometheus.readings import Reading, readings_of
from turboroom.prometheus.records import Key, NodeRecord, PodRecord, R, Records
from turboroom.prometheus.replies import Series, TooMuch, TooSlow, not_prometheus
from turboroom.prometheus.time_range import DAY, TimeRange
from turboroom.runtime.errors import WrongState

SAMPLES_AT_ONCE_SECONDS = 6 * 3600
SHORTEST_SECONDS = 60
MAX_TIMEOUTS_IN_A_ROW = 5
_NAMES_AT_ONCE = 200
_REPLIES_AHEAD = 3


def fetch_history(
    client: Client,
    asked: TimeRange,
    selector: Sequence[Matcher] = (),
    report_progress: Callable[[float], None] = lambda _: None,
) -> History:
    with trace.get_tracer(__name__).start_as_current_span("fetch history") as span:
        fetcher = _Fetcher(client, selector)
        pods, nodes = Records(PodRecord), Records(NodeRecord)
        offerings = Offerings()
        for day in asked.pieces(DAY):
            seen = fetcher.gather(pods, queries.POD_CREATED, queries.POD_DETAILS, day)
            if seen and queries.INFO not in pods.metrics_found:  # It names the owner too.
                fetcher.note(pods, [queries.OWNER], day)
            # An evicted pod may have no completion time, and stay for days.
            unended = filter(_lacks_its_end, seen)
            fetcher.look_closer(pods, unended, [queries.FINAL_PHASE], day)
            if queries.POD_REQUESTS in pods.metrics_found:  # It has no uid.
                namesakes = _namesakes(seen, lambda key: key.without_uid)
                fetcher.look_closer(pods, namesakes, [queries.POD_REQUESTS], day)
            for state in queries.RARE_STATES if seen else ():
                fetcher.look_closer(pods, fetcher.note(pods, [state], day), [state], day)
            present = fetcher.gather(nodes, queries.NODE_CREATED, queries.NODE_DETAILS, day)
            fetcher.note_prices(offerings, present, day)
            report_progress((day.end - asked.start) / asked.seconds)
        if not pods.all:
            raise _no_pods(client, asked, selector)
        span.set_attributes({"pods": len(pods.all), "nodes": len(nodes.all)})
        return history_of(pods, nodes, offerings, asked)


class _Fetcher:
    def __init__(self, client: Client, selector: Sequence[Matcher]) -> None:
        self._client = client
        self._selector = selector
        # What was too long once is not tried again.
        self._longest: dict[tuple[Metric, str | None], int] = {}

    def gather(
        self, records: Records[R], creation: Metric, details: Sequence[Metric], day: TimeRange
    ) -> set[R]:
        """Returns the records of the objects that existed on that day."""
        readings = self._readings([Query(creation, self._selector)], day)
        seen = {record for _, each in readings if (record := records.see(each))}
        if seen:
            self.note(records, details, day)
        namesakes = _namesakes(seen, lambda key: key)
        self.look_closer(records, namesakes, [each for each in details if each.summary], day)
        return seen

    def note(self, records: Records[R], metrics: Sequence[Metric], day: TimeRange) -> set[R]:
        """Returns the records that have any of the series."""
        found: set[R] = set()
        for metric, reading in self._readings([Query(m, self._selector) for m in metrics], day):
            found.update(records.note(metric, reading))
        return found

    def note_prices(
        self, offerings: Offerings, nodes: Iterable[NodeRecord], day: TimeRange
    ) -> None:
        """Karpenter has a price for each of many hundred types, so this names those in use."""
        if types := sorted({node.labels.get(INSTANCE_TYPE_LABEL, "") for node in nodes} - {""}):
            matchers = [*self._selector, queries.one_of("instance_type", types)]
            for _, reading in self._readings([Query(queries.OFFERING_PRICE, matchers)], day):
                offerings.note(reading)

    def look_closer(
        self, records: Records[R], chosen: Iterable[R], metrics: Sequence[Metric], day: TimeRange
    ) -> None:
        """Asks for every sample of a few objects, where a summary does not tell enough."""
        names = sorted({each.key.name for each in chosen})
        for at in range(0, len(names), _NAMES_AT_ONCE):
            some = names[at : at + _NAMES_AT_ONCE]
            asked = [
                Query(metric, [*self._selector, queries.one_of(label, some)], every_sample=True)
                for metric in metrics
                if metric.named_by is None or metric in records.metrics_found
                for label in records.name_labels_of(metric)
            ]
            for metric, reading in self._readings(asked, day):
                records.note(metric, reading)

    def _readings(self, asked: Sequence[Query], day: TimeRange) -> Iterator[tuple[Metric, Reading]]:
        replies = (reply for query in asked for reply in self._replies(query, day))
        for metric, piece, found in read_ahead(replies, _REPLIES_AHEAD):
            try:
                yield from (
                    (metric, each) for series in found for each in readings_of(series, piece)
                )
            except ValueError:
                raise not_prometheus(self._client.access) from None

    def _replies(
        self, query: Query, day: TimeRange
    ) -> Iterator[tuple[Metric, TimeRange, list[Series]]]:
        kind = query.metric, query.summary
        start, timeouts = day.start, 0
        while start < day.end:
            longest = self._longest.get(kind, DAY if query.summary else SAMPLES_AT_ONCE_SECONDS)
            piece = TimeRange(start, min(start + longest, day.end))
            try:
                found = self._client.query(query.over(piece.seconds), piece.end)
            except TooMuch as error:
                timeouts += isinstance(error, TooSlow)
                if piece.seconds <= SHORTEST_SECONDS or timeouts >= MAX_TIMEOUTS_IN_A_ROW:
                    raise WrongState(
                        error.reason,
                        f"{error}, even for {piece.seconds}s of {query.metric.name}; choose fewer "
                        "pods with --selector, or raise the server's limit",
                    ) from None
                self._longest[kind] = max((piece.seconds + 1) // 2, SHORTEST_SECONDS)
                continue
            yield query.metric, piece, found
            start, timeouts = piece.end, 0


def _namesakes(seen: set[R], name_in: Callable[[Key], Key]) -> list[R]:
    uses = Counter(name_in(each.key) for each in seen)
    return [each for each in seen if uses[name_in(each.key)] > 1]


def _lacks_its_end(pod: PodRecord) -> bool:
    return pod.is_over and not pod.times.keys() & {queries.COMPLETION_TIME, queries.FINAL_PHASE}


def _no_pods(client: Client, asked: TimeRange, selector: Sequence[Matcher]) -> WrongState:
    lacking = f"{client.access.name} has no {queries.POD_CREATED.name} {asked}"
    advice = (
        "have it scrape kube-state-metrics and keep that series; GKE's built-in package lacks it, "
        "so deploy kube-state-metrics yourself there"
    )
    if selector:
        lacking += f" with {','.join(map(str, selector))}"
        advice = f"check the labels (namespace may be exported_namespace), or {advice}"
    return WrongState("NO_POD_SERIES", f"{lacking}; {advice}")
