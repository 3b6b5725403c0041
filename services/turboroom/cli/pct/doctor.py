"""turboroom pct doctor"""

import typer

from turboroom.cli.pct.serve import Emulate, open_host


def doctor(*, emulate: Emulate = None) -> None:
    """Check whether this machine is ready for PCT.

    This explains what is missing, and prints a node file that fits the machine. It needs no server
    and writes nothing. The exit status is 1 if something is missing.
    """
    from turboroom.cli.common.output import print_line, print_table
    from turboroom.pct.doctor import examine

    findings, fit = examine(open_host(emulate, None))
    missing = any(finding.verdict == "missing" for finding in findings)
    machine = "This emulated machine" if emulate else "This machine"
    print_line(f"{machine} {'cannot use PCT as it is' if missing else 'can use PCT'}.", "bold")
    print_table(["", "Check", "Finding"], findings)
    if fit:
        print(f"\n{fit.reason}\nThis is the node file for it:\n\n{fit.node_file}")
    raise typer.Exit(int(missing))
