"""`predict`: a saved run on new data."""

from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from rootzone.errors import RootzoneError
from rootzone.progress import track
from rootzone.runs.folder import Record
from rootzone.runs.writing import write_csv
from rootzone.samples.breaks import Breaks
from rootzone.samples.dataset import read_dataset
from rootzone.samples.doubts import unit_doubts
from rootzone.samples.samples import Samples
from rootzone.samples.sources import Data, Sources
from rootzone.workflows.notes import notes
from rootzone.workflows.tables import long_table

_COLUMNS: dict[str, Any] = {
    "id": pl.String,
    "site": pl.String,
    "time": pl.Datetime("us", "UTC"),
    "target": pl.String,
    "value": pl.Float64,
    "low": pl.Float64,
    "high": pl.Float64,
    "note": pl.String,
}


def _short_of_breaks(answers: pl.DataFrame, samples: Samples, breaks: Breaks) -> pl.DataFrame:
    """The last reading says nothing of the time after a probe was moved or a tank flushed."""
    each = zip(samples.site_names, samples.time, samples.lead_times(), strict=True)
    crossed = pl.Series(np.repeat([breaks.between(*one) for one in each], samples.layout.outputs))
    return answers.with_columns(
        pl.when(~crossed).then(pl.col("value", "low", "high")),
        note=pl.when(crossed)
        .then(pl.lit("an event or exclusion lies after the last usable reading"))
        .otherwise("note"),
    )


def predict(record: Record, data: Data, out: Path | None) -> pl.DataFrame:
    sources = Sources(record.study, data, beside_study=False)
    dataset = read_dataset(sources)
    if out and out.exists() and any(out.samefile(path) for path in sources.opened.values()):
        raise RootzoneError(f"{out} is one of the data files. Write the predictions to another file.")
    samples, doubts, layout = dataset.latest(), list(unit_doubts(dataset)), record.layout
    parts = [pl.DataFrame(schema=_COLUMNS)]
    for chunk in track(list(samples.chunks()), "Predicting"):
        batch = chunk.batch()
        remarks = np.arange(len(chunk) * layout.outputs).reshape(len(chunk), 1, -1).repeat(layout.leads, axis=1)
        note = pl.Series(notes(batch, chunk.site_names.to_list(), doubts), dtype=pl.String).gather(remarks.ravel())
        answers = long_table(chunk, record.predictor.answer(batch)).with_columns(note=note).drop("origin", "lead")
        parts.append(_short_of_breaks(answers, chunk, dataset.breaks))
    answered = set(samples.site_names)
    silent = [
        (site, target.name, "no reading of any target to forecast from")
        for site in dataset.tracks
        if site not in answered
        for target in layout.targets
    ]
    parts.append(pl.DataFrame(silent, schema=dict.fromkeys(["site", "target", "note"], pl.String), orient="row"))
    table = pl.concat([part.cast({"site": pl.String, "target": pl.String}) for part in parts], how="diagonal")
    if out:
        write_csv(table.with_columns(time=layout.clock.text(table["time"])), out)
    return table.with_columns(time=layout.clock.zoned(table["time"]))
