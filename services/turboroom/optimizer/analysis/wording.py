"""The notices and assumptions that go with a result. Nothing here simulates."""

from collections.abc import Iterator, Sequence

from turboroom.optimizer.analysis.assessment import Assessment
from turboroom.optimizer.domain.cluster import Dispatch
from turboroom.optimizer.domain.notices import Notice
from turboroom.optimizer.domain.results import HOURS_A_MONTH, Outcome, TargetResult
from turboroom.optimizer.domain.scenario import Runs, Scenario
from turboroom.runtime.durations import DAY_MS, format_ms


def scenario_notices(scenario: Scenario) -> Iterator[Notice]:
    if scenario.frees_room_at_once:
        yield Notice(
            "PODS_TAKE_NO_TIME",
            "pods take no time, so their room is free again at once, and real pods would wait far "
            "longer; give traffic.pod_duration",
            fields=("traffic.pod_duration",),
            is_about_verdict=True,
        )


def assessment_notices(assessment: Assessment) -> Iterator[Notice]:
    if assessment.is_sized_for_the_start:
        yield Notice(
            "SIZED_FOR_THE_START",
            "these buffers are mostly for the first minutes, in which the simulated cluster "
            "fills up from empty; a running one needs less, as a longer run shows",
        )
    for other in (each for each in assessment.comparisons if each.name == "other_dispatch"):
        for result in other.verdict.missed:
            message = f"under {other.title} these buffers miss {result.target}: {result}"
            if other.verdict.dispatch is Dispatch.TIERED:
                message += " (the Kubernetes scheduler does not dispatch so)"
            yield Notice("MISSED_UNDER_OTHER_DISPATCH", message, figures_of(result))


def frontier_notices(frontier: Sequence[Outcome], is_thinned: bool) -> Iterator[Notice]:
    if is_thinned:
        count = frontier[-1].buffers.active - frontier[0].buffers.active + 1
        yield Notice(
            "FRONTIER_THINNED",
            f"the frontier is thinned to {len(frontier):,} of {count:,} points",
            {"shown_count": len(frontier), "point_count": count},
        )


def price_notices(window_ms: int, price: float) -> Iterator[Notice]:
    if price and window_ms < DAY_MS:
        yield Notice(
            "PRICED_FROM_A_SHORT_WINDOW",
            f"a month is priced from {format_ms(window_ms)} of traffic; less than a day shows too "
            "little",
            {"window_seconds": window_ms / 1000},
        )


def common_assumptions(runs: Runs, price: float) -> Iterator[str]:
    """Those of any model."""
    if runs.first.arrivals.longest_duration_ms == 0:
        yield "Pods serve for no time, so the total is all overhead."
    if price:
        month = f"{HOURS_A_MONTH} hours like these {format_ms(runs.first.window_ms)}"
        yield f"A pod costs {price:g} an hour; a month is {month}."
    if len(runs.scenarios) > 1:
        yield (
            f"Costs are the mean of {len(runs.scenarios)} runs, and each latency is one that "
            f"{runs.needed} of them stay within. Late requests, dry spells and the peak of nodes "
            "are those of the first run."
        )


def figures_of(result: TargetResult) -> dict[str, float]:
    return {
        "percentile": result.target.percentile,
        "max_latency_seconds": result.target.max_latency_ms / 1000,
        "latency_seconds": result.latency_ms / 1000,
    }
