"""A table with a time column to a log: stamps, sites and numeric channels."""

from collections import Counter
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field

import polars as pl

from rootzone.read import channels
from rootzone.read.cells import Hint
from rootzone.read.columns import Directory
from rootzone.read.long import load_variables, long_columns
from rootzone.read.reading import Reading
from rootzone.read.rows import timed_rows
from rootzone.read.stamps import iso_pattern
from rootzone.read.table import Layout, Source, open_table
from rootzone.read.timecolumn import time_columns


@dataclass(frozen=True)
class Log:
    """The rows of one file or frame that have a time, in the order they were written, or of time if it was long."""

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
    offset: pl.Series | None = None
    """Each row's UTC offset as a Duration, where `time` has a zone and `read_log` was asked for offsets."""


Wanted = Collection[str] | Callable[[tuple[str, ...]], Collection[str]] | None
"""Names of channels, or a function that chooses them from those available."""


def read_log(
    source: Source,
    reading: Reading = Reading(),  # noqa: B008
    columns: Wanted = None,
    *,
    offsets: bool = False,
) -> Log:
    """Read a log.

    Of `columns`, those that the source has come back as numbers under the requested spelling, and the rest of the
    source is not parsed. Without `columns` every channel comes back, those that are mostly words as text.
    """
    layout = open_table(source, reading)
    times = time_columns(layout)
    site = None if reading.site is None else layout.require(reading.site, "site")
    available = tuple(name for name in layout.columns if name not in (*times, site) and layout.is_channel(name))
    hints, counts, may_be_text = _hints(layout, times, site, offsets), Counter[str](), columns is None

    if long := long_columns(layout, available, () if columns is None or callable(columns) else columns):
        variables = load_variables(layout, long, times, site, hints, counts)
        available = tuple(variables.directory.positions)
        wanted = _wanted(variables.directory, available, columns)
        timed, found = variables.pivot(wanted, counts, may_be_text=may_be_text)
    else:
        known = layout.directory
        wanted = _wanted(known, available, columns)
        hints |= {name: channels.hint(layout, name, may_be_text=may_be_text) for name in wanted.values()}
        hints |= {flag[0]: Hint() for name in wanted.values() if (flag := known[name].flag)}
        timed = timed_rows(layout.load(hints), times, site, counts)
        found = {
            key: channels.read_channel(timed.table, name, known[name], counts, may_be_text=may_be_text)
            for key, name in wanted.items()
        }
    return Log(
        name=layout.name,
        time=timed.time.alias("time"),
        site=timed.site,
        values=pl.DataFrame({key: values for key, (_, values) in found.items()}),
        units={key: column.unit for key, (column, _) in found.items() if column.unit},
        depths={key: column.depth for key, (column, _) in found.items() if column.depth},
        quantities={key: column.quantity for key, (column, _) in found.items() if column.quantity},
        counts=dict(+counts),
        available=available,
        format=layout.format,
        time_columns=tuple(times),
        station=layout.header.station,
        holds=layout.header.holds and long is not None,
        offset=timed.offset().alias("offset") if offsets and timed.offset else None,
    )


def _wanted(directory: Directory, available: tuple[str, ...], columns: Wanted) -> dict[str, str]:
    """The source's name for each wanted channel that it has."""
    if columns is None:
        return {name: name for name in available}
    there = set(available)
    asked = columns(available) if callable(columns) else columns
    return {wanted: name for wanted in asked if (name := directory.find(wanted)) and name in there}


def _hints(layout: Layout, times: list[str], site: str | None, offsets: bool) -> dict[str, Hint]:
    hints = dict.fromkeys(times, Hint())
    pattern = iso_pattern(next(iter(layout.sample(times[0])), "")) if len(times) == 1 else None
    # Parsed as they are loaded, stamps are in UTC and have lost their offsets.
    if pattern and not (offsets and pattern.endswith("z")):
        hints[times[0]] = Hint("stamp", pattern)
    if site is not None:
        hints.setdefault(site, Hint("label"))
    return hints
