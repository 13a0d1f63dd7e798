"""Text files: CSV, TSV and columns lined up with spaces."""

import codecs
import csv
import io
import re
import tempfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read.cells import HEAD_ROWS, Hint, Rows, first_line, limit_bytes

MAX_BYTES = 4_000_000_000
MAX_RECODED_BYTES = 500_000_000
_BLOCK = 1 << 20
# What loggers and spreadsheets save in, the likeliest first.
_ENCODINGS = ["utf_8", "cp1252", "cp1250", "cp1251", "gb18030", "cp932", "cp949", "big5", "cp1253"]
_WIDE_ENCODINGS = ["utf_16", "utf_32", "utf_16_le", "utf_16_be"]
_HANDICAP = 0.01
_LINE = r"\S(?:.*\S)?"
_WORD = r'"[^"]*"|\S+'
_STAMP_OR_WORD = r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4} +\d{1,2}:\S+(?: [AP]M\b)?|" + _WORD


@dataclass(frozen=True)
class _Text:
    name: str
    content: Path | bytes
    """UTF-8 with LF or CRLF line ends: the file itself where it is that already."""
    head: Rows
    names = None


@dataclass(frozen=True)
class Delimited(_Text):
    """Cells between separators."""

    separator: str
    quote: str | None
    lines_before: list[int]
    """For each row of `head`, and one more. A quoted cell can span lines."""

    @property
    def point_is_usual(self) -> bool:
        return self.separator == ","

    def fetch(self, start: int, width: int, wanted: Mapping[int, Hint]) -> list[pl.Series]:
        try:
            frame = None
            if any(hint.kind in ("number", "stamp") for hint in wanted.values()):
                # One odd cell fails the typed read; the text read then lets the parsers name it.
                with suppress(pl.exceptions.ComputeError, pl.exceptions.InvalidOperationError):
                    frame = self._collect(start, width, wanted)
            if frame is None:
                frame = self._collect(start, width, dict.fromkeys(wanted, Hint()))
        except pl.exceptions.PolarsError as error:
            raise RootzoneError(
                f"{self.name} is not a well-formed table ({first_line(error)}). "
                "Look for a quotation mark that is never closed, or set `encoding`."
            ) from error
        if (spilled := frame["spilled"].arg_true()).len():
            raise RootzoneError(
                f"{self.name}, row {start + spilled[0] + 1}: there are more cells than the {width} columns of the "
                f"header. A value that holds {self.separator!r} needs quotation marks; if the header was mistaken, "
                "set `header_row`."
            )
        return [frame[str(index)] for index in wanted]

    def _collect(self, start: int, width: int, wanted: Mapping[int, Hint]) -> pl.DataFrame:
        # One column more than the header has, to notice rows whose cells have shifted.
        schema: dict[str, pl.DataType] = {str(index): pl.String() for index in range(width + 1)}
        columns, missing = [], {}
        for index, hint in wanted.items():
            column = pl.col(str(index))
            if hint.kind == "number":
                schema[str(index)] = pl.Float64()
                if hint.spelling:
                    missing[str(index)] = hint.spelling
            elif hint.kind == "stamp":
                column = column.str.to_datetime(hint.spelling, time_unit="us", cache=False)
            elif hint.kind == "label":
                column = column.cast(pl.Categorical)
            columns.append(column)
        scan = pl.scan_csv(
            self.content,
            glob=False,
            has_header=False,
            separator=self.separator,
            quote_char=self.quote,
            skip_lines=self.lines_before[start],
            schema=schema,
            null_values=missing or None,
            truncate_ragged_lines=True,
            missing_columns="insert",
            extra_columns="ignore",
        )
        spilled = pl.col(str(width)).str.strip_chars() != ""
        if schema["0"] == pl.String:
            spilled &= ~pl.col("0").str.starts_with("#").fill_null(False)
        return scan.select(*columns, spilled=spilled).collect(engine="streaming")


@dataclass(frozen=True)
class Aligned(_Text):
    """Cells between runs of spaces."""

    word: str
    point_is_usual = True

    def fetch(self, start: int, width: int, wanted: Mapping[int, Hint]) -> list[pl.Series]:
        lines = pl.scan_csv(
            self.content,
            glob=False,
            has_header=False,
            separator="\x1f",
            quote_char=None,
            skip_lines=start,
            schema={"line": pl.String},
            truncate_ragged_lines=True,
            encoding="utf8-lossy",
        )
        words, line = pl.col("words"), pl.col("line").str.strip_chars()
        even = words.list.len() == width
        # Of a note only the first word is kept, so that none of it can pass for a reading.
        cells = [pl.when(even | (n == 0)).then(words.list.get(n, null_on_oob=True)).alias(str(n)) for n in wanted]
        frame = (
            lines.with_columns(words=line.str.extract_all(self.word))
            .select(*cells, even=even, cells=words.list.len(), initial=line.str.strip_prefix('"').str.head(1))
            .collect(engine="streaming")
        )
        in_footer = ~pl.col("even").fill_null(False).cum_max(reverse=True) & ~pl.col("initial").str.contains(r"\d")
        note = pl.col("initial").is_in(["", "#"]) | in_footer
        if (uneven := frame.select(~pl.col("even") & ~note).to_series().arg_true()).len():
            raise RootzoneError(
                f"{self.name}, row {start + uneven[0] + 1}: there are {frame['cells'][uneven[0]]} cells for {width} "
                "columns, and spaces do not show which belongs where. Write NA in empty cells, or save the file as CSV."
            )
        return [frame[str(index)] for index in wanted]


