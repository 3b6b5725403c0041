"""The answer to a question. It holds no traffic, so it is cheap to send between processes."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from turboroom.kube.sizes import NO_SIZE, FrozenSize
from turboroom.notices import Notice
from turboroom.optimizer.domain.policy import Policy, Sizing
from turboroom.optimizer.domain.question import Question
from turboroom.optimizer.domain.results import Latency, Outcome, TargetResult, Verdict
from turboroom.optimizer.domain.tuning import Change


class Stretch(NamedTuple):
    start_ms: int
    end_ms: int
    request_count: int
    affected_request_count: int
    latency: Latency


class Incidents(NamedTuple):
    late_after_ms: int
    late_count: int
    worst_hour: Stretch | None
    dry_spell_count: int
    dry_spells: list[Stretch]


class Comparison(NamedTuple):
    name: str
    title: str
    verdict: Verdict
    is_stress: bool = False  # These are the best buffers, under other conditions.
    late_share: float | None = None  # Over the tightest limit, as the mean of the runs.
    buffer_pod: FrozenSize = NO_SIZE  # Set if it is not the plan's.


class SizeResult(NamedTuple):
    size: FrozenSize
    request_count: int
    late_share: float


class Uses(NamedTuple):
    """What is paid for, in pods at full price."""

    working: float  # Pods from when they have their room.
    buffer: float
    stranded: float  # Free room on nodes that hold something.
    booting: float
    empty: float


class Spending(NamedTuple):
    mean: Uses
    step_ms: int
    steps: Sequence[Uses]  # They cover the window, so the last may be shorter.


class Replication(NamedTuple):
    run_count: int
    needed_count: int
    met_count: int
    fresh_met_count: int
    fresh_needed_count: int
    margin_cost_pods: float | None = None

    @property
    def holds_in_fresh_runs(self) -> bool:
        return self.fresh_met_count >= self.fresh_needed_count


class Day(NamedTuple):
    start_ms: int
    request_count: int
    late_request_count: float
    met_run_count: int


class Holdout(NamedTuple):
    start_ms: int
    best: Verdict
    current: Verdict | None
    is_of_policy: bool = False
    may_miss_by_chance: bool = False  # Rather than because the traffic changes.


class PolicyTrial(NamedTuple):
    name: str
    unseen: Verdict  # Each part of the history, under a policy that was fitted on the others.
    worst_hour: Stretch | None
    late_shares_without_margin: tuple[float, ...]  # By each target's limit.
    is_steady: bool = True  # Whether other weeks of such days would at worst be a near miss.

    @property
    def title(self) -> str:
        return self.name.replace("follow", "following").replace("_", " ").capitalize()


class PolicyChoice(NamedTuple):
    policy: Policy
    constant: Verdict  # The best constant buffers.
    trials: Sequence[PolicyTrial]  # Simplest first, which is the constant.
    notices: Sequence[Notice]
    chosen: PolicyTrial | None = None


class Waits(NamedTuple):
    late_share: float
    p90_ms: float
    p99_ms: float
    mean_ms: float
    node_count: float  # 0: not known.


class WaitsInStep(NamedTuple):
    """P99 of the waits of the requests that arrive in one step."""

    start_ms: int
    request_count: int
    observed_ms: float
    predicted_ms: float
    least_ms: float
    most_ms: float


class Suspect(NamedTuple):
    field: str
    change: str  # It follows "with".
    would_agree: bool


class HistoryCheck(NamedTuple):
    request_count: int
    run_count: int
    late_after_ms: int
    observed: Waits
    predicted: Waits
    least: Waits
    most: Waits
    off_figures: list[str]  # Those of Waits in which the model is too far from what happened.
    wrongly_met: list[TargetResult]  # As they really were missed.
    step_ms: int
    steps: list[WaitsInStep]
    suspect: Suspect | None = None

    @property
    def agrees(self) -> bool:
        return not self.off_figures and not self.wrongly_met


@dataclass(frozen=True)
class Plan:
    question: Question
    window_ms: int
    start_time_ns: int | None
    best: Verdict
    late_share: float
    frontier: list[Outcome]
    frontier_thinned: bool
    peak_request_count: int
    peak_node_count: int | None
    simulation_count: int
    comparisons: list[Comparison]
    incidents: Incidents
    current_incidents: Incidents | None
    assumptions: list[str]
    spending: Spending
    current_spending: Spending | None = None
    sizes: Sequence[SizeResult] = ()  # The commonest first.
    current_sizes: Sequence[SizeResult] = ()
    today: Sizing | None = None
    replication: Replication | None = None
    days: Sequence[Day] = ()
    holdout: Holdout | None = None
    plan_for_bursts: Verdict | None = None
    history_check: HistoryCheck | None = None
    choice: PolicyChoice | None = None
    changes: Sequence[Change] = ()  # From the question's untuned cluster.
    has_policy_alone: bool = False  # The best buffer without the changes is a policy.
    other_targets: Sequence[Verdict] = ()
    peak_pod_count: int = 0
    notices: Sequence[Notice] = ()

    @property
    def policy(self) -> Policy | None:
        """One that is more than a constant."""
        return self.choice.policy if self.choice and not self.choice.policy.is_constant else None

    def comparison(self, name: str) -> Comparison | None:
        return next((each for each in self.comparisons if each.name == name), None)


class Failure(NamedTuple):
    message: str


class FleetPlan(NamedTuple):
    workloads: list[tuple[str, Plan | Failure]]
    shared: Plan | Failure | None  # None: the workloads are node pools.
    needed_node_count: int  # The sum of the workloads' peaks.
    notices: list[Notice]

    def weight_of(self, plan: Plan) -> float:
        """From its pods to those of the whole, which may be of another size."""
        plans = (
            each
            for each in (self.shared, *(p for _, p in self.workloads))
            if isinstance(each, Plan)
        )
        own, whole = plan.question.capacity, next(plans).question.capacity
        if own.pod_price and whole.pod_price:
            return own.pod_price / whole.pod_price
        return own.relative_pod_price / whole.relative_pod_price
