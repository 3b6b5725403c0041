"""What is settled before Prometheus is asked. tests/prometheus/ has the rest."""

import gzip
import re
import subprocess
import sys

import pytest

from support.checks import ROOT
from support.commands import run
from support.proxy import Answer, proxy
from turboroom.prometheus.access import access_to
from turboroom.prometheus.queries import read_selector
from turboroom.prometheus.time_range import DAY, read_range

NOW = 1767571200  # 2026-01-05.


@pytest.fixture(scope="module")
def server():
    with proxy(lambda _: Answer(404)) as found:
        yield found


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("traffic", "give a FILE, or --prometheus URL"),
        ("controller seed a.csv --state-dir s --since 1h", "--since: it is for --prometheus"),
        ("traffic a.csv --save b", "--save: it needs --prometheus"),
        ("traffic a.csv --prometheus URL", "a.csv gives the traffic too"),
        ("simulate counts.yaml --prometheus URL", "counts.yaml gives the traffic too"),
        ("simulate plain.yaml --prometheus URL --save plain.yaml", "would overwrite the scenario"),
        ("optimize --prometheus URL", "give a target"),
        ("traffic --prometheus URL --save missing/b", "No such file or directory"),
        ("traffic --prometheus URL --save .", "not a regular file"),
        ("traffic --prometheus URL --since 14", "a duration such as 14d"),
        ("traffic --prometheus URL --since 2100-01-01", "in the past"),
        ("traffic --prometheus URL --since 900d", "at most 400 days"),
        ("traffic --prometheus URL --selector a=b}or{c=d", "--selector is"),
        ("traffic --prometheus URL --prometheus-header hush", "NAME: VALUE"),
        ("traffic --prometheus URL --prometheus-token-file hush", "cannot read the file"),
        ("traffic --prometheus URL --prometheus-token-file words", "a token, and nothing else"),
        ("traffic --prometheus URL --prometheus-auth-file words", "USER:PASSWORD"),
        ("traffic --prometheus URL --prometheus-ca words", "holds no certificate"),
        (
            "traffic --prometheus URL --prometheus-auth-file plain.yaml"
            " --prometheus-header authorization:hush",
            "give only one of",
        ),
    ],
)
def test_mistakes_are_found_before_anything_is_asked(server, tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "words").write_text("hush hush")
    (tmp_path / "plain.yaml").write_text("version: 1")
    (tmp_path / "counts.yaml").write_text("traffic: {counts: {counts: [1]}}")
    result = run(*flags.replace("URL", server.url).split())
    assert (result.status, server.requests) == (1, [])
    assert words in result.err
    assert "hush" not in result.err


@pytest.mark.parametrize(
    "url", ["hush:9090", "ftp://hush", "http://", "http://a:hush/x@b", "http://a:12/hush@b"]
)
def test_a_bad_url_is_not_quoted(url):
    with pytest.raises(Exception, match="it must be a URL") as raised:
        access_to(url)
    assert "hush" not in str(raised.value)


@pytest.mark.parametrize("end", ["", "/", "/graph", "/api/v1/", "/api/v1/query#top"])
def test_the_url_may_be_that_of_a_page(end):
    access = access_to(f"https://ann:word@example.test/p{end}")
    assert (access.name, access.query_url) == (
        "https://example.test/p",
        "https://example.test/p/api/v1/query",
    )


@pytest.mark.parametrize(
    ("since", "until", "zone", "days_back"),
    [
        (None, None, None, (14, 0)),
        ("2w", "1d", None, (15, 1)),
        ("1d12h", "now", None, (1.5, 0)),
        ("2026-01-01", "2027-01-01", None, (4, 0)),
        ("2026-01-01 01:00", "2026-01-04T00:00Z", "Europe/Berlin", (4, 1)),
        (str(NOW - DAY), None, None, (1, 0)),
    ],
)
def test_the_range(since, until, zone, days_back):
    assert read_range(since, until, zone, NOW) == tuple(NOW - DAY * days for days in days_back)


def test_a_selector_with_and_without_quotes():
    matchers = read_selector("""{a=b, c!="d,\\"e", f=~'g\\d+'}""")
    assert list(map(str, matchers)) == ['a="b"', 'c!="d,\\"e"', 'f=~"g\\\\d+"']


def test_the_history_file_of_the_docs(tmp_path):
    text = re.search(r"```json\n(.*?)```", (ROOT / "docs/files.md").read_text(), re.DOTALL)[1]
    (tmp_path / "history.gz").write_bytes(gzip.compress(text.encode()))
    assert re.search(r"Requests +1\n", run("traffic", tmp_path / "history.gz").out)


def test_other_commands_do_not_load_it():
    code = (
        "import sys, turboroom.cli.app; print({'httpx2', 'turboroom.prometheus'} & {*sys.modules})"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
