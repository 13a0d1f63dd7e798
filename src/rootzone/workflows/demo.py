"""`demo`: a simulated greenhouse, from its log files to a report and a forecast."""

from datetime import timedelta
from importlib.resources import files
from os import PathLike
from pathlib import Path

import polars as pl

from rootzone.runs.folder import RUN_FILES
from rootzone.runs.writing import check_free, staged
from rootzone.simulate.greenhouse import greenhouse
from rootzone.workflows.fit import fit
from rootzone.workflows.run import Run, load


def demo(out: str | PathLike[str] = "rootzone-demo", *, overwrite: bool = False) -> Run:
    """Write simulated logs and their study to the folder `out`, fit the study, and forecast the next twelve hours.

    An earlier demo there is replaced only if its study and logs are untouched, or with `overwrite`.
    """
    out, logs = Path(out), greenhouse()
    # The climate log runs on past the slabs' last reading, as a weather forecast would.
    slabs = logs.slabs.filter(pl.col("time") <= pl.col("time").max() - timedelta(hours=18))
    inputs = {"study.toml": files("rootzone.simulate").joinpath("demo.toml").read_bytes()} | {
        name: table.write_csv(datetime_format="%Y-%m-%d %H:%M").encode()
        for name, table in {"climate.csv": logs.climate, "slabs.csv": slabs}.items()
    }
    untouched = all((out / name).is_file() and (out / name).read_bytes() == text for name, text in inputs.items())
    check_free(out, (*inputs, "run", "forecast.csv"), overwrite=overwrite or untouched)
    check_free(out / "run", RUN_FILES, overwrite=True)
    with staged(out) as folder:
        folder.mkdir()
        for name, text in inputs.items():
            (folder / name).write_bytes(text)
        fit(folder / "study.toml", folder / "run").predict(folder, folder / "forecast.csv")
    return load(out / "run")
