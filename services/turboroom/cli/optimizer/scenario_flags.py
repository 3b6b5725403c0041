"""The FILE and the flags that `simulate` and `optimize` share."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from turboroom.cli.common.options import flag, flag_named
from turboroom.cli.common.prometheus_flags import PrometheusFlags
from turboroom.cli.optimizer.field_flags import FIELD_OF_FLAG
from turboroom.cli.optimizer.size_flags import lay_prices_over, lay_sizes_over
from turboroom.cli.optimizer.trace_flags import TraceFlags
from turboroom.optimizer.domain import defaults
from turboroom.runtime.durations import format_ms
from turboroom.runtime.errors import bad_field

if TYPE_CHECKING:
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario, Workload

POD_COUNT = {"min": 0, "max": defaults.MAX_BUFFER_PODS}

File = Annotated[
    Path | None,
    typer.Argument(metavar="FILE", help="A history, a trace (- for standard input) or a scenario."),
]


@dataclass(frozen=True)
class ScenarioFlags:
    autoscaler: Annotated[
        str | None,
        flag(
            "--autoscaler",
            "NAME",
            "Your node autoscaler: cluster-autoscaler, gke or karpenter (default: the history's).",
        ),
    ] = None
    node_type: Annotated[
        list[str] | None,
        flag(
            "--node-type",
            "NAME:LIST",
            "A node type's room for pods, after its DaemonSets, and optionally its price an hour, "
            "such as m8:cpu=8,memory=32Gi,price=0.384. Repeatable.",
        ),
    ] = None
    node_limit: Annotated[
        str | None,
        flag(
            "--node-limit",
            "LIST",
            "The most room that all nodes may have together, such as cpu=1000, or their number, "
            "such as nodes=50.",
        ),
    ] = None
    prices: Annotated[
        Path | None,
        flag(
            "--prices",
            "FILE",
            "A CSV table of instance types and their prices an hour, in any currency.",
        ),
    ] = None
    price_per: Annotated[
        str | None,
        flag(
            "--price-per",
            "LIST",
            "The price an hour of a CPU, a GiB or a GPU, such as cpu=0.03,memory=0.004, for nodes "
            "with no other price.",
        ),
    ] = None
    requests: Annotated[
        str | None,
        flag(
            "--requests",
            "LIST",
            "The size of a buffer's pod, such as cpu=2,memory=4Gi (default: chosen to suit the "
            "traffic).",
        ),
    ] = None
    consolidation: Annotated[
        str | None,
        flag(
            "--consolidation",
            "RULE",
            "Which nodes Karpenter removes: when-empty-or-underutilized or when-empty (default: "
            "the history's, or else the first).",
        ),
    ] = None
    pull_time: Annotated[
        str | None,
        flag("--pull-time", "D", "How long a node takes to pull the image (default: as measured)."),
    ] = None
    pre_pulled: Annotated[
        bool | None, flag("--pre-pulled", None, "Each node pulls the image as soon as it is ready.")
    ] = None
    evicted_start_over: Annotated[
        bool | None,
        flag("--evicted-start-over", None, "An evicted pod starts over, as a Job's does."),
    ] = None
    placement: Annotated[
        str | None,
        flag(
            "--placement",
            "RULE",
            "How the scheduler places pods: spread or pack (default: as measured, or else spread).",
        ),
    ] = None
    buffer_kind: Annotated[
        str | None,
        flag(
            "--buffer-kind",
            "KIND",
            "What holds the buffer's room: balloon, which is pods of low priority, or "
            "capacity-buffer (the default on gke).",
        ),
    ] = None
    evictable: Annotated[
        bool | None,
        flag(
            "--evictable/--not-evictable",
            None,
            "Whether the autoscaler may evict the pods to empty a node (default: as measured, or "
            "else the autoscaler's default).",
        ),
    ] = None
    frequent_loops: Annotated[
        bool | None,
        flag(
            "--frequent-loops/--no-frequent-loops",
            None,
            "Whether the autoscaler acts as soon as a pod is unschedulable (default: yes).",
        ),
    ] = None
    dispatch: Annotated[
        str | None,
        flag(
            "--dispatch",
            "RULE",
            "Model a pool of single-use pods, with no nodes. With tiered (the default), a request "
            "takes an active pod, or else a standby one, or else a new one. With first-ready, it "
            "takes the pod that is ready first.",
        ),
    ] = None
    active_latency: Annotated[
        str | None,
        flag(
            "--active-latency",
            "D",
            "How long a start in the active buffer takes "
            f"(default {format_ms(defaults.ACTIVE_LATENCY_MS)}).",
        ),
    ] = None
    resume_latency: Annotated[
        str | None,
        flag(
            "--resume-latency",
            "D",
            "How long a standby pod takes to resume "
            f"(default {format_ms(defaults.RESUME_LATENCY_MS)}).",
        ),
    ] = None
    scale_up_latency: Annotated[
        str | None,
        flag(
            "--scale-up-latency",
            "D",
            f"How long a new node or pod takes (default: as measured, or else from "
            f"{format_ms(defaults.SCALE_UP_LATENCY_MS)}).",
        ),
    ] = None
    idle_timeout: Annotated[
        str | None,
        flag(
            "--idle-timeout",
            "D",
            "How long a new standby pod runs before it is suspended "
            f"(default {format_ms(defaults.IDLE_TIMEOUT_MS)}).",
        ),
    ] = None
    standby_cost: Annotated[
        float | None,
        flag(
            "--standby-cost",
            "X",
            "A suspended pod's price, as a share of a running pod's "
            f"(default {defaults.STANDBY_COST}).",
        ),
    ] = None
    pod_duration: Annotated[
        str | None,
        flag(
            "--pod-duration",
            "D",
            "How long each pod serves, if the file does not say (default 0s).",
        ),
    ] = None
    window: Annotated[
        str | None,
        flag(
            "--window",
            "D",
            "The length of time that the cost is averaged over (default: that of the traffic).",
        ),
    ] = None
    start_time: Annotated[
        str | None,
        flag("--start-time", "TIME", "For a file with no dates: when its first request came."),
    ] = None
    preset: Annotated[
        str | None,
        flag(
            "--preset",
            "NAME",
            "An older way to write --autoscaler gke. NAME must be gke.",
        ),
    ] = None
    pods_per_node: Annotated[
        int | None,
        flag(
            "--pods-per-node",
            "N",
            "How many pods fit on a node. With --node-type, this is an upper limit.",
            min=1,
        ),
    ] = None
    scale_down_delay: Annotated[
        str | None,
        flag(
            "--scale-down-delay",
            "D",
            "How long an unneeded node stays (default: as measured, or else the autoscaler's "
            "default).",
        ),
    ] = None
    resume_latency_max: Annotated[
        str | None,
        flag("--resume-latency-max", "D", "Let each resume take a random time, up to D."),
    ] = None
    scale_up_latency_max: Annotated[
        str | None,
        flag("--scale-up-latency-max", "D", "Let each scale-up take a random time, up to D."),
    ] = None
    seed: Annotated[
        int | None, flag("--seed", "N", "The seed for random times and random traffic.")
    ] = None
    pct_class: Annotated[
        str | None,
        flag(
            "--pct-class",
            "NAME",
            "The class of Priority Core Turbo (PCT) cores that each pod needs, such as hp.",
        ),
    ] = None
    pct_cores: Annotated[
        int | None, flag("--pct-cores", "N", "How many whole cores of --pct-class each pod needs.")
    ] = None

    @cached_property  # It may be a pipe, which can be read only once.
    def _price_table(self) -> dict[str, float] | None:
        if self.prices is None:
            return None
        from turboroom.cli.optimizer.price_file import read_price_file

        return read_price_file(self.prices)

    def lay_over(self, scenario: "Scenario", time_zone: str = "") -> None:
        from turboroom.runtime.documents import set_field

        values = asdict(self)
        sizes = [values.pop(name) for name in ("requests", "node_type", "node_limit")]
        lay_sizes_over(scenario.cluster, *sizes)
        del values["prices"]
        lay_prices_over(scenario.cluster, self._price_table, values.pop("price_per"))
        for name, value in values.items():
            if value is not None:
                parent, _, key = FIELD_OF_FLAG.get(name, f"cluster.{name}").rpartition(".")
                message = attrgetter(parent)(scenario)
                field = message.DESCRIPTOR.fields_by_name[key]
                set_field(message, field, str(value), flag_named(name), time_zone)
        if self.seed is not None and (source := scenario.traffic.WhichOneof("source")) in (
            "counts",
            "patterns",
        ):
            getattr(scenario.traffic, source).seed = self.seed


class Remarks(NamedTuple):
    """About how a file was read. Those about what it lacks come with the result."""

    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()

    def show(self) -> None:
        from turboroom.cli.common.output import print_note, print_warnings

        for note in self.notes:
            print_note(note)
        print_warnings(self.warnings)


class Loaded(NamedTuple):
    scenario: "Scenario"
    workloads: "Sequence[Workload]" = ()
    lists_requests: bool = False  # Each row of its trace is one request.
    time_zone: str = ""  # Of its trace, which is also the default for new periods.
    remarks: Remarks = Remarks()
    pools: "Sequence[Workload]" = ()


def load_scenario(
    file: Path | None,
    flags: ScenarioFlags,
    trace: TraceFlags,
    group_by: str | None = None,
    prometheus: PrometheusFlags | None = None,
    has_periods: bool = False,
) -> Loaded:
    """The file's scenario with its trace read in and the flags laid over it, and its workloads."""
    from turboroom.api.optimizer.v1.optimizer_pb2 import Scenario
    from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS
    from turboroom.cli.optimizer import trace_views
    from turboroom.cli.optimizer.client import read_traffic
    from turboroom.cli.optimizer.sources import scenario_and_trace
    from turboroom.traffic.summaries import in_brief

    flags.lay_over(Scenario())  # A typing mistake should not have to wait for a long trace.
    with scenario_and_trace(file, trace, group_by, prometheus) as (scenario, path):
        reply = read_traffic(path, scenario.trace, scenario.traffic) if path else None
    loaded = Loaded(scenario, time_zone=scenario.trace.time_zone)
    has_start = flags.start_time or scenario.traffic.HasField("start_time")
    has_policy = has_periods or scenario.HasField("policy") or scenario.HasField("policy_search")
    if has_start or has_policy:
        scenario.trace.ClearField("time_zone")  # It has a use even with no trace.
    if reply:
        if has_start or has_policy or (prometheus and prometheus.prometheus):
            trace_views.drop_idle_zone(reply)
        notes, warnings = [in_brief(reply.summary)], trace_views.own_warnings(reply)
        if reply.traffic.arrivals.duration_ms and flags.pod_duration is not None:
            warnings.append("--pod-duration has no effect: the file has ends (see --end-column)")
        has_dates = reply.traffic.HasField("start_time")
        if has_dates and flags.start_time is not None:
            raise bad_field("--start-time", "the file has its own dates")
        if not has_dates and has_start:
            warnings.append("the start time is taken as the first request's, not as the file's 0")
        scenario.traffic.MergeFrom(reply.traffic)
        lists_requests = reply.summary.kind == ROW_KIND_ARRIVALS
        remarks = Remarks(notes, warnings)
        loaded = Loaded(
            scenario, reply.workloads, lists_requests, loaded.time_zone, remarks, reply.pools
        )
    elif unused := scenario.trace.ListFields():
        raise bad_field(flag_named(unused[0][0].name), f"{file} names no trace to apply it to")
    scenario.ClearField("trace")
    zone = loaded.time_zone or scenario.policy.time_zone or scenario.policy_search.time_zone
    flags.lay_over(scenario, zone)
    return loaded
