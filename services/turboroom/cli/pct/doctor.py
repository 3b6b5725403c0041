"""turboroom pct doctor"""

import typer

from turboroom.cli.pct.serve import Emulate, open_host


def doctor(*, emulate: Emulate = None) -> None:
    """Explain what this machine can do, and what is missing.

    It needs no server and writes nothing. The exit status is 1 if something is missing.
    """
    from turboroom.cli.common.output import print_line, print_table
    from turboroom.pct.doctor import examine

    findings = list(examine(open_host(emulate, None)))
    missing = any(finding.verdict == "missing" for finding in findings)
    machine = "This emulated machine" if emulate else "This machine"
    print_line(f"{machine} {'cannot use PCT as it is' if missing else 'can use PCT'}.", "bold")
    print_table(["", "Check", "Finding"], findings)
    raise typer.Exit(int(missing))
