"""Slabs and climate, for a forecast."""

from datetime import timedelta
from pathlib import Path

import polars as pl

from rootzone.simulate.greenhouse import greenhouse


def write(folder: Path) -> None:
    logs = greenhouse()
    # The climate log runs on past the slabs' last reading, as a weather forecast would.
    slabs = logs.slabs.filter(pl.col("time") <= pl.col("time").max() - timedelta(hours=18))
    for name, table in {"climate.csv": logs.climate, "slabs.csv": slabs}.items():
        table.write_csv(folder / name, datetime_format="%Y-%m-%d %H:%M")
