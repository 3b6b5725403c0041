"""What the exports of Kubernetes objects and of Helm values share."""

import abc
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from turboroom.optimizer.domain.cluster import BufferKind, Dispatch
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.policy import Sizes
from turboroom.optimizer.exports.interface import Advice, Export, Traits
from turboroom.optimizer.exports.objects import Object, to_yaml
from turboroom.optimizer.exports.refusals import check_expressible
from turboroom.optimizer.exports.tailoring import is_pool
from turboroom.optimizer.exports.week import changes_in, misleads_cron
from turboroom.runtime.durations import format_ms

# The two kinds of room on nodes, and a pool of servers.
CAPACITY_BUFFERS = Traits(
    dispatch=Dispatch.FIRST_READY,
    buffer_kind=BufferKind.CAPACITY_BUFFER,
    rounds_to_whole_nodes=True,
)
BALLOONS = Traits(
    dispatch=Dispatch.FIRST_READY,
    buffer_kind=BufferKind.BALLOON,
    rounds_to_whole_nodes=True,
    why_no_standby="balloon pods cannot sleep",
)
POOL = Traits(
    dispatch=Dispatch.FIRST_READY, is_pool=True, why_no_standby="the pool's servers cannot sleep"
)


@dataclass(frozen=True)
class KubernetesExport(Export):
    dedicated_nodes: bool = False

    @abc.abstractmethod
    def objects(self, advice: Advice) -> list[Object]: ...

    def week(self, advice: Advice) -> Sizes:
        """As exported. A plan counts on the rest of its last node, which other pods could take."""
        traits, nodes, week = self.traits(), advice.cluster.nodes, advice.week.copy()
        if nodes and traits.rounds_to_whole_nodes and not self.dedicated_nodes:
            week[:, 0] += -week[:, 0] % nodes.pods_per_node
        return np.maximum(week, (traits.least_active, 0))

    def replicas(self, advice: Advice) -> int:
        """The most active pods that are exported."""
        return int(self.week(advice)[:, 0].max())

    def requests_pct_cores(self) -> bool:
        """Whether its pods are known to."""
        return False

    def write(self, advice: Advice) -> str:
        check_expressible(self.traits(), advice, self.week(advice))
        # The file outlives the warnings that were printed beside it.
        mark = "# In doubt: the plan's report says why.\n" if self._is_in_doubt(advice) else ""
        return mark + to_yaml(self.objects(advice))

    def _is_in_doubt(self, advice: Advice) -> bool:
        """A plan that was not made for this format does not know that it is rounded."""
        is_rounded = bool((self.week(advice) != advice.week).any())
        return advice.is_in_doubt or (is_rounded and advice.misses_in_whole_nodes)

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if advice.is_in_doubt:
            message = (
                "the plan is in doubt, as its report explains; settle that before you apply these"
            )
            yield Notice("PLAN_IN_DOUBT", message)
        if advice.cluster.dispatch is not self.traits().dispatch:
            message = "the plan is for tiered dispatch, but first-ready is nearer to the scheduler"
            yield Notice("PLANNED_FOR_OTHER_DISPATCH", message)
        if advice.needs_pct_cores and not self.requests_pct_cores():
            message = "the buffer's pods must request the PCT cores too, or they reserve none"
            yield Notice("PCT_CORES_NOT_REQUESTED", message)
        yield from self._rounding_notices(advice)
        if advice.holdout_is_met is not None:
            result = "holds" if advice.holdout_is_met else "misses its targets"
            message = (
                f"the plan is for the earlier traffic alone, and {result} on the rest; export one "
                "that was made without a holdout"
            )
            yield Notice("PLANNED_ON_A_PART", message)
        yield from self._model_notices(advice)
        yield from self._delay_notices(advice)
        yield from self._zone_notices(advice)

    def _rounding_notices(self, advice: Advice) -> Iterator[Notice]:
        added = self.week(advice)[:, 0] - advice.week[:, 0]
        if not added.any():
            return
        planned = int(advice.week[added.argmax(), 0])
        replicas = planned + int(added.max())
        figures = {"planned_pods": planned, "exported_pods": replicas}
        if planned < self.traits().least_active:
            message = (
                f"this system accepts no buffer of {planned:,}, so {replicas:,} is exported in its "
                "place, and the plan's cost is too low"
            )
            yield Notice("RAISED_TO_LEAST_ACTIVE", message, figures)
        elif changes_in(advice.week):
            message = (
                f"the schedule counts on whole nodes, so it is exported with up to {added.max():,} "
                "more active pods, which the plan's figures leave out; if no other pods can use "
                "the nodes, say so with dedicated_nodes"
            )
            yield Notice("SCHEDULE_ROUNDED", message, figures, ("dedicated_nodes",))
        else:
            message = (
                f"the plan's {planned:,} active pods count on whole nodes, so {replicas:,} are "
                "exported; if no other pods can use the nodes, say so with dedicated_nodes"
            )
            yield Notice(
                "ROUNDED_TO_WHOLE_NODES", message, figures, ("dedicated_nodes",), Severity.INFO
            )
            if advice.misses_in_whole_nodes:
                message = f"with {replicas:,} active pods the simulation misses the targets"
                yield Notice("MISSED_IN_WHOLE_NODES", message, figures)

    def _model_notices(self, advice: Advice) -> Iterator[Notice]:
        traits, rules = self.traits(), advice.cluster.autoscaler
        if traits.is_pool:
            if not is_pool(advice.cluster):
                message = (
                    "the plan is for room on nodes, but this system is a pool of started servers, "
                    "which may need many more; plan with export_format"
                )
                yield Notice("PLANNED_FOR_NODES", message, fields=("export_format",))
        elif not rules:
            problem = (
                "this plan is for a pool of started servers, so if the pods are placeholders,"
                if traits.may_be_pool and is_pool(advice.cluster)
                else "this plan's model leaves out how the real scheduler and autoscaler work, so"
            )
            message = (
                f"{problem} a cluster may cost more and miss the targets; plan with "
                "cluster.autoscaler"
            )
            yield Notice("OLDER_MODEL", message, fields=("cluster.autoscaler",))
        elif rules.buffer_kind is not traits.buffer_kind:
            yield Notice(
                "PLANNED_FOR_OTHER_KIND",
                f"the plan is for cluster.buffer_kind {rules.buffer_kind.value}, which behaves "
                "differently from these objects",
                fields=("cluster.buffer_kind",),
            )

    def _zone_notices(self, advice: Advice) -> Iterator[Notice]:
        has_crons = self.traits().limits.avoids_clock_changes and changes_in(advice.week)
        if has_crons and misleads_cron(advice.time_zone, advice.now_ms):
            message = (
                f"the clock of {advice.time_zone} changes at midnight or by other than an hour, "
                "which this system's cron library gets wrong, so the size may be wrong for a day "
                "or more around each change"
            )
            yield Notice("ZONE_MISLEADS_CRON", message)

    def _delay_notices(self, advice: Advice) -> Iterator[Notice]:
        traits = self.traits()
        if advice.cluster.policy_delay_ms < traits.policy_delay_ms and changes_in(advice.week):
            delay_ms, what = traits.policy_delay_ms, "act on a change of the schedule"
        elif traits.refill_delay_ms and not advice.has_refill_delay:
            delay_ms, what = traits.refill_delay_ms, "order a new server"
        else:
            return
        yield Notice(
            "PLANNED_WITHOUT_DELAY",
            f"this system takes up to {format_ms(delay_ms)} to {what}, which the plan does not "
            "allow for, so it may miss the targets",
            {"delay_seconds": delay_ms / 1000},
        )
