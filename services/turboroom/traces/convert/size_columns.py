"""The size of each row's pod, from a table's own columns."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from turboroom.api.optimizer.v1.trace_pb2 import ROW_KIND_ARRIVALS, ColumnUse
from turboroom.kube.quantities import FACTORS
from turboroom.kube.sizes import GPU
from turboroom.notices import Notice, catalogue
from turboroom.runtime.errors import show
from turboroom.traces.allowance import CELLS_FOR_A_NUMBER
from turboroom.traces.database import Database
from turboroom.traces.inference import names
from turboroom.traces.inference.numbers import matches
from turboroom.traces.inference.reading_plan import ReadingPlan
from turboroom.traces.table import Sample, TableLimits
from turboroom.traffic.kinds import MAX_RESOURCES
from turboroom.traffic.sizes import is_amount, is_resource

_MOST_CPUS = 512  # A bare number above it counts millicores, or hundredths.
_ALIKE_RATIO = 1.3
_NAME = re.compile(
    r"(?:(?:request(?:ed|s)?|req|(?P<planned>plan)) )?(?:num |n )?"
    r"(?:(?P<cpu>v?cpu)|(?P<memory>memory|mem)|(?P<gpu>gpu))s?"
    r"(?: requests?| requested)?"
    r"(?: (?P<unit>m|milli|millicores|cores|count|bytes|[kmg](?:i|ib|b)))?"
)
_SUFFIXES = ("m", "Mi", "Gi", "Ki", "Ti", "k", "M", "G", "T")
_DEVICE = re.compile(r"[a-z0-9.-]{1,60}\.[a-z]{2,9}/gpu")
_UNITS: dict[str, dict[str, float]] = {
    "cpu": {"m": 1e-3, "milli": 1e-3, "millicores": 1e-3, "cores": 1, "count": 1},
    "memory": {"bytes": 1}
    | {unit.lower() + b: FACTORS[unit] for unit in ("Ki", "Mi", "Gi") for b in ("", "b")}
    | {f"{unit.lower()}b": FACTORS[unit] for unit in ("k", "M", "G")},
    GPU: {"count": 1},
}

Amounts = NDArray[np.float64]


class RowSizes(NamedTuple):
    # By resource. 0: the pod asks for none. NaN: its cell is unreadable.
    amounts: dict[str, Amounts]
    columns: Sequence[ColumnUse] = ()
    notices: Sequence[Notice] = ()


class _Column(NamedTuple):
    name: str
    resource: str
    factor: float | None  # None: its unit is not known.


def sizes_of_rows(
    db: Database, limits: TableLimits, plan: ReadingPlan, sample: Sample
) -> RowSizes | None:
    table = limits.table
    named = [column for name in sample if (column := _column(name, sample[name]))]
    if (
        table.census
        or plan.layout.kind != ROW_KIND_ARRIVALS
        or not (columns := named[:MAX_RESOURCES])
    ):
        return None
    wanted = [each.name for each in columns]
    limits.check_reading(wanted, CELLS_FOR_A_NUMBER * len(wanted))
    cells = ", ".join(_amount(f"trim(c{number})", plan) for number in range(len(wanted)))
    found = db.execute(f"SELECT {cells} FROM ({table.query(wanted)})").fetchnumpy()
    numbers = (np.where((its >= 0) & (its <= 1e30), its, np.nan) for its in found.values())
    read = zip(columns, numbers, strict=True)
    amounts, uses, unsure = {}, [], []
    for column, its in (pair for pair in read if pair[1].any()):
        if np.isnan(its[its != 0]).all():
            unsure.append(column)
        elif column.factor and _is_likely(column.resource, its * column.factor):
            if column.resource not in amounts:
                amounts[column.resource] = its * column.factor
                uses.append(ColumnUse(name=column.name, role="size", read_as=column.resource))
        elif np.nanmax(its) >= _ALIKE_RATIO * np.nanmin(its):
            unsure.append(column)
    notices = [
        catalogue.SIZE_UNIT_UNKNOWN(column=show(each.name), examples="cpu_milli or memory_gi")
        for each in unsure
        if each.resource not in amounts
    ]
    return RowSizes(amounts, uses, notices[:1])


def _column(name: str, cells: list[str]) -> _Column | None:
    if _DEVICE.fullmatch(name) and is_resource(name):
        return _Column(name, name, 1)
    if not (parts := _NAME.fullmatch(names.words(name))):
        return None
    resource = "cpu" if parts["cpu"] else "memory" if parts["memory"] else GPU
    if not parts["unit"]:  # Alibaba's `plan_cpu` counts hundredths.
        return _Column(name, resource, None if parts["planned"] else 1)
    has_suffix = any(cell[-1].isalpha() for cell in cells)
    return _Column(name, resource, None if has_suffix else _UNITS[resource].get(parts["unit"]))


def _is_likely(resource: str, amounts: Amounts) -> bool:
    """Rather than in another unit."""
    usual = float(np.median(amounts[amounts > 0]))
    return is_amount(resource, usual) and (resource == "memory" or usual <= _MOST_CPUS)


def _amount(cell: str, plan: ReadingPlan) -> str:
    """A number, a Kubernetes quantity, or one as people write it, such as 8 GiB."""
    factors = " ".join(
        f"WHEN ends_with(rtrim({cell}, 'B'), '{unit}') THEN {FACTORS[unit]}::DOUBLE"
        for unit in _SUFFIXES
    )
    number = plan.numbers.amount(f"rtrim({cell}, '{''.join(_SUFFIXES)}B ')")
    amount = f"coalesce(({number}) * CASE {factors} END, {plan.numbers.amount(cell)})"
    # The first case only saves time.
    return f"""CASE WHEN {matches(cell, plan.numbers.plain_pattern)} THEN {cell}::DOUBLE
        WHEN coalesce({cell}, '') IN ('', '<none>') THEN 0
        ELSE coalesce({amount}, 'NaN'::DOUBLE) END"""
