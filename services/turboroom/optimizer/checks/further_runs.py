"""Further runs of a scenario, with other seeds.

The cheapest buffers that pass have usually been lucky, so a promise of 9 runs in 10 takes 94 of
100, or 20 of 20. If they then miss in as many further runs, those join the search's runs, and the
search is repeated. A plan that still misses when the runs reach their limit is in doubt.
"""

import contextlib
import math
import statistics
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

from turboroom.core.interrupt import Interrupt
from turboroom.optimizer.checks.days import DayResults, days_of, results_by_day
from turboroom.optimizer.domain.defaults import REPLICATE_SHARE
from turboroom.optimizer.domain.percentiles import rank
from turboroom.optimizer.domain.plan import Comparison, Day, Replication
from turboroom.optimizer.domain.question import Question, Replicates
from turboroom.optimizer.domain.results import Verdict
from turboroom.optimizer.domain.scenario import Runs, Scenario, step_count
from turboroom.optimizer.models.interface import Model
from turboroom.optimizer.models.verdicts import LATE_ERROR
from turboroom.optimizer.models.work import RUNS_AT_ONCE, Work
from turboroom.optimizer.search.buffers import Search, Searched
from turboroom.runtime.durations import DAY_MS
from turboroom.runtime.errors import WrongState, bad_field, over_limit
from turboroom.traffic.arrivals import MAX_REQUESTS
from turboroom.traffic.sources import Traffic, seed_of_run

# Without a count: as many runs as take this many steps, within these limits.
_STEPS, _FEWEST_RUNS, _MOST_RUNS = 2_000_000, 20, 100
# Where the targets allow so many late requests, chance evens out within a run, and fewer will do.
# Their late requests must then lie so many standard deviations within what is allowed.
_MANY_LATE, _FEWEST_LONG_RUNS, _DEVIATIONS = 500, 4, 3
# The most steps and runs for a search that is repeated, since its plan missed in the fresh runs.
_MOST_STEPS_DOUBLED, _MOST_RUNS_DOUBLED = 25_000_000, 400
# How often a plan that only just holds in the promised share may pass its runs by luck.
_LUCK = 1 / 8


@dataclass(frozen=True)
class Draws:
    """How many runs there are, and what differs between them."""

    random_traffic: Traffic | None = None  # None: all have the first run's arrivals.
    count: int = 1
    share: float = 1  # Of other runs, in which the plan is to hold.
    has_margin: bool = False
    most_count: int = 1  # The count may be doubled up to here.

    @property
    def needed_in_fresh_runs(self) -> int:
        return rank(round(self.share * 100, 9), self.count)

    @property
    def needed_in_search(self) -> int:
        if self.has_margin:
            return needed_to_be_sure(self.count, self.share)
        return self.needed_in_fresh_runs

    def doubled(self) -> "Draws | None":
        """With what were the fresh runs, too. None if that would take too long."""
        return replace(self, count=2 * self.count) if 2 * self.count <= self.most_count else None

    def runs(self, first: Scenario, interrupt: Interrupt, steps: int | None = None) -> Runs:
        """With `steps`, only the first few."""
        runs = Runs([first] * self.count, self.needed_in_search)
        runs = runs.first_few(steps) if steps else runs
        others = [self.run(first, number, interrupt) for number in range(1, len(runs.scenarios))]
        return Runs([first, *others], runs.needed)

    def run(self, first: Scenario, number: int, interrupt: Interrupt) -> Scenario:
        traffic = self.random_traffic
        arrivals = traffic.arrivals(interrupt, number) if traffic else first.arrivals
        capacity = replace(first.capacity, seed=seed_of_run(first.capacity.seed, number))
        return replace(first, arrivals=arrivals, capacity=capacity)


