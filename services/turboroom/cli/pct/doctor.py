"""turboroom pct doctor"""

import typer

from turboroom.cli.pct.serve import Emulate, open_host


def doctor(*, emulate: Emulate = None) -> None:
    """Check whether this machine is ready for PCT.

    This explains what is missing, and prints a node file that fits the machine. It needs no server
    and writes nothing. The exit status is 1 if something is missing, or holds CPUs back.
    """
    from turboroom.cli.common.output import print_line, print_table
    from turboroom.cli.pct.views import show_trade
    from turboroom.pct.doctor import examine
    from turboroom.pct.faults import Cause

    result = examine(open_host(emulate, None))
    machine = "This emulated machine" if emulate else "This machine"
    verdict = "can use PCT" if result.is_ready else "cannot use PCT as it is"
    print_line(f"{machine} {verdict}.", "bold")
    print_table(["", "Check", "Finding"], result.findings)
    for fault in result.faults:  # Outside the table, which would fold the commands.
        print_line(f"\nFault: {fault.problem}.", "bold")
        print_line(f"To cure it, {fault.cure}.")
    if result.fit:
        print(f"\n{result.fit.reason}")
        if result.trade is not None:
            show_trade(result.trade)
            if any(fault.cause is not Cause.CLOS_MAX for fault in result.faults):
                print("These figures hold only once Linux's limits, above, are lifted.")
        print(f"This is the node file for it:\n\n{result.fit.node_file}")
    raise typer.Exit(int(not result.is_ready))
