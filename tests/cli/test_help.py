"""`--help` groups a long list of flags by purpose, and its examples work."""

import re
import shlex

import pytest
import typer.main

from support.checks import ROOT
from support.commands import run
from turboroom.cli.app import app


def commands(group, path=()):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, (*path, name))
        else:
            yield " ".join((*path, name)), command


COMMANDS = dict(commands(typer.main.get_command(app)))
GROUPED = [name for name, command in COMMANDS.items() if hasattr(command, "sections")]


def flags_of(name):
    return [each.opts[0] for each in COMMANDS[name].params if each.param_type_name == "option"]


def sections(name):
    text = run(*name.split(), "--help").out
    return {
        heading: re.findall(r"(?m)^  (?:-h, )?(--[\w-]+)", rows)
        for heading, rows in re.findall(r"(?m)^(\S.*):\n((?:  .*\n)+)", text)
    }


@pytest.mark.parametrize("name", COMMANDS)
def test_each_flag_is_listed_once_in_a_short_list(name):
    lists = sections(name).values()
    assert sorted(flag for each in lists for flag in each) == sorted([*flags_of(name), "--help"])
    assert max(map(len, lists)) <= 15


@pytest.mark.parametrize("name", GROUPED)
def test_each_flag_has_a_heading(name):
    assert set(sections(name)["Other"]) <= {"--json", "--help"}


def test_the_headings_name_only_real_flags():
    named = " ".join(names for name in GROUPED for names in COMMANDS[name].sections.values())
    assert set(named.split()) <= {flag for name in GROUPED for flag in flags_of(name)}


def test_what_most_people_need_comes_first():
    first = next(flags for flags in sections("optimize").values() if flags)
    assert {"--p95", "--price", "--details", "--emit"} <= set(first)


@pytest.mark.parametrize(
    ("name", "printed"),
    [("traffic", "Measured"), ("simulate", "24 active"), ("optimize", "Checked")],
)
def test_the_example_works(name, printed, monkeypatch):
    monkeypatch.chdir(ROOT)
    example = re.search(r"Example:\n +turboroom ((?:.+\n)+)", run(name, "--help").out)[1]
    assert printed in run(*shlex.split(example.replace("\\\n", ""))).out
