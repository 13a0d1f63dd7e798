"""Logger exports as one tidy table."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any, get_args

import polars as pl

from rootzone.errors import RootzoneError, suggest
from rootzone.read import Log, Reading, Source, merge, read_log, zone
from rootzone.read.reading import DateOrder, DecimalMark, RepeatedHour
from rootzone.runs.writing import is_stream, write_csv

_CHOICES = {"date_order": DateOrder, "decimal": DecimalMark, "repeated_hour": RepeatedHour}


@dataclass(frozen=True)
class Tidied:
    """A tidy table, and what was learned on the way to it."""

    table: pl.DataFrame
    channels: pl.DataFrame
    """A row per channel, with the unit, depth and quantity that its file states."""
    files: list[Log]
    merged: Log


def tidy(
    source_or_sources: Source | Sequence[Source], out: str | os.PathLike[str] | None = None, **settings: Any
) -> pl.DataFrame:
    """Read an export, or several downloads of one logger, as `time`, `site` if one is named, and the channels.

    `settings` are the fields of `rootzone.read.Reading`. The frame's `time` is in UTC, or as written where nothing
    gives its zone; in the file `out` each stamp has its own offset.
    """
    return tidied(source_or_sources, out, **settings).table


def tidied(
    source_or_sources: Source | Sequence[Source], out: str | os.PathLike[str] | None = None, **settings: Any
) -> Tidied:
    """`tidy`, with the logs that it read."""
    many = isinstance(source_or_sources, Sequence) and not isinstance(source_or_sources, str)
    sources: list[Any] = list(source_or_sources) if many else [source_or_sources]  # type: ignore[arg-type]
    if not sources:
        raise RootzoneError("There is nothing to read. Give at least one file.")
    reading = _reading(settings)
    target = None if out is None else Path(out)
    beside = None if target is None else channels_path(target)
    _spare_inputs(sources, [path for path in (target, beside) if path])

    files = [read_log(source, reading, offsets=True) for source in sources]
    log = merge(files)
    keys = {"time": log.time} | ({} if log.site is None else {"site": log.site.cast(pl.String)})
    names = _column_names(log.values.columns, list(keys))
    table = pl.DataFrame(keys | {names[values.name]: values for values in _readings(log)})
    stated = {"unit": log.units, "depth": log.depths, "quantity": log.quantities}
    channels = pl.DataFrame(
        {"channel": list(names.values())} | {key: [own.get(name) for name in names] for key, own in stated.items()},
        schema=dict.fromkeys(["channel", *stated], pl.String),
    )
    if target is not None:
        write_csv(table.with_columns(time=_iso(log)), target)
    # An earlier table's units must not stay beside this one.
    if beside is not None and (any(stated.values()) or beside.is_file()):
        write_csv(channels, beside)
    return Tidied(table, channels, files, log)


def channels_path(out: Path) -> Path | None:
    """Where the units and depths go: beside a regular file, and nowhere for a pipe or a device."""
    return None if is_stream(out) else out.with_name(f"{out.stem}.channels.csv")


def _reading(settings: dict[str, Any]) -> Reading:
    known = [field.name for field in fields(Reading)]
    given: dict[str, Any] = {key: tuple(value) if isinstance(value, list) else value for key, value in settings.items()}
    for key, value in given.items():
        if key not in known:
            raise RootzoneError(f"There is no setting `{key}`. {suggest(key, known)}")
        if value is not None and key in _CHOICES and value not in (choices := get_args(_CHOICES[key])):
            raise RootzoneError(f"`{key}` is {' or '.join(f'{choice!r}' for choice in choices)}, not {value!r}.")
    if given.get("timezone") is not None:
        zone(given["timezone"])
    return Reading(**given)


def _spare_inputs(sources: list[Any], outputs: list[Path]) -> None:
    inputs = [Path(source) for source in sources if isinstance(source, str | os.PathLike)]
    for path in outputs:
        if path.is_file() and any(source.is_file() and source.samefile(path) for source in inputs):
            raise RootzoneError(f"{path} is one of the files to read, and would be overwritten. Choose another `out`.")


def _column_names(channels: list[str], keys: list[str]) -> dict[str, str]:
    """The table's name for each channel. One called `time` or `site` has to make way."""
    names = {name: name for name in channels}
    for name in channels:
        repeat = 1
        while names[name].casefold() in keys or (repeat > 1 and names[name] in channels):
            names[name] = f"{name} ({(repeat := repeat + 1)})"
    return names


def _readings(log: Log) -> pl.DataFrame:
    """The values, null only where missing: a state that has not changed is written out."""
    if not log.holds:
        return log.values
    held = pl.all().forward_fill()
    return log.values.select(held if log.site is None else held.over(pl.lit(log.site))).fill_nan(None)


def _iso(log: Log) -> pl.Series:
    pattern = "%Y-%m-%dT%H:%M:%S%.f"
    if log.offset is None:
        return log.time.dt.to_string(pattern)
    minutes = log.offset.dt.total_minutes()
    offsets = {own: f"{'-' if own < 0 else '+'}{abs(own) // 60:02}:{abs(own) % 60:02}" for own in minutes.unique()}
    clock = log.time.dt.replace_time_zone(None) + (minutes * 60_000_000).cast(pl.Duration("us"))
    return clock.dt.to_string(pattern) + minutes.replace_strict(offsets, return_dtype=pl.String)
