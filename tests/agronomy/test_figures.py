import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from rootzone.agronomy import air, light, salinity, water

NAN = np.nan


def test_dry_back_is_the_peak_less_the_low_that_follows_it():
    found = water.dry_back([45, 55, 60, NAN, 52, 48, 49])
    assert (found.peak, found.low, found.points, found.relative) == (60, 48, 12, 20)
    assert np.isnan(water.dry_back([NAN]).points)
    assert np.isnan(water.dry_back([0, 0]).relative)


def test_light_sums():
    assert_allclose(light.radiation_sum([500, 250, NAN, 1], 3600), [180, 270, NAN, NAN])
    assert light.light_integral([400] * 16, 3600)[-1] == pytest.approx(23.04)
    assert light.par_of_sunlight(1000) == 2060


def test_supply_and_drain():
    assert water.supply_for(1500 * 1.7 / 1000, 30) == pytest.approx(3.64, abs=0.005)
    assert np.isnan(water.supply_for(1, [100, -5])).all()
    assert_allclose(water.drain_share([1.2, 0.5, NAN], [4, 0, 1]), [30, NAN, NAN])
    assert_allclose(water.uptake_concentration([4, 1], 10, 1, 16), [8, NAN])


def test_uptake_is_fitted_on_sun_lamps_and_a_constant():
    sun, lamps = np.random.default_rng(0).uniform(0, 1500, (2, 20))
    uptake = 0.0017 * sun + 0.001 * lamps + 0.3
    uptake[3] = NAN
    assert_allclose(water.fit_uptake(uptake, sun, lamps), [0.0017, 0.001, 0.3])
    assert np.isnan(water.fit_uptake(uptake[:5], sun[:5], lamps[:5])).all()


def test_pore_ec():
    assert salinity.pore_ec(0.9, 30, 22) == pytest.approx(2.765, abs=0.0005)
    assert salinity.pore_ec(0.9, 30, 20, dry_permittivity=6) == pytest.approx(80.3 * 0.9 / 24)
    assert np.isnan(salinity.pore_ec(0.1, [30, 4, NAN], 20, water_content=[9.9, 20, 20])).all()
    assert np.isnan(salinity.pore_ec(0.01, 5, 20))
    assert salinity.topp_water_content(20) == pytest.approx(34.54)


def test_vpd():
    assert_allclose(air.vpd([25, 25, NAN], [60, 100, 50]), [1.267, 0, NAN], atol=0.001)


def test_irrigation_starts():
    assert_array_equal(water.logged_starts([0, 1, 1, 0, NAN, 2]), [0, 1, 0, 0, NAN, 1])
    wetted = [60, 59.9, 60.2, 60.6, 61.5, 61.4, 61.5, 61.6, 61.7, 61.8, 61.9, 62, 64]
    assert np.flatnonzero(water.detected_starts(wetted) == 1).tolist() == [3, 12]
