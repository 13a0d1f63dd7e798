import numpy as np
import pytest

from rootzone.agronomy.indices import DESCRIPTIONS, available, indices

LEAF = {445: 0.03, 500: 0.04, 510: 0.05, 531: 0.09, 550: 0.1, 570: 0.11, 670: 0.05, 678: 0.06, 680: 0.07, 700: 0.125}
LEAF |= {720: 0.3, 740: 0.425, 750: 0.4, 780: 0.5, 800: 0.45, 819: 0.48, 860: 0.55, 900: 0.5, 970: 0.4, 1240: 0.45}
LEAF |= {1599: 0.24, 1649: 0.32}


def test_each_index_by_hand():
    expected = {"ndvi": 0.8, "gndvi": 7 / 11, "ndre": 0.2, "mcari": 0.175, "rep": 720, "pri": -0.1, "ari": 2, "cri": 10}
    expected |= {"sipi": 42 / 38, "psri": 0.05, "wi": 1.25, "ndwi": 0.1, "ndii": 0.2, "msi": 0.5}
    assert indices(list(LEAF), list(LEAF.values())) == pytest.approx(expected)
    assert set(DESCRIPTIONS) == set(expected)


def test_an_instrument_gets_only_the_indices_that_it_has_bands_for():
    assert available([475, 560, 668, 717, 840]) == ["ndvi", "gndvi", "ndre"]
    assert available(np.linspace(713, 920, 10)) == ["ndre"]
    assert available(np.arange(950, 1700, 5)) == []


def test_bands_are_interpolated_but_not_across_the_red_edge():
    assert indices([895, 905, 970], [0.4, 0.6, 0.25])["wi"] == pytest.approx(2)
    assert indices([668, 717, 840], [0.05, 0.2, 0.45])["ndvi"] == pytest.approx(0.8)


@pytest.mark.parametrize("red", [np.nan, 0, -0.01])
def test_a_band_without_light_spoils_only_its_own_indices(red):
    found = indices([670, 720, 800], [red, 0.3, 0.45])
    assert np.isnan(found["ndvi"])
    assert found["ndre"] == pytest.approx(0.2)
