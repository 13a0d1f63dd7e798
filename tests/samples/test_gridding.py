from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose
from support import AIR, RAIN, START, WC, dataset, gridded, log

from rootzone.errors import RootzoneError

RISING = [30 + 0.1 * i for i in range(200)]


def test_a_cell_ends_at_its_stamp_and_each_quantity_aggregates_its_own_way():
    frame = log("30m", wc=[10, 20, 22, 24, 26], rain=[1, 2, 3, nan, 4], wind=[0, 350, 30, 90, 90], gust=[1, 5, 2, 3, 4])
    variables = {"rain": RAIN, "wind": {"quantity": "wind_direction", "unit": "degree"}, "gust": {"aggregate": "max"}}
    grid = gridded(dataset(frame, variables))
    assert grid["time"] == ["2024-05-01T00:00", "2024-05-01T01:00", "2024-05-01T02:00"]
    assert_allclose(
        [grid[name] for name in ("wc", "rain", "wind", "gust")], [[10, 21, 25], [1, 5, 4], [0, 10, 90], [1, 5, 4]]
    )


@given(st.integers(0, 10**6), st.sampled_from(["10min", "1h", "3h"]))
def test_shuffled_irregular_rows_agree_with_pandas(seed, step):
    rng = np.random.default_rng(seed)
    minutes = rng.choice(np.arange(5, 1500, 5), 250, replace=False) + rng.integers(0, 2, 250) * 2
    minutes[0] = 0
    frame = pd.DataFrame(
        {"wc": rng.uniform(30, 33, 250), "rain": rng.uniform(0, 2, 250)}, START + pd.to_timedelta(minutes, "min")
    )
    cells = frame.resample(step, closed="right", label="right")
    grid = gridded(
        dataset(pl.from_pandas(frame.rename_axis("time").reset_index()), {"rain": RAIN}, step=step, history="20 steps")
    )
    assert_allclose(grid["wc"], cells["wc"].mean(), rtol=1e-6)
    assert np.nansum(grid["rain"]) == pytest.approx(frame["rain"].sum(), rel=1e-5)


def test_jitter_repeats_and_overlapping_downloads_give_the_regular_grid_and_a_count():
    clean = log(wc=RISING[:10], rain=[1] * 10)
    seconds = pl.Series([0, 2, -3, 40, -50, 1, 0, 90, -1, 0])
    late = clean.with_columns(pl.col("time") + pl.duration(seconds=seconds))
    data = dataset(pl.concat([late[4:], late[:7]]).sample(fraction=1, shuffle=True, seed=1), {"rain": RAIN})
    assert_allclose([gridded(data)["wc"], gridded(data)["rain"]], [RISING[:10], [1] * 10])
    assert data.logs[0].counts["rows that repeat a stamp, merged"] == 3


def test_a_coarser_log_stands_until_its_next_reading_is_due_but_not_across_an_outage():
    weather = log("2h", air=[10, 11, 12, nan, nan, 15], rain=[1, 2, 3, nan, nan, 4])
    grid = gridded(dataset({"log": log(wc=RISING[:11]), "weather": weather}, {"air": AIR, "rain": RAIN}))
    assert_allclose(grid["air"], [10, nan, 11, 11, 12, 12, nan, nan, nan, nan, 15])
    assert_allclose(grid["rain"], [1, nan, 2, 0, 3, 0, nan, nan, nan, nan, 4])


def test_a_daily_total_stamped_at_its_start_is_not_used_before_the_day_ends():
    frames = {"log": log(wc=RISING[:50]), "daily": log("1d", rain=[7, 9, 11])}
    grid = gridded(dataset(frames, {"rain": RAIN}, series={"daily": {"stamps": "start"}}))
    assert np.isnan(grid["rain"][:24]).all()
    assert (grid["rain"][24], grid["rain"][48], np.nansum(grid["rain"])) == (7, 9, 16)


def test_days_end_at_local_midnight_across_a_clock_change():
    frame = log(start=datetime(2024, 3, 30, 0, tzinfo=UTC), wc=RISING[:71], rain=[1] * 71)
    grid = gridded(dataset(frame, {"rain": RAIN}, timezone="Europe/Amsterdam", step="1d"))
    assert grid["time"] == ["2024-03-30T23:00", "2024-03-31T22:00", "2024-04-01T22:00"]
    assert_allclose(grid["rain"], [24, 23, 24])


