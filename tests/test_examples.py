"""The example studies on the public files. A naive model stands in where only the reading is at stake."""

from pathlib import Path

import polars as pl
import pytest

import rootzone

EXAMPLES = Path(__file__).parents[1] / "examples"


def test_slab_water_beats_the_naive_answers(real_data, tmp_path):
    run = rootzone.fit(EXAMPLES / "tomato/slab-water.toml", tmp_path / "run", data=real_data / "tomato")
    error = run.metrics.filter(run.metrics["site"].is_null()).group_by("model").agg(pl.mean("mae"))
    error = dict(error.select("model", "mae").iter_rows())
    assert error["value"] < min(error["last_reading"], error["yesterday"])
    assert set(run.predict(real_data / "tomato")["site"]) == {"AICU", "Digilog", "Reference"}


@pytest.mark.parametrize(
    ("example", "sites", "low", "high"),
    [("tomato/slab-ec.toml", 3, 2, 12), ("uscrn/soil.toml", 2, 0, 0.6), ("uscrn/soil-profile.toml", 2, 0, 0.6)],
)
def test_an_example_reads_its_files(real_data, example, sites, low, high):
    quiet = {"beside": [], "lags": [], "noise": [], "attribution": False}
    study = {"extends": str(EXAMPLES / example), "model": {"name": "last_reading"}, "analysis": quiet}
    table = rootzone.fit(study, data=real_data / Path(example).parent).held_out
    assert table["site"].n_unique() == sites
    assert low <= table["measured"].min() < table["measured"].max() < high


def test_the_ions_beat_the_last_analysis_and_none_of_the_thirty_is_doubtful(real_data):
    study, data = EXAMPLES / "tomato/ions.toml", real_data / "tomato"
    run = rootzone.fit(study, data=data)
    error = dict(run.metrics.filter(pl.col("site").is_null()).group_by("model").agg(pl.mean("mae")).iter_rows())
    assert error["value"] < 0.7 * error["last_reading"]
    assert not [warning for warning in rootzone.check(study, data=data).warnings if "doubtful" in warning]
    assert rootzone.advise(study, data=data).recipe["site"].n_unique() == 3
