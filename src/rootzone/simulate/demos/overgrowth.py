"""Strawberry seedlings under the six inductions of overgrowth, photographed and scored."""

from pathlib import Path

import numpy as np
import polars as pl

from rootzone.simulate import induction


def write(folder: Path, plants: int = 64) -> None:
    """Eight further plants, with no scores, go to `new`."""
    rng = np.random.default_rng(0)
    induction.write(folder, plants, rng, every=2)
    induction.write(folder / "new", 8, rng, every=4)
    scores = folder / "new/scores.csv"
    pl.read_csv(scores.read_bytes(), infer_schema=False).drop("stage").write_csv(scores)
