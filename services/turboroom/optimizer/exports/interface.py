"""What an export is given, and what it declares."""

import abc
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import ClassVar

from turboroom.optimizer.domain.cluster import BufferKind, Cluster, Dispatch
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.results import Outcome
from turboroom.optimizer.domain.scenario import Buffers


@dataclass(frozen=True)
class Advice:
    """The part of a plan that exports write down."""

    buffers: Buffers
    cluster: Cluster
    has_standby_tier: bool
    needs_pct_cores: bool
    frontier: Sequence[Outcome]
    price: float
    misses_in_whole_nodes: bool = False
    holdout_is_met: bool | None = None  # Set: the plan is for the earlier traffic alone.
    is_in_doubt: bool = False


class Export(abc.ABC):
    """A subclass is a dataclass whose fields are those of its message in ExportRequest."""

    # What it can express.
    dispatch: ClassVar[Dispatch | None] = None  # None: any rule.
    buffer_kind: ClassVar[BufferKind | None] = None  # None: any.
    rounds_to_whole_nodes: ClassVar[bool] = False  # Unless the nodes are dedicated.
    why_no_standby: ClassVar[str | None] = None  # None: it has a standby tier.

    @abc.abstractmethod
    def write(self, advice: Advice) -> str: ...

    def notices(self, advice: Advice) -> Iterator[Notice]:
        return iter(())
