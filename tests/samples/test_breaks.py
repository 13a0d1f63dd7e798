from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from support import START, bucket_log, bucket_study, log

import rootzone
from rootzone.samples.loading import read_dataset
from rootzone.samples.sources import Sources
from rootzone.study import load_study

MOVED = START + timedelta(hours=50, minutes=20)


def samples_of(frame, **tables):
    return read_dataset(Sources(load_study(bucket_study(**tables)), frame)).samples()


def stepped(site):
    wc = np.where(np.arange(100) <= 50, 20, 60) + np.arange(100) / 100
    return log(site=site, wc=wc, rain=np.zeros(100), air=20 + np.arange(100) / 10)


def crossing(samples):
    every = np.concatenate([samples.batch().past[..., 0], samples.labels()[..., 0]], axis=1)
    return np.nanmax(every, axis=1) - np.nanmin(every, axis=1) > 10


def test_no_window_crosses_an_event_and_other_sites_are_untouched():
    frame = pl.concat([stepped("a"), stepped("b")])
    samples = samples_of(frame, events={"moved": {"at": MOVED, "sites": ["a"]}})
    assert set(samples.site[crossing(samples)]) == {1}
    assert np.bincount(samples.site).tolist() == [97, 99]


def test_events_can_come_from_a_table():
    table = pl.DataFrame({"time": [MOVED], "site": ["a"], "what": ["probe moved"]})
    samples = samples_of({"log": stepped("a"), "event_table": table}, event_table={"path": "e.csv", "site": "site"})
    assert not crossing(samples).any()


def test_an_excluded_day_is_whole_and_its_rubbish_plays_no_part():
    exclude, day = {"flood": {"start": date(2024, 5, 3), "end": date(2024, 5, 3)}}, pl.col("time").dt.day() == 3
    clean = samples_of(stepped("a"), exclude=exclude)
    dirty = samples_of(stepped("a").with_columns(wc=pl.when(day).then(99.0).otherwise("wc")), exclude=exclude)
    assert_array_equal(clean.grid.values, dirty.grid.values)
    assert len(clean) == 46 + 1 + 26
    assert not crossing(clean).any()


def test_one_variable_of_a_shared_log_is_excluded_at_one_site():
    frames = {"log": pl.concat([stepped("a"), stepped("b")]).drop("air"), "air": stepped("a").select("time", "air")}
    series = bucket_study()["series"] | {"air": {"path": "air.csv"}}
    samples = samples_of(frames, series=series, exclude={"fan": {"sites": "b", "variables": "air"}})
    assert_array_equal(np.isnan(samples.batch().past[:, -1, 2]), samples.site == 1)


def test_a_forecast_stops_at_an_event_that_lies_ahead():
    event = {"flush": {"at": START + timedelta(hours=101, minutes=30)}}
    table = rootzone.fit(bucket_study(events=event), data=bucket_log()).predict(bucket_log(100, ["new"]))
    assert table["value"].is_null().to_list() == [False, False, True, True]
    assert "an event" in table["note"][3]


@pytest.mark.parametrize(
    ("exclusion", "message"),
    [
        ({"sites": "aa"}, "unknown site 'aa'"),
        ({"sites": "a", "variables": "aer"}, "Did you mean 'air'"),
        ({}, "everything"),
    ],
)
def test_a_mistyped_exclusion_is_refused(exclusion, message):
    with pytest.raises(rootzone.RootzoneError, match=message):
        samples_of(stepped("a"), exclude={"x": exclusion})
