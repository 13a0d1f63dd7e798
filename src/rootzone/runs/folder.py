"""The run folder's format: JSON, safetensors and Parquet. Nothing in it is code. `docs/runs.md` lists its files."""

import hashlib
import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from pydantic import TypeAdapter
from safetensors.numpy import load, save

from rootzone.errors import RootzoneError
from rootzone.models.contract import State, nested, part
from rootzone.models.ensemble import Ensemble
from rootzone.models.predictor import Predictor
from rootzone.models.registry import make_model
from rootzone.runs.examples import Examples
from rootzone.runs.writing import CHARTS
from rootzone.samples.batch import PHOTO
from rootzone.samples.layout import Layout
from rootzone.study import Study

FORMAT = 2
"""Format 1 lacks only keys that have defaults."""
MANIFEST = "run.json"
_ARRAYS, _METRICS, _HELD_OUT = "model.safetensors", "metrics.json", "held_out.parquet"
_BACKBONE = "backbone.onnx"
REPORT, EXPLANATION = "report.html", "explanation"
RUN_FILES = (MANIFEST, _ARRAYS, _METRICS, _HELD_OUT, _BACKBONE, REPORT, CHARTS, EXPLANATION)


@dataclass(frozen=True)
class Record:
    """All that a run stores, apart from its report."""

    study: Study
    layout: Layout
    predictor: Predictor
    examples: Examples
    about: dict[str, Any]
    """When and from what it was made, its verdict and timings."""
    metrics: pl.DataFrame
    held_out: pl.LazyFrame
    backbone: bytes | None = None
    """The network that turns its photos into features."""


def write_record(record: Record, folder: Path) -> None:
    examples, model = record.examples, record.predictor.model
    state = (
        nested("model", model.state)
        | nested("intervals", record.predictor.intervals.state)
        | nested("examples", examples.state)
    )
    options = asdict(model.member if isinstance(model, Ensemble) else model)  # type: ignore[call-overload]
    (folder / _ARRAYS).write_bytes(save({name: np.array(array, order="C") for name, array in state.items()}))
    (folder / _METRICS).write_text(record.metrics.write_json(), encoding="utf-8")
    record.held_out.collect().write_parquet(folder / _HELD_OUT)
    if record.backbone:
        (folder / _BACKBONE).write_bytes(record.backbone)
    manifest = {
        "format": FORMAT,
        "about": record.about,
        "study": record.study.model_dump(mode="json", exclude_none=True, exclude={"live"}),
        "model": {"name": record.study.model.name, "options": options},
        "layout": asdict(record.layout),
        "example_sites": examples.sites,
        "sha256": {
            name: _sha256((folder / name).read_bytes())
            for name in (_ARRAYS, _METRICS, _HELD_OUT, *[_BACKBONE] * bool(record.backbone))
        },
    }
    (folder / MANIFEST).write_text(json.dumps(manifest, indent=1, ensure_ascii=False), encoding="utf-8")


def read_record(folder: Path) -> Record:
    if not (folder / MANIFEST).is_file():
        raise RootzoneError(f"{folder} is not a run folder: it has no {MANIFEST}. Give the folder that `fit` wrote.")
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        if manifest["format"] > FORMAT:
            raise RootzoneError(
                f"{folder} has format {manifest['format']}, and this rootzone reads up to {FORMAT}. Upgrade rootzone."
            )
        return _record(folder, manifest)
    except RootzoneError:
        raise
    except (ValueError, KeyError, TypeError) as error:
        raise _damaged(folder / MANIFEST) from error


def _record(folder: Path, manifest: dict[str, Any]) -> Record:
    def checked(name: str) -> bytes:
        if not (path := folder / name).is_file() or _sha256(content := path.read_bytes()) != manifest["sha256"][name]:
            raise _damaged(path)
        return content

    study, layout = Study.model_validate(manifest["study"]), TypeAdapter(Layout).validate_python(manifest["layout"])
    study._label = f"the study of {folder}"
    state: State = load(checked(_ARRAYS))
    model = make_model(manifest["model"]["name"], manifest["model"]["options"], layout.kind)
    model = Ensemble(model) if study.split.final == "ensemble" else model
    return Record(
        study,
        layout,
        Predictor.restored(model.restored(part("model", state)), part("intervals", state), layout),
        Examples.restored(part("examples", state), manifest["example_sites"], layout),
        manifest["about"],
        pl.read_json(checked(_METRICS), infer_schema_length=None),
        pl.scan_parquet(checked(_HELD_OUT)),
        checked(_BACKBONE) if PHOTO in layout.sources else None,
    )


def _sha256(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _damaged(path: Path) -> RootzoneError:
    return RootzoneError(f"{path} is missing, cut short or changed. Copy the whole run folder again, or fit again.")
