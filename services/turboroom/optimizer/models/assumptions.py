"""Sentences that several models say of themselves."""

from turboroom.optimizer.domain.cluster import Cluster
from turboroom.runtime.durations import format_ms, format_range


def about_latencies(cluster: Cluster) -> str:
    active, resume, scale_up = (
        format_ms(cluster.active_latency_ms),
        format_range(cluster.resume_range_ms),
        format_range(cluster.scale_up_range_ms),
    )
    return (
        f"A start takes {active} on a running pod, {resume} on a suspended one and {scale_up} on a "
        "new one, and new capacity never runs out."
    )


def about_standby(cluster: Cluster) -> str:
    return (
        f"A suspended pod costs {cluster.standby_cost * 100:.3g}% of a running one, and is "
        f"suspended after {format_ms(cluster.idle_timeout_ms)} idle."
    )
