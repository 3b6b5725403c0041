"""A simulation, for people."""

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli.common.output import print_line, print_table
from turboroom.cli.optimizer.field_flags import flag_of
from turboroom.runtime.documents import short_enum_name
from turboroom.runtime.durations import format_ms

RULES = {pb.DISPATCH_TIERED: "tiered", pb.DISPATCH_FIRST_READY: "first-ready"}


def duration(seconds: float) -> str:
    return format_ms(round(seconds * 1000))


def describe(outcome: pb.Outcome, reply: pb.SimulateResponse) -> str:
    window = format_ms(reply.window.ToMilliseconds())
    requests = f"{outcome.request_count:,} request{'' if outcome.request_count == 1 else 's'}"
    model = f"{RULES[reply.cluster.dispatch]} dispatch"
    if reply.cluster.autoscaler:
        model = f"under {short_enum_name(pb.Autoscaler.DESCRIPTOR, reply.cluster.autoscaler)}"
        model += f" on nodes with room for {reply.cluster.nodes.pods_per_node:,}"
    return f"{requests} in a window of {window}, {model}"


def show_nodes(reply: pb.SimulateResponse) -> None:
    if reply.HasField("pct"):
        show_supply(reply.pct)
    elif reply.HasField("peak_node_count"):
        print_line(f"Nodes at the peak: {reply.peak_node_count:,}")


def show_supply(supply: pb.PctSupply) -> None:
    emulated = " (emulated)" if any(node.emulated for node in supply.nodes) else ""
    print_line(
        f"PCT nodes{emulated}: {supply.needed_node_count:,} needed at the peak, "
        f"{supply.node_count:,} present. One has cores for {supply.pods_per_node:,} such pods, "
        f"and there is room for {supply.free_pod_count:,} now."
    )


def show_simulation(response: pb.SimulateResponse) -> None:
    outcome, latency = response.outcome, response.outcome.latency
    buffers, tiers, cost = outcome.buffers, response.requests_by_tier, response.cost_by_state
    sizes = f"{buffers.active:,} active and {buffers.standby:,} standby pods"
    print_line(f"A policy of up to {sizes}" if response.policy_description else sizes, "bold")
    for sentence in response.policy_description:
        print_line(f"  {sentence}")
    print_line(describe(outcome, response))
    show_nodes(response)

    names = ("P50", "P90", "P95", "P99", "max", "mean")
    print_table(
        ["", *(f">{name}" for name in names)],
        [["Latency", *(duration(getattr(latency, f"{name.lower()}_seconds")) for name in names)]],
    )
    served = {
        "an active pod": tiers.active,
        "a warm pod": tiers.warm,
        "a resumed pod": tiers.resumed,
        "a new pod": tiers.cold,
        **({"freed room": tiers.freed} if tiers.freed else {}),
    }
    print_table(
        ["Served by", ">Requests", ">Share"],
        [(tier, f"{n:,}", f"{n / outcome.request_count:.1%}") for tier, n in served.items()],
    )
    states = {
        "active": cost.active_pods,
        **({"free room": cost.free_pods} if response.cluster.autoscaler else {}),
        "warm": cost.warm_pods,
        "suspended": cost.suspended_pods,
        "resuming": cost.resuming_pods,
        "scaling up": cost.scaling_up_pods,
        "starting": cost.starting_pods,
        "= overhead": outcome.cost.overhead_pods,
        "serving": cost.serving_pods,
        "= total": outcome.cost.total_pods,
    }
    print_table(["Pod state", ">Cost"], [(state, f"{pods:,.2f}") for state, pods in states.items()])
    print_line("\nCost is in pods at full price, averaged over the window.")
    if response.settings:
        rows = [(s.title, s.value, _origin(s), flag_of(s.field) or "") for s in response.settings]
        print_table(["Setting", "Value", "Origin", "Flag"], rows)


def _origin(setting: pb.Setting) -> str:
    name, count = short_enum_name(pb.Origin.DESCRIPTOR, setting.origin), setting.sample_count
    return f"{name} ({count:,} sample{'' if count == 1 else 's'})" if count else name
