"""Values for actions-runner-controller's chart gha-runner-scale-set."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.domain.question import PolicyLimits
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import POOL, KubernetesExport
from turboroom.optimizer.exports.objects import Object

_WHY_CONSTANT = "minRunners is one number (no format gives it a schedule, since it has no /scale)"


@dataclass(frozen=True)
class Arc(KubernetesExport):
    def traits(self) -> Traits:
        return replace(POOL, limits=PolicyLimits(_WHY_CONSTANT, _WHY_CONSTANT))

    def objects(self, advice: Advice) -> list[Object]:
        """Despite its name, it counts idle runners on top of those with a job."""
        return [{"minRunners": self.replicas(advice)}]

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if peak := advice.peak_pod_count:
            yield catalogue.NEEDS_MAX_RUNNERS(peak_pods=peak)
        yield from super().notices(advice)
