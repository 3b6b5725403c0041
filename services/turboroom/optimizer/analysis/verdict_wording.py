"""The notices that say how far a plan's "met" can be trusted. Nothing here simulates."""

from collections.abc import Iterator, Mapping, Sequence

from turboroom.optimizer.analysis.bursts import DecidingBursts
from turboroom.optimizer.analysis.wording import figures_of
from turboroom.optimizer.domain.notices import Notice, Severity
from turboroom.optimizer.domain.plan import Comparison, Day, Holdout, Replication
from turboroom.optimizer.domain.policy_description import in_words
from turboroom.optimizer.domain.results import Verdict, per_month
from turboroom.optimizer.domain.scenario import Scenario
from turboroom.runtime.durations import DAY_MS, format_ms


def _about_verdict(
    reason: str, message: str, figures: Mapping[str, float], is_warning: bool
) -> Notice:
    severity = Severity.WARNING if is_warning else Severity.INFO
    return Notice(reason, message, figures, severity=severity, is_about_verdict=True)


def replication_notices(runs: Replication) -> Iterator[Notice]:
    if not runs.holds_in_fresh_runs:
        message = (
            "fewer of the further runs meet the targets than were asked for: "
            f"{runs.fresh_met_count} of {runs.run_count}; more runs, or a higher share, give a "
            "safer plan"
        )
        figures = {"met_run_count": runs.fresh_met_count, "run_count": runs.run_count}
        yield _about_verdict("MISSED_IN_FRESH_RUNS", message, figures, is_warning=True)


def margin_notices(
    runs: Replication, no_margin: Verdict, price: float, is_policy: bool
) -> Iterator[Notice]:
    if runs.margin_cost_pods is None or not no_margin.runs:
        return
    pods, message = (
        runs.margin_cost_pods,
        "the margin costs nothing: a plan for one run would be no cheaper",
    )
    if pods:
        money = f", {per_month(pods, price):,.2f} a month" if price else ""
        plan = f"{'a policy of up to ' if is_policy else ''}{in_words(no_margin.outcome.buffers)}"
        message = (
            f"the margin costs {pods:,.2f} pods ({pods / no_margin.outcome.total_pods:.1%} of the "
            f"total{money}): the cheapest plan for one run is {plan}, and holds in "
            f"{no_margin.runs[0]} of {runs.run_count}"
        )
    figures = {"cost_pods": pods, "met_run_count_without": no_margin.runs[0]}
    yield _about_verdict("MARGIN", message, figures, is_warning=False)


def stress_notices(stresses: Sequence[Comparison], run_count: int) -> Iterator[Notice]:
    def harm(stress: Comparison) -> tuple[int, float]:
        worst = max(
            each.latency_ms / max(each.target.max_latency_ms, 1) for each in stress.verdict.results
        )
        return run_count - _met_count(stress.verdict), worst

    worst = max(stresses, key=harm)
    met = _met_count(worst.verdict)
    if worst.verdict.is_met:
        message = "the plan depends on none of the stressed assumptions: it holds under each"
    else:
        results = " and ".join(map(str, worst.verdict.missed))
        message = (
            f"the plan depends most on {worst.assumption}: with {worst.title} it holds in {met} of "
            f"{run_count} runs{f', and {results}' if results else ''}"
        )
    yield _about_verdict("WEAKEST_ASSUMPTION", message, {"met_run_count": met}, is_warning=False)

    for stress in stresses:
        if stress.name == "booting_standby_first" and not stress.verdict.is_met:
            met = _met_count(stress.verdict)
            yield Notice(
                "DEPENDS_ON_STANDBY_ORDER",
                "GKE's documentation has a suspended node claimed before one that is booting, and "
                f"its source code the reverse; if the code is right, the plan holds in {met} of "
                f"{run_count} runs (a plan with max_standby 0 does not depend on this)",
                {"met_run_count": met, "run_count": run_count},
                fields=("max_standby",),
                is_about_verdict=True,
            )


