"""Rows that are requests, in files as people save them."""

import gzip
import re

import duckdb
import pytest

from support.checks import public_trace
from support.exports import (
    EPOCH,
    FOR_EVER,
    TABLE,
    TABLE_LIVES,
    fields,
    json_lines,
    left_out,
    lives,
    read,
    times,
    warnings,
)
from turboroom.runtime.errors import Invalid

HEADER, *ROWS = TABLE.splitlines()


def lines(*rows):
    return "\n".join(rows) + "\n"


SAVED = {
    "plain": TABLE,
    "semicolons and decimal commas": TABLE.replace(",", ";").replace(".", ","),
    "tabs": TABLE.replace(",", "\t"),
    "bars": TABLE.replace(",", " | "),
    "spaces": TABLE.replace(",", ", "),
    "quotes": re.sub(r"[^,\n]+", r'"\g<0>"', TABLE),
    "crlf, no last line end": TABLE.replace("\n", "\r\n").rstrip(),
    "cr": TABLE.replace("\n", "\r"),
    "byte-order mark": TABLE.encode("utf-8-sig"),
    "utf-16": TABLE.encode("utf-16"),
    "utf-16 without a mark": TABLE.encode("utf-16-be"),
    "windows": TABLE.encode("cp1252"),
    "gzip": gzip.compress(TABLE.encode()),
    "sep line": "sep=;\n" + TABLE.replace(",", ";"),
    "title": 'Pods of the "shop\nExported,2026-02-01\n\n' + TABLE,
    "title in a row of its own": "Pods,,,,\n,,,,\n" + TABLE,
    "names as words": lines("Name,TEAM, Created At ,Finished (UTC),CPU", *ROWS),
    "empty rows": lines(HEADER, "", ROWS[0], "  ", ",,,,", *ROWS[1:], "", ",,,,"),
    "row order": lines(HEADER, *reversed(ROWS)),
    "joined files": lines(HEADER, ROWS[0], "\ufeff" + HEADER, *ROWS[1:]),
    "separator at the end": lines(HEADER, *(row + "," for row in ROWS)),
    "line in a cell": TABLE.replace("\nb,", '\n"b\nb",'),
    "day first": re.sub(r"2026-01-(..)", r"\1/01/2026", TABLE),
    "month first": re.sub(r"2026-01-(..)", r"1/\1/26", TABLE),
}


@pytest.mark.parametrize("form", SAVED)
def test_however_a_table_is_saved(form):
    reply = read(SAVED[form])
    assert (lives(reply), left_out(reply)) == (TABLE_LIVES, {})
    assert [each.requests["cpu"] for each in reply.traffic.kinds] == ["1", "1500m", "2"]
    assert [each.fields for each in reply.notices] == [["options.encoding"]] * (form == "windows")
    assert (reply.traffic.start_time.seconds, reply.summary.still_running_count) == (EPOCH, 1)
    assert times(read(SAVED[form], where=["Team=CAFE\u0301"])) == [0, 104_430_000]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("2026-01-13T10:00:00Z", "2026-01-13T15:30:01.5+05:30"),
        ("2026-01-13 05:00:00 -0500", "2026-01-13 10:00:01.5 +0000 UTC"),
        ("2026-01-13 11:00:00 +01:00", "2026-01-13 07:00:01.5 GMT-03:00"),
        ("2026-01-13 10:00:00 AM Z", "2026-01-13 01:00:01.5 PM +03"),
        ("2026-01-13 11:00:00 CET", "2026-01-13 10:00:01,5 UTC"),
        ("2026-01-13 10:00:00.0000009", "2026-01-13 10:00:01.5010008"),
        ("2026-01-13T10:00:00.0000009Z", "2026-01-13T10:00:01.5010008Z"),
        ("2026/01/13 10:00", "2026/1/13 10:00:01.5"),
        ("13.01.2026 10:00:00", "13.01.26 10:00:01.5"),
        ("1/13/2026 10:00 AM", "1/13/2026, 10:00:01.5 am"),
        ("13 Jan 2026 10:00:00", "13-JAN-2026 10:00:01.5"),
        ("Jan 13, 2026 @ 10:00:00.000", "January 13, 2026 10:00:01.5"),
        ("Tue, 13 Jan 2026 10:00:00 GMT", "13/Jan/2026:11:00:01.5 +0100"),
        (EPOCH, f"{EPOCH + 1}.5"),
        (f"{EPOCH},00", f"{EPOCH + 1},5"),
        ("1,768,298,400", "1,768,298,401.5"),
        (EPOCH * 10**3, "1.7682984015E+12"),
        (EPOCH * 10**6, EPOCH * 10**6 + 1_500_999),
        (EPOCH * 10**9 + 1, EPOCH * 10**9 + 1_501_000_000),
    ],
)
@pytest.mark.parametrize("shape", ["{1}\n{0}\n", 'id,when\nx,"{0}"\ny,"{1}"\n'])
def test_spellings_of_a_time(shape, first, second):
    reply = read(shape.format(first, second))
    assert (times(reply), reply.traffic.start_time.seconds, warnings(reply)) == (
        [0, 1500],
        EPOCH,
        "",
    )


