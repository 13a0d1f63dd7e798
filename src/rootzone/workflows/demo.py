"""`demo`: simulated data, from its files to a report and predictions."""

import hashlib
from importlib import import_module
from importlib.resources import files
from os import PathLike
from pathlib import Path

from rootzone.errors import RootzoneError, suggest
from rootzone.extras import needing
from rootzone.progress import stage
from rootzone.runs.folder import RUN_FILES
from rootzone.runs.writing import check_free, staged
from rootzone.study import load_study
from rootzone.workflows.extract import extract
from rootzone.workflows.fit import fit
from rootzone.workflows.run import Run, load

DEMOS = ("greenhouse", "water-stress", "substrate", "overgrowth")
"""Each has a module in `simulate.demos` that writes its data, and a study beside that."""
_RESULTS = ("run", "extract", "masks", "forecast.csv", "predictions.csv")


def demo(out: str | PathLike[str] = "rootzone-demo", *, name: str = "greenhouse", overwrite: bool = False) -> Run:
    """Write simulated data and its study to the folder `out`, fit the study, and predict.

    An earlier demo there is replaced only if its study and data are untouched, or with `overwrite`.
    """
    if name not in DEMOS:
        raise RootzoneError(f"There is no demo '{name}'. {suggest(name, DEMOS)}")
    out, module = Path(out), name.replace("-", "_")
    check_free(out / "run", RUN_FILES, overwrite=True)
    with staged(out) as folder:
        folder.mkdir()
        stage("Simulating")
        with needing("imaging"):
            import_module(f"rootzone.simulate.demos.{module}").write(folder)
        (folder / "study.toml").write_bytes(files("rootzone.simulate.demos").joinpath(f"{module}.toml").read_bytes())
        own = [path.name for path in folder.iterdir()]
        check_free(out, (*own, *_RESULTS), overwrite=overwrite or _inputs(out) == _inputs(folder))
        study = load_study(folder / "study.toml")
        if study.captures:
            extract(study, folder / "extract")
        new = folder / "new" if (folder / "new").is_dir() else folder
        fit(study, folder / "run").predict(new, folder / ("forecast.csv" if study.task.horizon else "predictions.csv"))
    return load(out / "run")


def _inputs(folder: Path) -> dict[Path, bytes]:
    found = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {
        name: hashlib.sha256(path.read_bytes()).digest()
        for name, path in found.items()
        if name.parts[0] not in _RESULTS
    }
