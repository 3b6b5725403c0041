"""Finds out whether rows are starts and stops, and which columns pair them."""

import enum
import re
from collections.abc import Sequence

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.allowance import CELLS_FOR_A_NUMBER
from turboroom.traces.database import Database
from turboroom.traces.inference import filters, names
from turboroom.traces.inference.layout import NO_COLUMN, counts_pods, stated_end
from turboroom.traces.inference.numbers import matches
from turboroom.traces.problems import unsettled
from turboroom.traces.table import Layout, RowState, Sample, TableLimits


class Event(enum.IntEnum):
    """In the order of a pod's life."""

    OTHER = 0
    CREATE = 1
    START = 2
    STOP = 3


_THING = "(?:pod|job|task|container|session|server|instance|vm|run|build)"
_WORDS = {
    event: f"(?i)(?:{_THING}[ ._:-]?)?(?:{words})(?:[ ._:-]?{_THING})?"
    for event, words in {
        Event.CREATE: "created?|creation|add|added|submit|submitted|queued|spawn|spawned",
        Event.START: "start|started|begin|launch|launched|login",
        Event.STOP: "stop|stopped|end|ended|deleted?|deletion|removed?|finish|finished|completed?"
        "|terminated?|exit|exited|die|destroy|destroyed|kill|killed|evict|evicted|fail|failed"
        "|succeeded|cancel|cancell?ed|logout",
    }.items()
}
_ANY_WORD = re.compile("|".join(each.removeprefix("(?i)") for each in _WORDS.values()), re.I)
# A column of another name, such as `status`, may as well say what became of one request.
_EVENT_COLUMN = re.compile(r"(?:event|action|verb|op|operation)(?: (?:type|name))?|type")
# From the best name to the least good.
_NAME_COLUMNS = (
    re.compile(f"(?:{_THING} )?uu?id"),
    re.compile(f"{_THING} ?id"),
    re.compile(f"{_THING}(?: ?name)?"),
    re.compile("name|id|key"),
    re.compile("user(?: ?(?:name|id))?"),
)
_SCOPE_COLUMN = re.compile("namespace|cluster")
# Each candidate takes a pass over the file.
_MOST_EVENT_COLUMNS, _MOST_NAME_COLUMNS = 3, 8


def event_sql(column: str, chosen: Sequence[filters.Filter], columns: Sequence[str]) -> str:
    """A row's Event. One that a filter turns away by this very column is no start or stop."""
    cell = filters.as_label(f"c{columns.index(column)}")
    is_kept = filters.condition([each for each in chosen if each.column == column], columns)
    cases = [f"WHEN {matches(cell, words)} THEN {event}" for event, words in _WORDS.items()]
    return f"CASE WHEN NOT {is_kept} THEN {Event.OTHER} {' '.join(cases)} ELSE {Event.OTHER} END"


