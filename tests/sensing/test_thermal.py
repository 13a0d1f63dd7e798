import numpy as np
import pytest
import tifffile
from PIL import Image
from pydantic import ValidationError

from rootzone.agronomy.stress import cwsi
from rootzone.errors import RootzoneError
from rootzone.read.thermal import read_thermal
from rootzone.sensing.contract import WHOLE, Capture
from rootzone.sensing.thermal.canopy import find_canopy
from rootzone.sensing.thermal.measure import measure
from rootzone.simulate import thermal as camera
from rootzone.simulate.plants import seedling
from rootzone.study.captures.thermal import ThermalCaptures


def settings(**keys):
    return ThermalCaptures(kind="thermal", path="*", **keys)


@pytest.fixture
def plants_of(tmp_path):
    def run(celsius, mask=None, **keys):
        tifffile.imwrite(tmp_path / "a.tif", celsius.astype(np.float32))
        if mask is not None:
            Image.fromarray(mask).save(tmp_path / "mask.png")
        references = {} if mask is None else {"masks": (tmp_path / "mask.png",)}
        return measure(Capture((tmp_path / "a.tif",), references), settings(**keys)).plants

    return run


def square(canopy=22.0, background=30.0):
    scene = np.full((60, 80), background)
    scene[20:40, 30:50] = canopy
    return scene


def test_cwsi_by_hand():
    assert cwsi(23, 20, 28) == 0.375
    assert cwsi([19, 30, 25], 20, [28, 28, 20]) == pytest.approx([-0.125, 1.25, np.nan], nan_ok=True)


def test_statistics_by_hand_under_a_mask_from_elsewhere(plants_of):
    scene, mask = square(), np.zeros((60, 80), bool)
    scene[0, :5], mask[0, :5] = [20, 21, 23, 28, -3.4e38], True
    traits = plants_of(scene, mask)[WHOLE].traits
    assert traits == {"t_max": 28, "t_min": 20, "t_mean": 23, "t_var": 9.5, "t_pixels": 4}


@pytest.mark.parametrize("bench", [7, -7])
@pytest.mark.parametrize("stress", [0, 1])
def test_the_canopy_is_found_cooler_or_warmer_without_mixed_pixels(bench, stress):
    rng = np.random.default_rng(1)
    frame = camera.thermal_frame([seedling(rng, stress, 8)], rng, bench=bench)
    mask, truth = find_canopy(frame.celsius).mask, frame.which == 0
    assert not (mask & ~truth).any()
    assert mask.sum() > 0.7 * truth.sum()
    assert frame.celsius[mask].mean() == pytest.approx(frame.canopy[0], abs=0.05)
    assert frame.celsius[truth].mean() != pytest.approx(frame.canopy[0], abs=0.05)


def test_a_leaf_that_warms_towards_its_tip_is_kept_whole():
    scene = square(20)
    scene[26:34, 50:72] = np.linspace(20, 27, 22)
    assert find_canopy(scene).mask[28:32, 50:70].all()


def test_no_data_makes_no_canopy_and_no_edge(plants_of):
    scene = square()
    scene[:, :12] = scene[28:32, 38:42] = -3.4e38
    traits = plants_of(scene)[WHOLE].traits
    assert (traits["t_min"], traits["t_max"], traits["t_pixels"]) == (22, 22, 18 * 18 - 16)


@pytest.mark.parametrize(("noise", "slope"), [(0, 0), (0.05, 0), (0.5, 0), (0.05, 6)])
def test_an_empty_bench_has_no_canopy(plants_of, noise, slope):
    scene = np.random.default_rng(0).normal(25, noise, (120, 160)) + np.linspace(0, slope, 160)
    plant = plants_of(scene)[WHOLE]
    assert np.isnan(list(plant.traits.values())).all()
    assert "no canopy" in plant.note


def test_each_region_has_its_own_side(plants_of):
    scene = np.hstack([square(22), square(33), square(30)])
    plants = plants_of(scene, regions={name: (80 * n, 0, 80, 60) for n, name in enumerate("abc")})
    assert [plant.traits["t_mean"] for plant in plants.values()] == pytest.approx([22, 33, np.nan], nan_ok=True)
    with pytest.raises(RootzoneError, match=r"a\.tif: region 'a'"):
        plants_of(scene, regions={"a": (200, 0, 80, 60)})


