from dataclasses import replace

import numpy as np
import pytest
from support import bucket_samples

from rootzone.scoring.intervals import Intervals, Trial, trials


def held(batch):
    return np.repeat(batch.anchor[:, None], batch.layout.horizon, axis=1)


def calibrated(samples):
    return Intervals.calibrate(trials(held, samples.batch(), samples.labels()))


def widths(intervals, batch):
    low, high = intervals.bounds(batch, held(batch))
    return high - low


def covered(intervals, samples):
    low, high = intervals.bounds(samples.batch(), held(samples.batch()))
    truth = samples.labels()
    return ((low <= truth) & (truth <= high)).sum(axis=(0, 2)) / (~np.isnan(truth)).sum(axis=(0, 2))


@pytest.fixture(scope="module")
def samples():
    return bucket_samples(1500, horizon=6)


def test_each_lead_is_covered_nine_times_in_ten_on_new_data(samples):
    assert covered(calibrated(samples), bucket_samples(1500, seed=7, horizon=6)) == pytest.approx(0.9, abs=0.03)


def test_they_widen_with_the_lead_with_coming_rain_and_on_a_livelier_site(samples):
    intervals, batch = calibrated(samples), samples.batch()
    width, wet = widths(intervals, batch), np.nansum(batch.future, axis=(1, 2)) > 2
    assert width[:, -1].mean() > 2 * width[:, 0].mean()
    assert width[wet, -1].mean() > 1.5 * width[~wet, -1].mean()
    lively = replace(batch, past=batch.past * np.float32([4, 1, 1]))
    assert widths(intervals, lively).mean() > 1.2 * width.mean()


def test_they_widen_for_a_missing_future_and_a_stuck_probe(samples):
    intervals, batch = calibrated(samples), samples.batch()
    usual = widths(intervals, batch).mean()
    assert widths(intervals, batch.without_future()).mean() > 1.1 * usual
    assert widths(intervals, replace(batch, stuck=~batch.stuck)).mean() > 1.4 * usual


def test_a_perfect_record_still_gives_some_width(samples):
    batch = samples.thinned(6).batch()
    assert (widths(Intervals.calibrate([Trial(batch, held(batch), held(batch))]), batch) > 0).all()