class EventFinder:
    def __init__(
        self, db: Database, limits: TableLimits, sample: Sample, options: pb.TraceOptions
    ) -> None:
        self._db, self._limits, self._sample, self._options = db, limits, sample, options
        self._filters = filters.read_filters(options.where, limits.table.columns)
        self._cells_a_row = 0  # In all the passes so far.

    def layout(self, time: str, clock: str | None) -> Layout | None:
        """None if the rows are something else."""
        others = [name for name in self._sample if name not in (time, clock)]
        for event in self._event_columns(others):
            if paired_by := self._name_columns(event, [name for name in others if name != event]):
                end = None if self._options.end_column.lower() == NO_COLUMN else time
                return Layout(pb.ROW_KIND_ARRIVALS, time, clock, end, event=event, names=paired_by)
        return None

    def _event_columns(self, columns: list[str]) -> list[str]:
        options = self._options
        if options.event_column.lower() == NO_COLUMN:
            return []
        if options.event_column:
            return [names.find_column(options.event_column, columns, "event_column")]
        states_ends = options.duration_column or stated_end(options)
        is_stated = options.kind or options.value_column or states_ends
        if not options.name_column and (is_stated or counts_pods(columns, self._sample)):
            return []
        found = [name for name in columns if any(map(_ANY_WORD.fullmatch, set(self._sample[name])))]
        if names.named_like((*names.END, *names.DURATION), columns):
            found = list(filter(_is_named_event, found))
        return sorted(found, key=_is_named_event, reverse=True)[:_MOST_EVENT_COLUMNS]

    def _name_columns(self, event: str, columns: list[str]) -> tuple[str, ...]:
        stated = names.find_columns(self._options.name_column, columns, "name_column")
        starts, stops, _, _ = self._tally(event, [])
        if self._options.event_column and not starts:
            question = f"{show(event)} has no word for a start, such as start, create or ADDED"
            raise unsettled("event_column", question, "NAME, or none")
        if not (self._options.event_column or (starts and stops)):
            return ()
        if stated:
            return tuple(stated)

        scope = [name for name in columns if _SCOPE_COLUMN.fullmatch(names.words(name))][:2]
        columns = [name for name in columns if name not in scope]
        named = sorted((name for name in columns if _rank(name) < len(_NAME_COLUMNS)), key=_rank)
        is_sure = bool(self._options.event_column) or _is_named_event(event)
        tallies = {
            name: self._tally(event, [name, *scope])
            for name in (named or columns)[:_MOST_NAME_COLUMNS]
        }
        # The name that tells the most pods apart is their own, and not that of their workload.
        scores = {
            name: (name_count, -_rank(name))
            for name, (_, _, pair_count, name_count) in tallies.items()
            if pair_count and (is_sure or 2 * pair_count >= stops)
        }
        best = [name for name, score in scores.items() if score == max(scores.values())]
        if len(best) == 1 and (named or len(columns) == 1):
            return (best[0], *scope)
        if not is_sure and not (best and named):
            return ()
        among = f" of {names.listing(best)}" if len(best) > 1 else " column"
        question = f"{show(event)} has starts and stops, but cannot tell which{among} pairs them"
        answers = "NAME, or options.event_column none if each row is one request"
        raise unsettled("name_column", question, answers)

    def _tally(self, event: str, key: Sequence[str]) -> tuple[int, int, int, int]:
        """The starts, the stops, the pairs among them, and the names that have a pair."""
        columns = [event, *key]
        self._cells_a_row += CELLS_FOR_A_NUMBER + len(key)
        self._limits.check_reading(columns, self._cells_a_row)
        labels = [filters.as_label(f"c{index + 1}") for index in range(len(key))] or ["'all'"]
        [(starts, stops, pairs, name_count)] = self._db.execute(f"""
            SELECT sum(starts), sum(stops), sum(least(starts, stops)),
                count_if(least(starts, stops) > 0)
            FROM (
                SELECT count_if(event < {Event.STOP}) AS starts,
                    count_if(event = {Event.STOP}) AS stops
                FROM (
                    SELECT {event_sql(event, self._filters, columns)} AS event,
                        hash({", ".join(labels)}) AS name
                    FROM ({self._limits.table.query(columns)})
                    WHERE state = {RowState.WHOLE} AND {labels[0]} <> '')
                WHERE event <> {Event.OTHER} GROUP BY name)""").fetchall()
        return starts or 0, stops or 0, pairs or 0, name_count or 0


def event_warnings(layout: Layout, sample: Sample, options: pb.TraceOptions) -> list[Notice]:
    """A word that is not known may well mean a start or a stop."""
    if layout.event:
        words = dict.fromkeys(sample[layout.event])
        if not (unknown := [word for word in words if not _ANY_WORD.fullmatch(word)]):
            return []
        return [catalogue.NOT_READ(what=catalogue.OTHER_EVENTS(words=names.listing(unknown)))]
    if options.kind or options.event_column or layout.values or layout.end or layout.duration:
        return []
    return [
        catalogue.EVERY_ROW_COUNTS(column=show(name))
        for name in filter(_is_named_event, sample)
        if len(words := dict.fromkeys(sample[name])) > 1 and any(map(_ANY_WORD.fullmatch, words))
    ]


def _is_named_event(column: str) -> bool:
    return bool(_EVENT_COLUMN.fullmatch(names.words(column)))


def _rank(column: str) -> int:
    words = names.words(column)
    ranks = (rank for rank, pattern in enumerate(_NAME_COLUMNS) if pattern.fullmatch(words))
    return next(ranks, len(_NAME_COLUMNS))
