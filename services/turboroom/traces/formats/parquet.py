"""Parquet files."""

from collections.abc import Sequence

from turboroom.traces.database import identifier, literal
from turboroom.traces.formats.source import Source
from turboroom.traces.table import RowState, Table
from turboroom.traces.unpack import PARQUET_MARK, too_large
from turboroom.traffic.arrivals import check_request_count


def recognizes(head: bytes) -> bool:
    return head.startswith(PARQUET_MARK)


def read(source: Source) -> Table:
    db, path, max_bytes = source.db, source.path, source.max_bytes
    rows = f"read_parquet({literal(path)})"
    [(size,)] = db.execute(
        f"SELECT sum(total_uncompressed_size) FROM parquet_metadata({literal(path)})"
    ).fetchall()
    if max_bytes and (size or 0) > max_bytes:
        raise too_large(max_bytes)
    check_request_count(db.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0], "the file")
    columns = [row[0] for row in db.execute(f"DESCRIBE FROM {rows}").fetchall()]

    def query(wanted: Sequence[str]) -> str:
        cells = [f"{identifier(name)}::VARCHAR AS c{index}" for index, name in enumerate(wanted)]
        return f"SELECT {RowState.WHOLE} AS state, {', '.join(cells)} FROM {rows}"

    return Table("Parquet", columns, query, lambda row: f"row {row + 1}")
