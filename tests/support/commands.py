"""Runs the command line in this process, which is much quicker than starting one."""

import contextlib
import functools
import io
from typing import NamedTuple
from unittest import mock

import typer.main
from google.protobuf import json_format

from turboroom.api.optimizer.v1 import optimizer_pb2 as pb
from turboroom.cli import main

# Typer builds the commands and their flags anew for each run, which takes longer than most runs.
_built_once = functools.cache(typer.main.get_command)


class Result(NamedTuple):
    status: int
    out: str
    err: str


def run(*arguments):
    out, err = io.StringIO(), io.StringIO()
    with (
        mock.patch("sys.argv", ["turboroom", *map(str, arguments)]),
        mock.patch("typer.main.get_command", _built_once),
        mock.patch("gc.freeze"),  # This process goes on, and must free its garbage.
        contextlib.redirect_stdout(out),
        contextlib.redirect_stderr(err),
    ):
        try:
            main()
        except SystemExit as ending:
            status = ending.code
    return Result(status, out.getvalue(), err.getvalue())


def planned(*arguments):
    result = run("optimize", *arguments, "--json")
    assert result.status == 0, result.err
    return json_format.Parse(result.out, pb.Plan())
