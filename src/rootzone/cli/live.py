"""The commands of live use."""

from pathlib import Path
from typing import Annotated

import typer

import rootzone
from rootzone.cli.arguments import Port, StudyFile


def serve(
    study: StudyFile,
    host: Annotated[
        str, typer.Option(metavar="ADDRESS", help="Any but this machine's own needs ROOTZONE_TOKEN.")
    ] = "127.0.0.1",
    port: Port = 8000,
) -> None:
    """Collect readings, run fitted models on them, and show a dashboard."""
    rootzone.serve(study, host=host, port=port)


def probe(
    study: StudyFile, name: Annotated[str | None, typer.Argument(metavar="[PROBE]", help="All by default.")] = None
) -> None:
    """Read the study's Modbus probes once, to test their register maps."""
    table = rootzone.probe(study, name)
    for row in table.iter_rows(named=True):
        value = "no value" if row["value"] is None else f"{row['value']:g} {row['unit']}".strip()
        problem = f"  ! {row['problem']}" * bool(row["problem"])
        print(
            f"{row['probe']} ({row['site'] or 'all sites'}): {row['variable']} = {value}, from the registers "
            f"{row['registers']}{problem}"
        )
    print("A wrong map can give plausible numbers. Compare these with the probe in air and in water.")
    if table["problem"].count():
        raise typer.Exit(1)


def export(
    source: Annotated[Path, typer.Argument(metavar="STORE", help="The file that `serve` writes.")],
    out: Annotated[Path, typer.Option(metavar="FILE", help="A .csv or .parquet file.")],
    table: Annotated[
        str, typer.Option(metavar="NAME", help="readings, predictions, or a sheet such as lab.")
    ] = "readings",
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace the file.")] = False,
) -> None:
    """Write the live store's data as a table."""
    typer.echo(f"{out}: {rootzone.export(source, out, table=table, overwrite=overwrite):,} rows", err=True)
