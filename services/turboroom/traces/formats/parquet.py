"""Parquet files."""

import re
from collections.abc import Sequence

from turboroom.runtime.errors import Invalid
from turboroom.traces.allowance import TEXT, Limit
from turboroom.traces.database import identifier, literal
from turboroom.traces.formats.source import Source
from turboroom.traces.table import MAX_COLUMNS, RowState, Table
from turboroom.traces.unpack.stream import PARQUET_MARK, too_large
from turboroom.traffic.arrivals import check_request_count

_FOOTER = Limit(2_000_000, "bytes of metadata")
_SHORT_TYPES = re.compile(r"BOOLEAN|U?[A-Z]*INT(?:EGER)?|FLOAT|DOUBLE|DATE|TIME[A-Z_ ]*")


def recognizes(head: bytes) -> bool:
    return head.startswith(PARQUET_MARK)


def read(source: Source) -> Table:
    db, path, max_bytes = source.db, source.path, source.max_bytes
    source.allowance.check(_footer_bytes(source), _FOOTER)
    rows = f"read_parquet({literal(path)})"
    [(size,)] = db.execute(
        f"SELECT sum(total_uncompressed_size) FROM parquet_metadata({literal(path)})"
    ).fetchall()
    if max_bytes and (size or 0) > max_bytes:
        raise too_large(max_bytes)
    check_request_count(db.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0], "the file")
    types = {row[0]: row[1] for row in db.execute(f"DESCRIBE FROM {rows}").fetchall()}
    if source.allowance.is_small and len(types) > MAX_COLUMNS:
        message = f"the file has {len(types):,} columns; the limit is {MAX_COLUMNS:,}"
        raise Invalid("LIMIT_EXCEEDED", message)

    def query(wanted: Sequence[str]) -> str:
        cells = [f"{identifier(name)}::VARCHAR AS c{index}" for index, name in enumerate(wanted)]
        return f"SELECT {RowState.WHOLE} AS state, {', '.join(cells)} FROM {rows}"

    def check_text(wanted: Sequence[str]) -> None:
        """The metadata counts a dictionary's text once, however many rows repeat it."""
        long = [identifier(name) for name in wanted if not _SHORT_TYPES.fullmatch(types[name])]
        if not long or not source.allowance.is_small:
            return
        sizes = ", ".join(f"strlen({column}::VARCHAR)" for column in long)
        # A running total, so that the scan ends at the limit.
        total = f"sum(list_sum([{sizes}])) OVER (ROWS UNBOUNDED PRECEDING)"
        for (reached,) in db.execute(f"""
            FROM (SELECT {total} AS reached FROM {rows})
            WHERE reached > {source.allowance.most(TEXT)} LIMIT 1""").fetchall():
            source.allowance.check(reached, TEXT)

    return Table("Parquet", list(types), query, lambda row: f"row {row + 1}", check_text=check_text)


def _footer_bytes(source: Source) -> int:
    """0 for a file that is cut short, which DuckDB will say."""
    tail = b"".join(source.chunks(max(source.path.stat().st_size - 8, 0)))
    size = int.from_bytes(tail[:4], "little")
    return size if tail.endswith(PARQUET_MARK) and size < source.path.stat().st_size else 0
