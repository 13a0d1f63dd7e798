"""The one table reader: any source to named columns of text or numbers."""

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Protocol

import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.read.cells import HEAD_ROWS, MAX_COLUMNS, Cells, Hint
from rootzone.read.delimited import open_text
from rootzone.read.formats import Format, choose_format
from rootzone.read.frames import open_frame, open_parquet
from rootzone.read.header import Header, tidy
from rootzone.read.numbers import parse_numbers, shown_mark
from rootzone.read.reading import DecimalMark, Reading
from rootzone.read.workbooks import open_workbook

_SUMMARY = r"(?i)^(?:(?:grand )?totals?|sum|mean|average|totaal|summe|gesamt)\s*:?$"


class PandasFrame(Protocol):
    """A pandas DataFrame, described so that pandas need not be installed."""

    @property
    def iloc(self) -> Any: ...


Source = Path | str | pl.DataFrame | pl.LazyFrame | PandasFrame


@dataclass(frozen=True)
class Layout:
    """A source whose header has been found, and whose columns are not yet loaded."""

    cells: Cells
    format: Format
    header: Header
    reading: Reading

    @property
    def name(self) -> str:
        return self.cells.name

    @cached_property
    def columns(self) -> dict[str, int]:
        """Each column's position. One with values but no name is "column 3"; a name's repeat is "name (2)"."""
        columns: dict[str, int] = {}
        for index, written in enumerate(self.header.names):
            if not written and not self._sample(index):
                continue
            name, repeat = written or f"column {index + 1}", 1
            while name in columns:
                name = f"{written} ({(repeat := repeat + 1)})"
            columns[name] = index
        return columns

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        names: dict[str, list[str]] = {}
        for name in self.columns:
            names.setdefault(name.casefold(), []).append(name)
        return names

    @cached_property
    def _repeated(self) -> set[str]:
        return {name for name, count in Counter(self.header.names).items() if count > 1}

    @cached_property
    def shown_decimal(self) -> DecimalMark | None:
        """The decimal mark that the first rows show."""
        rows = self.cells.head[self.header.start :]
        site = self.reading.site and self.columns.get(self.find(self.reading.site) or "")
        cells = {cell for row in rows for index, cell in enumerate(row[:100]) if index != site}
        return shown_mark(pl.Series(list(cells), dtype=pl.String))

    @property
    def stated_decimal(self) -> DecimalMark | None:
        return self.reading.decimal or self.format.decimal

    def find(self, wanted: str) -> str | None:
        """The column that `wanted` means, ignoring case and stray spaces unless that leaves a choice."""
        name = tidy(wanted)
        key = name.casefold()
        # MATLAB and NumPy start the header with a comment sign: "%Time".
        matches = self._by_key.get(key) or self._by_key.get(f"%{key}") or self._by_key.get(f"#{key}") or []
        matches = [name] if name in matches else matches
        if len(matches) > 1 or (matches and matches[0] in self._repeated):
            numbers = [str(n) for n, other in enumerate(self.header.names, 1) if other.casefold().lstrip("%#") == key]
            raise RootzoneError(
                f"{self.name} has several columns named '{wanted}' (columns {', '.join(numbers)}). "
                "Give each its own name."
            )
        return matches[0] if matches else None

    def require(self, wanted: str, setting: str | None = None) -> str:
        """The column that `wanted` means, which must be there."""
        if (name := self.find(wanted)) is None:
            purpose = f", which `{setting}` names" if setting else ""
            raise RootzoneError(f"{self.name} has no column '{wanted}'{purpose}. {suggest(wanted, self.columns)}")
        return name

    def sample(self, column: str) -> list[str]:
        """The column's first cells that are not blank."""
        return self._sample(self.columns[column])

    def _sample(self, index: int) -> list[str]:
        return [row[index] for row in self.cells.head[self.header.start :] if index < len(row) and row[index]]

    def load(self, hints: Mapping[str, Hint]) -> "Table":
        """These columns, with every row below the header."""
        head = self.cells.head
        if self.cells.names is None and len(head) < HEAD_ROWS and not any(map(any, head[self.header.start :])):
            loaded = [pl.Series(dtype=pl.String) for _ in hints]
        else:
            wanted = {self.columns[name]: hint for name, hint in hints.items()}
            loaded = self.cells.fetch(self.header.start, len(self.header.names), wanted)
        return Table(self, pl.DataFrame(dict(zip(hints, loaded, strict=True))))


