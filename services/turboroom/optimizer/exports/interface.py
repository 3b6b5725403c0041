"""What an export is given, and what it declares."""

import abc
import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np

from turboroom.optimizer.domain.cluster import BufferKind, Cluster, Dispatch, Placement, System
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.policy import Policy, Sizes, week_of
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.domain.results import Outcome
from turboroom.optimizer.domain.scenario import Buffers


@dataclass(frozen=True)
class Advice:
    """The part of a plan that exports write down."""

    buffers: Buffers  # The best constant ones.
    policy: Policy | None  # Set: it is the plan, in their place.
    cluster: Cluster
    now_ms: int  # A schedule must hold through the changes of the clock that are still to come.
    has_standby_tier: bool = False
    needs_pct_cores: bool = False
    frontier: Sequence[Outcome] = ()
    price: float = 0
    peak_pod_count: int = 0  # 0: not known.
    has_refill_delay: bool = False  # Whether the cluster's scale-up includes one.
    misses_in_whole_nodes: bool = False
    holdout_is_met: bool | None = None  # Set: the plan is for the earlier traffic alone.
    is_in_doubt: bool = False

    @functools.cached_property
    def week(self) -> Sizes:
        """The sizes in each minute from Monday at 00:00, under the cap but without following."""
        policy = self.policy or Policy(self.buffers)
        return np.minimum(week_of(policy), policy.most) if policy.most else week_of(policy)

    @property
    def time_zone(self) -> str:
        return (self.policy and self.policy.time_zone) or "UTC"


@dataclass(frozen=True)
class Traits:
    """How a system behaves, and what it can express. The defaults limit nothing."""

    dispatch: Dispatch | None = None
    buffer_kind: BufferKind | None = None
    is_pool: bool = False  # It keeps started servers, each used once, rather than room on nodes.
    may_be_pool: bool = False  # Only the user knows which of the two it keeps.
    autoscaler: System | None = None  # To plan with, unless the user chose a model.
    placement: Placement | None = None  # Of its own scheduler.
    rounds_to_whole_nodes: bool = False  # Unless the nodes are dedicated.
    least_active: int = 0
    why_no_standby: str | None = None  # None: it has a standby tier.
    limits: PolicyLimits = field(default_factory=PolicyLimits)
    implies_policy_search: bool = False
    policy_delay_ms: int = 0  # The longest that it takes to act on a rise in its schedule.
    refill_delay_ms: int = 0  # The longest that it takes to order a pod in place of a used one.
    caveats: tuple[Notice, ...] = ()  # Where it differs from the model.


class Export(abc.ABC):
    """A subclass is a dataclass whose fields are those of its message in ExportRequest."""

    @abc.abstractmethod
    def traits(self) -> Traits: ...

    @abc.abstractmethod
    def write(self, advice: Advice) -> str: ...

    def notices(self, advice: Advice) -> Iterator[Notice]:
        return iter(())
