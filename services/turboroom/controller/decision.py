"""What to do about one object, given all that is known of it. Nothing here has an effect."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from turboroom.controller.advice import Advice, doubt_about
from turboroom.controller.buffer_pod import smallest
from turboroom.controller.buffers import Buffer
from turboroom.controller.coverage import Coverage, Times
from turboroom.controller.problems import Problem
from turboroom.controller.sizing import NO_FLOOR, Recommendation, lookback_seconds, recommend
from turboroom.controller.spec import Ref, Spec
from turboroom.controller.status import Status
from turboroom.kube.times import format_time
from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.scenario import Buffers
from turboroom.traffic.sizes import writable

# By default, the Cluster Autoscaler gives up on a node after so long.
LONGEST_SCALE_UP_SECONDS = 900


class Tier(NamedTuple):
    """The active buffer, or the standby buffer."""

    ref: Ref
    buffer: Buffer | None  # None: it could not be read.
    problem: Problem | None = None  # Why it must not, or cannot, be resized.

    def without_pending(self, count: int) -> "Tier":
        """For pods that have had no node for longer than any scale-up takes."""
        if not self.buffer or not (count := min(count, self.buffer.real_size)):
            return self
        message = (
            f"{count:,} of the {self.buffer.size:,} pods of {self.ref} have had no node for over "
            f"{LONGEST_SCALE_UP_SECONDS // 60} minutes, and so hold no room"
        )
        why = self.buffer.shrunk_by or Problem("PodsPending", message)
        real_size = self.buffer.real_size - count
        return self._replace(buffer=self.buffer._replace(real_size=real_size, shrunk_by=why))


class Lateness(NamedTuple):
    pod_count: int
    late_counts: Sequence[int]  # By each target's limit.
    since: float = 0  # Earlier pods are left out.


@dataclass(frozen=True)
class Situation:
    now: float
    spec: Spec
    tiers: Sequence[Tier]
    coverage: Coverage
    arrivals: Times | None  # As far back as following needs them. None: the store failed.
    before: Status
    advice: Advice | None = None
    planning_problem: Problem | None = None
    recording_problem: Problem | None = None
    lateness: Lateness | None = None

    @property
    def policy(self) -> Policy | None:
        return self.spec.policy or (self.plan.policy if self.plan else None)

    @property
    def plan(self) -> Advice | None:
        """One for other pods or other buffers says nothing about these."""
        digest = self.advice.summary.spec_digest if self.advice and self.spec.targets else ""
        return self.advice if self.spec.has_subject_of(digest) else None

    @property
    def doubt(self) -> Problem | None:
        return None if self.spec.policy else doubt_about(self.advice, self.spec)

    @property
    def looks_back_to(self) -> float:
        return self.now - lookback_seconds(self.policy)

    @property
    def has_lost_its_history(self) -> bool:
        """Following looks back into a time that only an earlier store had recorded."""
        start, earlier = self.coverage.start or self.now, self.before.recorded_since
        return bool(earlier and earlier < format_time(start) and self.looks_back_to < start)


def recommendation_for(situation: Situation) -> Recommendation | None:
    if not (policy := situation.policy):
        return None
    floor, arrivals = NO_FLOOR, situation.arrivals
    is_blind = arrivals is None or not situation.coverage.spans or situation.has_lost_its_history
    if situation.doubt or (policy.follow and is_blind):
        sizes = [tier.buffer.size if tier.buffer else 0 for tier in situation.tiers]
        floor = as_buffers(sizes)
    known = np.zeros(0) if arrivals is None else arrivals
    return recommend(policy, known, situation.coverage, situation.now, floor, situation.spec.most)


def buffer_pod_of(tiers: Sequence[Tier], before: Status) -> dict[str, str] | None:
    """While a buffer cannot be read, its pod is taken to stay the same."""
    pods = [tier.buffer.pod for tier in tiers if tier.buffer]
    return writable(smallest(pods), math.floor) if len(pods) == len(tiers) else before.buffer_pod


def may_resize(spec: Spec, tier: Tier, size: int) -> bool:
    return spec.applies and not tier.problem and bool(tier.buffer and tier.buffer.size != size)


def as_buffers(sizes: Sequence[int]) -> Buffers:
    """From one size for each tier."""
    return Buffers(*[*sizes, 0][:2])
