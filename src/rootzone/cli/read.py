"""The `read` command."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from rootzone.errors import RootzoneError

if TYPE_CHECKING:
    from rootzone.read import Log
    from rootzone.workflows.tidy import Tidied

_MOST_CHANNELS = 60


def read(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...", help="An export, or downloads of one logger.")],
    out: Annotated[Path, typer.Option(metavar="FILE.csv", help="The table to write.")],
    format: Annotated[str | None, typer.Option(metavar="NAME", help="The logger format, or 'table'.")] = None,
    time: Annotated[
        list[str] | None, typer.Option(metavar="COLUMN", help="The time column. Repeat it for a date and a time.")
    ] = None,
    site: Annotated[str | None, typer.Option(metavar="COLUMN", help="The column of site ids.")] = None,
    variable: Annotated[
        str | None, typer.Option(metavar="COLUMN", help="In a long table, the column that names what was measured.")
    ] = None,
    value: Annotated[str | None, typer.Option(metavar="COLUMN", help="In a long table, the readings.")] = None,
    timezone: Annotated[
        str | None, typer.Option(metavar="ZONE", help="Of stamps with no offset: Europe/Amsterdam, or +01:00.")
    ] = None,
    repeated_hour: Annotated[
        str | None, typer.Option(metavar="first|second|drop", help="Which pass of autumn's repeated hour is meant.")
    ] = None,
    date_order: Annotated[str | None, typer.Option(metavar="dmy|mdy|ymd", help="How to read 03/04/2025.")] = None,
    decimal: Annotated[str | None, typer.Option(metavar=".|,", help="The decimal mark.")] = None,
    sheet: Annotated[str | None, typer.Option(metavar="NAME", help="The sheet of a workbook.")] = None,
    header_row: Annotated[int | None, typer.Option(metavar="ROW", help="The row of column names, from 1.")] = None,
    encoding: Annotated[str | None, typer.Option(metavar="NAME", help="A code page, such as cp1251.")] = None,
    separator: Annotated[
        str | None, typer.Option(metavar="SIGN", help="Between cells: a comma, semicolon, bar, space or \\t.")
    ] = None,
) -> None:
    """Turn logger exports into one tidy table: time, then a column per channel."""
    from rootzone.workflows.tidy import tidied

    settings = {
        "format": format,
        "time": time or None,
        "site": site,
        "variable": variable,
        "value": value,
        "timezone": timezone,
        "repeated_hour": repeated_hour,
        "date_order": date_order,
        "decimal": decimal,
        "sheet": sheet,
        "header_row": header_row,
        "encoding": encoding,
        "separator": "\t" if separator == "\\t" else separator,
    }
    try:
        found = tidied(files, out, **settings)
    except RootzoneError as error:
        raise RootzoneError(_as_options(str(error), [*settings, "out"])) from error
    typer.echo(_as_options("\n".join(_summary(found, out)), list(settings)), err=True)


def _as_options(message: str, settings: list[str]) -> str:
    """The reader names a setting as a study's key, `date_order` or date_order = "dmy". Here it is an option."""

    def option(match: re.Match[str]) -> str:
        flag = f"--{(match[1] or match[2]).replace('_', '-')}"
        return " ".join(f"{flag} {value}" for value in re.findall(r'"[^"]*"', match[3] or "")) or flag

    names = "|".join(settings)
    return re.sub(rf'`({names})`|\b({names}) = ("[^"]*"|\[[^\]]*\])', option, message)


def _summary(found: "Tidied", out: Path) -> list[str]:
    lines = [_line(log) for log in found.files]
    if len(found.files) > 1:
        own = {what for log in found.files for what in log.counts}
        lines += [f"{count:,} {what}" for what, count in found.merged.counts.items() if what not in own]
    stated = [
        (name, ", ".join(filter(None, rest))) for name, *rest in found.channels.drop("quantity").rows() if any(rest)
    ]
    lines += [f"  {name}: {facts}" for name, facts in stated[:_MOST_CHANNELS]]
    if len(stated) > _MOST_CHANNELS:
        lines.append(f"  and {len(stated) - _MOST_CHANNELS:,} more")
    lines.append(f"{out}: {found.table.height:,} row(s) of {found.channels.height:,} channel(s)")
    if found.merged.offset is None:
        lines.append("No zone is stated, so the stamps are as written. `timezone` gives them one.")
    return lines


def _line(log: "Log") -> str:
    facts = [f"format {log.format}", *([f"station {log.station}"] if log.station else []), f"{len(log.time):,} row(s)"]
    aside = ", ".join(f"{count:,} {what}" for what, count in log.counts.items())
    return f"{log.name}: {', '.join(facts)}" + (f"; set aside {aside}" if aside else "")