def test_a_stated_side_is_obeyed_and_doubted(plants_of):
    plant = plants_of(square(), canopy="warmer")[WHOLE]
    assert plant.traits["t_mean"] == 30
    assert "check `canopy`" in plant.note


def test_fahrenheit_declared_as_celsius_is_flagged(plants_of):
    assert "implausible" in plants_of(square(72, 86), unit="°C")[WHOLE].note


def test_references_give_cwsi_and_are_no_canopy(plants_of):
    scene, wet, dry = square(22), (5, 5, 10, 10), (60, 5, 10, 10)
    scene[5:15, 5:15], scene[5:15, 60:70] = 19, 27
    traits = plants_of(scene, wet=wet, dry=dry)[WHOLE].traits
    assert (traits["t_min"], traits["cwsi"]) == (22, 0.375)
    swapped = plants_of(scene, wet=dry, dry=wet)[WHOLE]
    assert np.isnan(swapped.traits["cwsi"])
    assert "not warmer" in swapped.note


def test_simulated_stress_shows_in_a_16_bit_file(tmp_path):
    keys = settings(scale=camera.SCALE, offset=camera.OFFSET, wet=camera.WET_BOX, dry=camera.DRY_BOX)
    found = []
    for stress in (0, 1):
        rng = np.random.default_rng(2)
        frame = camera.thermal_frame([seedling(rng, stress, 5)], rng, air=20, references=True)
        camera.write_thermal(tmp_path / "a.tif", frame, counts=True)
        found.append(measure(Capture((tmp_path / "a.tif",)), keys).plants[WHOLE].traits["cwsi"])
        assert found[-1] == pytest.approx((frame.canopy[0] - 16) / 7, abs=0.02)
    assert found[1] > found[0] + 0.5


@pytest.mark.parametrize(
    ("name", "leaves", "background"),
    [
        ("bokchoy_flir.jpg", [(28, 55), (48, 48)], [(10, 10), (75, 60)]),
        ("potted_plant_flir.jpg", [(100, 195), (370, 510), (370, 230)], [(80, 560), (450, 60)]),
        ("sunflower_flir.jpg", [(60, 60), (80, 130)], [(10, 150), (85, 88)]),
        ("lab_matrix.csv", [(190, 80), (125, 130)], [(30, 30), (170, 270)]),
    ],
)
def test_real_masks(real_data, name, leaves, background):
    mask = find_canopy(read_thermal(real_data / "thermal" / name)).mask
    assert all(mask[point] for point in leaves)
    assert not any(mask[point] for point in background)


def test_the_vineyards_rows_are_found_and_not_its_road(real_data):
    canopy = find_canopy(read_thermal(real_data / "thermal/vineyard_float.tif"))
    assert 0.1 < canopy.mask[60:, :130].mean() < 0.4
    assert 0.1 < canopy.mask[60:, 130:].mean() < 0.4
    assert canopy.mask[:10].mean() < 0.01
    assert "set `canopy`" in canopy.note


BASELINE = {"intercept": 2.9, "slope": -2.0, "upper": 4.0}


@pytest.mark.parametrize(
    ("keys", "reason"),
    [
        ({"wet": (0, 0, 1, 1)}, "both reference boxes"),
        ({"baseline": BASELINE, "air_temperature": 25}, "needs `air_temperature` and `vpd`"),
        ({"baseline": BASELINE, "wet": (0, 0, 1, 1), "dry": (1, 1, 1, 1)}, "Remove one"),
        ({"emissivity": 95}, "less than or equal to 1"),
    ],
)
def test_bad_settings(keys, reason):
    with pytest.raises(ValidationError, match=reason):
        settings(**keys)


def test_air_is_a_number_or_a_name():
    given = settings(baseline=BASELINE, air_temperature=25, vpd="vpd")
    assert (given.air_temperature, given.vpd) == (25.0, "vpd")