def draws_for(traffic: Traffic, first: Scenario, replicates: Replicates | None) -> Draws:
    has_margin = first.capacity.needs_margin
    if not replicates and not has_margin:
        return Draws()
    if not (traffic.source.is_random or first.capacity.is_random):
        problem = "neither the traffic nor a latency is random; for a trace, try a holdout"
        raise bad_field("replicates.count", problem)
    given_count, share = replicates or (None, REPLICATE_SHARE)
    allowed = min((target.allowed_late(len(first.arrivals)) for target in first.targets), default=0)
    fewest = _FEWEST_LONG_RUNS if allowed >= _MANY_LATE else _FEWEST_RUNS
    count = given_count or min(max(_STEPS // step_count(first), fewest), _MOST_RUNS)
    each = first.arrivals.pod_count
    if traffic.source.is_random:  # Requests that are cut off, or scaled away, are made first.
        each = max(each, round(traffic.request_count))
    is_too_much = count * each > MAX_REQUESTS
    if is_too_much and given_count:
        problem = f"{count * each:,} requests in all; the limit is {MAX_REQUESTS:,}"
        raise over_limit("replicates.count", problem)
    return Draws(
        traffic if traffic.source.is_random and not is_too_much else None,
        count,
        share,
        has_margin,
        given_count or min(_MOST_STEPS_DOUBLED // max(step_count(first), each), _MOST_RUNS_DOUBLED),
    )


def needed_to_be_sure(count: int, share: float) -> int:
    """More than the share of the runs: the cheapest plan that passes has usually been lucky."""
    chance = 0.0
    for met in range(count, 0, -1):
        chance += math.comb(count, met) * share**met * (1 - share) ** (count - met)
        if chance > _LUCK:
            return min(met + 1, count)
    return 1


class Confirmed(NamedTuple):
    whole_runs: Runs
    runs: Runs  # Their planned part.
    found: Searched
    replication: Replication | None
    days: list[Day]


class Decided(NamedTuple):
    question: Question  # With the buffer's pod.
    confirmed: Confirmed
    other_pods: list[Comparison]

    @property
    def runs(self) -> Runs:
        return self.confirmed.runs

    @property
    def found(self) -> Searched:
        return self.confirmed.found


def search_and_confirm(
    model: Model,
    draws: Draws,
    whole: Scenario,
    planned_part: Callable[[Scenario], Scenario],
    search: Search,
    work: Work,
) -> Confirmed:
    """Tries the plan in runs that the search never saw, and searches again if it misses."""
    first_try, next_try = work.parts(1, 0.2 if draws.doubled() else 0)
    whole_runs = draws.runs(whole, work.interrupt)
    runs = whole_runs.changed(planned_part)
    found = search(runs, first_try)
    replication, days, is_sure = _check_in_fresh_runs(
        model, draws, whole, planned_part, found, work
    )
    if not is_sure and (more := draws.doubled()):
        with contextlib.suppress(WrongState):  # The bounds allow no safer plan than this one.
            return search_and_confirm(model, more, whole, planned_part, search, next_try)
    return Confirmed(whole_runs, runs, found, replication, days)


def _check_in_fresh_runs(
    model: Model,
    draws: Draws,
    whole: Scenario,
    planned_part: Callable[[Scenario], Scenario],
    found: Searched,
    work: Work,
) -> tuple[Replication | None, list[Day], bool]:
    """The search picks what happens to suit its runs, so those flatter a plan."""
    if not (runs := found.best.runs):
        return None, [], True
    sizing, interrupt = found.sizing, work.interrupt
    has_days = whole.capacity.needs_margin and planned_part(whole).window_ms >= 2 * DAY_MS

    def check(number: int) -> tuple[Verdict, DayResults | None]:
        run = planned_part(draws.run(whole, number, interrupt))
        if not has_days:
            return model.judge(run, sizing, interrupt), None
        simulation = model.simulate(run, sizing, interrupt)
        return simulation.verdict, results_by_day(run, simulation.latencies_ms)

    with work.pool(RUNS_AT_ONCE) as pool:
        results = list(pool.map(check, range(draws.count, 2 * draws.count)))
    met_count = sum(verdict.is_met for verdict, _ in results)
    by_day = [each for _, each in results if each]
    replication = Replication(
        draws.count, draws.needed_in_search, runs.met, met_count, draws.needed_in_fresh_runs
    )
    strains = [verdict.strain for verdict, _ in results]
    worst = statistics.fmean(strains) + _DEVIATIONS * statistics.stdev(strains)
    is_sure = draws.count >= _FEWEST_RUNS or worst <= 1 + LATE_ERROR
    return (
        replication,
        days_of(by_day) if by_day else [],
        is_sure and replication.holds_in_fresh_runs,
    )
