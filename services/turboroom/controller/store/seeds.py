"""Adds a history from elsewhere. A controller may be running, and a repeat changes nothing."""

import math
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Annotated, Any, NamedTuple

import msgspec

from turboroom.controller.coverage import Coverage
from turboroom.controller.store import lives, pools, progress
from turboroom.controller.store.database import CHUNK, Database, Moment
from turboroom.kube.history import Caveat, History, Recorded
from turboroom.kube.lives import PodLife
from turboroom.notices import catalogue
from turboroom.runtime.errors import Invalid

_PAUSE_SECONDS = 0.15  # SQLite has a waiting process look again every 0.1 s.
_MOST_NAMES = 5

_PARTLY_RECORDED = catalogue.NAMESPACES_PARTLY_RECORDED
_NO_STARTS = Caveat.of(catalogue.STARTS_UNKNOWN())


class SeedNotes(NamedTuple):
    scrape_seconds: float
    caveats: list[Caveat]


class _Seed(NamedTuple):
    until: Moment
    added: Moment
    scrape_seconds: Annotated[float, msgspec.Meta(ge=0, le=1e9)]
    caveats: Any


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
    reach = _Reach(db)
    new_count, row_ids = _add_lives(db, history, end, reach)
    # Last, so that a seed which is cut short claims no time.
    now = clock()
    with db.transaction():
        _end_the_absent(db, history, end, reach, row_ids)
        for pool in history.pools:
            pools.note_settings(db, pool, min(end, now))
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
        seed.until
        for seed in _seeds(db)
        if any(each.reason == _NO_STARTS.reason for each in seed.caveats)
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
    return max((each.added for each in _seeds(db)), default=0)


def notes(db: Database, since: float) -> SeedNotes:
    recent = [each for each in _seeds(db) if each.until > since]
    caveats = dict.fromkeys(each for seed in recent for each in seed.caveats)
    return SeedNotes(max((each.scrape_seconds for each in recent), default=0), list(caveats))


def _seeds(db: Database) -> list[_Seed]:
    rows = db.read(list[_Seed], "seeds", "SELECT until, added, scrape_seconds, caveats FROM seeds")
    return [row._replace(caveats=db.decoded(list[Caveat], row.caveats, "seeds")) for row in rows]


class _Reach:
    """Until when the store's earlier sources went."""

    def __init__(self, db: Database) -> None:
        self._watched = progress.cursor(db, "pods")
        self._any = max((each.until for each in _seeds(db)), default=0)
        self._by_namespace = defaultdict[str, float](float)
        for namespace, _, until, _ in progress.all_recorded(db):
            self._by_namespace[namespace] = max(self._by_namespace[namespace], until)

    def has_watched(self, life: lives.Life) -> bool:
        """Then the watch knows best whether it is still there."""
        return bool(self._watched and (life.created or 0) < self._watched.until)

    def until(self, life: lives.Life) -> float:
        """Only a namespace with labels has spans, so all else goes by the latest seed."""
        if isinstance(life, PodLife) and (life.labels or self._by_namespace[life.namespace]):
            return max(self._by_namespace[life.namespace], self._by_namespace[""])
        return self._any


def _add_lives(
    db: Database, history: History, end: float, reach: _Reach
) -> tuple[int, dict[lives.Kind, set[int]]]:
    """Returns the number of new pods, and the rows of all its pods and nodes."""
    new_count = 0
    row_ids: dict[lives.Kind, set[int]] = {"pods": set(), "nodes": set()}
    every: list[lives.Life] = [*history.nodes, *history.pods]
    for first in range(0, len(every), CHUNK):
        time.sleep(_PAUSE_SECONDS if first else 0)
        with db.transaction():
            writer = lives.Writer(db)
            for life in every[first : first + CHUNK]:
                # If it had still been there when the store last looked, the store would know it.
                is_outdated = reach.has_watched(life) or reach.until(life) > end
                row_id = writer.put(
                    msgspec.structs.replace(life, cluster=""), end if is_outdated else None
                )
                row_ids["pods" if isinstance(life, PodLife) else "nodes"].add(row_id)
        new_count += writer.new_pod_count
    return new_count, row_ids


def _end_the_absent(
    db: Database, history: History, end: float, reach: _Reach, row_ids: dict[lives.Kind, set[int]]
) -> None:
    """Those of earlier seeds that this one would have, if they were still there."""
    namespaces = {each.namespace for each in history.pods}
    namespaces |= {each.namespace for each in history.recorded}
    has_all = any(not each.namespace for each in history.recorded)
    writer = lives.Writer(db)
    for kind, present in row_ids.items():
        for row_id, life in lives.undeleted(db, kind) if present else ():
            is_covered = not isinstance(life, PodLife) or has_all or life.namespace in namespaces
            last_seen = reach.until(life) or life.created or end
            is_absent = is_covered and row_id not in present and (life.created or 0) < end
            if is_absent and last_seen < end and not reach.has_watched(life):
                writer.end(row_id, life, last_seen)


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


def _unfit(why: str) -> Invalid:
    return Invalid("INVALID_FILE", f"this history cannot be a seed: {why}")
