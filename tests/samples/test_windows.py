from datetime import datetime, timedelta

import numpy as np
import polars as pl
from hypothesis import given
from hypothesis import strategies as st
from numpy import nan
from numpy.testing import assert_allclose, assert_array_equal
from support import AIR, RAIN, WC, bucket_samples, dataset, log


def test_windows_are_views_and_subsets_share_the_grid():
    samples = bucket_samples()
    assert np.shares_memory(samples.grid.windows(26), samples.grid.values)
    assert samples.take(np.array([3, 5])).grid is samples.grid


def test_a_window_its_future_and_its_labels():
    samples = dataset(log(wc=[1, 2, 3, 4, 5, 6, 7], rain=[10, 20, 30, 40, 50, 60, 70]), known_ahead=["rain"]).samples()
    one = samples.take(np.array([4]))
    assert_allclose(one.batch().past[0].T, [[2, 3, 4, 5], [20, 30, 40, 50]])
    assert_allclose([one.batch().future[0, :, 0], one.labels()[0, :, 0]], [[60, 70], [6, 7]])


def test_no_window_reaches_into_another_site():
    samples = dataset(pl.concat([log(site="a", wc=[1, 2, 3]), log(site="b", wc=[11, 12, 13])])).samples()
    assert_allclose(samples.batch().past[2, :, 0], [nan, nan, nan, 11])
    assert_allclose(samples.labels()[1, :, 0], [3, nan])


def test_short_gaps_are_interpolated_but_six_hours_stay_missing_and_labels_are_never_filled():
    data = dataset(log(wc=[1, nan, nan, 4, *[nan] * 6, 11, 12]), history="12h")
    assert_allclose(data.latest().batch().past[0, :, 0], [1, 2, 3, 4, *[nan] * 6, 11, 12])
    longer = dataset(log(wc=[1, nan, 3, 4, 5])).samples()
    assert_allclose(longer.labels()[0, :, 0], [nan, 3])


def test_a_spike_is_in_view_at_its_own_moment_and_gone_a_step_later():
    past = dataset(log("30m", wc=[60, 61, 95, 62, 64, 65, 66])).samples().batch().past[:, :, 0]
    assert_allclose(past[1:3], [[nan, nan, 60, 78], [nan, 60, 61, 63]])


@given(st.integers(0, 10**6), st.sampled_from(["20m", "1h"]))
def test_a_training_window_equals_the_one_that_predict_builds_from_the_log_up_to_then(seed, every):
    """With faults of every kind near the moment, in replicate probes and in a coarser log."""
    rng, rows = np.random.default_rng(seed), 400

    def probe(level):
        values = (level + rng.normal(0, 0.5, rows)).round(1)
        values[(start := rng.integers(100)) : start + rng.integers(300)] = level
        for fault in (nan, nan, 0, 95, -9999):
            values[rng.random(rows) < 0.04] = fault
        return values

    frames = {"log": log(every, a=probe(50), b=probe(63), air=probe(20)), "weather": log("2h", rain=rng.random(200))}
    variables = {"wc": WC | {"mean_of": ["a", "b"]}, "air": AIR, "rain": RAIN}
    task = {"inputs": ["air", "rain"], "history": "8h"}
    samples = dataset(frames, variables, **task).samples()
    for i in rng.choice(len(samples), 3):
        moment = datetime(1970, 1, 1) + timedelta(microseconds=int(samples.time[i]))
        live = dataset({name: f.filter(pl.col("time") <= moment) for name, f in frames.items()}, variables, **task)
        whole, then = samples.take(np.array([i])).batch(), live.latest().batch()
        assert_array_equal(then.time, whole.time)
        assert_allclose(then.past, whole.past, rtol=1e-6)
        assert_array_equal(then.stuck, whole.stuck)
