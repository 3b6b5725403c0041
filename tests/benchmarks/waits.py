"""Each command, call and page as a user meets it, on a small and a large input.

It prints the table of docs/performance.md, and each single measurement on standard error. Words
select the rows whose titles hold one of them, as in `make bench BENCHMARKS=waits ROWS=pct`.

The baseline is a new Python that parses a million small JSON objects. It runs before, between and
after the rows, and the median counts, since a machine's speed drifts. A command or call of under a
second is the median of several tries. Calls and pages each get a new server, whose CPU time and
memory are given without the client's or the browser's. The calls plan on the default node type.
`pct run` is left out, since it pins to CPUs that only the emulator has.

Nothing was tuned on the traffic of SEED. Whoever does tune on it should then change it.
"""

import functools
import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import msgspec
from benchmarks import inputs, meters
from benchmarks.optimizer import server
from benchmarks.report import print_machine
from playwright.sync_api import expect, sync_playwright

from support.checks import ROOT
from support.made_up_cluster import made_up_history
from support.nodes import Client
from support.pages import settled
from support.scenarios import optimize_request, plan_of, simulate_request
from support.servers import TURBOROOM, Daemon, Pages
from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2 import WatchStatusRequest
from turboroom.kube import history_file

SEED = 7002
SIZES = SMALL, LARGE = "small", "large"
PODS = {SMALL: 2000, LARGE: 500_000}
DAYS = {SMALL: 1, LARGE: 7}
WORKLOADS = {SMALL: 4, LARGE: 250}
RECORDED_PODS = {SMALL: 2000, LARGE: 50_000}
MACHINES = {SMALL: "xeon-6776p", LARGE: "dgx-b300"}
TARGETS = [{"percentile": 95, "maxLatency": "10s"}]
BASELINE = "import json\nfor n in range(10**6): json.loads('{\"time\": %d}' % n)"
MOST_TRIES, LONGEST_MS = 5, 600_000

FOLDER = tempfile.TemporaryDirectory()


# Inputs, each made when a row first needs it.


def written(name, lines):
    with (path := Path(FOLDER.name, name)).open("wb") as file:
        file.writelines(lines)
    return path


@functools.cache
def trace(size):
    text = inputs.varied_pods(SEED, PODS[size], DAYS[size], WORKLOADS[size])
    return written(f"{size}.csv", [text.encode()])


@functools.cache
def history(size):
    lines = history_file.to_lines(inputs.repeated_history(RECORDED_PODS[size]))
    return written(f"{size}.jsonl", lines)


def audit_log(size):
    entries = inputs.audit_entries(inputs.repeated_history(RECORDED_PODS[size]))
    return written(f"{size}.log", (msgspec.json.encode(each) + b"\n" for each in entries))


# Commands.


def settled_usage(measure):
    tries = [measure()]
    while len(tries) < MOST_TRIES and sum(each.wall_seconds for each in tries) < 1:
        tries.append(measure())
    return statistics.median_low(tries)


def once(*arguments):
    return meters.of_command(*TURBOROOM, *arguments)


def command(*arguments):
    """Functions among the arguments give a file for a size."""

    def measure(size):
        line = [each(size) if callable(each) else each for each in arguments]
        return settled_usage(partial(once, *line))

    return measure


def on_nodes(autoscaler):
    return trace, f"--autoscaler={autoscaler}", *inputs.FIVE_TYPES


def optimize(*arguments):
    return command("optimize", *arguments, "--p95=10s")


def slowest(usages):
    for name, usage in usages.items():
        note(f"  {name}", usage)
    return max(usages.values())


def controller_commands(size):
    end = time.time() - 3600  # The controller forgets what is old.
    start = end - DAYS[size] * 86_400
    made_up = made_up_history(start, end - 3600, RECORDED_PODS[size], node_count=20)
    path = written("seed.jsonl", history_file.to_lines(replace(made_up, start=start, end=end)))
    with tempfile.TemporaryDirectory() as folder:
        seed = once("controller", "seed", path, "--state-dir", folder)
        save = once("controller", "save", Path(folder, "saved.jsonl"), "--state-dir", folder)
    return slowest({"seed": seed, "save": save})