def test_noon_and_midnight():
    assert times(read("time\n1/13/2026 12:00 AM\n1/13/2026 12:00 PM\n")) == [0, 12 * 3_600_000]


@pytest.mark.parametrize("header", ["Date,Time", "Start Date,Start Time"])
def test_a_date_and_a_time_of_day_in_two_columns(header):
    assert "midnight" in warnings(read("date\n2026-01-13\n"))
    assert times(read(header + "\n13.01.2026,23:59:59\n14.01.2026,00:00:01\n")) == [0, 2000]


def test_a_zone_closes_the_gap_of_summer_time():
    text = "time\n2026-03-29 01:59:00\n2026-03-29 03:00:00\n"
    assert times(read(text)) == [0, 61 * 60_000]
    assert times(read(text + "2026-03-29T01:01:00Z", time_zone="europe/berlin")) == [
        0,
        60_000,
        120_000,
    ]


def test_day_and_month_are_settled_by_any_row_or_a_flag():
    text = "time\n" + "01/02/2026 10:00\n" * 3000 + "02/02/2026 10:00\n"
    with pytest.raises(Invalid, match=r"'01/02/2026 10:00'.*options.date_order"):
        read(text)
    days = [
        times(reply)[-1] // 86_400_000
        for reply in (
            read(text, date_order="DATE_ORDER_DAY_FIRST"),
            read(text, date_order="DATE_ORDER_MONTH_FIRST"),
            read(text + "13/02/2026 10:00\n"),
        )
    ]
    assert days == [1, 31, 12]


@pytest.mark.parametrize(
    ("text", "options", "warned"),
    [
        ("time\n10\n7210\n", {}, "as seconds they span 2h"),
        ("Time (ms)\n20\n7200020\n", {}, ""),
        ("t\n0\n120\n", {"time_unit": "m"}, ""),
        ("t\n46035.4166666667\n46035.5\n", {"time_unit": "d"}, ""),
        ("[7200.5, 0.5]", {"time_unit": "s"}, ""),
    ],
)
def test_times_that_count_from_zero(text, options, warned):
    reply = read(text, **options)
    assert (times(reply), bool(warnings(reply))) == ([0, 7_200_000], bool(warned))
    assert warned in warnings(reply)
    assert not reply.traffic.HasField("start_time")


def test_a_row_of_totals_or_an_empty_column_is_pointed_out():
    assert "as in line 5" in warnings(read(TABLE + "Total,,,,4.5\n"))
    assert "'end' is blank throughout" in warnings(read(f"time,end\n{EPOCH},\n"))


def test_epoch_times_that_a_spreadsheet_rounded():
    assert "lost digits" in warnings(read("time\n1.76830E+09\n1.76831E+09\n"))


