"""The README and the guides work from top to bottom, and the runner notices when they do not."""

from pathlib import Path

import pytest
from guides.runner import GUIDES, Cluster, PageFailed, matches, run_page

from support.checks import ROOT
from support.exports import read
from support.recordings import RECORDINGS
from support.servers import eventually


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES, ids=lambda page: page.name)
def test_a_guide_runs(page):
    run_page(page.read_text())


@pytest.mark.slow
def test_the_example_history_is_the_recording_that_the_guide_says():
    example = read((ROOT / "examples/history.jsonl.gz").read_bytes())
    assert example.traffic == read((RECORDINGS / "ca-balloon/audit.jsonl.gz").read_bytes()).traffic


@pytest.mark.parametrize(
    ("shown", "expected"),
    [
        ("one\ntook 2 s\nthree", True),
        ("one\n...", True),
        ("...\ntook ... s\n...\nthree\n...", True),
        ("one\nthree", False),
        ("one\ntook 2 s", False),
        ("one...three", False),
        ("o.e\n...", False),
    ],
)
def test_output_is_compared_whole(shown, expected):
    assert matches(shown, "one  \n\ntook 2 s\nthree\n") is expected


def test_blocks_share_one_shell():
    run_page(
        "```sh\ncd examples\nword=two\n```\n"
        "<!-- not run: it fails -->\n```sh\nfalse\n```\n"
        "<!-- in a cluster -->\n```sh\nfalse\n```\n"
        "```console\n$ echo $word \\\n    node.y*\ntwo node.yaml\n"
        "$ echo error: no >&2; false\nerror: no\n```\n"
    )


def test_a_page_that_is_given_a_cluster_runs_its_blocks_for_one():
    cluster = Cluster(["env", "WHERE=inside"], {"NODE": "one"}, {"edited": b"two"})
    page = "<!-- in a cluster -->\n```console\n$ echo $WHERE $NODE $(cat edited)\n{}\n```\n"
    run_page(page.format("inside one two"), cluster)
    with pytest.raises(PageFailed, match="The page shows"):
        run_page(page.format("outside"), cluster)


@pytest.mark.parametrize(
    ("language", "text", "complaint"),
    [
        ("sh", "false\ntrue", "failed"),
        ("sh", "false | cat", "failed"),
        ("sh", "false && true", "failed"),
        ("sh", "if then", "failed"),
        ("sh", "echo 127.0.0.1:8080", "fixed port"),
        ("console", "$ echo one\ntwo", "The page shows"),
        ("console", "$ echo one; false\none", "failed"),
        ("console", "one", "start with a command"),
    ],
)
def test_a_wrong_page_fails(language, text, complaint):
    with pytest.raises(PageFailed, match=complaint):
        run_page(f"```{language}\n{text}\n```\n")


@pytest.mark.slow
def test_a_server_is_waited_for_and_ended(tmp_path):
    run_page(
        "```sh\nturboroom pct serve \\\n    --emulate xeon-6776p &\n"
        f"echo $! >{tmp_path}/pid\ntest -S ../server.sock\nturboroom pct status\n```\n"
    )
    command_line = Path("/proc", (tmp_path / "pid").read_text().strip(), "cmdline")
    eventually(lambda: not command_line.exists() or not command_line.read_text())


@pytest.mark.slow
def test_a_server_that_does_not_start_fails_the_page():
    with pytest.raises(PageFailed, match="no-such-machine"):
        run_page("```sh\nturboroom pct serve --emulate no-such-machine &\n```\n")