def test_hours_line_up_with_a_half_hour_zone():
    grid = gridded(dataset(log(wc=[30, 31, 32]), timezone="Asia/Kolkata"))
    assert grid["time"] == ["2024-04-30T18:30", "2024-04-30T19:30", "2024-04-30T20:30"]


def test_logs_in_different_zones_meet_at_the_same_instant():
    frames = {"log": log(wc=[30, 31, 32]), "weather": log(air=[1, 2, 3, 4, 5])}
    assert_allclose(gridded(dataset(frames, series={"weather": {"timezone": "+02:00"}}))["air"], [3, 4, 5])


def test_stamps_without_a_zone_are_not_guessed():
    with pytest.raises(RootzoneError, match="timezone ="):
        dataset(log(wc=RISING), timezone=None)


def test_equal_values_in_other_units():
    metric = gridded(dataset(log(wc=[30, 31], air=[25, 30]), {"air": AIR}))
    variables = {"wc": WC | {"unit": "m^3/m^3"}, "air": AIR | {"unit": "°F"}}
    other = gridded(dataset(log(wc=[0.30, 0.31], air=[77, 86]), variables))
    assert (other["wc"].tolist(), other["air"].tolist()) == (metric["wc"].tolist(), metric["air"].tolist())


def test_site_ids_stay_text_and_plants_share_their_rooms_log():
    ids = ["100", "007", "3.10", "NA", "20"]
    frames = {
        "log": pl.concat(log(site=site, wc=RISING[:3]) for site in ids),
        "rooms": pl.concat([log(site="east", air=[1, 2, 3]), log(site="west", air=[7, 8, 9])]),
    }
    sites = pl.DataFrame({"site": ids, "room": ["east", "west", "east", "west", "east"]})
    data = dataset(frames, series={"rooms": {"per": "room"}}, sites=sites)
    assert list(data.tracks) == ["3.10", "007", "20", "100", "NA"]
    assert [gridded(data, site)["air"][0] for site in range(5)] == [1, 7, 1, 1, 7]


def test_one_column_in_two_logs_is_not_mixed_silently():
    with pytest.raises(RootzoneError, match="'air' is in both"):
        dataset({"log": log(wc=[30, 31], air=[1, 2]), "weather": log(air=[5, 6])})


def test_a_stamp_in_2099_is_set_aside_and_counted():
    data = dataset(pl.concat([log(wc=RISING), log(start=datetime(2099, 1, 1), wc=[30])]))
    assert data.logs[0].counts["rows with a stamp years from the rest"] == 1
    assert data.latest().time.astype("datetime64[us]").tolist() == [START + timedelta(hours=199)]


def test_seasons_years_apart_cost_only_their_own_rows():
    samples = dataset(pl.concat([log(wc=RISING), log(start=datetime(2031, 1, 1), wc=RISING)])).samples()
    assert len(samples) == 398
    assert len(samples.grid.values) < 450


def test_a_step_finer_than_the_readings_is_refused():
    with pytest.raises(RootzoneError, match="read about every 1 h"):
        dataset(log(wc=RISING), step="1s").samples()


def test_the_mean_of_two_probes_does_not_jump_when_one_drops_out():
    frame = log(a=[60, 61, 62, 63, 64, nan, 66], b=[73, 74, nan, nan, 77, 78, 79])
    grid = gridded(dataset(frame, {"wc": WC | {"mean_of": ["a", "b"]}}, inputs=[]))
    assert_allclose(grid["wc"], [66.5, 67.5, 68.5, 69.5, 70.5, 71.5, 72.5])


def test_a_stuck_probe_is_left_out_of_the_mean():
    frame = log(a=RISING[:100], b=[50] * 100)
    steps = np.diff(gridded(dataset(frame, {"wc": WC | {"mean_of": ["a", "b"]}}, inputs=[]))["wc"])
    assert_allclose([steps[0], steps[-1], steps.max()], [0.05, 0.1, 0.1], atol=1e-4)
