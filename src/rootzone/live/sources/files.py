"""One logger export or lab sheet, read with a study's table, in the form that the store takes."""

import re
from collections import Counter
from contextlib import suppress
from pathlib import Path

import polars as pl

from rootzone.errors import RootzoneError
from rootzone.read.records import Records, read_records
from rootzone.samples.logs import read_series
from rootzone.samples.sheets import absolute_paths, headers_of, keys_of
from rootzone.samples.sources import Sources
from rootzone.samples.variables import with_stated
from rootzone.store import SHARED
from rootzone.study import Study
from rootzone.study.data import Variable

Row = tuple[str, int, str, dict[str, str]]
"""Site, time, id and cells."""


def named(study: Study) -> list[str]:
    """The variables that the study declares or uses, and does not compute."""
    task = study.task
    names = study.needed((*study.declared, *task.targets, *task.series, *task.snapshot))
    return [name for name in names if not study.variable(name).parts]


def log_readings(study: Study, table: str, path: Path, site: str | None) -> pl.DataFrame:
    """site, variable, time, value: with stamps as written, and neither screened nor calibrated."""
    series = study.series[table]
    as_written = study.model_copy(update={"series": {table: series.model_copy(update={"stamps": "end"})}})
    asked = {*(series.columns or ()), *series.rename.values(), *filter(None, [series.duration])}

    def also(name: str) -> bool:
        return name in asked or ((variable := study.variable(name)) != Variable() and not variable.parts)

    sources = Sources(as_written, {table: path if site is None else {site: path}})
    log = read_series(sources, table, [*named(study), *(series.columns or ())], also)
    if not log.values.width:
        raise RootzoneError(
            f"{path.name}: none of its columns ({', '.join(log.available[:8])}) is a variable of the study. "
            f"Declare them in [variables], or `rename` them in [series.{table}]."
        )
    for name, stated in log.units.items():
        with_stated(name, study.variable(name), stated, None, study.label)
    sites = pl.Series(log.keys, dtype=pl.String).gather(log.key)
    return pl.concat(
        pl.DataFrame({"site": sites, "variable": column.name, "time": log.time, "value": column})
        for column in log.values
    ).filter(pl.col("value").is_finite())


def sheet_rows(study: Study, table: str, path: Path, site: str | None) -> tuple[list[Row], str | None]:
    """The rows that have a time, and words about those that have none."""
    settings = study.observations[table]
    records = read_records(path, settings.reading(study.timezone), timed=True)
    for column, value in settings.where.items():
        records = records.having(column, value)
    wanted = [*named(study), *settings.rename.values()]
    columns = {}
    for name, header in headers_of(records, settings, wanted, lambda own: own.lower() not in {"time", "site"}).items():
        if unit := records.table.layout.directory[header].unit:
            with_stated(name, study.variable(name), {unit: records.table.name}, None, study.label)
        columns[name] = _cells(records, header, name, study, path.parent)
    rows, undated, seen = list[Row](), [], Counter[tuple[str, int, str]]()
    for i, (place, time, label) in enumerate(keys_of(records, settings, site).select("site", "time", "id").iter_rows()):
        cells = {name: cell for name, own in columns.items() if (cell := own[i]) is not None}
        if cells and time is None:
            undated.append(i)
        elif cells:
            key = place or SHARED, time, label or ""
            seen[key] += 1
            # Replicates share a site and time, and would replace each other.
            rows.append((key[0], time, key[2] + f"#{seen[key]}" * (seen[key] > 1), cells))
    return rows, f"{records.table.place(undated)}: left out, as there is no time. Fill it in." if undated else None


def _cells(records: Records, header: str, name: str, study: Study, folder: Path) -> list[str | None]:
    """As written, except that numbers get a decimal point: the store does not know the file that they came from."""
    text, variable, task = records.table.text(header), study.variable(name), study.task
    if name == task.photo:
        return absolute_paths(text, folder).to_list()
    if variable.order or (task.kind == "classify" and name in task.targets):
        return text.to_list()
    try:
        amounts = records.amounts(header)
    except RootzoneError:
        if variable.quantity or name in task.targets:
            raise
        return text.to_list()
    return list(map(_amount, text, amounts.numbers, amounts.below, amounts.above))


def _amount(written: str | None, number: float | None, below: bool, above: bool) -> str | None:
    if written is None or number is None:
        return written
    sign, digits = "<" * below + ">" * above, re.sub(r"^[^-+.,\d]*", "", written).replace(",", ".")
    with suppress(ValueError):
        if float(digits) == number:  # which keeps the zeros of a label such as 007
            return sign + digits
    return f"{sign}{number:.15g}"
