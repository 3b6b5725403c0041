"""SQL that reads numbers as people write them. A cell that it cannot read becomes NULL."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from turboroom.api.optimizer.v1 import trace_pb2 as pb
from turboroom.traces.database import literal

_GAPS = " \xa0\u202f'\u2019"
_PATTERN = r"[+-]?(?:(?:[1-9][0-9]{0,2}(?:[G][0-9]{3})+|[0-9]+)(?:[M][0-9]*)?|[M][0-9]+)"
_EXPONENT = r"(?:[eE][+-]?[0-9]{1,3})?"
_WITH_POINT = _PATTERN.replace("G", f",{_GAPS}").replace("M", ".") + _EXPONENT
_WITH_COMMA = _PATTERN.replace("G", f".{_GAPS}").replace("M", ",") + _EXPONENT
# As Grafana shortens them.
_MULTIPLES = {"K": 1e3, "k": 1e3, "Mil": 1e6, "Bil": 1e9}
_MULTIPLE = rf" ?({'|'.join(_MULTIPLES)})$"


def is_number(cell: str) -> bool:
    cell = re.sub(_MULTIPLE, "", cell)
    return bool(re.fullmatch(_WITH_POINT, cell) or re.fullmatch(_WITH_COMMA, cell))


def is_shortened(cell: str) -> bool:
    return cell.endswith(tuple(_MULTIPLES)) and is_number(cell)


def matches(cell: str, pattern: str) -> str:
    return f"regexp_full_match({cell}, {literal(pattern)})"


def trimmed(cell: str) -> str:
    return f"trim({cell}, ' \t\xa0\"')"


@dataclass(frozen=True)
class Numbers:
    mark: int  # A DecimalMark. With none, a cell must have only one reading.
    doubtful_marks: str = ""

    @staticmethod
    def of(cells: Iterable[str], stated: int, may_group_by_points: bool) -> "Numbers":
        """The cells of one file share a decimal mark."""
        bare = (re.sub(_MULTIPLE, "", cell) for cell in cells if "." in cell or "," in cell)
        readings = {
            (bool(re.fullmatch(_WITH_POINT, cell)), bool(re.fullmatch(_WITH_COMMA, cell)))
            for cell in bare
        }
        has_point, has_comma = (True, False) in readings, (False, True) in readings
        if stated or has_point != has_comma:
            return Numbers(
                stated or (pb.DECIMAL_MARK_POINT if has_point else pb.DECIMAL_MARK_COMMA)
            )
        return Numbers(pb.DECIMAL_MARK_UNSPECIFIED, ".," if may_group_by_points else ",")

    @property
    def _doubtful(self) -> str:
        return rf"[+-]?[1-9][0-9]{{0,2}}[{self.doubtful_marks}][0-9]{{3}}"

    @property
    def plain_pattern(self) -> str:
        """What a cast reads as it is."""
        has_points = self.mark != pb.DECIMAL_MARK_COMMA and "." not in self.doubtful_marks
        return r"-?[0-9]{1,10}(?:\.[0-9]{1,6})?" if has_points else r"-?[0-9]{1,10}"

    def doubt(self, cell: str) -> str | None:
        """What to say of a cell that is a number, but was not read."""
        if re.fullmatch(_WITH_POINT, cell) or re.fullmatch(_WITH_COMMA, cell):
            other = _WITH_COMMA if self.mark == pb.DECIMAL_MARK_COMMA else _WITH_POINT
            if (
                re.fullmatch(self._doubtful, cell)
                if not self.mark
                else not re.fullmatch(other, cell)
            ):
                return (
                    "a number with a clear decimal mark (pass options.decimal_mark point or comma)"
                )
        return None

    def text(self, cell: str) -> str:
        """The number with a decimal point and nothing between its digits."""
        cell = trimmed(cell)
        point = f"translate({cell}, {literal(f',{_GAPS}')}, '')"
        comma = f"translate({cell}, {literal(f',.{_GAPS}')}, '.')"
        cases = [] if self.mark else [(self._doubtful, "NULL")]
        if self.mark != pb.DECIMAL_MARK_COMMA:
            cases.append((_WITH_POINT, point))
        if self.mark != pb.DECIMAL_MARK_POINT:
            cases.append((_WITH_COMMA, comma))
        return f"CASE {' '.join(f'WHEN {matches(cell, p)} THEN {then}' for p, then in cases)} END"

    def amount(self, cell: str) -> str:
        suffix = f"regexp_extract({trimmed(cell)}, {literal(_MULTIPLE)}, 1)"
        factor = " ".join(f"WHEN '{name}' THEN {each}" for name, each in _MULTIPLES.items())
        bare = f"regexp_replace({trimmed(cell)}, {literal(_MULTIPLE)}, '')"
        return f"""CASE WHEN {matches(cell, self.plain_pattern)} THEN {cell}::DOUBLE
            ELSE try_cast({self.text(bare)} AS DOUBLE) * CASE {suffix} {factor} ELSE 1 END END"""

    def nanoseconds(self, cell: str, unit_ns: int) -> str:
        """Exact, since digits far down can decide the millisecond. The first cases are quicker."""
        if unit_ns > 10**9:  # A third of a day has no exact decimal form.
            milliseconds = f"try_cast({self.text(cell)} AS DOUBLE) * {unit_ns // 10**6}"
            return f"try(({milliseconds})::BIGINT * 1000000)"
        quick = (
            f"WHEN {matches(cell, self.plain_pattern)} THEN ({cell}::DOUBLE * 1e6)::BIGINT * 1000"
        )
        return f"""try(CASE {quick if unit_ns == 10**9 else ""}
            WHEN {matches(cell, "-?[0-9]+")} THEN {cell}::BIGINT * {unit_ns}
            ELSE (({self.text(cell)})::DECIMAL(29, 9) * {unit_ns})::BIGINT END)"""