@pytest.mark.parametrize(
    ("name", "cell", "is_warned"),
    [
        ("duration", "90", True),
        ("duration_ms", "90000", False),
        ("Runtime (min)", "1.5", False),
        ("duration", "1m30s", False),
        ("duration", "00:01:30", False),
    ],
)
def test_durations(name, cell, is_warned):
    reply = read(f"start,{name}\n{EPOCH},{cell}\n{EPOCH + 7},\n,{cell}\n")
    assert (lives(reply), left_out(reply)) == (
        [(0, 90_000), (7000, FOR_EVER)],
        {"already_running": 1},
    )
    assert ("options.duration_unit" in fields(reply)) == is_warned


RECORDS = [
    {"meta": {"createdAt": EPOCH + 2}, "end": None},
    {"meta": {"createdAt": EPOCH}, "end": EPOCH + 1},
]


@pytest.mark.parametrize(
    "content",
    [
        RECORDS,
        json_lines(RECORDS),
        {"note": "x", "data": RECORDS},
        {"time": [EPOCH + 2, EPOCH], "end": [None, EPOCH + 1]},
        {"time": {"0": EPOCH + 2, "1": EPOCH}, "end": {"0": None, "1": EPOCH + 1}},
        {
            "columns": ["time", "end"],
            "index": [0, 1],
            "data": [[EPOCH + 2, None], [EPOCH, EPOCH + 1]],
        },
        json_lines(RECORDS).replace("{", "{\n"),
        json_lines([RECORDS[:1], RECORDS[1:]]),
    ],
)
def test_json_shapes(content):
    assert lives(read(content)) == [(0, 1000), (2000, FOR_EVER)]


def test_parquet(tmp_path):
    (tmp_path / "t.csv").write_text(TABLE)
    duckdb.read_csv(str(tmp_path / "t.csv")).write_parquet(str(tmp_path / "t.parquet"))
    content = (tmp_path / "t.parquet").read_bytes()
    assert lives(read(content)) == lives(read(gzip.compress(content))) == TABLE_LIVES
    with pytest.raises(Invalid, match="damaged"):
        read(content[:-20])


def test_filters_range_and_scale():
    assert left_out(read(TABLE, where=["name=a", "name=B", "team!=o*"])) == {"filtered": 2}
    reply = read(TABLE, since="2026-01-13T11:00:01+01:00", until="2026-01-14 15:00:30")
    assert (lives(reply), left_out(reply)) == ([(0, FOR_EVER)], {"out_of_range": 2})
    assert "a window of 30d" in warnings(read(TABLE, since="2026-01-01", until="2026-01-31"))
    assert times(read("t_s\n0\n60\n70\n", since="1m")) == [0, 10_000]
    assert read(TABLE, scale=4).summary.request_count == 12
    assert not read(TABLE, end_column="none").traffic.arrivals.duration_ms


def test_workloads_share_time_zero():
    found = {each.name: times(each) for each in read(TABLE, group_by="team").workloads}
    assert found == {"café": [0, 104_430_000], "ops": [30_250]}


def test_a_name_is_never_taken_for_sql():
    name = "x'); DROP TABLE \"y"
    assert times(read([{name: 1, "o": name}], time_column=name, where=[f"o={name}"])) == [0]


BAD_ROWS = [
    ("time\n1\n\nsoon\n2\n", "line 4: time is 'soon'"),
    ("time\n1\nNaN\n2\n", "line 3"),
    ('Title\n\nid,time\n"a\nb",1\n\nc,x\nd,2\n', "line 7: time is 'x'"),
    ("time,end\n1,2\n3\n2,3\n", "line 3: the row does not have the table's 2 fields"),
    ("time,end\n1,2\n3,4,5\n2,3\n", "line 3: the row does not have"),
    ("time,end\n1,2\n5,4\n2,3\n", "line 3: end is '4'; it must be no earlier"),
    ("time,duration\n1,2\n5,5:30\n2,3\n", "line 3: duration is '5:30'"),
    (f"time\n{EPOCH}\n0\n{EPOCH + 1}\n", "line 3: time is '0'; it must be a number of epoch"),
    (f"time\n{EPOCH}\n{EPOCH}000\n{EPOCH + 1}\n", "line 3"),
    ("time\n2026-01-01 00:00:00\n2026-02-30 00:00:00\n2026-01-01 00:00:01\n", "line 3"),
    (
        "time\n2026-01-01 00:00:00Z\n2026-01-01 00:00:00\n2026-01-01 00:00:01Z\n",
        "options.time_zone",
    ),
    ("time\n2026-01-01 00:00:00Z\n2026-01-01 00:00:00 IST\n2026-01-01 00:00:01Z\n", "line 3"),
    ("time;x\n1;a\n1.200;b\n2;c\n", "options.decimal_mark"),
    ('{"time": 1}\n\n{"time": \n{"time": 2}\n', "line 3: it is not a JSON record"),
    ('[\n{"time": 1},\n{"time": true},\n{"time": 2}]', "line 3, record 2: time is 'true'"),
]


