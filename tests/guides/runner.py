"""Runs a page of the manual from top to bottom in one bash, as a reader would.

- An `sh` block must succeed.
- A `console` block has `$ command` lines, each followed by what it prints on both streams. There,
  a line `...` stands for any lines, and `...` within a line for any text, such as a run time. The
  command must succeed, unless its output has a line that starts with `error:`.
- A block after `<!-- not run: REASON -->` is left out.
- A block after `<!-- in a cluster -->` is run only if the page is given a cluster.
- After `turboroom ... serve &`, the page goes on once the server listens. The default address is
  replaced by a socket in the page's own folder, so a page must name no port of its own.

This uses the `turboroom` beside the Python that runs it, and only the standard library, so
`python runner.py` tries all pages on any installation.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[2]
GUIDES = [ROOT / "README.md", *sorted(ROOT.glob("docs/guides/*.md"))]
SECONDS_A_PAGE, SECONDS_A_PAGE_IN_A_CLUSTER = 110, 700

_BLOCK = re.compile(
    r"^(?: *<!-- (?P<mark>not run(?=: \S)|in a cluster)[^>]*-->\s*\n)?"
    r"(?P<indent> *)```(?P<language>\w*)\n(?P<text>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
_PROMPT = re.compile(r"^\$ ((?:.*\\\n)*.*)\n", re.MULTILINE)
_SERVER = re.compile(r"^(.*\bturboroom (?:up|\w+ serve)\b(?:.*\\\n)*.*?) *&( +#.*)?$", re.MULTILINE)
_START_AND_WAIT = r"""server_log=$(mktemp)
\1 >"$server_log" 2>&1 &
until grep -qE '"listening"|Ctrl-C' "$server_log"; do
    kill -0 $! || { cat "$server_log"; exit 1; }
    sleep 0.05
done"""


class PageFailed(Exception):
    pass


class Step(NamedTuple):
    commands: str
    shown: str | None  # The output on the page, for a command of a console block.
    mark: str | None


class Cluster(NamedTuple):
    enter: list[str]  # Runs the command that follows it there.
    environment: dict[str, str]
    files: dict[str, bytes]  # Those that the page has its reader write or edit.


def steps(markdown):
    found = []
    for block in _BLOCK.finditer(markdown):
        text = re.sub(rf"(?m)^{block['indent']}", "", block["text"])
        if block["language"] == "sh":
            found.append(Step(text, None, block["mark"]))
        elif block["language"] == "console":
            before, *parts = _PROMPT.split(text)
            if before:
                raise PageFailed(f"a console block must start with a command:\n{text}")
            pairs = zip(parts[::2], parts[1::2], strict=True)
            found += [Step(command, shown, block["mark"]) for command, shown in pairs]
    return found


def matches(shown, printed):
    """Blank lines, and spaces at the ends of lines, do not count."""
    pattern = ""
    for line in _lines(shown):
        if line.strip() == "...":
            pattern += r"(?:.*\n)*?"
        else:
            pattern += ".*".join(map(re.escape, line.split("..."))) + r"\n"
    return bool(re.fullmatch(pattern, "".join(f"{line}\n" for line in _lines(printed))))


def _lines(text):
    return [line.rstrip() for line in text.splitlines() if line.strip()]


def run_page(markdown, cluster=None):
    marks = (None, "in a cluster") if cluster else (None,)
    to_run = [step for step in steps(markdown) if step.mark in marks]
    for step in to_run:
        if re.search(r"(localhost|127\.0\.0\.1):[1-9]", step.commands):
            raise PageFailed(f"a fixed port may be another program's:\n{step.commands}")
    # Not pytest's folder, whose path can be too long for a socket.
    with tempfile.TemporaryDirectory(prefix="guide-") as name:
        folder = Path(name)
        _lay_out(folder / "checkout", cluster)
        script = [_in_bash(step, folder / f"{index}") for index, step in enumerate(to_run)]
        (folder / "page.sh").write_text("".join(script))
        _run_script(folder, cluster)
        for index, step in enumerate(to_run):
            output = folder / f"{index}.out"  # It is missing if bash could not parse the step.
            printed = output.read_text() if output.exists() else ""
            if not (folder / f"{index}.done").exists():
                raise PageFailed(f"this failed or hung:\n{step.commands}\nIt printed:\n{printed}")
            if step.shown is not None and not matches(step.shown, printed):
                raise PageFailed(
                    f"$ {step.commands}\nThe page shows:\n{step.shown}\nIt printed:\n{printed}"
                )


def _lay_out(checkout, cluster):
    for part in ("examples", "deploy"):
        shutil.copytree(ROOT / part, checkout / part)
    if not cluster:
        return
    # What the image is built from.
    for part in re.findall(r"(?m)^!(.*)", (ROOT / ".dockerignore").read_text()):
        if (ROOT / part).is_dir():
            shutil.copytree(ROOT / part, checkout / part, ignore=lambda *_: ["__pycache__"])
        else:
            shutil.copy(ROOT / part, checkout)
    shutil.copy(ROOT / ".dockerignore", checkout)
    for file, content in cluster.files.items():
        (checkout / file).write_bytes(content)


def _in_bash(step, stem):
    commands = _SERVER.sub(_START_AND_WAIT, step.commands)
    may_fail = " || true" if re.search(r"(?m)^error:", step.shown or "") else ""
    # Bash's -e overlooks a failure before the last && of a list, so look at the status too.
    return (
        f"{{\n{commands}\n}} >{stem}.out 2>&1{may_fail}\n[[ $? == 0 ]] || exit\ntouch {stem}.done\n"
    )


def _run_script(folder, cluster):
    socket = f"unix:{folder}/server.sock"
    environment = {
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "HOME": str(folder),
        "TMPDIR": str(folder),
        "LANG": "C.UTF-8",
        "PYTHONUNBUFFERED": "1",  # Keeps the two streams in order, as on a terminal.
        "TURBOROOM_LISTEN": socket,
        "TURBOROOM_PCT_SERVER": socket,
    }
    command, seconds = ["bash", "-e", "-o", "pipefail", folder / "page.sh"], SECONDS_A_PAGE
    if cluster:
        command, seconds = [*cluster.enter, *command], SECONDS_A_PAGE_IN_A_CLUSTER
        environment |= cluster.environment
    bash = subprocess.Popen(
        command,
        cwd=folder / "checkout",
        env=environment,
        stdin=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        with contextlib.suppress(subprocess.TimeoutExpired):
            bash.wait(seconds)
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(bash.pid, signal.SIGKILL)
        bash.wait()


if __name__ == "__main__":
    for page in [Path(name) for name in sys.argv[1:]] or GUIDES:
        print(f"== {page.name}", flush=True)
        try:
            run_page(page.read_text())
        except PageFailed as failure:
            sys.exit(str(failure))
