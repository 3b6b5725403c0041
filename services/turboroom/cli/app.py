"""The tree of commands."""

from typing import Annotated

import typer

from turboroom.cli import demo, health, help_sections, up
from turboroom.cli.controller import history
from turboroom.cli.controller import serve as controller_serve
from turboroom.cli.optimizer import optimize, simulate, traffic
from turboroom.cli.optimizer import serve as optimizer_serve
from turboroom.cli.pct import capture, commands, doctor, emulator, run, verify
from turboroom.cli.pct import serve as pct_serve


def _group(summary: str) -> typer.Typer:
    # Plain help, because Rich takes longer to load than all the rest.
    return typer.Typer(
        help=summary,
        no_args_is_help=True,
        add_completion=False,
        rich_markup_mode=None,
        pretty_exceptions_enable=False,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
    )


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("turboroom", version("turboroom"))
        raise typer.Exit


app = _group("High-priority cores for a node, and the cheapest pod buffers for a cluster.")
pct_app = _group("Hand out a node's Priority Core Turbo cores.")
optimizer_app = _group("Run the optimizer service.")
controller_app = _group("Keep a cluster's buffers sized.")
emulator_app = _group("Reboot an emulated node, or hotplug its CPUs.")


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


app.command()(demo.demo)
app.command()(up.up)
app.command(cls=help_sections.Traffic)(traffic.traffic)
app.command(cls=help_sections.Simulate)(simulate.simulate)
app.command(cls=help_sections.Optimize)(optimize.optimize)
app.command()(health.health)
pct_app.command(cls=help_sections.PctServe)(pct_serve.serve)
for command in (*commands.COMMANDS, doctor.doctor, verify.verify, capture.capture):
    pct_app.command()(command)
# What follows the command's name is the command's own.
pct_app.command(context_settings={"allow_interspersed_args": False})(run.run)
emulator_app.command()(emulator.reboot)
emulator_app.command()(emulator.offline)
optimizer_app.command(cls=help_sections.OptimizerServe)(optimizer_serve.serve)
controller_app.command(cls=help_sections.ControllerServe)(controller_serve.serve)
controller_app.command()(history.seed)
controller_app.command()(history.save)
app.add_typer(pct_app, name="pct")
app.add_typer(optimizer_app, name="optimizer")
app.add_typer(controller_app, name="controller")
app.add_typer(emulator_app, name="emulator")
