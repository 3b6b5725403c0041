"""The course of `pct verify`, and its report."""

import os
import platform
from collections.abc import Callable

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.api.pct.v1.allocator_pb2_grpc import AllocatorServiceStub
from turboroom.cli.common.output import print_line, print_note, print_table
from turboroom.cli.pct import judgement, measurement
from turboroom.cli.pct.affinity import cpuset_cpus
from turboroom.cli.pct.commands import TIMEOUT_SECONDS
from turboroom.cli.pct.judgement import Speeds
from turboroom.cli.pct.trial import Trial, leased_trial, packages
from turboroom.cli.pct.views import MODES
from turboroom.pct.diagnosis import cpu_model
from turboroom.pct.host import LinuxHost
from turboroom.runtime.cpuset import ALL_CPUS
from turboroom.runtime.errors import Cancelled, NoRoom, WrongState

# With less of a package busy, ordinary turbo could pass for PCT's.
_ENOUGH_LOAD = 0.8


def run(pct: AllocatorServiceStub, agrees: Callable[[str], bool]) -> bool:
    """Returns whether every package passed."""
    status = pct.GetStatus(pb.GetStatusRequest(), timeout=TIMEOUT_SECONDS)
    _check_for_hp_class(status)
    if status.emulated:
        print_line("The hardware is emulated, so nothing was measured.", "bold")
        usable = ALL_CPUS
    else:
        seconds = measurement.WARM_UP_SECONDS + measurement.SAMPLE_SECONDS
        print_note(
            f"this keeps every core of a package busy for {seconds:.0f} s, except leased ones. "
            "Other programs will be slower meanwhile"
        )
        if not agrees("Go ahead?"):
            raise Cancelled("CANCELLED", "nothing was measured")
        print_line(f"{cpu_model(LinuxHost()) or 'An unknown CPU'}, Linux {platform.release()}")
        usable = cpuset_cpus(os.getpid())
    print_line(f"Mode: {MODES[status.mode]}")

    passed = []
    for id, cpus in packages(status).items():
        try:
            with leased_trial(pct, status, cpus, usable) as trial:
                result = None
                if not status.emulated:
                    result = measurement.measure([trial.hp_cpu, trial.ordinary_cpu], trial.to_load)
        except NoRoom as refusal:
            print_line(f"\nPackage {id} was not verified: {refusal}.", "bold")
            passed.append(False)
        else:
            passed.append(_report(id, trial, result))
    return all(passed)


def _check_for_hp_class(status: pb.GetStatusResponse) -> None:
    if status.mode == pb.MODE_DISABLED:
        raise WrongState("DISABLED", status.warnings[0])
    if not any(each.high_priority for each in status.classes) or not packages(status):
        raise WrongState("NO_SUCH_CLASS", "the node file has no HP class, or allows it no core")


def _report(package: int, trial: Trial, result: measurement.Measurement | None) -> bool:
    # An emulated machine can still show that its settings promise nothing.
    speeds = Speeds(*result.mhz) if result else trial.promised
    shown = speeds if result else ("-", "-")
    print_table(
        [">Package", "Core", ">CPU", ">Promised MHz", ">Measured MHz"],
        [
            (package, "HP", trial.hp_cpu, trial.promised.hp or "?", shown[0]),
            (package, "ordinary", trial.ordinary_cpu, trial.promised.ordinary or "?", shown[1]),
        ],
    )
    failure, failed = judgement.judge(trial.promised, speeds), "failed" if result else "would fail"
    if failure:
        print_line(f"Package {package} {failed}: {failure.finding}.", "bold")
        for cause in trial.warnings or [failure.likely_cause]:
            print_line(f"Likely cause: {cause}.")
    elif trial.warnings:
        print_line(f"Package {package} {failed}: its settings hold cores back.", "bold")
        for warning in trial.warnings:
            print_line(f"Cause: {warning}.")
    elif result:
        ratio = speeds.hp / speeds.ordinary
        print_line(f"Package {package} passed: the HP core is {ratio:.2f} times as fast.", "bold")
    if result and result.load < trial.other_core_count * _ENOUGH_LOAD:
        print_line(
            f"Only {result.load:.0f} of its other {trial.other_core_count} cores could be kept "
            "busy, so a full load may give other speeds."
        )
    return not failure and not trial.warnings
