"""Flags that several commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from typing import Annotated, Any

import typer

AsJson = Annotated[bool, typer.Option("--json", help="Print the reply as proto3 JSON.")]


def _print_all_help(context: typer.Context, is_given: bool) -> None:
    if is_given:
        context.meta["help_all"] = True  # For `help_sections`.
        print(context.get_help())
        raise typer.Exit


HelpAll = Annotated[
    bool,
    typer.Option("--help-all", is_eager=True, callback=_print_all_help, help="Show all the flags."),
]


def flag(name: str, metavar: str | None, help: str, **settings: Any) -> Any:
    return typer.Option(name, metavar=metavar, help=help, **settings)


def flag_named(name: str) -> str:
    return f"--{name.replace('_', '-')}"


def server_flag(name: str, metavar: str | None, help: str, **settings: Any) -> Any:
    """A flag with a twin in the environment, for containers and systemd units."""
    twin = "TURBOROOM_" + name.removeprefix("--").upper().replace("-", "_")
    return flag(name, metavar, help, envvar=twin, **settings)


def with_flag_groups(command: Callable[..., None]) -> Callable[..., None]:
    """Lets a command take a dataclass, whose fields Typer then sees as flags of its own."""
    groups = {}
    flat: list[inspect.Parameter] = []
    for parameter in inspect.signature(command).parameters.values():
        if dataclasses.is_dataclass(group := parameter.annotation) and isinstance(group, type):
            groups[parameter.name] = group
            flat += inspect.signature(group).parameters.values()
        else:
            flat.append(parameter)

    @functools.wraps(command)
    def run(**values: Any) -> None:
        for name, group in groups.items():
            fields = {field.name: values.pop(field.name) for field in dataclasses.fields(group)}
            values[name] = group(**fields)
        command(**values)

    named = [parameter.replace(kind=parameter.KEYWORD_ONLY) for parameter in flat]
    run.__signature__ = inspect.Signature(named)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in named}
    return run
