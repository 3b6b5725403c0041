"""The help of a command that has many flags: in sections, and first only the most used."""

import re
from typing import Any, ClassVar

from typer.core import TyperCommand

# Such a range says only that the flag takes a count or a price.
_RANGE_FROM_ZERO = re.compile(r"  \[(0<=x<=\d+|x>=0)\]$")
# Stands in for a hyphen while lines are wrapped, so that a flag or a value stays in one piece.
_GLUE = "\N{NON-BREAKING HYPHEN}"


class _Sectioned(TyperCommand):
    # Each heading's flags, in order. One that no heading names comes last, under "Other".
    sections: ClassVar[dict[str, str]]
    # If there are any, `--help` lists only these, and the command must take `HelpAll`.
    most_used: ClassVar[str] = ""

    def format_options(self, ctx: Any, formatter: Any) -> None:
        arguments, flags = [], {}
        for parameter in self.get_params(ctx):
            if record := parameter.get_help_record(ctx):
                row = record[0], _RANGE_FROM_ZERO.sub("", record[1]).replace("-", _GLUE)
                if parameter.param_type_name == "argument":
                    arguments.append(row)
                else:
                    flags[parameter.opts[0]] = row
        listed = {"Arguments": arguments}
        if self.most_used and not ctx.meta.get("help_all"):
            listed["Most used"] = [flags[name] for name in [*self.most_used.split(), "--help-all"]]
        else:
            for heading, names in self.sections.items():
                # Sections are shared, so one may name a flag that is listed above or is another's.
                listed[heading] = [flags.pop(name) for name in names.split() if name in flags]
            listed["Other"] = list(flags.values())
        for heading, rows in listed.items():
            if rows:
                with formatter.section(heading):
                    formatter.write_dl(rows, col_max=20)
        formatter.buffer[:] = [text.replace(_GLUE, "-") for text in formatter.buffer]


_TRAFFIC = {
    "Choosing the traffic": """
        --where --since --until --group-by --all-pods --scale --pod-duration --start-time
        --time-zone --window""",
    "Reading from Prometheus in place of FILE": """
        --prometheus --selector --save --prometheus-token-file --prometheus-auth-file
        --prometheus-header --prometheus-ca""",
    "Reading a table whose columns are not recognized": """
        --kind --time-column --end-column --duration-column --value-column --event-column
        --name-column --interval --time-unit --duration-unit --date-order --decimal-mark
        --encoding --skip-bad-rows""",
}
_CLUSTER = {
    "The cluster (a history supplies what it can measure)": """
        --autoscaler --preset --node-type --node-limit --pods-per-node --scale-up-latency
        --scale-up-latency-max --scale-down-delay --consolidation --placement --frequent-loops
        --seed""",
    "Prices": "--prices --price-per --price",
    "The pods and the buffer": """
        --active-latency --pull-time --pre-pulled --evictable --evicted-start-over --requests
        --buffer-kind""",
    "Standby pods": """
        --max-standby --resume-latency --resume-latency-max --idle-timeout --standby-cost""",
    "A pool in place of a cluster": "--dispatch",
    "Pods that need high-priority cores": "--pct-class --pct-cores --pct-node",
}
_ELSEWHERE = {"Doing the work elsewhere": "--server --dask --tls-cert --tls-key --tls-ca"}
_SERVER = {
    "Access": "--socket-group --tls-cert --tls-key --tls-ca --insecure",
    "Logs and metrics": "--log-level --metrics-listen",
}


class Traffic(_Sectioned):
    most_used = "--where --since --until --group-by --time-zone --prometheus --selector --save"
    sections = _TRAFFIC | _ELSEWHERE


class Simulate(_Sectioned):
    most_used = """
        --active --standby --requests --period --policy --where --prometheus --autoscaler
        --scale-up-latency --price-per --json"""
    sections = (
        {
            "The buffers": "--active --standby --requests",
            "Buffers that change": "--period --follow --policy",
        }
        | _CLUSTER
        | _TRAFFIC
        | _ELSEWHERE
    )


class Optimize(_Sectioned):
    most_used = """
        --p95 --p99 --where --prometheus --autoscaler --price-per --price --current --policy --tune
        --emit --details"""
    sections = (
        {
            "Targets": "--p50 --p90 --p95 --p99 --target",
            "The plan": "--policy --current --max-active --details",
            "Tuning the cluster": "--tune --tune-only --max-evictions --max-node-starts",
            "Exports": """
                --emit --name --namespace --pod-template --scale-target --max-replicas
                --image --dedicated-nodes --accept-doubt""",
            "Checking the plan": """
                --holdout --holdout-share --replicates --replicate-share --full-grid""",
        }
        | _CLUSTER
        | _TRAFFIC
        | _ELSEWHERE
    )


class PctServe(_Sectioned):
    most_used = "--config --emulate --state-dir --listen --socket-group --kubelet --metrics-listen"
    sections = {
        "The node": "--config --emulate --state-dir --hp-cpus-file --check-interval --retire",
        "Listening": "--listen --read-only-listen --read-only-group",
        "Kubernetes": "--kubelet --node-name --grace-period --kubelet-dir --nri-socket --cdi-dir",
    } | _SERVER


class OptimizerServe(_Sectioned):
    sections = {"The service": "--listen --http --allowed-host --pct-node --max-jobs"} | _SERVER


class ControllerServe(_Sectioned):
    most_used = "--state-dir --optimizer --retention --plan-interval --listen --metrics-listen"
    sections = {
        "The controller": """
            --state-dir --optimizer --retention --plan-interval --lease-namespace --listen"""
    } | _SERVER
