"""What each row's pod asks for, from a history of pods or from a table's own columns."""

import re
from typing import NamedTuple

import numpy as np

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, ColumnUse
from turboroom.kube.quantities import FACTORS
from turboroom.traces.allowance import SPELLED_DATES
from turboroom.traces.database import Database
from turboroom.traces.inference import names
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.measure.sizes import Amounts, amounts_of
from turboroom.traces.table import Sample, TableLimits

_MOST_ROWS, _MOST_COLUMNS = 2_000_000, 6
_NAME = re.compile(
    r"(?:(?:request(?:ed|s)?|req|plan) )?(?P<counted>num |n )?"
    r"(?:(?P<cpu>v?cpu)|(?P<memory>memory|mem)|(?P<gpu>gpu))(?P<plural>s)?"
    r"(?: requests?| requested)?"
    r"(?: (?P<unit>m|milli|millicores|cores|count|bytes|[kmg](?:i|ib|b)))?"
)
_SUFFIXES = ("m", "Mi", "Gi", "Ki", "Ti", "M", "G", "T")
_DEVICE = re.compile(r"[a-z0-9.-]{1,60}\.[a-z]{2,9}/gpu")
_UNITS: dict[str, dict[str, float]] = {
    "cpu": {"m": 1e-3, "milli": 1e-3, "millicores": 1e-3, "cores": 1, "count": 1},
    "memory": {"bytes": 1}
    | {unit.lower() + b: FACTORS[unit] for unit in ("Ki", "Mi", "Gi") for b in ("", "b")},
}


class RowSizes(NamedTuple):
    amounts: Amounts  # For the table's first rows, or for all.
    is_certain: bool = True  # Otherwise they are by column, and good only for comparing rows.
    columns: tuple[ColumnUse, ...] = ()


class _Column(NamedTuple):
    name: str
    resource: str
    factor: float | None  # None: its unit is not certain.


def sizes_of_rows(
    db: Database, limits: TableLimits, plan: ReadingPlan, sample: Sample
) -> RowSizes | None:
    table = limits.table
    if table.history:
        return RowSizes(amounts_of(table.pods))
    named = [column for name in sample if (column := _column(name, sample[name]))]
    if plan.layout.kind != ROW_KIND_ARRIVALS or not (columns := named[:_MOST_COLUMNS]):
        return None
    # Beside memory as Kubernetes writes it, a bare number of CPUs is such a quantity too.
    if any(each.resource == "memory" and sample[each.name][0].endswith("i") for each in columns):
        columns = [
            c._replace(factor=c.factor or 1) if c.name.lower() == "cpu" else c for c in columns
        ]
    wanted = [each.name for each in columns]
    table.check_text(wanted)
    cells = ", ".join(_amount(f"rtrim(c{number})", plan) for number in range(len(wanted)))
    most = int(min(_MOST_ROWS, limits.allowance.most(SPELLED_DATES) / len(wanted)))
    found = db.execute(f"SELECT {cells} FROM ({table.query(wanted)}) LIMIT {most}").fetchnumpy()
    read = [(each, np.asarray(cells)) for each, cells in zip(columns, found.values(), strict=True)]
    asked = [(each, amounts) for each, amounts in read if amounts.any()]
    uses = tuple(ColumnUse(name=each.name, role="size", read_as=each.resource) for each, _ in asked)
    sure = {each.resource: amounts * each.factor for each, amounts in asked if each.factor}
    if len(sure) == len(asked) and {"cpu", "memory"} <= sure.keys():
        return RowSizes(sure, columns=uses)
    # The slash marks a device, of which a few pods without any are of another size.
    unsure = {each.name + ("/" if each.resource == "gpu" else ""): its for each, its in asked}
    return RowSizes(unsure, is_certain=False)


def _column(name: str, cells: list[str]) -> _Column | None:
    if _DEVICE.fullmatch(name):
        return _Column(name, name, 1 if all(map(str.isdecimal, cells)) else None)
    if not cells or not (parts := _NAME.fullmatch(names.words(name))):
        return None
    resource = next(each for each in ("cpu", "memory", "gpu") if parts[each])
    has_suffix = any(cell[-1].isalpha() for cell in cells)
    if parts["unit"]:
        factor = _UNITS.get(resource, {}).get(parts["unit"])
        return _Column(name, resource, None if has_suffix else factor)
    # A bare number may count millicores or hundredths, and a GPU's vendor is not known.
    is_cpus = resource == "cpu" and (parts["counted"] or parts["plural"] or has_suffix)
    is_bytes = resource == "memory" and all(cell.endswith("i") for cell in cells)
    return _Column(name, resource, 1 if is_cpus or is_bytes else None)


def _amount(cell: str, plan: ReadingPlan) -> str:
    """A number or a Kubernetes quantity, and 0 for anything else."""
    factors = " ".join(
        f"WHEN ends_with({cell}, '{unit}') THEN {FACTORS[unit]}::DOUBLE" for unit in _SUFFIXES
    )
    quantity = f"try_cast(rtrim({cell}, '{''.join(_SUFFIXES)}') AS DOUBLE) * CASE {factors} END"
    return f"least(greatest(coalesce({quantity}, {plan.numbers.amount(cell)}, 0), 0), 1e30)"
