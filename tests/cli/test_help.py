"""`--help` fits on a screen, `--help-all` groups the flags by purpose, and the examples work."""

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
SHORTENED = ["traffic", "simulate", "optimize", "pct serve", "controller serve"]


def flags_of(name):
    return [each.opts[0] for each in COMMANDS[name].params if each.param_type_name == "option"]


def sections(name, flag=None):
    text = run(*name.split(), flag or ("--help-all" if name in SHORTENED else "--help")).out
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
    assert set(sections(name)["Other"]) <= {"--json", "--help", "--help-all"}


def test_the_headings_name_only_real_flags():
    named = " ".join(names for name in GROUPED for names in COMMANDS[name].sections.values())
    assert set(named.split()) <= {flag for name in GROUPED for flag in flags_of(name)}


@pytest.mark.parametrize("name", COMMANDS)
def test_the_help_fits_on_a_screen(name, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert len(run(*name.split(), "--help").out.splitlines()) <= 42


@pytest.mark.parametrize("name", SHORTENED)
@pytest.mark.parametrize("flag", ["--help", "-h"])
def test_a_short_help_has_a_dozen_flags_at_most_and_leads_to_the_rest(name, flag):
    *most_used, last = (each for flags in sections(name, flag).values() for each in flags)
    assert 0 < len(most_used) <= 12
    assert last == "--help-all"


@pytest.mark.parametrize("name", SHORTENED)
def test_no_flag_or_value_is_broken_at_a_hyphen(name):
    text = run(*name.split(), "--help-all").out
    assert text.isascii()
    assert re.findall(r"\w-\n", text) == []


def test_what_most_people_need_is_in_the_short_help():
    shown = sections("optimize", "--help")["Most used"]
    assert {"--p95", "--price", "--details", "--emit"} <= set(shown)


def test_all_the_help_is_given_whatever_else_is_wrong():
    text = run("optimize", "--max-active", "many", "missing.csv", "--help-all").out
    assert text == run("optimize", "--help-all").out


@pytest.mark.parametrize(
    ("name", "printed"),
    [
        ("traffic", ["Measured"]),
        ("simulate", ["24 active"]),
        ("optimize", ["Checked", "kind: Deployment"]),
    ],
)
def test_the_examples_work(name, printed, monkeypatch):
    monkeypatch.chdir(ROOT)
    examples = re.findall(r"(?m)^    turboroom (.+)", run(name, "--help").out)
    for example, text in zip(examples, printed, strict=True):
        assert text in run(*shlex.split(example)).out
