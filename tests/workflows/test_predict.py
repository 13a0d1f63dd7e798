from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import AIR, START, WC, bucket, bucket_log, bucket_study, log

import rootzone

ORIGIN = START + timedelta(hours=99)
LATER = pl.col("time") > ORIGIN
NUMBERS = ["value", "low", "high"]


@pytest.fixture(scope="module", params=["auto", "ridge"])
def run(request):
    return rootzone.fit(bucket_study(request.param), data=bucket_log())


def blank(frame, column, when):
    return frame.with_columns(pl.when(~when).then(pl.col(column)).alias(column))


@pytest.fixture
def new():
    return blank(log(site="new", **bucket(110, 9)), "wc", LATER)


def width(table):
    return (table["high"] - table["low"]).mean()


def test_a_forecast_starts_at_the_last_reading_and_is_near_the_truth(run, new):
    table = run.predict(new)
    assert table.columns == ["id", "site", "time", "target", "value", "low", "high", "note"]
    assert table["time"].dt.replace_time_zone(None).to_list() == [ORIGIN + timedelta(hours=h) for h in (1, 2, 3, 4)]
    assert table["note"].null_count() == 4
    assert ((table["low"] < table["value"]) & (table["value"] < table["high"])).all()
    assert_allclose(table["value"], bucket(110, 9)["wc"][100:104], atol=0.7)


def test_one_history_of_log_is_enough_and_other_sites_play_no_part(run, new):
    alone = run.predict(new.filter(pl.col("time") > ORIGIN - timedelta(hours=30)))
    among = run.predict(pl.concat([bucket_log(300, ["x", "y"]), new])).filter(site="new")
    assert_frame_equal(alone, among, abs_tol=1e-4)


def test_the_future_plays_no_part_unless_known_ahead(run, new):
    gappy = blank(new, "air", pl.col("time").is_between(ORIGIN - timedelta(hours=1), ORIGIN))
    before = run.predict(gappy)
    assert_frame_equal(
        run.predict(gappy.with_columns(air=pl.when(LATER).then(35.0).otherwise("air"))), before, check_exact=True
    )
    wet = run.predict(gappy.with_columns(rain=pl.when(LATER).then(2.0).otherwise("rain")))
    assert wet["value"][-1] > before["value"][-1] + 2


def test_without_the_known_future_there_is_a_value_a_wider_interval_and_a_note(run, new):
    blind = run.predict(new.filter(~LATER))
    assert blind["note"].to_list() == ["no future values of rain"] * 4
    assert blind["value"].is_finite().all()
    assert width(blind) > width(run.predict(new))


def test_a_stuck_probe_gives_a_value_and_a_note(run, new):
    stuck = run.predict(new.with_columns(wc=pl.when(~LATER).then(28.0), rain=0.0))
    fresh = run.predict(new.with_columns(wc=pl.when(~LATER).then(28.0), rain=0.0).tail(45))
    assert "wc looks stuck" in stuck["note"][0]
    assert_allclose(stuck["value"], 28, atol=1.5)
    assert width(stuck) > width(fresh)


def test_six_missing_hours_keep_the_times_right(run, new):
    gap = run.predict(new.filter(~pl.col("time").is_between(ORIGIN - timedelta(hours=9), ORIGIN - timedelta(hours=4))))
    assert gap["time"].equals(run.predict(new)["time"])
    assert gap["note"][0] == "6 h of the history of wc is missing; gaps in the history of rain, air"


def test_a_false_zero_as_the_last_reading_is_not_the_anchor(run, new):
    table = run.predict(new.with_columns(wc=pl.when(pl.col("time") == ORIGIN).then(0.0).otherwise("wc")))
    assert table["note"][0] == "the last usable reading of wc is 1 h old"
    assert table["value"].min() > 20


def test_a_site_with_nothing_to_go_on_stays_with_a_note(run, new):
    dead = new.with_columns(site=pl.lit("dead"), wc=pl.lit(None, pl.Float64))
    row = run.predict(pl.concat([new, dead])).filter(site="dead").row(0, named=True)
    assert (row["value"], row["note"]) == (None, "no reading of any target to forecast from")
    assert run.predict(dead)["value"].to_list() == [None]


def test_new_data_in_another_unit_is_not_taken_silently(run, new):
    assert "too small for water content" in run.predict(new.with_columns(pl.col("wc") / 100))["note"][0]


def test_pandas_frames_give_the_same(run, new):
    assert_frame_equal(run.predict({"log": new.to_pandas()}), run.predict(new))


def test_other_units_give_the_same_forecast_in_those_units(new):
    def imperial(frame):
        return frame.with_columns(pl.col("wc") / 100, pl.col("air") * 1.8 + 32)

    study = bucket_study(variables={"wc": WC | {"unit": "m3/m3"}, "air": AIR | {"unit": "degF"}})
    other = rootzone.fit(study, data=imperial(bucket_log())).predict(imperial(new))
    same = rootzone.fit(bucket_study(), data=bucket_log()).predict(new)
    assert_allclose(other[NUMBERS] * 100, same[NUMBERS], rtol=1e-4)


def test_the_file_has_local_offsets_across_a_clock_change_and_ids_stay_text(tmp_path):
    run = rootzone.fit(bucket_study("last_reading", timezone="Europe/Amsterdam"), data=bucket_log())
    evening = log(start=START.replace(month=10, day=26, hour=20), site="=1+1", **bucket(6, 0))
    run.predict(evening, tmp_path / "out.csv")
    table = pl.read_csv(tmp_path / "out.csv")
    assert [stamp[11:] for stamp in table["time"]] == [
        "02:00:00+02:00",
        "02:00:00+01:00",
        "03:00:00+01:00",
        "04:00:00+01:00",
    ]
    assert table["site"][0] == "'=1+1"
    assert np.allclose(table["value"], evening["wc"][-1])
