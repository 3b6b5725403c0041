"""Sizes a shape by simulation: how large it must be, and how much of it is active."""

from collections.abc import Sequence
from concurrent.futures import Executor
from functools import partial
from typing import NamedTuple

from turboroom.optimizer.domain.policy import Policy
from turboroom.optimizer.domain.results import Verdict, combined
from turboroom.optimizer.domain.scenario import Runs
from turboroom.optimizer.models.work import RUNS_AT_ONCE
from turboroom.optimizer.policies.history import History, Parts
from turboroom.optimizer.policies.shapes import Constraints, Shape, Split
from turboroom.optimizer.search.crossing import least_that

# A shape is scaled in notches of 2%, to between a tenth and ten times. A full margin doubles it,
# and adds the whole best constant, since no scale helps where a shape has nothing.
_NOTCH, _MOST_NOTCHES, _FULL_MARGIN = 1.02, 116, 35
_ACTIVE_SHARES = 0, 0.04, 0.1, 0.2, 0.35, 0.5, 0.7, 1


class Scaling(NamedTuple):
    notches: int
    split: Split
    margin: int = 0

    def plus(self, margin: int) -> "Scaling":
        return self._replace(margin=self.margin + margin)


class Unseen(NamedTuple):
    policies: list[Policy]  # For each part.
    margin: int
    without_margin: list[Policy]


class Sizer:
    def __init__(
        self, history: History, constraints: Constraints, constant: int, pool: Executor
    ) -> None:
        self._history, self._constraints, self._constant, self._pool = (
            history,
            constraints,
            constant,
            pool,
        )
        self.other_run_count = 0

    def policy(self, shape: Shape, size: Scaling) -> Policy:
        scale = _NOTCH ** (size.notches + size.margin)
        extra = self._constant * (size.margin / _FULL_MARGIN) ** 2  # Little for a small margin.
        return self._constraints.policy(shape, scale, size.split, extra)

    def least(self, shape: Shape, guess: Scaling, parts: Parts) -> Scaling | None:
        """The smallest with the guess's split that meets the targets on these parts."""

        def holds(notches: int) -> bool:
            return self._history.holds(self.policy(shape, Scaling(notches, guess.split)), parts)

        found = least_that(holds, guess.notches, -_MOST_NOTCHES, _MOST_NOTCHES)
        return None if found is None else Scaling(found, guess.split)

    def cheapest(self, shape: Shape, active_share: float) -> Scaling | None:
        """On all parts. It moves from this share, and from all active, while that is cheaper."""
        found: dict[Scaling, float] = {}
        tried: set[Split] = set()

        def attempt(splits: Sequence[Split], notches: int) -> None:
            new = [Scaling(notches, each) for each in dict.fromkeys(splits) if each not in tried]
            tried.update(splits)
            parts = self._history.all_parts
            for size in self._pool.map(lambda guess: self.least(shape, guess, parts), new):
                if size:
                    found[size] = self._history.record(self.policy(shape, size)).total_pods

        attempt([Split(active_share, active_share), Split(active_share, 1)], 0)
        has_standby, centre = self._constraints.bounds.standby > 0, None
        while found and centre != (best := min(found, key=found.__getitem__)):
            centre = best
            attempt(_neighbours(best.split) if has_standby else [], best.notches)
        return centre

    def on_unseen_parts(self, shapes: Sequence[Shape], guess: Scaling) -> Unseen:
        """Each part's policy, sized on the others, with the least margin that makes them hold.

        That is steadily, if any margin does so. If none makes them hold at all, they have none.
        """
        history = self._history
        sizes = self._pool.map(self.least, shapes, [guess] * len(shapes), history.all_but_one)
        sized = [(shape, size or guess) for shape, size in zip(shapes, sizes, strict=True)]

        def policies(margin: int) -> list[Policy]:
            return [self.policy(shape, size.plus(margin)) for shape, size in sized]

        def hold(margin: int, steadily: bool = False) -> bool:
            list(self._pool.map(history.record, policies(margin)))
            return history.holds_in_turn(policies(margin), steadily)

        least = least_that(hold, 0, 0, _FULL_MARGIN)
        if least is None:
            return Unseen(policies(0), 0, policies(0))
        margin = least_that(partial(hold, steadily=True), least, least, _FULL_MARGIN) or least
        return Unseen(policies(margin), margin, policies(0))

    def for_runs(self, shape: Shape, least: Scaling, runs: Runs) -> tuple[Policy, Verdict] | None:
        """The smallest from `least` on that meets the targets in enough of the runs."""
        model, interrupt = self._history.model, self._history.interrupt
        verdicts: dict[Policy, list[Verdict]] = {}

        def holds(margin: int) -> bool:
            policy = self.policy(shape, least.plus(margin))
            found = verdicts.setdefault(policy, [])
            while sum(not each.is_safe for each in found) <= len(runs.scenarios) - runs.needed:
                if not (some := runs.scenarios[len(found) :][:RUNS_AT_ONCE]):
                    return True
                found += self._pool.map(lambda run: model.judge(run, policy, interrupt), some)
                self.other_run_count += len(some)
            return False

        if (margin := least_that(holds, 0, 0, _FULL_MARGIN)) is None:
            return None
        policy = self.policy(shape, least.plus(margin))
        return policy, combined(verdicts[policy], runs.needed)


def _neighbours(split: Split) -> list[Split]:
    def beside(share: float) -> list[float]:
        lower = [each for each in _ACTIVE_SHARES if each < share * 0.9]
        return lower[-1:] + [each for each in _ACTIVE_SHARES if each * 0.9 > share][:1]

    return [
        *(split._replace(of_rest=share) for share in beside(split.of_rest)),
        *(split._replace(of_base=share) for share in beside(split.of_base)),
    ]
