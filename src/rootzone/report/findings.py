"""What a fit found: all that its report shows."""

from dataclasses import dataclass
from typing import Any

import polars as pl

from rootzone.analysis.attribution import Attribution
from rootzone.analysis.worth import Worth
from rootzone.report.verdict import Verdict
from rootzone.samples.dataset import Dataset
from rootzone.samples.doubts import Doubt
from rootzone.samples.samples import Samples
from rootzone.samples.splits import Fold


@dataclass(frozen=True)
class Attended:
    titles: list[str]
    photos: list[bytes]
    weights: pl.DataFrame
    """example, steps (before the moment), weight"""
    variables: pl.DataFrame
    """example, variable, size"""


@dataclass(frozen=True)
class Analyses:
    timings: dict[str, tuple[float, float] | None]
    correlations: pl.DataFrame | None
    attribution: Attribution | None
    noise: pl.DataFrame | None
    lags: pl.DataFrame | None
    season: pl.DataFrame | None = None
    worth: Worth | None = None
    permutation: pl.DataFrame | None = None
    onset: pl.DataFrame | None = None
    attended: Attended | None = None
    cost: tuple[int, int] | None = None
    """Parameters, and FLOPs for one sample."""
    screened: tuple[pl.DataFrame, bytes] | None = None
    """The photos that were left out, and a contact sheet of the first."""
    bands: pl.DataFrame | None = None
    chosen_bands: tuple[float, ...] = ()
    against: pl.DataFrame | None = None
    """Held-out rows, once for each `measurement`, with its `reading`."""


@dataclass(frozen=True)
class Findings:
    dataset: Dataset
    samples: Samples
    folds: list[Fold]
    split: str
    doubts: list[Doubt]
    held_out: pl.DataFrame
    metrics: pl.DataFrame
    verdict: Verdict
    analyses: Analyses
    about: dict[str, Any]


def compared(held_out: pl.DataFrame) -> list[str]:
    """The columns of answers: `value` is the study's model."""
    return [
        name
        for name in held_out.columns[held_out.columns.index("value") :]
        if name not in {"low", "high"} and not name.startswith("p_")
    ]
