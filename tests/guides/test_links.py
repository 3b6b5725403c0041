"""Whatever the manual names exists: files, headings, commands and flags."""

import re
from collections import Counter

import pytest
import typer.main
from guides.runner import steps

from support.checks import ROOT
from turboroom.cli.app import app

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted(ROOT.glob("docs/**/*.md"))]
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
SOURCES = ["cython_core", "deploy", "examples", "protos", "services", "tests"]
SUFFIXES = {".html", ".js", ".md", ".proto", ".py", ".pyx", ".service", ".sh", ".txt", ".yaml"}


def prose(markdown):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", markdown)


def anchors(markdown):
    """As GitHub makes them from the headings."""
    seen, found = Counter(), set()
    for heading in re.findall(r"(?m)^#+ +(.*?) *$", prose(markdown)):
        words = re.sub(r"\]\(.*?\)", "", heading).lower()
        slug = re.sub(r"[^\w -]", "", words).replace(" ", "-")
        found.add(f"{slug}-{seen[slug]}" if seen[slug] else slug)
        seen[slug] += 1
    return found


def leads_somewhere(link, page):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    return target.exists() and (not anchor or anchor in anchors(target.read_text()))


def turboroom_commands(shell):
    """The words after each `turboroom` that is a command, and not a release or a namespace."""
    joined = re.sub(r"(?m)(^| )#.*", "", shell.replace("\\\n", " "))
    for command in re.split(r"[\n|;&()]", joined):
        words = command.split()
        if {"helm", "kubectl"} & set(words):
            words = words[words.index("--") :] if "--" in words else []
        for index, word in enumerate(words):
            if word == "turboroom" or word.endswith("bin/turboroom"):
                yield words[index + 1 :]


def unknown_words(words):
    command = typer.main.get_command(app)
    while words and hasattr(command, "commands") and not words[0].startswith("-"):
        name, *words = words
        if name not in command.commands:
            return [name]
        command = command.commands[name]
    own = words[: words.index("--")] if "--" in words else words
    known = {name for each in command.params for name in (*each.opts, *each.secondary_opts)}
    flags = [word.partition("=")[0] for word in own if re.match(r"--?[a-z]", word)]
    return [flag for flag in flags if flag not in {*known, "-h", "--help"}]


def mistakes_in(shell):
    return [word for words in turboroom_commands(shell) for word in unknown_words(words)]


@each_page
def test_links(page):
    links = re.findall(r"\]\((?!https?:)([^)]+)\)", prose(page.read_text()))
    assert [link for link in links if not leads_somewhere(link, page)] == []


@each_page
def test_commands_and_flags(page):
    markdown = page.read_text()
    shell = [step.commands for step in steps(markdown)]
    shell += re.findall(r"`(turboroom [^`]*)`", prose(markdown).replace("\n", " "))
    assert mistakes_in("\n".join(shell)) == []


def test_pages_that_the_code_names():
    files = [ROOT / "Makefile", ROOT / "docker-compose.yml", ROOT / "deploy/Dockerfile"]
    files += [
        path for top in SOURCES for path in (ROOT / top).rglob("*") if path.suffix in SUFFIXES
    ]
    stale = [
        f"{path.relative_to(ROOT)}: {link}"
        for path in files
        # The vectors are frozen, and the generated code only repeats the protos.
        if not path.is_relative_to(ROOT / "tests/vectors") and "_pb2" not in path.name
        for link in re.findall(r"(?<![\w/])docs/[\w/-]+\.md(?:#[\w-]+)?", path.read_text())
        if not leads_somewhere(link, ROOT / "README.md")
    ]
    assert stale == []


def test_anchors_follow_githubs_rules():
    markdown = "# A `pod`'s [size](x.md), in-place\n```sh\n# comment\n```\n## Two\n## Two\n"
    assert anchors(markdown) == {"a-pods-size-in-place", "two", "two-1"}


@pytest.mark.parametrize(
    ("shell", "mistakes"),
    [
        ("turboroom optimize a --p90 1s \\\n  --p91=2s | head -3  # --nor-this", ["--p91"]),
        ("mpirun -n 8 turboroom pct run --klass hp -- ./train --epochs 2", ["--klass"]),
        ("kubectl -n turboroom exec pod -- turboroom controller sow", ["sow"]),
        ("helm install turboroom chart --namespace turboroom --wait", []),
    ],
)
def test_a_wrong_command_is_found(shell, mistakes):
    assert mistakes_in(shell) == mistakes
