"""Users' text on the terminal, and the signals that a terminal or a supervisor sends."""

import os
import signal
import subprocess

import pytest

from support.checks import ROOT, slow_after
from support.commands import run
from support.nodes import HP, node
from support.servers import TURBOROOM, eventually
from turboroom.cli.common import output
from turboroom.cli.pct import views

NASTY = "a\nb\x1b[2J\x9b\u202e\rc"
SHOWN = "a?b?[2J???c"


def test_names_from_a_trace():
    path = ROOT / "tests/cases/limits/control-characters.csv"
    result = run("traffic", path, "--group-by", "workload")
    assert "Workloads  5: ?[2Jb, =1+1, [red]a[/blue], c?One shared buffer  1  0  0, d?evil\n" in (
        result.out
    )
    assert "Not used: workload, [/x]?]0;T?col\n" in result.out


def test_each_way_to_print(capsys):
    output.print_line(f"\n\n{NASTY}")
    output.print_table([NASTY], [[NASTY]])
    output.print_note(NASTY)
    output.print_warnings([NASTY])
    out, err = capsys.readouterr()
    assert (out.startswith(f"\n\n{SHOWN}\n"), out.count(SHOWN)) == (True, 3)
    assert err == f"note: {SHOWN}\nwarning: {SHOWN}\n"


def test_a_key_and_a_file_s_name_in_an_error(tmp_path):
    path = tmp_path / f"{NASTY}.yaml"
    path.write_text('"\\e[2J\\nkey": 1')
    assert run("simulate", path).err.startswith(
        f"error: {tmp_path}/{SHOWN}.yaml: ?[2J?key: unknown"
    )


def test_the_name_of_a_class(capsys):
    with node() as pct:
        pct.configure([HP | {"name": NASTY}])
        views.show(pct.status())
    assert capsys.readouterr().out.count(SHOWN) == 2


@pytest.mark.parametrize("number", slow_after(1, [signal.SIGTERM, signal.SIGHUP]))
def test_a_signal_leaves_no_temporary_folder(tmp_path, number):
    with subprocess.Popen(
        [*TURBOROOM, "traffic", "-"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env=os.environ | {"TMPDIR": str(tmp_path)},
    ) as process:
        process.stdin.write(b"1\n" * (1 << 20))
        eventually(lambda: list(tmp_path.glob("*/trace")))
        process.send_signal(number)
        assert (process.wait(30), process.stderr.read()) == (-number, b"")
    assert not list(tmp_path.iterdir())