def pct_commands(size):
    served = [
        f"configure {ROOT / 'examples/node.yaml'}",
        *("status", "active", "gpus", "capacity --class=hp", "hints --class=hp --count=4"),
        *("acquire --id=a --class=hp --cpus=2", "leases", "release --id=a"),
        *("use --class=hp --cpus=8", "shutdown"),
    ]
    emulated = f"--emulate={MACHINES[size]}"
    with Daemon("pct", "serve", emulated) as daemon:
        lines = [(*each.split(), f"--server={daemon.address}") for each in served]
        lines += [("doctor", emulated), ("capture", emulated), ("verify", "--yes", emulated)]
        return slowest({line[0]: once("pct", *line) for line in lines})


# Calls.


def call(method, make_request):
    """Another server helps to make the request, so that its memory does not count."""

    def measure(size):
        with server() as (helper, _):
            request = make_request(helper, size)
        with server() as (optimizer, pid):
            optimizer.Simulate(simulate_request())

            def action():
                reply = getattr(optimizer, method)(request)
                return list(reply) if isinstance(reply, Iterator) else reply

            return settled_usage(partial(meters.of_server, pid, action))

    return measure


def to_read(_, size, **options):
    return pb.ReadTrafficRequest(content=trace(size).read_bytes(), options=options)


def with_traffic(request, helper, size):
    request.traffic.CopyFrom(helper.ReadTraffic(to_read(helper, size)).traffic)
    request.cluster.CopyFrom(pb.Cluster(autoscaler=pb.AUTOSCALER_CLUSTER_AUTOSCALER))
    return request


def to_simulate(helper, size):
    return with_traffic(simulate_request(buffers={"active": 20}), helper, size)


def to_optimize(helper, size):
    return with_traffic(optimize_request(targets=TARGETS), helper, size)


def for_a_fleet(helper, size):
    workloads = helper.ReadTraffic(to_read(helper, size, group_by="app")).workloads
    settings = pb.OptimizeRequest(targets=optimize_request(targets=TARGETS).targets)
    return pb.OptimizeFleetRequest(workloads=workloads, settings=settings)


def to_export(helper, size):
    plan = plan_of(helper, to_optimize(helper, size))
    return pb.ExportRequest(plan=plan, balloon={}, accept_doubt=True)


def pct_calls(size):
    with Daemon("pct", "serve", f"--emulate={MACHINES[size]}") as daemon, daemon.channel() as to:
        pct = Client(to)
        calls = {
            "Configure": pct.configure,
            "UseClass": partial(pct.use, "hp", "8"),
            "FreeClassCapacity": partial(pct.capacity, "hp"),
            "Hints": partial(pct.call, "Hints", className="hp", freeCpus="0-99", requestedCount=4),
            "Acquire": partial(pct.acquire, "a"),
            **{name: partial(pct.call, name) for name in ("Active", "GetStatus", "ListLeases")},
            "ListGpus": partial(pct.call, "ListGpus"),
            "WatchStatus": lambda: next(pct.stub.WatchStatus(WatchStatusRequest())),
            "Release": partial(pct.call, "Release", id="a"),
            "Shutdown": partial(pct.call, "Shutdown"),
        }
        # In rounds, since a call that is only repeated has nothing left to do.
        rounds = [
            {name: meters.of_server(daemon.process.pid, action) for name, action in calls.items()}
            for _ in range(MOST_TRIES)
        ]
    return slowest({name: statistics.median_low(each[name] for each in rounds) for name in calls})


# Pages.


def in_a_browser(measure_page):
    def measure(size):
        with (
            Daemon("pct", "serve", f"--emulate={MACHINES[size]}") as node,
            Pages("--pct-node", node.address) as site,
            sync_playwright() as playwright,
        ):
            with node.channel() as channel:
                Client(channel).configure()
            page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
            page.set_default_timeout(LONGEST_MS)
            return measure_page(page, site, size)

    return measure


