"""The pods of a history, with a row for each."""

from functools import cached_property
from operator import attrgetter, methodcaller

import numpy as np

from turboroom.core.columns import columns_of
from turboroom.kube.history import HALF_A_LOOP_SECONDS, NO_WAIT_SECONDS, History
from turboroom.kube.lives import PLACEHOLDER_WORDS, PodLife, Role
from turboroom.kube.sizes import Size
from turboroom.traces.census.codes import Coded, Mask, Places, Times, combined

# A readiness that comes later is taken for a later flap.
_LONGEST_START_SECONDS = 3600
_SHAPE = (
    "runs_only_pause",
    "cluster",
    "namespace",
    "owner_kind",
    "priority_class",
    "spec",
    "rejection",
)
_TIMES = "created", "scheduled", "ready", "unschedulable", "finished", "deleted", "evicted"
_GROUPS = _SHAPE, ("size",), ("labels",), ("cluster", "node"), ("owner_name",)


class Pods:
    def __init__(self, history: History) -> None:
        self.history, self.lives = history, history.pods
        times, groups = columns_of(self.lives, _TIMES, _GROUPS)
        self.created, self.scheduled, self.ready, self.unschedulable = times[:4]
        finished, deleted, self.evicted = times[4:]
        self._keys, sizes, labels, self.on_nodes, self._owner_names = (
            Coded([self.lives[first] for first in firsts], codes) for firsts, codes in groups
        )
        self.sizes: Coded[Size] = Coded([pod.size for pod in sizes.values], sizes.codes)
        self.labels = Coded([pod.labels for pod in labels.values], labels.codes)
        ended = np.where(np.isnan(finished), deleted, finished)
        self.asked = self._first_need_of_room()
        self.since: Times = np.where(np.isnan(self.scheduled), self.asked, self.scheduled)
        self.ended: Times = np.where(ended < self.since, self.since, ended)  # As in PodLife.
        # Unless it was already there.
        self.arrival: Times = np.where(self.asked >= (history.start or 0), self.asked, np.nan)

    def _first_need_of_room(self) -> Times:
        """Its creation, unless something else held it back at first, such as a queue's gate."""
        found_no_room = ~np.isnan(self.unschedulable)
        if np.count_nonzero(found_no_room & ~np.isnan(self.scheduled)) < 3:
            return np.asarray(self.created)  # The source does not mark such pods.
        unseen = self.created + NO_WAIT_SECONDS + 2 * self.history.scrape_seconds
        # A busy scheduler takes a moment to try a pod.
        was_held_back = self.unschedulable > unseen + HALF_A_LOOP_SECONDS
        since = np.where(was_held_back, np.fmin(self.unschedulable, self.scheduled), self.created)
        return np.asarray(
            np.where(~found_no_room & (self.scheduled > unseen), self.scheduled, since)
        )

    def __len__(self) -> int:
        return len(self.lives)

    def at(self, places: Places) -> list[PodLife]:
        return list(map(self.lives.__getitem__, places.tolist()))

    @cached_property
    def shapes(self) -> Coded[PodLife]:
        """A pod that stands for each, in its role and in the fields of _SHAPE."""
        keys, components = self._keys, self.labels.by(methodcaller("get", "component"))
        goes_by_name = np.flatnonzero(keys.each(lambda pod: pod.runs_only_pause is None))
        names = map(attrgetter("name"), self.at(goes_by_name))
        is_named = np.zeros(len(self), bool)
        is_named[goes_by_name] = list(map(bool, map(PLACEHOLDER_WORDS.search, names)))
        found = combined(keys.codes, components.codes, is_named)
        return Coded([self.lives[first] for first in found.values], found.codes)

    @cached_property
    def has_size(self) -> Mask:
        return self.sizes.each(bool)

    @cached_property
    def owners(self) -> Coded[int]:
        """The pods of a namespace that have no owner count as one's."""
        kinds = self.shapes.by(attrgetter("cluster", "namespace", "owner_kind"))
        return combined(kinds.codes, self._owner_names.codes)

    @cached_property
    def roles(self) -> Coded[Role | None]:
        return self.shapes.by(attrgetter("role"))

    @cached_property
    def has_role(self) -> Mask:
        return self.roles.each(bool)

    @cached_property
    def is_part_of_a_node(self) -> Mask:
        return self.roles.each(lambda role: role in (Role.DAEMON_SET, Role.STATIC_POD))

    @cached_property
    def is_balloon(self) -> Mask:
        return np.asarray(self.shapes.each(attrgetter("is_placeholder")) & ~self.is_part_of_a_node)

    @cached_property
    def start_seconds(self) -> Times:
        """Of a pod that was already there, only the last of its readiness is known."""
        seconds = self.ready - self.scheduled
        is_known = (seconds <= _LONGEST_START_SECONDS) & ~np.isnan(self.arrival)
        return np.where(is_known, seconds.clip(min=0), np.nan)
