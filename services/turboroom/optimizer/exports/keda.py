"""A KEDA ScaledObject, for balloon pods or for anything else whose count is a buffer."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace

from turboroom.notices import Notice, catalogue
from turboroom.optimizer.exports import jupyterhub, sandbox_warm_pool
from turboroom.optimizer.exports.balloon import DEFAULT_NAME, Balloon
from turboroom.optimizer.exports.interface import Advice, Traits
from turboroom.optimizer.exports.kubernetes import BALLOONS, POOL
from turboroom.optimizer.exports.objects import SUBDOMAIN, Object, checked_name, metadata
from turboroom.optimizer.exports.refusals import check_expressible
from turboroom.optimizer.exports.scaled_object import (
    LONGEST_NAME,
    ScaleTarget,
    scaled_object,
    under_keda,
)
from turboroom.runtime.errors import bad_field, bad_value

_PATH = "keda.scale_target"
_TARGET = rf"(?:((?:{SUBDOMAIN}/)?v[0-9][a-z0-9]*)/)?([A-Za-z][A-Za-z0-9]*)/({SUBDOMAIN})"
_API_VERSIONS = {
    "Deployment": "apps/v1",
    "StatefulSet": "apps/v1",
    "ReplicaSet": "apps/v1",
    sandbox_warm_pool.KIND: sandbox_warm_pool.API_VERSION,
}
_WHY_NOT = {
    "Fleet": "a Fleet's count includes its allocated servers; use the format agones",
    "GameServerSet": "its count includes its allocated servers; use the format agones",
    "CapacityBuffer": "a CapacityBuffer has no /scale; use the format cronjob",
    "AutoscalingRunnerSet": "an AutoscalingRunnerSet has no /scale; use the format arc",
}
_KINDS = {kind.lower(): kind for kind in (*_API_VERSIONS, *_WHY_NOT)}


@dataclass(frozen=True)
class Keda(Balloon):
    scale_target: str = ""

    path = "keda"

    def traits(self) -> Traits:
        target, traits = self._target(), replace(BALLOONS, has_balloons=True)
        if target and target.kind == sandbox_warm_pool.KIND:
            traits = POOL
        elif target and _is_jupyterhub(target):
            traits = jupyterhub.PLACEHOLDERS
        elif target:
            traits = replace(
                BALLOONS, may_be_pool=True, why_no_standby="the scaled pods cannot sleep"
            )
        return replace(under_keda(traits), implies_policy_search=True)

    def check(self, advice: Advice) -> None:
        """The HPA judges a change by the count of balloons, which is rounded up."""
        week = self.week(advice)
        week[:, 0] = self.counts(advice)
        check_expressible(self.traits(), advice, week)

    def objects(self, advice: Advice) -> list[Object]:
        target = self._target()
        if target and (self.requests or self.image):
            problem = "it is for the balloon pods, which are left out if there is a scale_target"
            raise bad_field("keda.requests" if self.requests else "keda.image", problem)
        name = self.name or (target.name if target else DEFAULT_NAME)
        checked_name(name, "keda.name", SUBDOMAIN, LONGEST_NAME)
        scaler = scaled_object(
            metadata(name, self.namespace, self.path),
            target or ScaleTarget("apps/v1", "Deployment", name),
            self.counts(advice),
            advice.time_zone,
        )
        return [scaler] if target else [*self.balloons(advice, replicas=None), scaler]

    def notices(self, advice: Advice) -> Iterator[Notice]:
        if (target := self._target()) and _is_jupyterhub(target):
            yield catalogue.NEEDS_POD_PRIORITY()
        elif target and target.kind != sandbox_warm_pool.KIND:
            yield catalogue.TARGET_MUST_BE_IDLE(target=f"{target.kind}/{target.name}")
        yield from super().notices(advice)

    def _target(self) -> ScaleTarget | None:
        if not (text := self.scale_target):
            return None
        if len(text) > 400 or not (found := re.fullmatch(_TARGET, text)):
            raise bad_value(_PATH, text, "[APIVERSION/]KIND/NAME, such as StatefulSet/spare")
        kind = _KINDS.get(found[2].lower(), found[2])
        if kind in _WHY_NOT:
            raise bad_field(_PATH, _WHY_NOT[kind])
        if not (api_version := found[1] or _API_VERSIONS.get(kind)):
            raise bad_value(_PATH, text, "APIVERSION/KIND/NAME, since this kind is not known")
        return ScaleTarget(api_version, kind, found[3])


def _is_jupyterhub(target: ScaleTarget) -> bool:
    """Its chart may put a prefix before the name."""
    return target.kind == "StatefulSet" and target.name.endswith(jupyterhub.STATEFUL_SET)
