"""The kinds of a part's pods: its requests, the pods that were running, and the background."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from turboroom.kube.lives import Autoscaler, PodLife
from turboroom.kube.pod_specs import REPLACING_OWNERS, may_evict
from turboroom.notices import Notice, catalogue
from turboroom.traces.census import Census
from turboroom.traces.census.codes import Places, coded, combined
from turboroom.traces.convert.size_columns import Amounts
from turboroom.traces.measure.starts import Images
from turboroom.traffic.kinds import MAX_RESOURCES, ONE_KIND, Kinds, Owner, PodKind, grouped
from turboroom.traffic.sizes import is_resource

MOST_KINDS = 32

_NOTABLE_SHARE = 0.005  # Of pods.
_MOST_NAME_CHARACTERS = 200
_OWNERS = dict.fromkeys(REPLACING_OWNERS, Owner.REPLICA_SET) | {"Job": Owner.JOB}


def kinds_of_rows(amounts: Mapping[str, Amounts], notices: list[Notice]) -> tuple[Kinds, Places]:
    """A table shows only sizes."""
    count = len(next(iter(amounts.values())))
    if unread := [name for name, each in amounts.items() if np.isnan(each).any()]:
        row_count = int(np.isnan(amounts[unread[0]]).sum())
        notices.append(catalogue.SIZES_UNREADABLE(row_count=row_count, resource=unread[0]))
        amounts = {name: np.nan_to_num(each) for name, each in amounts.items()}
    return _kinds(ONE_KIND, np.zeros(count, np.intp), amounts, count, notices)


def kinds_of_pods(
    census: Census,
    own: Places,
    background: Places,
    pull_shares: Mapping[Images, float],
    notices: list[Notice],
) -> tuple[Kinds, Places]:
    """With the kind of each of the own pods, and then of the background's."""
    pods, places = census.pods, np.append(own, background)
    is_background = np.arange(len(places)) >= len(own)
    groups = combined(is_background, pods.shapes.codes[places])
    traits = coded(
        replace(_traits_of(pods.lives[places[row]], pull_shares), is_background=row >= len(own))
        for row in groups.values
    )
    used, of_pod = np.unique(pods.sizes.codes[places], return_inverse=True)
    sizes, askers = [pods.sizes.values[code] for code in used.tolist()], Counter[str]()
    for size, count in zip(sizes, np.bincount(of_pod).tolist(), strict=True):
        askers.update(dict.fromkeys(size, count))
    names = [name for name, _ in askers.most_common() if is_resource(name)][:MAX_RESOURCES]
    amounts = {
        name: np.array([size.get(name, 0) for size in sizes], float)[of_pod]
        for name in sorted(names)
    }
    return _kinds(tuple(traits.values), traits.codes[groups.codes], amounts, len(own), notices)


def _traits_of(pod: PodLife, pull_shares: Mapping[Images, float]) -> PodKind:
    images = pod.spec.images if pod.spec and pod.spec.images in pull_shares else ()
    return PodKind(
        priority=max(min(pod.spec.priority, 2**31 - 1), -(2**31)) if pod.spec else 0,
        owner=_OWNERS.get(pod.owner_kind, Owner.NONE),
        image=" ".join(images)[:_MOST_NAME_CHARACTERS].encode(errors="replace").decode(),
        pull_share=pull_shares.get(images, 1),
        autoscaler_may_evict=may_evict(Autoscaler.CLUSTER_AUTOSCALER, pod),
        karpenter_may_evict=may_evict(Autoscaler.KARPENTER, pod),
        never_preempts=bool(pod.spec and pod.spec.never_preempts),
    )


def _kinds(
    traits: Kinds,
    labels: Places,
    amounts: Mapping[str, Amounts],
    own_count: int,
    notices: list[Notice],
) -> tuple[Kinds, Places]:
    share = float(np.any([*amounts.values()], axis=0)[:own_count].mean()) if amounts else 0
    if share <= 0.5:
        amounts = {}
        if share >= _NOTABLE_SHARE:
            notices.append(catalogue.FEW_PODS_HAVE_SIZES(pod_share=share))
    kinds, numbers = grouped(traits, labels, amounts, MOST_KINDS)
    notices += _about_rounding(kinds, numbers.astype(np.intp), amounts)
    return kinds, numbers.astype(np.intp)


def _about_rounding(
    kinds: Kinds, numbers: Places, amounts: Mapping[str, Amounts]
) -> Iterator[Notice]:
    errors = [
        np.abs(np.array([kind.size.get(name, 0) for kind in kinds])[numbers] - its).sum() / whole
        for name, its in amounts.items()
        if (whole := its.sum())
    ]
    if error := float(max(errors, default=0)):
        columns = (np.unique(its, return_inverse=True)[1] for its in amounts.values())
        yield catalogue.SIZES_ROUNDED(
            size_count=len(combined(*columns).values),
            class_count=len({kind.size for kind in kinds}),
            error_share=error,
        )
