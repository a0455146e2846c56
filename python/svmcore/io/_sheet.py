"""A table as columns of cells, before any has a role; and frames and Parquet files as such."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from .._base import _checks, _frames
from .._base._advice import Advice
from .._base._column import Column, to_mask
from .._base._spelling import Missing, normal_text
from .._base._types import Booleans, DataFrame, Floats, Integers
from ._contents import Account
from ._request import Heading
from ._streams import Origin, Source

_MOST_LINES_LISTED = 100


@dataclass(eq=False)
class Sheet:
    heading: Heading
    columns: dict[int, Column]  # by position; one is dropped once it has been read
    lines: Integers | range  # of each row in its file, from 1
    format: str
    separator: str | None = None
    header_line: int | None = None
    decimal: str | None = None  # if the first rows settled it
    left_out: list[tuple[str, Sequence[int]]] = field(default_factory=list)  # why, and the lines
    roles: dict[int, Account] = field(default_factory=dict)

    @property
    def origin(self) -> Origin:
        return self.heading.origin

    def __len__(self) -> int:
        return len(self.lines)

    def fault(self, at: int, row: int, cause: str) -> ValueError:
        where = f"row {self.lines[row]}, {self.heading.title(at)}"
        return ValueError(f"{self.origin.name}, {where}: {cause}.")

    def advice(self, at: int, message: str) -> Advice:
        return Advice(f"{self.origin.name}, {self.heading.title(at)}: {message}.")

    def warn_of_row(self, row: int, message: str) -> None:
        Advice(f"{self.origin.name}, row {self.lines[row]}: {message}.").warn()

    def leave_out(self, rows: Booleans, why: str) -> None:
        if not rows.any():
            return
        kept, count, lines = to_mask(~rows), int((~rows).sum()), np.asarray(self.lines)
        for at, old in self.columns.items():
            cells = old.cells.filter(kept) if rows[:count].any() else old.cells.slice(0, count)
            self.columns[at] = old.with_cells(cells)
        self.left_out.append((why, lines[rows].tolist()))
        self.lines = lines[~rows]

    def refuse_gaps(self, positions: Sequence[int], table: Floats, remedy: str) -> None:
        if (gaps := np.isnan(table)).any():
            row, count = int(gaps.any(axis=1).argmax()), np.count_nonzero(gaps)
            others = f", as are {count - 1} more" if count > 1 else ""
            cause = f"the value is missing{others}. {remedy}"
            raise self.fault(positions[int(gaps[row].argmax())], row, cause)

    def note(
        self, at: int, role: str, kind: str | None = None, values: Floats | None = None
    ) -> None:
        """Enter a column in the account."""
        gaps = None if values is None else int(np.count_nonzero(np.isnan(values)))
        self.roles[at] = {"role": role, "kind": kind, "missing": gaps}
        if kind == "text" and values is not None and gaps != len(values):
            self.roles[at]["values"] = int(np.nanmax(values)) + 1

    def account(self, decimal: str) -> Account:
        unused = {"role": "not used", "kind": None, "missing": None}
        return {
            "source": self.origin.name,
            "format": self.format,
            "separator": self.separator,
            "decimal": decimal,
            "header_line": self.header_line,
            "rows": len(self),
            "left_out": [
                {"why": why, "count": len(lines), "lines": list(lines[:_MOST_LINES_LISTED])}
                for why, lines in self.left_out
            ],
            "columns": [
                {"name": name} | self.roles.get(at, unused)
                for at, name in enumerate(self.heading.labels)
            ],
        }


def _typed_sheet(
    origin: Origin, names: Sequence[object], columns: list[Column], kind: str
) -> Sheet:
    if not columns or not len(columns[0]):
        raise origin.fault("there are no rows of data")
    heading = Heading(origin, [normal_text(name) for name in names], len(names))
    heading.numbered = {n: at for at, n in enumerate(names) if isinstance(n, int | np.integer)}
    return Sheet(heading, dict(enumerate(columns)), range(1, len(columns[0]) + 1), kind)


def frame_sheet(frame: DataFrame, missing: Missing) -> Sheet:
    if (series := _frames.series_of(frame)) is None:
        rule = "a data frame in memory, of pandas, polars or Arrow"
        raise _checks.refuse("frame", rule, type(frame))
    columns = [Column.of(one, missing) for one in series]
    names = list(_frames.column_names(frame) or ()) if not hasattr(frame, "iloc") else list(frame)
    return _typed_sheet(Origin("the frame"), names, columns, "data")


def parquet_sheet(source: Source, missing: Missing) -> Sheet:
    import pyarrow.parquet as pq

    content = pa.BufferReader(source.stream.read())
    try:
        table = pq.ParquetFile(content).read()
        table.validate(full=True)
    except (pa.ArrowException, OSError) as error:
        raise source.fault(f"the Parquet file is cut short or damaged ({error!s:.200})") from None
    # pandas stores a frame's index under such names. Without a name, a column is no feature.
    kept = [
        at for at, name in enumerate(table.column_names) if not name.startswith("__index_level_")
    ]
    columns = [Column(table.column(at), missing) for at in kept]
    return _typed_sheet(source, [table.field(at).name for at in kept], columns, "Parquet")
