import re

import pytest

from turboroom.runtime.errors import Invalid
from turboroom.traffic.csv_trace import read_csv


def read(tmp_path, content, **options):
    path = tmp_path / "trace.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return read_csv(path, **options)


@pytest.mark.parametrize(
    ("content", "options"),
    [
        ("time\n2026-01-01 00:00:01.5\n2026-01-01 00:00:00\n", {}),
        ("\ufeffid,TIMESTAMP\r\na,2026-01-01T00:00:00Z\r\n\r\nb,2026-01-01T01:00:01.5+01:00", {}),
        ("time\n2026-01-01 00:00:00.0000009\n2026-01-01 00:00:01.5010008\n", {}),
        ("Created At\n1767225600\n1767225601.5\n", {}),
        ("ts\n1767225600000\n1767225601500\n", {}),
        ("ts\n1767225600000000001\n1767225601501000000\n", {}),
        ("time_ms\n20\n1520\n", {}),
        ("when,value\n0,1\n1500000,1\n", {"time_column": "when", "time_unit": "us"}),
    ],
)
def test_times_are_shifted_to_zero_and_then_rounded_down(tmp_path, content, options):
    trace = read(tmp_path, content, **options)
    assert trace.times_ms.tolist() == [0, 1500]
    unused = ("each row is read as one request at TIMESTAMP; 'id' is not used",)
    assert trace.warnings == (unused if "id," in content else ())


def test_small_numbers_are_seconds_with_a_warning(tmp_path):
    trace = read(tmp_path, "time\n10\n7210\n")
    assert trace.times_ms.tolist() == [0, 7_200_000]
    assert "span 2h (see --time-unit)" in trace.warnings[0]


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("", {}, "empty"),
        ("time\n", {}, "no rows"),
        ("a,b\n1,2\n", {}, "--time-column"),
        ("time,start\n1,2\n", {}, "--time-column"),
        ("time,count\n1,2\n", {}, "suggests counts"),
        ("time\n1\n", {"time_column": "tiem"}, "did you mean 'time'?"),
        ("time\n1\n", {"time_unit": "days"}, "s, ms, us or ns"),
        ("time\n1\nsoon\n", {}, "line 3: time is 'soon'"),
        ("time\n1\nNaN\n", {}, "line 3"),
        ("time\n20260101120000\n", {}, "check --time-unit"),
        ("time;n\n1;2\n", {}, "separated by commas"),
        ("2026-01-01 00:00:00\n", {}, "must be a header"),
        ("time\n1,5\n", {}, "line 2 has 2 fields"),
        ("time\n01/02/2026\n", {}, "line 2"),
        ("time\n2026-01-01T00:00:00Z\n2026-01-01T00:00:00\n", {}, "with a zone, like the first"),
        ("time\n0\n999999999\n", {}, "more than 10 years"),
        (b"time\n\xff\xfe", {}, "UTF-8"),
    ],
)
def test_a_bad_file_names_its_fault(tmp_path, content, options, message):
    with pytest.raises(Invalid, match=re.escape(message)):
        read(tmp_path, content, **options)
