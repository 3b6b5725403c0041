"""`optimize --group-by`, on local processes, a server, and real Dask workers."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import numpy as np
import pytest
from distributed import Client, LocalCluster

from support.commands import run
from support.servers import TURBOROOM, Daemon, eventually
from turboroom.runtime.executors import local_executor

TARGETS = ("--p90", "1s", "--p99", "30s", "--price", "0.1")
NAMES = [f"app-{number:02}" for number in range(24)]


@pytest.fixture(scope="module")
def trace(tmp_path_factory):
    random, rows = np.random.default_rng(1), ["app,time_ms", "app-00,0"]
    for name in NAMES:
        times = [
            *random.integers(0, 3_600_000, 60),
            *random.integers(0, 3_000_000) + random.integers(0, 9000, 25),
        ]
        rows += [f"{name},{time}" for time in times]
    (path := tmp_path_factory.mktemp("fleet") / "fleet.csv").write_text("\n".join(rows))
    return path


def fleet_of(trace, *flags):
    return run("optimize", trace, "--group-by", "app", *TARGETS, "--json", *flags)


@pytest.fixture(scope="module")
def locally(trace):
    result = fleet_of(trace)
    assert result.status == 0, result.err
    return json.loads(result.out)


@pytest.mark.slow
def test_each_workload_their_sum_and_one_shared_buffer(trace, locally):
    def alone(*flags):
        return json.loads(run("optimize", trace, *TARGETS, "--json", *flags).out)

    whole, bests = alone(), [each["plan"]["best"] for each in locally["workloads"]]
    assert [each["name"] for each in locally["workloads"]] == NAMES
    assert locally["shared"]["plan"]["best"] == whole["best"]
    assert bests[0] == alone("--where", "app=app-00", "--window", whole["window"])["best"]
    assert locally["sum"]["buffers"]["active"] == sum(best["buffers"]["active"] for best in bests)
    assert locally["sum"]["cost"]["totalPerMonth"] == pytest.approx(
        sum(b["cost"]["totalPerMonth"] for b in bests)
    )
    assert whole["best"]["cost"]["totalPods"] < locally["sum"]["cost"]["totalPods"]


@pytest.mark.slow
def test_a_server_that_takes_one_job_gives_the_same(trace, locally):
    with Daemon("optimizer", "serve", "--max-jobs", 1) as server:
        assert json.loads(fleet_of(trace, "--server", server.address).out) == locally


@pytest.mark.slow
def test_one_bad_workload_does_not_lose_the_others(tmp_path):
    (tmp_path / "t.csv").write_text("app,time_s\nsmall,0\n" + "large,500\n" * 9)
    flags = ("--group-by", "app", "--p99", "1s", "--max-active", 2)
    result = run("optimize", tmp_path / "t.csv", *flags)
    assert (result.status, "1 of 2 workloads, keep 1 active pod" in result.out) == (1, True)
    assert "'large', or for the shared buffer: no buffer reaches P99 <= 1s" in result.err


@pytest.mark.slow
def test_dask_gives_the_same_though_a_worker_is_killed(trace, locally, tmp_path):
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with (
        LocalCluster(n_workers=0, scheduler_port=0, **settings) as cluster,
        Client(cluster) as client,
        ThreadPoolExecutor(1) as background,
    ):
        address = cluster.scheduler_address
        command = [
            sys.executable,
            "-m",
            "distributed.cli.dask_worker",
            address,
            "--no-nanny",
            "--nthreads",
            "1",
        ]
        command += [
            "--host",
            "127.0.0.1",
            "--no-dashboard",
            "--dashboard-address",
            "127.0.0.1:0",
            "--local-directory",
            tmp_path,
        ]
        workers = [
            subprocess.Popen([*command, "--name", name], stderr=subprocess.DEVNULL) for name in "ab"
        ]
        try:
            client.wait_for_workers(2, timeout=60)
            # Stopped, it cannot finish what it is given, so the kill always comes midway.
            workers[0].send_signal(signal.SIGSTOP)
            job = background.submit(fleet_of, trace, "--dask", address)
            victim = next(each for each in cluster.scheduler.workers.values() if each.name == "a")
            eventually(lambda: victim.processing)
            workers[0].kill()
            assert job.result().status == 0
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()
    assert json.loads(job.result().out) == locally


@pytest.mark.slow
def test_dask_says_when_no_worker_is_left_and_ctrl_c_stops_its_jobs(tmp_path):
    # Its full grid would take hours.
    rows = [f"a,{minute * 60},3000" for minute in range(300)]
    (tmp_path / "t.csv").write_text("\n".join(["app,time_s,count", *rows]))
    settings = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "protocol": "tcp://"}
    with LocalCluster(1, 1, processes=False, scheduler_port=0, **settings) as cluster:
        [worker] = cluster.workers.values()
        flags = ["--group-by", "app", "--p90", "1s", "--full-grid"]
        command = [*TURBOROOM, "optimize", tmp_path / "t.csv", *flags]
        command += ["--dask", cluster.scheduler_address]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
            try:
                eventually(lambda: worker.state.executing)
                cluster.sync(cluster.scheduler.remove_worker, worker.address, stimulus_id="lost")
                assert any("has no worker" in line for line in process.stderr)
                cluster.scale(0)
                eventually(lambda: not cluster.workers)
                cluster.scale(1)
                [worker] = eventually(lambda: [*cluster.workers.values()])
                eventually(lambda: worker.state.executing)
                process.send_signal(signal.SIGINT)
                assert process.wait(30) == 130
                eventually(lambda: not worker.active_threads)
            finally:
                process.kill()


@pytest.mark.slow
def test_a_mistake_that_all_workloads_share_is_said_once(trace):
    result = fleet_of(trace, "--replicates", 3)
    assert (result.err.count("is random"), "21 more, or for" in result.err) == (1, True)


@pytest.mark.slow
def test_a_missed_holdout_shows_in_the_table(trace):
    result = run("optimize", trace, "--group-by", "app", *TARGETS, "--holdout", "--details")
    shown = dict(re.findall(r"(?m)^(app-\d+) .*  ([a-z ]+)$", result.out))
    held = {
        each["name"]: each["plan"]["holdout"]["best"]["meetsTargets"]
        for each in json.loads(fleet_of(trace, "--holdout").out)["workloads"]
    }
    assert shown == {name: "unchecked" if held[name] else "in doubt" for name in NAMES}


def test_a_job_that_kills_its_process_fails_alone():
    with local_executor(2) as executor:
        jobs = [executor.submit(os._exit, 1), *(executor.submit(abs, -n) for n in range(4))]
        assert [job.result() for job in jobs[1:]] == [0, 1, 2, 3]
        assert isinstance(jobs[0].exception(), BrokenProcessPool)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--dask", "tcp://127.0.0.1:1"], "needs several node pools"),
        (["--group-by", "ap"], "did you mean 'app'"),
        (["--group-by", "app", "--emit", "frontier"], "not both"),
        (["--group-by", "app", "--dask", "smoke://x"], "a scheduler's address"),
        (["--group-by", "app", "--resume-latency", "5m"], "cluster.resume_latency"),
    ],
)
def test_flags_that_do_not_fit(trace, flags, message):
    result = run("optimize", trace, *TARGETS, *flags)
    assert (result.status, result.out, result.err.count(message)) == (1, "", 1)
