"""Results go to standard output; warnings and progress go to standard error."""

import contextlib
import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice

from google.protobuf.message import Message
from rich import box
from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TimeElapsedColumn
from rich.table import Table

from turboroom.runtime.proto_json import to_dict
from turboroom.runtime.terminal import printable as printable

# Markup is off, since names come from users. A pipe gets lines of any length.
console = Console(
    markup=False, emoji=False, highlight=False, width=None if sys.stdout.isatty() else 400
)


def print_json(message: Message) -> None:
    document = to_dict(message)
    # In pieces: all those of a long list take twenty times the memory of the message.
    pieces = json.JSONEncoder(indent=2).iterencode(document)
    while text := "".join(islice(pieces, 10_000)):
        sys.stdout.write(text)
    print()


def print_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        print(f"warning: {printable(warning)}", file=sys.stderr)


def print_note(text: str) -> None:
    print(f"note: {printable(text)}", file=sys.stderr)


def print_line(text: str, style: str | None = None) -> None:
    """Newlines at its start give blank lines. The rest is one line, whatever it holds."""
    line = text.lstrip("\n")
    console.print(text.removesuffix(line) + printable(line), style=style, soft_wrap=True)


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """A header that starts with > has its column aligned to the right."""
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for header in headers:
        title, right = printable(header.lstrip(">")), header.startswith(">")
        table.add_column(title, justify="right" if right else "left", overflow="fold")
    for row in rows:
        table.add_row(*(printable(str(cell)) for cell in row))
    console.print()
    console.print(table)


@contextlib.contextmanager
def progress_bar(label: str) -> Iterator[Callable[[float], None]]:
    """Drawn on a terminal only. Until a fraction is reported, it shows just that work goes on."""
    errors = Console(stderr=True)
    columns = (label, BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    with Progress(*columns, console=errors, transient=True, disable=not errors.is_terminal) as bar:
        task = bar.add_task(label, total=None)
        yield lambda fraction: bar.update(task, total=1, completed=fraction)
