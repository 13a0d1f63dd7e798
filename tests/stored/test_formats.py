"""Stores, and run folders without their reports, as released versions wrote them. They are never rewritten."""

import shutil
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import rootzone
from rootzone.store import Store
from rootzone.store.results import Results


@pytest.mark.parametrize(
    "folder", sorted(Path(__file__).parent.glob("format-*/*")), ids=lambda p: "/".join(p.parts[-2:])
)
def test_a_stored_run_opens_and_answers_as_it_did(folder, tmp_path):
    run = rootzone.load(folder / "run")
    run.predict(folder, tmp_path / "predicted.csv")
    assert_frame_equal(*(pl.read_csv(place / "predicted.csv") for place in (tmp_path, folder)), rel_tol=1e-4)
    assert min(len(run.metrics), len(run.held_out), len(run.explain().attributions)) > 0


@pytest.mark.parametrize("path", sorted(Path(__file__).parent.glob("schema-*.db")), ids=lambda path: path.stem)
def test_a_stored_store_opens_whole(path, tmp_path):
    with closing(Store(shutil.copy(path, tmp_path), create=False)) as store:
        results, noon = Results(store.database), 1_750_248_000_000_000
        assert sorted(store.readings().rows()) == [("", "sun", noon, 400), ("a", "wc", noon, 65.5)]
        assert store.observations("lab")["K"].to_list() == ["<0.1"]
        assert store.notes("files") == {"x.csv": 3}
        assert results.forecasts() == results.predictions("a", "slabs", "wc", 0, 2 * noon)
        assert [(row.value, row.low, row.high) for row in results.forecasts()] == [(65, 64, 66)]
        assert [(one.traits, results.overlay(one.number)) for one in results.shots("a", 9)] == [
            ({"ndvi": 0.8}, b"jpeg")
        ]
