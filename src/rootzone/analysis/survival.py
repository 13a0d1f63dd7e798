"""How many of a task's possible samples survive, and why the rest do not."""

import numpy as np
import polars as pl

from rootzone.samples.breaks import inside
from rootzone.samples.dataset import Dataset
from rootzone.samples.gridding import read_cells
from rootzone.samples.observed import Observed
from rootzone.samples.samples import Samples


def forecast_survival(data: Dataset, samples: Samples) -> pl.DataFrame:
    """By site: the steps from its first target reading to its last, those lost for each reason, and the samples."""
    grid, layout, rows = samples.grid, samples.layout, []
    behind, targets = data.study.needed(data.study.task.targets), len(layout.targets)
    usable = np.flatnonzero(~np.isnan(grid.values[:, :targets]).all(axis=1))
    stuck = np.setdiff1d(np.flatnonzero(grid.stuck[:, :targets].any(axis=1)), usable)
    blanks = np.cumsum(np.isnan(grid.values).any(axis=1))
    whole = blanks[samples.row] == blanks[samples.row - layout.history]
    counts = [
        np.bincount(grid.stretches.locate(chosen)[0], minlength=len(grid.sites))
        for chosen in (usable, stuck, samples.row, samples.row[whole])
    ]
    for site, sound, frozen, kept, complete in zip(grid.sites, *counts, strict=True):
        read, cuts = read_cells(data.tracks[site], behind), data.breaks.cells(site, layout.clock)
        span = np.arange(read[0], read[-1] + 1) if len(read) and len(cuts[0]) else read[:0]
        steps, excluded = np.ptp(read) + 1 if len(read) else 0, inside(*cuts, span).sum()
        logged = len(read) - inside(*cuts, read).sum()
        lost = (excluded, steps - excluded - logged, logged - sound - frozen, frozen, sound - kept)
        rows.append((site, *map(int, (steps, *lost, kept, complete))))
    reasons = ["excluded or at an event", "no reading", "faulty readings", "stuck probe", "nothing to check it by"]
    return pl.DataFrame(rows, ["site", "steps", *reasons, "samples", "with no gap in their history"], orient="row")


def observed_survival(observed: Observed, samples: Samples) -> pl.DataFrame:
    """By site: the rows of observations, those lost for each reason, and the samples."""
    sites, rows = samples.grid.sites, observed.rows.filter("predicted")
    whole = np.concatenate(
        [np.zeros(0, dtype=bool), *(~np.isnan(c.batch().past).any(axis=(1, 2)) for c in samples.chunks())]
    )
    every, unplaced, kept, complete = (
        np.bincount(np.asarray(site), minlength=len(sites))
        for site in (rows["site"], rows.filter(~pl.col("placed"))["site"], samples.site, samples.site[whole])
    )
    lost = {"no time": unplaced, "no usable target, or excluded": every - unplaced - kept}
    return pl.DataFrame(
        {"site": sites, "rows": every, **lost, "samples": kept, "with no gap in their history": complete}
    )
