"""Several downloads of one logger to one log."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read.cells import as_text
from rootzone.read.log import Log
from rootzone.read.ordering import in_time_order


def merge(logs: Sequence[Log]) -> Log:
    """The logs in time order. Rows that several have are kept once, and rows that contradict each other all stay."""
    first, *others = logs
    if not others:
        return first
    logs = _spelled_alike(logs)
    _check_alike(logs)
    names = list(dict.fromkeys(name for log in logs for name in log.values.columns))
    # Channels go by number here, so that their names cannot clash with those of the keys.
    cells = [str(number) for number in range(len(names))]
    texts = {name for log in logs for name, kind in log.values.schema.items() if kind == pl.String}
    frames = [
        pl.DataFrame(
            {"time": log.time, "site": log.site, "offset": log.offset}
            | {str(names.index(own.name)): as_text(own) if own.name in texts else own for own in log.values}
        ).with_columns(origin=origin)
        for origin, log in enumerate(logs)
    ]
    rows = in_time_order(pl.concat(frames, how="diagonal_relaxed")).with_row_index("row")
    shared = pl.col("origin").n_unique().over("time", "site") > 1
    overlap, clashing = _once(rows.filter(shared), cells)
    stations = sorted({log.station for log in logs if log.station})
    if clashing and len(stations) > 1:
        raise RootzoneError(
            f"These files are from different loggers ({', '.join(stations)}) and have different readings for the "
            "same times. Read each logger's files on their own."
        )
    merged = pl.concat([rows.filter(~shared), overlap.select(rows.columns)]).sort("row")
    counts = sum((Counter(log.counts) for log in logs), Counter[str]())
    counts["rows merged with another file's"] = rows.height - merged.height
    counts["rows kept though another file differs at their time"] = clashing
    return replace(
        first,
        name=f"{len(logs)} files",
        time=merged["time"],
        site=None if first.site is None else merged["site"],
        offset=None if first.offset is None else merged["offset"],
        values=pl.DataFrame({name: merged[cell] for name, cell in zip(names, cells, strict=True)}),
        units={name: unit for log in logs for name, unit in log.units.items()},
        depths={name: depth for log in logs for name, depth in log.depths.items()},
        quantities={name: quantity for log in logs for name, quantity in log.quantities.items()},
        counts=dict(+counts),
        available=tuple(dict.fromkeys(name for log in logs for name in log.available)),
        station=stations[0] if len(stations) == 1 else None,
    )


def _spelled_alike(logs: Sequence[Log]) -> list[Log]:
    """Each channel in the letter case of the first log that has it, unless a log has two that differ only in case."""
    taken = [Counter(name.casefold() for name in {*log.available, *log.values.columns}) for log in logs]
    twins = {key for own in taken for key, count in own.items() if count > 1}
    first: dict[str, str] = {}

    def spell(name: str) -> str:
        return name if name.casefold() in twins else first.setdefault(name.casefold(), name)

    return [
        replace(
            log,
            values=log.values.rename({name: spell(name) for name in log.values.columns}),
            units={spell(name): unit for name, unit in log.units.items()},
            depths={spell(name): depth for name, depth in log.depths.items()},
            quantities={spell(name): quantity for name, quantity in log.quantities.items()},
            available=tuple(map(spell, log.available)),
        )
        for log in logs
    ]


def _once(rows: pl.DataFrame, cells: list[str]) -> tuple[pl.DataFrame, int]:
    """Rows at times that several files have, without their copies, and how many of them contradict another."""
    same = ["time", "site", *cells]
    # What one file repeats itself is not an overlap.
    rows = rows.with_columns(copy=pl.int_range(pl.len()).over("origin", *same))
    rows = rows.unique([*same, "copy"], keep="first", maintain_order=True).drop("copy")
    stamp = ["time", "site", "nth"]
    differs = pl.any_horizontal(False, *(pl.col(cell).drop_nulls().n_unique().over(stamp) > 1 for cell in cells))
    clashing = rows.filter(differs)
    # A download with a probe more, or a file per depth, fills in the same row.
    joined = rows.filter(~differs).group_by(stamp).agg(pl.all().drop_nulls().first())
    return pl.concat([clashing, joined.select(rows.columns)]), clashing.height


def _check_alike(logs: Sequence[Log]) -> None:
    first = logs[0]
    stated: dict[str, Log] = {}
    for log in logs:
        if log.time.dtype != first.time.dtype:
            zoned, naive = (first, log) if log.time.dtype == pl.Datetime("us") else (log, first)
            raise RootzoneError(
                f"{zoned.name} states its UTC offset and {naive.name} does not. Set `timezone` for the latter."
            )
        if log.holds != first.holds:
            raise RootzoneError(
                f"Of {first.name} and {log.name}, one has changes of state and the other readings. Read them apart."
            )
        for name, unit in log.units.items():
            if (other := stated.setdefault(name, log)).units[name] != unit:
                raise RootzoneError(
                    f"'{name}' is in {other.units[name]} in {other.name} and in {unit} in {log.name}. "
                    "Export them in one unit, or list both in a study, which converts units."
                )
