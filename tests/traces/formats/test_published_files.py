"""Tables in the shapes in which logs and public traces come."""

import json
import re

import pytest

from support.checks import ROOT
from support.exports import EPOCH, FOR_EVER, json_lines, left_out, lives, read, times, warnings
from turboroom.runtime.errors import Invalid


def case(name):
    return (ROOT / "tests/cases/history" / name).read_text()


def test_an_object_s_one_array_of_records():
    reply = read(case("wrapped-jobs.json"))
    assert (lives(reply), warnings(reply)) == ([(0, 65_000), (70_000, 150_000), (221_000, 0)], "")
    with pytest.raises(Invalid, match="line 16, record 2: created_at is 'soon'"):
        read(case("wrapped-jobs.json").replace("2026-03-02T09:01:10Z", "soon"))


ROWS = [{"time": EPOCH}, {"time": EPOCH + 7}]
PAGES = [{"n": 2, "runs": ROWS[:1]}, {"n": 2, "runs": ROWS[1:]}, {"n": 2, "runs": []}]


@pytest.mark.parametrize(
    "content",
    [
        {"made": "2026-02-01", "links": [{"rel": "self"}], "result": {"runs": ROWS}},
        PAGES,
        json_lines(PAGES),
        "".join(json.dumps(row | {"steps": [{"time": 1}]}, indent=1) for row in ROWS),
        {"tables": [{"columns": [{"name": "time"}], "rows": [[EPOCH], [EPOCH + 7]]}]},
    ],
    ids=["nested", "array of pages", "a page a line", "rows with arrays", "names apart"],
)
def test_where_the_records_are(content):
    reply = read(content)
    assert (times(reply), left_out(reply)) == ([0, 7000], {})


def test_several_arrays_of_records():
    with pytest.raises(Invalid, match="several arrays of records, 'a', 'b'"):
        read({"n": 1, "a": ROWS, "b": ROWS})


def test_a_duration_beyond_the_limit_on_keys():
    reply = read(case("wide-ends.jsonl"))
    assert [ms for _, ms in lives(reply)] == [600000, 600000, 600000]
    assert "more than 500 keys" in warnings(reply)


@pytest.mark.parametrize("wrap", [json_lines, list, lambda rows: {"jobs": rows}])
def test_a_key_that_first_appears_late(wrap):
    rows = [{"time": EPOCH}] * 2100 + [{"time": EPOCH + 1, "run": {"duration_s": 5}}]
    assert lives(read(wrap(rows)))[-2:] == [(0, FOR_EVER), (1000, 5000)]


def test_a_workload_file_with_the_flags_that_its_error_names():
    with pytest.raises(
        Invalid, match=r"no header; pass options.time_column NUMBER.*options.duration_column"
    ):
        read(case("comment-lines.txt"))
    reply = read(case("comment-lines.txt"), time_column="2", duration_column="4")
    assert lives(reply) == [(0, 100_000), (30_000, 50_000), (500_000, 20_000)]


@pytest.mark.parametrize(
    "text",
    [
        "# made 2026-01-01, by us\n" * 300 + "t_s,duration_s\n0,5\n# a gap\n#\n7,1\n",
        "; a; b\n; 1; 2\nt_s,duration_s\n0,5\n; more, later\n7,1\n",
        "# Jobs\n# t_s,duration_s\n0,5\n7,1\n",
        "#,t_s,duration_s\n#1,0,5\n#2,7,1\n",
        ";t_s;duration_s\n;0;5\na;7;1\n",
        "# t_s duration_s\n0 5\n\n  # a gap\n  7   1  \n",
        'NAME   CREATED              DURATION\n"a b"  2026-01-13 10:00:00  5s\n'
        "c      2026-01-13 10:00:07  1s\n",
    ],
    ids=["hash", "semicolon", "header", "numbered rows", "blank cells", "spaces", "aligned"],
)
def test_comments_and_spaces(text):
    reply = read(text)
    assert (lives(reply), left_out(reply), warnings(reply)) == ([(0, 5000), (7000, 1000)], {}, "")


def test_a_short_row_among_spaced_ones():
    with pytest.raises(Invalid, match="line 5: the row does not have the table's 2 fields"):
        read("time duration\n0 5\n\n# a gap\n6\n7 1\n8 1\n")


def test_access_logs():
    text = case("access.log")
    assert times(read(text)) == [0, 60_000, 120_000]
    text += '::1 - ann [02/Mar/2026:10:04:00 +0100] "POST /b?q=\\"x\\" HTTP/1.0" 503 -\n'
    reply = read(text, where=["method=POST", "path=/b*", "status=5*"])
    assert (reply.traffic.start_time.ToJsonString(), times(reply)) == ("2026-03-02T09:04:00Z", [0])
    with pytest.raises(Invalid, match="line 6: it is not in the Common Log Format"):
        read(text + "\nrestarting\n")


@pytest.mark.parametrize(
    "content",
    [(ROOT / "examples/launch.yaml").read_text(), {"version": 1, "trace": {"file": "a.csv"}}],
    ids=["YAML", "JSON"],
)
def test_a_scenario_is_told_from_a_trace(content):
    with pytest.raises(Invalid, match=re.escape("a scenario, not a history of traffic; give it")):
        read(content)