def open_text(path: Path, encoding: str | None) -> Delimited | Aligned:
    """The cells of a text file."""
    limit_bytes(path, MAX_BYTES, "a text file", "Split it by site or by year.")
    content = _as_utf8(path, encoding or _encoding(path))
    with content.open("rb") if isinstance(content, Path) else io.BytesIO(content) as stream:
        start = stream.read(_BLOCK) + stream.readline(_BLOCK)
    lines = start.decode("utf-8-sig", "replace").split("\n", 2 * HEAD_ROWS)[: 2 * HEAD_ROWS]
    separator, quote = _dialect(lines[:HEAD_ROWS])
    if separator is None:
        return _aligned(str(path), content, lines[:HEAD_ROWS])
    reader = csv.reader(
        (line + "\n" for line in lines), delimiter=separator, quoting=csv.QUOTE_MINIMAL if quote else csv.QUOTE_NONE
    )
    head, lines_before = [], [0]
    try:
        for row in islice(reader, HEAD_ROWS):
            head.append([_bare(cell) for cell in row])
            lines_before.append(reader.line_num)
    except csv.Error as error:
        raise RootzoneError(
            f"{path}, row {len(head) + 1}: this is not a row of a table ({error}). Save the file as CSV or xlsx."
        ) from error
    return Delimited(str(path), content, head, separator, quote, lines_before)


def _aligned(name: str, content: Path | bytes, lines: list[str]) -> Aligned:
    def split(word: str) -> Rows:
        return [[_bare(cell) for cell in re.findall(word, line)] for line in lines]

    def has_header(rows: Rows) -> bool:
        widths = [len(row) for row in rows if row and any(cell[:1].isdigit() for cell in row)]
        usual = max(set(widths), key=widths.count, default=0)
        return any(len(row) == usual and not any(cell[:1].isdigit() for cell in row) for row in rows)

    # "2025-03-01 12:00" is one cell under the heading "time", and two under "date time".
    words = split(_WORD)
    word = _WORD if has_header(words) else _STAMP_OR_WORD
    if len(next(filter(None, words), [])) == 1 and all(sum(cell[:1].isdigit() for cell in row) < 2 for row in words):
        word = _LINE  # one column of names, such as "North bay"
    return Aligned(name, content, split(word), word)


def _bare(cell: str) -> str:
    cell = cell.strip()
    return cell[1:-1].strip() if len(cell) > 1 and cell[0] == cell[-1] == '"' else cell


def _encoding(path: Path) -> str:
    from charset_normalizer import from_bytes

    sample, candidates = _evidence(path)
    matches = from_bytes(sample, cp_isolation=candidates, preemptive_behaviour=False, threshold=1.0)
    # A table has too few letters to rank encodings finely (a lone degree sign fits nearly all), so likelier ones lead.
    ranked = [
        (name != "utf_8", match.chaos + _HANDICAP * candidates.index(name), name)
        for match in matches
        for name in match.could_be_from_charset
    ]
    if not ranked:
        raise RootzoneError(
            f"{path} is not text in a known encoding, a workbook or a Parquet file. "
            'Unpack it or export it as CSV, or set `encoding`, such as encoding = "cp1252".'
        )
    return min(ranked)[-1]


def _evidence(path: Path) -> tuple[bytes, list[str]]:
    """The first lines that are not plain ASCII, which fits every encoding, and the encodings to weigh for them."""
    with path.open("rb") as stream:
        while block := stream.read(_BLOCK) + stream.readline(_BLOCK):
            if b"\0\n\0" in block[:65_536] or block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                return block[: min(65_536, len(block) // 2 * 2)], _WIDE_ENCODINGS
            if not block.isascii():
                return b"\n".join(line for line in block.splitlines() if not line.isascii()), _ENCODINGS
    return b"", _ENCODINGS


def _as_utf8(path: Path, encoding: str) -> Path | bytes:
    try:
        if codecs.lookup(encoding).name in ("utf-8", "utf-8-sig", "ascii"):
            with path.open("rb") as stream:
                if not re.search(rb"\r[^\n]", stream.read(_BLOCK)):
                    return path
        limit_bytes(path, MAX_RECODED_BYTES, "text that is not UTF-8 with LF or CRLF line ends", "Save it as UTF-8.")
        with path.open(encoding=encoding, newline=None) as text:
            return b"".join(block.encode() for block in iter(lambda: text.read(_BLOCK), ""))
    except (LookupError, UnicodeError) as error:
        raise RootzoneError(
            f"{path} cannot be read as {encoding} ({error}). Save it as UTF-8, or set `encoding` to what it is in."
        ) from error


def _dialect(lines: list[str]) -> tuple[str | None, str | None]:
    """The separator (None where there is none) and the quotation mark."""
    import duckdb

    rows = [line.rstrip("\r") for line in lines if line.strip()]
    sample = "\n".join([row for row in rows if not row.startswith("#")] or rows)[: _BLOCK // 4] + "\n"
    # Decimal commas can be as regular as the separators between them.
    sample = re.sub(r"(?<=[;\t])( *-?[\d.]+),(?=\d+[;\t\n])", r"\1.", sample)
    # A copy, because DuckDB takes every path for a glob pattern.
    with tempfile.TemporaryDirectory() as folder, duckdb.connect(config={"threads": 1}) as database:
        copy = Path(folder, "sample.csv")
        copy.write_text(sample, encoding="utf-8", newline="")
        try:
            [(separator, quote, width)] = database.execute(
                "SELECT Delimiter, Quote, len(Columns) FROM sniff_csv(?, all_varchar = true, header = false,"
                " null_padding = true, strict_mode = false, ignore_errors = true, comment = '')",
                [str(copy)],
            ).fetchall()
        except duckdb.Error:
            return None, None
    only_in_a_title = len(rows) > 2 and sum(separator in row for row in rows) < 2
    return None if width < 2 or only_in_a_title else separator, '"' if quote == '"' or '"' not in sample else None
