"""A node's packages, with one character for each core."""

import string
from itertools import cycle

from rich.text import Text

from turboroom.api.pct.v1 import allocator_pb2 as pb
from turboroom.cli.common.output import console
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.terminal import printable

_COLOURS = ("cyan", "green", "magenta", "blue")


def draw_cores(status: pb.GetStatusResponse) -> None:
    marks = _class_marks(status)
    console.print()
    for punit in status.punits:
        cpus = CpuSet.parse(punit.cpus)
        line = Text(f"Package {punit.package_id} punit {punit.punit_id} ")
        cores = [core for core in status.cores if CpuSet.parse(core.cpus) <= cpus]
        for index, core in enumerate(cores):
            letter, style = marks.get(core.class_name, (str(core.clos_id), "dim"))
            line.append("" if index % 8 else " ")
            line.append(letter.upper() if core.lease_id else letter, style)
        console.print(line, soft_wrap=True)
    legend = Text()
    for name, (letter, style) in marks.items():
        legend.append(letter, style).append(f" = {printable(name)}, ")
    legend.append("capital = leased, digit = the CLOS of a core with no class")
    console.print(legend, soft_wrap=True)


def _class_marks(status: pb.GetStatusResponse) -> dict[str, tuple[str, str]]:
    """Each class gets the first letter of its name that is still free."""
    marks: dict[str, tuple[str, str]] = {}
    for cpu_class, colour in zip(status.classes, cycle(_COLOURS)):
        free = set(string.ascii_lowercase) - {letter for letter, _ in marks.values()}
        letter = next(
            (c for c in cpu_class.name.lower() + string.ascii_lowercase if c in free), "z"
        )
        marks[cpu_class.name] = (letter, "bold yellow" if cpu_class.high_priority else colour)
    return marks
