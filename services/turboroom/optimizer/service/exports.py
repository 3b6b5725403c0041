"""The Export call. Nothing here has an effect."""

import csv
import io

import yaml

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.optimizer.domain.scenario import Dispatch
from turboroom.optimizer.exports import kubernetes
from turboroom.optimizer.service import requests
from turboroom.optimizer.service.clusters import read_cluster
from turboroom.optimizer.service.scenario_file import FORMAT_VERSION
from turboroom.runtime import documents
from turboroom.runtime.errors import bad_field, over_limit

MAX_LISTED_VALUES = 500_000

_LATENCIES = ("p50", "p90", "p95", "p99", "max", "mean")


def export(request: pb.ExportRequest) -> pb.ExportResponse:
    format = request.WhichOneof("format")
    if format is None:
        raise bad_field("format", "give one of capacity_buffer, balloon, frontier and scenario")
    if format == "scenario":
        return pb.ExportResponse(content=_scenario_file(request.scenario))
    if not request.plan.HasField("best"):
        raise bad_field("plan", "give the plan that Optimize returned")
    if format == "frontier":
        return pb.ExportResponse(content=_frontier_csv(request.plan))
    return _objects(request)


def _objects(request: pb.ExportRequest) -> pb.ExportResponse:
    plan, warnings = request.plan, []
    buffers = requests.read_buffers(plan.best.buffers, "plan.best.buffers")
    cluster = read_cluster(plan.cluster)
    if cluster.dispatch is not Dispatch.FIRST_READY:
        warnings.append("the plan is for tiered dispatch, but the scheduler's rule is first-ready")
    if plan.HasField("pct") and not any("/" in name for name in request.balloon.requests):
        warnings.append("the buffer's pods must request the PCT cores too, or they reserve none")
    if request.HasField("balloon"):
        objects = kubernetes.balloon(request.balloon, buffers)
        if not request.balloon.requests:
            warnings.append(
                "each balloon pod holds 1 CPU and 1Gi; give your pods' size (--requests)"
            )
    else:
        has_standby = not plan.HasField("max_standby") or plan.max_standby > 0
        objects = kubernetes.capacity_buffers(
            request.capacity_buffer, buffers, cluster.idle_timeout_ms, has_standby
        )
    return pb.ExportResponse(
        content=yaml.dump_all(objects, Dumper=_Dumper, sort_keys=False), warnings=warnings
    )


class _Dumper(yaml.SafeDumper):
    """Kubernetes reads more as a number or a boolean than PyYAML does, such as 1e3 and y."""

    def represent_str(self, data: str) -> yaml.ScalarNode:
        is_safe = data[:1].isalpha() and data.lower() not in ("y", "n")
        return self.represent_scalar("tag:yaml.org,2002:str", data, None if is_safe else '"')


_Dumper.add_representer(str, _Dumper.represent_str)


def _frontier_csv(plan: pb.Plan) -> str:
    costs = ["overhead_pods", "total_pods"]
    costs += ["overhead_per_month", "total_per_month"] if plan.price_per_pod_hour else []
    latencies = [f"{name}_seconds" for name in _LATENCIES]
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    slots = max(plan.cluster.nodes.pods_per_node, 0)
    counts = ["active", "standby", *(["active_nodes", "standby_nodes"] if slots else [])]
    writer.writerow([*counts, *latencies, *costs, "best"])
    for point in plan.frontier:
        figures = [getattr(point.latency, name) for name in latencies]
        figures += [getattr(point.cost, name) for name in costs]
        is_best = int(point.buffers == plan.best.buffers)
        buffers = [point.buffers.active, point.buffers.standby]
        buffers += [-(-pods // slots) for pods in buffers if slots]
        writer.writerow([*buffers, *(f"{figure:.10g}" for figure in figures), is_best])
    return text.getvalue()


def _scenario_file(scenario: pb.Scenario) -> str:
    traffic = scenario.traffic
    if len(traffic.arrivals.time_ms) + len(traffic.counts.counts) > MAX_LISTED_VALUES:
        problem = (
            f"a file lists at most {MAX_LISTED_VALUES:,} requests; let it name the trace instead"
        )
        raise over_limit("scenario.traffic", problem)
    document = {"version": FORMAT_VERSION} | documents.to_document(scenario)
    return yaml.safe_dump(document, sort_keys=False, default_flow_style=None, width=100)
