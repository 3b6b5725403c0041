"""Bytes into text."""

import pytest

from support.checks import ROOT
from support.exports import TABLE, fields, read, times, warnings
from turboroom.runtime.errors import Invalid

CYRILLIC = (ROOT / "tests/cases/history/windows-1251.csv").read_bytes()
MEGABYTE = "time,team\n" + f"1,{'x' * 1021}\n" * 1024


def test_a_file_that_is_not_unicode_says_how_it_was_read():
    reply = read(CYRILLIC, where=["workload=магазин"])
    assert reply.summary.request_count == 20
    assert "read as windows-1251" in warnings(reply)
    with pytest.raises(Invalid, match=r"every row is left out.*options.encoding"):
        read(CYRILLIC, where=["workload=склад"])


@pytest.mark.parametrize(
    ("name", "encoding"),
    [
        ("München", "cp1252"),
        ("señal", "cp1252"),
        ("São Paulo", "cp1252"),
        ("Größe 5€", "cp1252"),
        ("магазин", "cp1251"),
        ("店舗サービス", "utf-16"),
        ("店舗サービス", "utf-32"),
        ("5€", "utf-8"),
        ("магазин", "utf-16-le"),
    ],
)
def test_a_few_names_among_numbers(name, encoding):
    reply = read(TABLE.replace("café", name).encode(encoding), group_by="team")
    assert {each.name for each in reply.workloads} == {name, "ops"}
    assert ("options.encoding" in fields(reply)) != encoding.startswith("utf")


@pytest.mark.parametrize(
    ("name", "encoding"), [("zamówień łódź", "windows-1250"), ("εφαρμογή", "windows-1253")]
)
def test_another_encoding_is_asked_for(name, encoding):
    content = TABLE.replace("café", name).encode(encoding)
    with pytest.raises(Invalid, match=r"options\.encoding"):
        read(content, where=[f"team={name}"])
    assert len(times(read(content, where=[f"team={name}"], encoding=encoding))) == 2


def test_the_stated_encoding_overrules():
    reply = read(CYRILLIC, encoding="KOI8-R", group_by="workload")
    assert ([each.name for each in reply.workloads], warnings(reply)) == (["web", "ЛЮЦЮГХМ"], "")


@pytest.mark.parametrize(
    ("encoding", "start"), [("cp1252", 0), ("cp1252", 900_000), ("utf-8", (1 << 20) - 3)]
)
def test_a_name_after_the_first_chunk_or_across_its_end(encoding, start):
    before = MEGABYTE[: start - 1] + "\n" if start else MEGABYTE
    reply = read(f"{before}2,équipe\n".encode(encoding), where=["team=équipe"])
    assert times(reply) == [0]


@pytest.mark.parametrize(
    ("content", "options", "line"),
    [
        (CYRILLIC, {"encoding": "utf-8"}, 3),
        (TABLE.encode() + b"\xc3", {"encoding": "utf-8"}, 5),
        (f"é\n{MEGABYTE * 3}".encode() + b"2,caf\xe9\n", {}, 3077),
    ],
    ids=["stated", "cut short", "joined files"],
)
def test_bytes_that_do_not_fit(content, options, line):
    with pytest.raises(Invalid, match=f"line {line}: the text is not utf-8; pass options.encoding"):
        read(content, **options)


@pytest.mark.parametrize(
    "name", ["zlib", "punycode", "idna", "unicode_escape", "utf-7", "rot13", "cp9999", "a\0é"]
)
def test_only_text_encodings_can_be_named(name):
    with pytest.raises(Invalid, match="it must be a text encoding"):
        read(TABLE, encoding=name)