def burst_notices(found: DecidingBursts | None) -> Iterator[Notice]:
    if found:
        bursts = "one burst" if found.burst_count == 1 else f"{found.burst_count} bursts"
        message = (
            f"the plan rests on only {bursts}, without which even {in_words(found.smaller)} would "
            "do in one run; the next burst may be larger, so give a longer history if you have one"
        )
        yield _about_verdict(
            "FEW_BURSTS", message, {"burst_count": found.burst_count}, is_warning=True
        )


def hidden_burst_notices(scenario: Scenario, for_bursts: Verdict | None) -> Iterator[Notice]:
    if not scenario.may_hide_bursts:
        return
    interval_ms = scenario.counted_over_ms or 0
    figures = {"interval_seconds": interval_ms / 1000}
    message = (
        f"this assumes no bursts: requests are counted over {format_ms(interval_ms)}, which is "
        "longer than a scale-up"
    )
    if for_bursts:
        buffers = for_bursts.outcome.buffers
        message += (
            f"; if each interval's requests came at once, the plan would be {in_words(buffers)}"
        )
        figures |= {"active_pods": buffers.active, "standby_pods": buffers.standby}
    elif scenario.targets:
        message += "; if each interval's requests came at once, no plan within the bounds was found"
    yield _about_verdict("ASSUMES_NO_BURSTS", message, figures, is_warning=True)


def day_notices(days: Sequence[Day], runs: Replication) -> Iterator[Notice]:
    if not days:
        message = "the history is under two days, so the plan was not checked on other days"
        yield _about_verdict("HISTORY_TOO_SHORT", message, {}, is_warning=False)
    elif bad := [day for day in days if day.met_run_count < runs.fresh_needed_count]:
        worst = min(bad, key=lambda day: day.met_run_count)
        number = worst.start_ms // DAY_MS + 1
        message = (
            f"the targets are for all days together, and are at risk on {len(bad)} of {len(days)} "
            f"days taken alone; day {number} meets them in {worst.met_run_count} of "
            f"{runs.run_count} runs"
        )
        figures = {"missed_day_count": len(bad), "day_count": len(days), "worst_day": number}
        yield _about_verdict("MISSED_ON_SOME_DAYS", message, figures, is_warning=True)


def holdout_notices(planned_count: int, holdout: Holdout | None) -> Iterator[Notice]:
    """`planned_count` is the requests of the earlier part."""
    if not holdout:
        yield Notice(
            "HOLDOUT_EMPTY", "the later part has no request, so the holdout checks nothing"
        )
        return
    if 10 * planned_count < holdout.best.outcome.request_count:
        message = f"the plan rests on few requests: {planned_count:,}"
        yield Notice("FEW_REQUESTS", message, {"request_count": planned_count})
    for text, figures in _misses(holdout.best):
        yield Notice(
            "MISSED_IN_HOLDOUT", f"on the later traffic these buffers miss {text}", figures
        )


def backtest_notices(backtest: Holdout) -> Iterator[Notice]:
    verdict = backtest.best
    plan = (
        f"as a holdout, a plan from the first {format_ms(backtest.start_ms)} alone "
        f"({'a policy of up to ' if backtest.is_of_policy else ''}"
        f"{in_words(verdict.outcome.buffers)})"
    )
    if verdict.is_met:
        figures = {"start_seconds": backtest.start_ms / 1000}
        yield _about_verdict(
            "MET_IN_BACKTEST", f"{plan} holds on the later traffic", figures, False
        )
    for text, figures in _misses(verdict):
        message = f"{plan} misses on the later traffic {text}; the future may outgrow this one too"
        yield _about_verdict("MISSED_IN_BACKTEST", message, figures, is_warning=True)


def _misses(verdict: Verdict) -> Iterator[tuple[str, dict[str, float]]]:
    for result in verdict.missed:
        yield f"{result.target}: {result}", figures_of(result)
    if not verdict.missed and not verdict.is_met:
        met = _met_count(verdict)
        yield f"a target in too many runs: {met} meet all", {"met_run_count": met}


def _met_count(verdict: Verdict) -> int:
    return verdict.runs[0] if verdict.runs else int(verdict.is_met)
