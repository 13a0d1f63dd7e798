import numpy as np
from numpy.testing import assert_allclose

from rootzone.agronomy.balance import charges
from rootzone.simulate.greenhouse import greenhouse
from rootzone.simulate.nutrients import NAMES, nutrient_trial
from rootzone.simulate.slabs import DRAIN_TO_SLAB_EC, UPTAKE_EC, VOLUME, slabs
from rootzone.simulate.weather import weather

DAYS = 100 + np.arange(288 * 20) / 288
CLIMATE = weather(DAYS, np.random.default_rng(0))
SLABS = slabs(CLIMATE, DAYS % 1 * 24, 300, 3, np.random.default_rng(0))
WATER = SLABS.water_content / 100 * VOLUME


def test_water_is_conserved():
    assert_allclose(np.diff(WATER, axis=0), (SLABS.irrigation - SLABS.drain - SLABS.uptake)[1:], atol=1e-9)


def test_salt_is_conserved():
    flows = SLABS.irrigation * SLABS.feed_ec - SLABS.uptake * UPTAKE_EC - SLABS.drain * DRAIN_TO_SLAB_EC * SLABS.ec
    assert_allclose((WATER * SLABS.ec)[-1] - (WATER * SLABS.ec)[0], flows[1:].sum(axis=0), atol=0.2)


def test_light_drives_uptake_and_the_slab_behaves_as_a_grower_would_know_it():
    daily_sun, daily_uptake = (x.reshape(20, 288).sum(axis=1) for x in (CLIMATE.sun, SLABS.uptake[:, 0]))
    assert np.corrcoef(daily_sun, daily_uptake)[0, 1] > 0.9
    assert 0.1 < SLABS.drain.sum() / SLABS.irrigation.sum() < 0.5
    assert 50 < SLABS.water_content.min() < SLABS.water_content.max() < 95
    assert 3 < SLABS.ec.min() < SLABS.ec.max() < 9


def test_the_logs_have_faults_and_gaps_and_are_seeded():
    logs = greenhouse(days=5, sites=2)
    assert logs.slabs["wc"].min() == -9999
    assert len(logs.slabs) < 2 * len(logs.climate)
    assert logs.slabs.equals(greenhouse(days=5, sites=2).slabs)


def test_the_closed_loop_stays_neutral_and_gathers_what_the_crop_leaves():
    truth = nutrient_trial(days=60).truth
    cations, anions = charges({name: truth[f"drain_{name}"] for name in NAMES})
    assert np.abs(cations / anions - 1).max() < 0.01
    late = truth.tail(60).mean()
    assert late["drain_Na"][0] / late["feed_Na"][0] > 1.3 * late["drain_K"][0] / late["feed_K"][0]
    assert late["feed_Na"][0] > 1.15 * truth["feed_Na"].head(3).mean()
