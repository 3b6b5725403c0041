"""Adds a history from elsewhere. A controller may be running, and a repeat changes nothing."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from turboroom.controller.coverage import Coverage
from turboroom.controller.store import lives, progress
from turboroom.controller.store.database import CHUNK, Database
from turboroom.kube.history import Caveat, History, Recorded
from turboroom.notices import catalogue
from turboroom.runtime.errors import Invalid

_PAUSE_SECONDS = 0.15  # SQLite has a waiting process look again every 0.1 s.
_MOST_NAMES = 5

_PARTLY_RECORDED = catalogue.NAMESPACES_PARTLY_RECORDED
_NO_STARTS = Caveat.of(catalogue.STARTS_UNKNOWN())


class SeedNotes(NamedTuple):
    scrape_seconds: float
    caveats: list[Caveat]


def check(history: History) -> tuple[float, float]:
    """Returns its start and its end."""
    # An audit log has no start of its own, and only the pods that it saw come have a creation.
    start = history.start or min((pod.created for pod in history.pods if pod.created), default=0)
    if history.lacks_deleted_pods:
        raise _unfit("it is a list of pods, which lacks those that were deleted")
    if history.lacks_ends or not (start and history.end):
        raise _unfit("it does not show when its pods came and ended")
    if (count := len({pod.cluster for pod in history.pods})) > 1:
        raise _unfit(f"its pods are from {count:,} clusters; choose one with --selector")
    if not any(pod.labels for pod in history.pods):
        raise _unfit(
            "no pod in it has a label, so no selector could find one; kube-state-metrics gives "
            "labels only with --metric-labels-allowlist"
        )
    return start, history.end


def add(db: Database, history: History, clock: Callable[[], float] = time.time) -> int:
    """Returns how many of its pods were new."""
    start, end = check(history)
    new_count = _add_lives(db, history, end)
    # Last, so that a seed which is cut short claims no time.
    now = clock()
    with db.transaction():
        for namespace, since, until, keys in history.recorded or _reach_of(history, start, end):
            if since <= min(until, now):
                progress.add_span(db, namespace, since, min(until, now), keys)
        values = start, end, now, history.scrape_seconds, msgspec.json.encode(caveats_of(history))
        db.rows("INSERT INTO seeds VALUES (?, ?, ?, ?, ?)", *values)
    return new_count


def caveats_of(history: History) -> list[Caveat]:
    # The store knows what each namespace lacks, so that is no warning for the others' plans.
    caveats = [each for each in history.caveats if each.reason != _PARTLY_RECORDED.reason]
    shows_starts = any(pod.scheduled and pod.ready for pod in history.pods)
    says_so = any(each.reason == _NO_STARTS.reason for each in caveats)
    return caveats if shows_starts or says_so else [*caveats, _NO_STARTS]


def starts_known_since(db: Database) -> float:
    """An earlier pod may only seem never to have started."""
    lacking = (
        until
        for until, text in db.rows("SELECT until, caveats FROM seeds")
        if any(each.reason == _NO_STARTS.reason for each in _decoded(text))
    )
    last = progress.cursor(db, "pods")
    return min(max(lacking, default=0), last.since if last else math.inf)


def partly_recorded(
    namespaces: Iterable[str], recorded: Sequence[Recorded], whole: Coverage
) -> list[Caveat]:
    """For a file of the whole record, whose gaps are the same for all its namespaces."""

    def lacks_time(namespace: str) -> bool:
        own = Coverage.of(
            (each.since, each.until) for each in recorded if each.namespace in ("", namespace)
        )
        return any(own.gaps(*span) for span in whole.spans)

    if not (names := sorted(filter(lacks_time, namespaces))):
        return []
    listed = ", ".join(names[:_MOST_NAMES]) + (" and others" if names[_MOST_NAMES:] else "")
    return [Caveat.of(_PARTLY_RECORDED(namespaces=listed))]


def last_added(db: Database) -> float:
    return float(db.rows("SELECT coalesce(max(added), 0) FROM seeds")[0][0])


def notes(db: Database, since: float) -> SeedNotes:
    rows = db.rows("SELECT scrape_seconds, caveats FROM seeds WHERE until > ?", since)
    caveats = [each for _, text in rows for each in _decoded(text)]
    return SeedNotes(max((row[0] for row in rows), default=0), list(dict.fromkeys(caveats)))


def _add_lives(db: Database, history: History, end: float) -> int:
    last, new_count = progress.cursor(db, "pods"), 0
    every: list[lives.Life] = [*history.nodes, *history.pods]
    for first in range(0, len(every), CHUNK):
        with db.transaction():
            writer = lives.Writer(db)
            for life in every[first : first + CHUNK]:
                # If it had still been there when the store last looked, the store would know it.
                is_gone_if_new = last and (life.created or 0) < last.until
                writer.put(
                    msgspec.structs.replace(life, cluster=""), end if is_gone_if_new else None
                )
        new_count += writer.new_pod_count
        time.sleep(_PAUSE_SECONDS)
    return new_count


def _reach_of(history: History, start: float, end: float) -> list[Recorded]:
    """It may have been fetched for some namespaces only, and with some labels only."""
    label_keys = defaultdict[str, set[str]](set)
    for pod in history.pods:
        if pod.labels and pod.namespace:
            label_keys[pod.namespace].update(pod.labels)
    return [
        Recorded(namespace, since, until, tuple(keys))
        for namespace, keys in label_keys.items()
        for since, until in Coverage.of(history.gaps).gaps(start, end)
    ]


def _decoded(caveats: bytes) -> list[Caveat]:
    return msgspec.json.decode(caveats, type=list[Caveat])


def _unfit(why: str) -> Invalid:
    return Invalid("INVALID_FILE", f"this history cannot be a seed: {why}")
