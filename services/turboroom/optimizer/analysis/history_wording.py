"""The notices about a history, and about the settings taken from it. Nothing here simulates."""

from collections.abc import Iterator, Sequence

from turboroom.optimizer.analysis.wording import figures_of
from turboroom.optimizer.domain import defaults, settings
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.plan import HistoryCheck
from turboroom.optimizer.domain.results import TargetResult
from turboroom.optimizer.domain.settings import Origin, Setting
from turboroom.runtime.durations import format_rounded

_AUTOSCALER = "cluster.autoscaler"


def setting_notices(known: Sequence[Setting]) -> Iterator[Notice]:
    for each in known:
        if each.field == settings.PODS_PER_NODE and each.origin is Origin.ASSUMED:
            count = defaults.PODS_PER_NODE
            text = f"a node is taken to hold {count} of the pods; give your own figure as "
            text += each.field
            yield Notice("ASSUMED_PODS_PER_NODE", text, {"pods_per_node": count}, (each.field,))
        if found := each.contradiction:
            yield Notice(
                "DIFFERS_FROM_MEASURED",
                f"{each.field} is given as {each.value}, but the history shows {found.value}; "
                "leave it out to use that",
                {"sample_count": found.sample_count},
                (each.field,),
                is_about_verdict=True,
            )


def not_checked(why: str, *fields: str) -> Notice:
    message = f"the model was not checked against what happened, since {why}"
    return Notice("NOT_CHECKED_AGAINST_HISTORY", message, {}, fields, Severity.INFO, True)


def check_notice(check: HistoryCheck, has_autoscaler: bool, shares_nodes: bool) -> Notice:
    figures = {
        "observed_late_share": check.observed.late_share,
        "predicted_late_share": check.predicted.late_share,
        "observed_p99_seconds": check.observed.p99_ms / 1000,
        "predicted_p99_seconds": check.predicted.p99_ms / 1000,
    }
    if check.agrees:
        message = "the model agrees with what happened"
        if not check.observed.mean_ms:
            message += ", but no pod waited, so this says little about smaller buffers"
        return Notice("AGREES_WITH_HISTORY", message, figures, (), Severity.INFO, True)

    fields: tuple[str, ...] = ()
    cause = "no one setting explains it, so look for other pods on these nodes, or for a quota"
    if shares_nodes:
        cause = "the likeliest cause is the other pods on these nodes"
    if suspect := check.suspect:
        fields = (suspect.field,)
        result = "they agree" if suspect.would_agree else "they come nearer"
        cause = f"the likeliest cause is {suspect.field}: with {suspect.change} {result}"
    if not has_autoscaler:
        fields += (_AUTOSCALER,)
        cause += f"; for pods on Kubernetes, first set {_AUTOSCALER}"
    message = f"the model disagrees with what happened: {_difference(check)}; {cause}"
    return Notice("DISAGREES_WITH_HISTORY", message, figures, fields, is_about_verdict=True)


def _difference(check: HistoryCheck) -> str:
    if check.wrongly_met:
        result = check.wrongly_met[0]
        really = format_rounded(result.latency_ms)
        return f"it says that today's buffers meet {result.target}, and really it was {really}"
    name = check.off_figures[0]
    is_more = getattr(check.observed, name) > getattr(check.predicted, name)
    if name == "node_count":
        return f"there really were {'more' if is_more else 'fewer'} nodes"
    if is_more:
        return "pods really waited longer, so this plan may be too small"
    return "pods really waited less, so this plan may be larger than it needs to be"


def slow_start_notice(result: TargetResult, whose: str) -> Notice:
    return Notice(
        "STARTS_MISS_TARGET",
        f"with each pod's real time to start, {whose} buffers miss {result.target}, at "
        f"{format_rounded(result.latency_ms)}; make starts quicker, or set {settings.START} to the "
        "slow ones' time, or to 0 for targets on the wait for room alone",
        figures_of(result),
        (settings.START,),
        is_about_verdict=True,
    )


def shared_nodes_notice(share: float) -> Notice:
    message = (
        f"other pods took {share:.0%} of the room that was used on these nodes, and the plan "
        "leaves them out; if they come and go, they use up the buffer too, so plan for all together"
    )
    return Notice("NODES_ARE_SHARED", message, {"other_pods_share": share}, is_about_verdict=True)
