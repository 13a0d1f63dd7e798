"""A table with a time column to a log: stamps, sites and numeric channels."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read.cells import Hint
from rootzone.read.formats import FORMATS
from rootzone.read.numbers import MISSING, is_missing, is_number
from rootzone.read.reading import Reading
from rootzone.read.stamps import Stamps, iso_pattern, parse_stamps
from rootzone.read.table import Layout, Source, Table, as_text, open_table
from rootzone.read.timecolumn import time_columns
from rootzone.read.zones import to_utc, zone


@dataclass(frozen=True)
class Log:
    """The rows of one file or frame that have a time, in the order they were written."""

    name: str
    """What messages call the source."""
    time: pl.Series
    """Datetime("us", "UTC") where the file or `Reading.timezone` gives a zone, otherwise naive. Never null."""
    site: pl.Series | None
    """Categorical, never null."""
    values: pl.DataFrame
    """The channels as Float64, null where missing."""
    units: Mapping[str, str] = field(default_factory=dict)
    """By channel, as the file states them, spelled for Pint."""
    depths: Mapping[str, str] = field(default_factory=dict)
    counts: Mapping[str, int] = field(default_factory=dict)
    """What was set aside, in plain words."""
    available: tuple[str, ...] = ()
    """Every channel in the file, wanted or not."""
    format: str = "table"
    """A key of `FORMATS`."""
    time_columns: tuple[str, ...] = ()
    station: str | None = None
    """The id of the logger or station, where the file states it."""
    quantities: Mapping[str, str] = field(default_factory=dict)
    """By channel, a key of `QUANTITIES`, where the format itself defines what the channel means."""
    holds: bool = False
    """Whether rows are changes of state. Null then means no change, and NaN that the sensor was unavailable."""


Wanted = Collection[str] | Callable[[tuple[str, ...]], Collection[str]] | None
"""Names of channels, or a function that chooses them from those available."""


def read_log(source: Source, reading: Reading = Reading(), columns: Wanted = None) -> Log:  # noqa: B008
    """Read a log.

    Of `columns`, those that the source has come back as numbers under the requested spelling, and the rest of the
    source is not parsed. Without `columns` every channel comes back, those that are mostly words as text.
    """
    layout = open_table(source, reading)
    times = time_columns(layout)
    site = None if reading.site is None else layout.require(reading.site, "site")
    available = tuple(name for name in layout.columns if name not in times and name != site)
    columns = columns(available) if callable(columns) else columns
    if columns is None:
        channels = {name: name for name in available}
    else:
        channels = {wanted: name for wanted in columns if (name := layout.find(wanted)) in available and name}

    counts: Counter[str] = Counter()
    table = layout.load(_hints(layout, times, site, channels.values()))
    table, time, sites = _timed_rows(table, times, site, counts)
    values = [
        as_text(table.cells[name]) if columns is None and _is_text(table.cells[name]) else _channel(table, name, counts)
        for name in channels.values()
    ]
    header = layout.header
    return Log(
        name=layout.name,
        time=time.alias("time"),
        site=sites,
        values=pl.DataFrame(dict(zip(channels, values, strict=True))),
        units={wanted: header.units[name] for wanted, name in channels.items() if name in header.units},
        depths={wanted: header.depths[name] for wanted, name in channels.items() if name in header.depths},
        counts=dict(+counts),
        available=available,
        format=next(key for key, known in FORMATS.items() if known is layout.format),
        time_columns=tuple(times),
    )


def _hints(layout: Layout, times: list[str], site: str | None, channels: Collection[str]) -> dict[str, Hint]:
    hints = dict.fromkeys(times, Hint())
    if len(times) == 1 and (pattern := iso_pattern(next(iter(layout.sample(times[0])), ""))):
        hints[times[0]] = Hint("stamp", pattern)
    if site is not None:
        hints.setdefault(site, Hint("label"))
    decimal = layout.stated_decimal or layout.shown_decimal
    point = decimal == "." or (decimal is None and layout.cells.point_is_usual)
    for name in channels:
        words = {cell for cell in layout.sample(name) if not cell[-1].isdigit() and cell.casefold() != "nan"}
        plain = point and len(words) <= 1 and all(word.casefold() in MISSING for word in words)
        hints[name] = Hint("number", next(iter(words), None)) if plain else Hint()
    return hints | {flag: Hint() for name in channels if (flag := layout.format.flags.get(name))}


def _timed_rows(
    table: Table, times: list[str], site: str | None, counts: Counter[str]
) -> tuple[Table, pl.Series, pl.Series | None]:
    """The rows that have a time and a site, with those."""
    layout = table.layout
    stamps = parse_stamps(
        [table.cells[name] for name in times],
        lambda row: f"{table.place([row])}, column '{times[0]}'",
        layout.reading.date_order or layout.format.date_order,
    )
    keep = stamps.clock.is_not_null()
    if not keep.all() or keep.is_empty():
        _set_aside(table, keep, times, site, counts)
    sites = None if site is None else _sites(table.cells[site])
    time = _in_zone(table, stamps, sites)
    counts["rows in the repeated autumn hour"] += time.null_count() - stamps.clock.null_count()
    keep = time.is_not_null()
    if sites is not None and sites.has_nulls():
        counts["rows without a site"] += int((keep & sites.is_null()).sum())
        if not (keep := keep & sites.is_not_null()).any():
            raise RootzoneError(f"{table.name}: column '{site}' is empty. Fill it in, or correct `site`.")
    if keep.all():
        return table, time, sites
    return table.filter(keep), time.filter(keep), None if sites is None else sites.filter(keep)


def _set_aside(table: Table, timed: pl.Series, times: list[str], site: str | None, counts: Counter[str]) -> None:
    """Count the rows without a stamp, and refuse if one is a reading whose time is there but cannot be read."""
    rest = table.filter(~timed)
    texts = pl.DataFrame([as_text(column) for column in rest.cells])
    written = texts.select(pl.concat_str(times, separator=" ", ignore_nulls=True)).to_series()
    blank = pl.DataFrame([is_missing(texts[name]) for name in times]).max_horizontal()
    numeric = pl.repeat(False, texts.height, eager=True)
    for name in texts.columns:
        if name not in times and name != site:
            numeric |= is_number(texts[name])
    _check_repeated_headers(rest, texts)

    in_footer = (~timed).cum_min(reverse=True).filter(~timed)
    remark = written.str.starts_with("#") | written.is_in([" ".join(times)])
    remark |= in_footer & ~written.str.contains(r"^\W*\d")
    # A cell that starts like a date is a damaged stamp even if its row has no numbers, unless the file ends there.
    damaged = ~blank & ~remark & (numeric | (~in_footer & written.str.contains(r"^\d")))
    if not timed.any():
        damaged = ~blank
    if (rows := damaged.arg_true()).len():
        order = table.layout.reading.date_order
        raise RootzoneError(
            f"{rest.place([rows[0]])}, column '{times[0]}': {written[rows[0]][:60]!r} is not a date and time"
            + (f' in date_order = "{order}"' if order else "")
            + (f" ({rows.len() - 1:,} more like it)" if rows.len() > 1 else "")
            + ". Write it like 2025-03-31 14:30, or correct `time` or `date_order`."
        )
    if not timed.any():
        raise RootzoneError(f"{table.name} has no rows with a time in column '{times[0]}'. Export it again.")
    counts["rows without a time"] += int(texts.select(pl.any_horizontal(pl.all().is_not_null()).sum()).item())


def _check_repeated_headers(rest: Table, texts: pl.DataFrame) -> None:
    """Two downloads pasted together are fine, unless the second has its columns in another order."""
    names = list(rest.layout.columns)
    moved = [pl.nth(n).is_in([other for other in names if other != name]) for n, name in enumerate(texts.columns)]
    named = pl.sum_horizontal(pl.all().is_in(names)) > 1
    if (rows := texts.select(pl.any_horizontal(moved) & named).to_series().arg_true()).len():
        raise RootzoneError(
            f"{rest.place([rows[0]])}: a second header has the columns in another order. "
            "Keep each download in a file of its own."
        )


def _sites(cells: pl.Series) -> pl.Series:
    # Cleaning the few distinct ids is much cheaper than cleaning every row.
    distinct = cells.unique().drop_nulls()
    clean = as_text(distinct)
    if cells.dtype in (pl.String, pl.Categorical) and clean.equals(distinct.cast(pl.String)):
        return cells.cast(pl.Categorical).alias("site")
    return as_text(cells).cast(pl.Categorical).alias("site")


def _in_zone(table: Table, stamps: Stamps, sites: pl.Series | None) -> pl.Series:
    """UTC stamps, or the stamps as written if nothing gives their zone."""
    reading = table.layout.reading
    name = table.layout.header.timezone or reading.timezone
    local = None if name is None else zone(name)
    clock, absolute = stamps.clock, stamps.absolute
    if isinstance(absolute, pl.Series):
        naive = clock.set(absolute, None) if (~absolute & clock.is_not_null()).any() else None
    else:
        naive = None if absolute else clock
    if naive is not None:
        if local is None and absolute is False:
            return clock
        if local is None:
            raise RootzoneError(
                f"{table.place(naive.is_not_null().arg_true().to_list())}: no UTC offset is written, though other "
                "rows have one. Set `timezone` to the zone of these stamps."
            )
        placed = to_utc(naive, local, sites, reading.repeated_hour, table.place)
        clock = clock.zip_with(absolute, placed) if isinstance(absolute, pl.Series) else placed
    return clock.to_physical().cast(pl.Datetime("us", "UTC"))


def _is_text(cells: pl.Series) -> bool:
    """Whether a column is mostly something other than numbers. One stray word does not make it text."""
    if cells.dtype.is_numeric() or cells.dtype in (pl.Boolean, pl.Null):
        return False
    text = as_text(cells)
    text = text.filter(~is_missing(text))
    return 2 * is_number(text).sum() < text.len()


def _channel(table: Table, name: str, counts: Counter[str]) -> pl.Series:
    """A column's numbers, without those that its format marks as missing or wrong."""
    numbers, known = table.numbers_of(name), table.layout.format
    if name in known.missing:
        numbers = numbers.replace(list(known.missing[name]), None)
    if name in known.flags:
        flagged = as_text(table.cells[known.flags[name]]).str.contains(known.bad_flag).fill_null(False)
        counts["readings flagged as wrong"] += int((flagged & numbers.is_not_null()).sum())
        numbers = numbers.set(flagged, None)
    return numbers
