"""Run folders as released versions wrote them, without their reports, on made-up data. They are never rewritten."""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rootzone


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format-*/*")), ids=lambda p: "/".join(p.parts[-2:])
)
def test_a_stored_run_opens_and_answers_as_it_did(folder, tmp_path):
    run = rootzone.load(folder / "run")
    run.predict(folder, tmp_path / "predicted.csv")
    assert_frame_equal(*(pl.read_csv(place / "predicted.csv") for place in (tmp_path, folder)), rel_tol=1e-4)
    assert min(len(run.metrics), len(run.held_out), len(run.explain().attributions)) > 0
