"""CPU lists, durations and addresses."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from turboroom.runtime.addresses import parse_address
from turboroom.runtime.cpuset import CpuSet
from turboroom.runtime.durations import MAX_MS, format_ms, parse_ms
from turboroom.runtime.errors import Invalid

cpu_numbers = st.sets(st.integers(0, 70) | st.just(8191))


@given(cpu_numbers, cpu_numbers)
def test_a_cpu_set_behaves_like_a_set(left, right):
    a, b = CpuSet.of(left), CpuSet.of(right)
    assert CpuSet.parse(str(a)) == a
    assert (list(a), len(a), bool(a), 5 in a) == (sorted(left), len(left), bool(left), 5 in left)
    assert (set(a & b), set(a | b), set(a - b)) == (left & right, left | right, left - right)
    assert (a <= b) == (left <= right)


def test_a_cpu_list_is_written_as_linux_does():
    assert str(CpuSet.parse(" 9, 0 - 2,1,4,5\n")) == "0-2,4-5,9"


@pytest.mark.parametrize("text", ["a", "1,", "3-1", "-1", "1-", "8192", "1 2", "1-2-3", "\u0663"])
def test_bad_cpu_lists(text):
    with pytest.raises(Invalid, match="cpus is"):
        CpuSet.parse(text, "cpus")


@pytest.mark.parametrize(
    ("text", "ms"),
    [("500ms", 500), ("5m", 300_000), ("1h30m", 5_400_000), ("1.5", 1500), ("7D", 604_800_000)],
)
def test_durations(text, ms):
    assert parse_ms(text, "x") == ms


@given(st.integers(0, 200_000) | st.integers(0, MAX_MS))
def test_a_printed_duration_reads_back(ms):
    assert parse_ms(format_ms(ms), "x") == ms


@pytest.mark.parametrize("text", ["", "s", "-1s", "1h30", "1x", "0.5ms", "4000d", "nan", "1.2.3s"])
def test_bad_durations(text):
    with pytest.raises(Invalid, match="--p90 is"):
        parse_ms(text, "--p90")


@pytest.mark.parametrize(
    ("text", "normal"),
    [("unix:///a/b", "unix:/a/b"), ("unix:/a", "unix:/a"), ("[::1]:5", "[::1]:5"), ("h:0", "h:0")],
)
def test_addresses(text, normal):
    assert str(parse_address(text, "x")) == normal


@pytest.mark.parametrize("text", ["", "unix:", "host", ":80", "h:65536", "unix:/" + "a" * 120])
def test_bad_addresses(text):
    with pytest.raises(Invalid, match="--listen is"):
        parse_address(text, "--listen")