@pytest.mark.parametrize(("text", "message"), BAD_ROWS)
def test_a_bad_row_is_named_or_skipped(text, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        read(text)
    reply = read(text, skip_bad_rows=True)
    assert (times(reply), left_out(reply)) == ([0, 1000], {"bad": 1})


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("time\n", {}, "no rows"),
        ("[]", {}, "no record"),
        ("a,b\n1,2\n", {}, "options.time_column"),
        ("time\n1\n", {"time_column": "tiem"}, "did you mean 'time'?"),
        ("time\n1\n", {"time_unit": "days"}, "options.time_unit is 'days'"),
        ("time\n1\n", {"time_zone": "Mars"}, "options.time_zone is 'Mars'"),
        (TABLE, {"where": ["team"]}, "COLUMN=VALUE"),
        (TABLE, {"where": ["team=none"]}, "3 filtered; 'team' has values such as 'café', 'ops'"),
        ("NAME    RESTARTS   AGE\na       0          5m\n", {}, "-o json"),
        (TABLE, {"since": "yesterday"}, "options.since is 'yesterday'"),
        (
            "time\n46035.41667\n46035.5\n",
            {},
            "day numbers, such as 46035.41667; pass options.time_unit",
        ),
        ("time,count\n1,\n2,\n", {}, "2 blank value"),
        ("time\n0\n400000000\n", {}, "more than 10 years"),
        ('time,note\n1,"open\n2,x\n', {}, "line 2: a quote is not closed"),
        ('[{"time": 1},\n{"time": 2', {}, "line 2: not valid JSON"),
        (gzip.compress(TABLE.encode(), mtime=0)[:-9], {}, "cut short"),
        (b"PK\x03\x04", {}, "spreadsheet"),
        ("apiVersion: v1\nitems: []", {}, "-o json"),
        (
            "timestamp,protoPayload.methodName\n1,pods.delete\n",
            {"where": ["timestamp=1"]},
            "audit log",
        ),
    ],
)
def test_a_bad_file_names_its_fault(content, options, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        read(content, **options)


@pytest.mark.parametrize(
    ("name", "options", "requests", "minutes", "peak"),
    [
        ("alibaba-gpu-2023-pods.csv", {}, 8152, 215_029, 7),
        ("azure-llm-2023-code.csv", {}, 8819, 57, 723),
        ("mooncake-conversation.jsonl", {"time_unit": "ms"}, 12_031, 58, 260),
    ],
)
def test_the_public_traces(name, options, requests, minutes, peak):
    summary = read(public_trace(name).read_bytes(), **options).summary
    found = summary.request_count, summary.span.seconds // 60, summary.peak_per_minute
    assert (found, sum(summary.sparkline)) == ((requests, minutes, peak), requests)


@pytest.mark.parametrize("note", ["Error" + "\n\tat run(Main.java:7)" * 5, "a\nb;c\nd;e\nf;g"])
def test_the_lines_of_a_quoted_cell_do_not_choose_the_separator(note):
    content = "time_ms,note\n" + "".join(f'{ms},"{note}"\n' for ms in (0, 5, 9))
    assert times(read(content)) == [0, 5, 9]
