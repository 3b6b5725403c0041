"""Parquet files."""

from collections.abc import Sequence
from pathlib import Path

from turboroom.traces.database import Database, identifier, literal
from turboroom.traces.table import RowState, Table
from turboroom.traces.unpack import too_large
from turboroom.traffic.arrivals import check_request_count


def read_parquet(db: Database, path: Path, max_bytes: int | None) -> Table:
    source = f"read_parquet({literal(path)})"
    [(size,)] = db.execute(
        f"SELECT sum(total_uncompressed_size) FROM parquet_metadata({literal(path)})"
    ).fetchall()
    if max_bytes and (size or 0) > max_bytes:
        raise too_large(max_bytes)
    check_request_count(db.execute(f"SELECT count(*) FROM {source}").fetchall()[0][0], "the file")
    columns = [row[0] for row in db.execute(f"DESCRIBE FROM {source}").fetchall()]

    def query(wanted: Sequence[str]) -> str:
        cells = [f"{identifier(name)}::VARCHAR AS c{index}" for index, name in enumerate(wanted)]
        return f"SELECT {RowState.WHOLE} AS state, {', '.join(cells)} FROM {source}"

    return Table("Parquet", columns, query, lambda row: f"row {row + 1}")