def load(page, site, name):
    page.goto(f"{site.url}{name}.html")
    if name == "index":
        settled(page)
    else:
        page.wait_for_selector("#nodes .core" if name == "node" else ".card:visible")


def page_loads(page, site, size):
    """Until each shows its result, or asks for a file. Only the node's page has an input."""
    names = ("index", "optimizer", "node") if size == SMALL else ("node",)
    return slowest(
        {n: meters.of_server(site.process.pid, partial(load, page, site, n)) for n in names}
    )


def drop_to_plan(page, site, size):
    path = history(size)
    load(page, site, "optimizer")

    def drop():
        page.set_input_files("#file", path)
        expect(page.locator("#source")).to_contain_text(path.name, timeout=LONGEST_MS)
        settled(page)

    return meters.of_server(site.process.pid, drop)


ROWS = {
    "`traffic`": command("traffic", trace),
    "`traffic`, history": command("traffic", history),
    "`traffic`, audit log": command("traffic", audit_log),
    "`simulate`": command("simulate", *on_nodes("karpenter"), "--active=20"),
    "`optimize`, pool": optimize(trace),
    "`optimize`, `cluster-autoscaler`": optimize(*on_nodes("cluster-autoscaler")),
    "`optimize`, `karpenter`": optimize(*on_nodes("karpenter")),
    "`optimize`, `gke`": optimize(*on_nodes("gke")),
    "`--policy auto`": optimize(*on_nodes("cluster-autoscaler"), "--policy=auto"),
    "`--tune`": optimize(*on_nodes("karpenter"), "--tune"),
    "`--group-by`, pools": optimize(trace, "--group-by=app"),
    "`--emit`, history": optimize(history, "--emit=balloon", "--accept-doubt"),
    "`controller`, slowest": controller_commands,
    "`pct`, slowest": pct_commands,
    "ReadTraffic": call("ReadTraffic", to_read),
    "Simulate": call("Simulate", to_simulate),
    "Optimize": call("Optimize", to_optimize),
    "OptimizeFleet": call("OptimizeFleet", for_a_fleet),
    "Export": call("Export", to_export),
    "PCT call, slowest": pct_calls,
    "Page load, slowest": in_a_browser(page_loads),
    "Page, history to plan": in_a_browser(drop_to_plan),
}


def rounded(number):
    return f"{number:.0f}" if number >= 9.95 else f"{number:#.2g}"


def in_words(usage, baseline=None):
    wall, cpu = (
        f"{rounded(each)}s" if each >= 0.1 else f"{rounded(each * 1000)}ms" for each in usage[:2]
    )
    ratio = f" ({rounded(usage.wall_seconds / baseline.wall_seconds)}x)" if baseline else ""
    return f"{wall}{ratio}, {cpu}, {usage.peak_bytes / 1e6:,.0f}MB"


def note(title, usage):
    print(f"{title:<45} {in_words(usage)}", file=sys.stderr, flush=True)


def main(words):
    titles = [t for t in ROWS if not words or any(word.lower() in t.lower() for word in words)]
    if not titles:
        sys.exit(f"No row matches. The rows are: {'; '.join(ROWS)}")
    print_machine()
    measure_baseline = partial(meters.of_command, sys.executable, "-c", BASELINE)
    baselines, found = [measure_baseline()], {}
    for number, title in enumerate(titles, 1):
        for size in SIZES:
            found[title, size] = ROWS[title](size)
            note(f"{title}, {size}", found[title, size])
        if number % 5 == 0 or number == len(titles):
            baselines.append(measure_baseline())
    baseline = statistics.median_low(baselines)
    print(f"| Action | Small | Large |\n|---|---|---|\n| Baseline | {in_words(baseline)} | |")
    for title in titles:
        print(f"| {title} | {' | '.join(in_words(found[title, s], baseline) for s in SIZES)} |")


if __name__ == "__main__":
    with FOLDER:
        main(sys.argv[1:])
