"""Which column, or pair of columns, holds a log's time."""

from collections.abc import Callable

import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.read.header import names_a_time
from rootzone.read.serials import from_numbers
from rootzone.read.stamps import has_clock, looks_like_clock, looks_like_date
from rootzone.read.table import Layout

_SAMPLE = 20


def time_columns(layout: Layout) -> list[str]:
    """The column of stamps, or the date column and the time-of-day column."""
    stated = layout.reading.time or layout.format.time
    names = [stated] if isinstance(stated, str) else list(stated or ())
    if len(names) > 2:
        raise RootzoneError(f"{layout.name}: `time` names one column, or a date column and a time column.")
    chosen = [layout.require(name, "time") for name in names] or [_obvious(layout)]
    if len(chosen) == 2:
        return chosen[::-1] if _mostly(layout, chosen[0], looks_like_clock) else chosen

    # Half of a stamp takes its other half along, or each day's rows would all fall on midnight.
    [column] = chosen
    if _mostly(layout, column, looks_like_clock):
        dates = _date_columns(layout)
        if len(dates) != 1:
            raise RootzoneError(
                f"{layout.name}: column '{column}' holds only times of day. "
                f'Name the date column too, such as time = ["{(dates or ["date"])[0]}", "{column}"].'
            )
        return [dates[0], column]
    clocks = [name for name in layout.columns if name != column and _holds_clocks(layout, name)]
    if not clocks or _has_own_clock(layout, column):
        return chosen
    if len(clocks) > 1 and not names:
        raise RootzoneError(
            f"{layout.name} has several columns with a time of day: {', '.join(clocks)}. "
            f'Choose one, such as time = ["{column}", "{clocks[0]}"].'
        )
    return [column, clocks[0]] if len(clocks) == 1 and (not names or names_a_time(clocks[0])) else chosen


def _obvious(layout: Layout) -> str:
    dates = _date_columns(layout)
    dates = [name for name in dates if _has_own_clock(layout, name)] or dates
    dates = [name for name in dates if names_a_time(name)] or dates
    if len(dates) > 1:
        raise RootzoneError(
            f'{layout.name} has several time columns: {", ".join(dates)}. Choose one, such as time = "{dates[0]}".'
        )
    # Going by the name alone leaves it to the parser to say what is wrong with the cells.
    if named := dates or [name for name in layout.columns if names_a_time(name)]:
        return named[0]
    raise RootzoneError(
        f"{layout.name} has no column of dates and times. Set `time` to its name. {suggest('time', layout.columns)}"
    )


def _mostly(layout: Layout, column: str, test: Callable[[str], bool]) -> bool:
    cells = layout.sample(column)[:_SAMPLE]
    return bool(cells) and 2 * sum(map(test, cells)) >= len(cells)


def _numeric_stamps(layout: Layout, column: str) -> pl.Series:
    cells = pl.Series(layout.sample(column), dtype=pl.String)
    return from_numbers(cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)).drop_nulls()


def _date_columns(layout: Layout) -> list[str]:
    # A number is taken for a time only under a name that says so: 45,000 could as well be lux.
    return [
        name
        for name in layout.columns
        if (_mostly(layout, name, looks_like_date) and not _mostly(layout, name, looks_like_clock))
        or (names_a_time(name) and _numeric_stamps(layout, name).len())
    ]


def _has_own_clock(layout: Layout, column: str) -> bool:
    stamps = _numeric_stamps(layout, column)
    return any(map(has_clock, layout.sample(column))) or bool((stamps != stamps.dt.truncate("1d")).any())


def _holds_clocks(layout: Layout, column: str) -> bool:
    if column.casefold() in ("time", "hour", "hhmm", "tijd", "zeit", "uhrzeit", "hora", "heure"):
        return not _mostly(layout, column, lambda cell: looks_like_date(cell) and not looks_like_clock(cell))
    return _mostly(layout, column, looks_like_clock)