@dataclass(frozen=True)
class Table:
    """Named columns, read as text or as numbers on request."""

    layout: Layout
    cells: pl.DataFrame
    kept: pl.Series | None = None
    """Where rows were left out: each remaining row's position among all those below the header."""

    @property
    def name(self) -> str:
        return self.layout.name

    @property
    def columns(self) -> tuple[str, ...]:
        return tuple(self.cells.columns)

    def __len__(self) -> int:
        return self.cells.height

    def text(self, column: str) -> pl.Series:
        """The column as written, without surrounding spaces; null only where blank."""
        return as_text(self.cells[self.layout.require(column)]).alias(column)

    def numbers(self, column: str) -> pl.Series:
        """The column as Float64, null where missing. Other text is refused."""
        return self.numbers_of(self.layout.require(column)).alias(column)

    def numbers_of(self, name: str) -> pl.Series:
        """`numbers` for a column given exactly as in `columns`."""
        layout = self.layout
        return parse_numbers(
            self.cells[name],
            lambda row: f"{self.place([row])}, column '{name}'",
            layout.stated_decimal,
            layout.shown_decimal,
            layout.cells.point_is_usual,
        )

    def place(self, rows: list[int]) -> str:
        """Where some rows are, as a spreadsheet numbers them: "log.csv, rows 5 to 9"."""
        first, last = (
            self.layout.header.start + 1 + (row if self.kept is None else self.kept[row]) for row in (rows[0], rows[-1])
        )
        if len(rows) == 1:
            return f"{self.name}, row {first}"
        if last - first + 1 == len(rows):
            return f"{self.name}, rows {first} to {last}"
        return f"{self.name}, {len(rows):,} rows from row {first} to row {last}"

    def filter(self, keep: pl.Series) -> "Table":
        """Only these rows. Messages still give their numbers in the file."""
        if keep.all():
            return self
        kept = keep.arg_true() if self.kept is None else self.kept.filter(keep)
        return replace(self, cells=self.cells.filter(keep), kept=kept)


def read_table(source: Source, reading: Reading = Reading()) -> Table:  # noqa: B008
    """A table with no time, such as a list of sites, without its empty rows, comments and footer."""
    layout = open_table(source, reading)
    table = layout.load(dict.fromkeys(layout.columns, Hint()))
    texts = pl.DataFrame([as_text(column) for column in table.cells])
    filled = texts.select(pl.sum_horizontal(pl.all().is_not_null())).to_series()
    if layout.cells.names is not None:
        return table.filter(filled > 0)
    first = texts.select(pl.coalesce(pl.all())).to_series().fill_null("")
    lone = (filled == 1) & (texts.width > 1)
    remark = (filled == 0) | first.str.contains(r"^(?:# |```)")
    # A footer is a run of totals and notes. A note reads as a sentence, or as a phrase below an empty row.
    set_off = (filled == 0).shift(1, fill_value=False) & first.str.contains(" ", literal=True)
    note = lone & (set_off | first.str.contains(r":\s|(?:\s\S+){3}"))
    footer = (remark | note | first.str.contains(_SUMMARY)).cum_min(reverse=True)
    header = texts.select(pl.all_horizontal(pl.nth(n).eq_missing(name) for n, name in enumerate(texts.columns)))
    return table.filter(~(remark | footer | header.to_series()))


def open_table(source: Source, reading: Reading) -> Layout:
    """Find the format and the header of a source."""
    cells = _open_file(Path(source), reading) if isinstance(source, str | os.PathLike) else open_frame(source)
    if not (cells.names or any(map(any, cells.head))):
        raise RootzoneError(f"{cells.name} is empty. Export it again.")
    known = choose_format(cells, reading.format)
    header = known.header(cells, reading)
    if len(header.names) > MAX_COLUMNS:
        raise RootzoneError(
            f"{cells.name} has {len(header.names):,} columns, and at most {MAX_COLUMNS:,} are read. "
            "Give each reading or sample a row of its own."
        )
    return Layout(cells, known, header, reading)


def as_text(cells: pl.Series) -> pl.Series:
    """Cells as clean text, null where blank."""
    if cells.dtype.is_float():
        # A spreadsheet stores the id 7 as 7.0.
        return cells.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    if cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Duration, pl.Binary):
        return pl.Series(cells.name, [None if cell is None else str(cell) for cell in cells.to_list()], pl.String)
    text = cells.cast(pl.String).str.strip_chars(" \t\r\n\0\u00a0\u3000").str.replace(r'^"(.*)"$', "${1}")
    return text.str.normalize("NFC").replace("", None)


def _open_file(path: Path, reading: Reading) -> Cells:
    try:
        if not path.is_file():
            raise RootzoneError(_absent(path))
        with path.open("rb") as stream:
            signature = stream.read(4)
        if signature == b"PAR1":
            return open_parquet(path)
        if signature in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            return open_workbook(path, reading.sheet)
        return open_text(path, reading)
    except OSError as error:
        raise RootzoneError(f"{path} cannot be read: {error.strerror or error}.") from error


def _absent(path: Path) -> str:
    if path.exists():
        return f"{path} is not a file. Give the path of a CSV, workbook or Parquet file."
    beside = sorted(other.name for other in path.parent.iterdir()) if path.parent.is_dir() else []
    return f"{path} does not exist. {suggest(path.name, beside, most=10) if beside else 'Correct the path.'}"
