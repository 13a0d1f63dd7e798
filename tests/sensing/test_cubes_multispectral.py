import cv2
import numpy as np
import pytest
import tifffile

from rootzone.errors import RootzoneError
from rootzone.sensing.contract import WHOLE, Capture
from rootzone.sensing.cubes.bands import band_means
from rootzone.sensing.cubes.canopy import canopy_mask
from rootzone.sensing.cubes.measure import measure
from rootzone.sensing.cubes.opening import open_bands
from rootzone.sensing.cubes.panel import find_panels
from rootzone.study.captures.cube import CubeCaptures

NM = [560, 840, 668]
"""In the order of the files."""
LEAF, SOIL, LIGHT = np.array([0.1, 0.5, 0.04]), np.array([0.15, 0.25, 0.2]), np.array([30_000, 20_000, 40_000])
SHAPE = 240, 320


def settings(**keys):
    return CubeCaptures(**{"kind": "cube", "path": "*", "wavelengths": NM} | keys)


def field(seed=0):
    """Reflectance [row, column, band] of scattered leaves, and where they are."""
    rng = np.random.default_rng(seed)
    leaves = cv2.GaussianBlur(rng.normal(size=SHAPE), None, 5) > 0.02
    return np.where(leaves[..., None], LEAF, SOIL) * rng.normal(1, 0.02, (*SHAPE, 3)), leaves


def with_panel(image, x=40, reflectance=0.6):
    image[50:130, x : x + 80] = 0.03
    image[65:115, x + 15 : x + 65] = reflectance
    return image


def files(folder, name, image, warps=(None, None, None)):
    paths = tuple(folder / f"{name}_{number}.tif" for number in range(3))
    for path, band, warp in zip(paths, (image * LIGHT).transpose(2, 0, 1), warps, strict=True):
        if warp is not None:
            band = cv2.warpAffine(band, warp, SHAPE[::-1], borderMode=cv2.BORDER_REFLECT)
        tifffile.imwrite(path, band.round().clip(0, 65535).astype(np.uint16))
    return paths


def test_shifted_and_turned_bands_are_laid_on_the_green_one(tmp_path):
    (image, leaves), turn = field(), cv2.getRotationMatrix2D((100, 100), 1, 1.01)
    made = Capture(
        files(
            tmp_path,
            "x",
            image,
            (None, turn + np.array([[0, 0, 14], [0, 0, -9]]), np.eye(2, 3) + np.array([[0, 0, -6.5], [0, 0, 4]])),
        )
    )
    inner = slice(20, -20), slice(20, -20)
    agreement = {}
    for align in (None, False):
        bands = open_bands(made, settings(align=align, scale=1))
        agreement[align] = np.mean((bands.image([2]) > 7500)[inner] == leaves[inner])
    assert agreement[None] > 0.99 > 0.7 > agreement[False]
    bands = open_bands(made, settings(calibrate=False))
    core = cv2.erode(leaves.view(np.uint8), np.ones((3, 3))) > 0
    np.testing.assert_allclose(band_means(bands, core).values, (LEAF * LIGHT)[[0, 2, 1]], rtol=0.02)
    assert np.isnan(bands.image([0])[100, [2, -5]]).all()


def test_bands_that_already_fit_are_not_resampled(tmp_path):
    paths = files(tmp_path, "x", field()[0])
    bands = open_bands(Capture(paths), settings(calibrate=False))
    np.testing.assert_array_equal(bands.image([2]), tifffile.imread(paths[1]))
    assert bands.notes == ()


@pytest.mark.parametrize("seed", [1, 2, 3])
def test_a_band_of_another_scene_is_left_in_place_with_a_note(tmp_path, seed):
    image = field()[0]
    image[..., 1] = field(seed)[0][..., 1]
    assert open_bands(Capture(files(tmp_path, "x", image)), settings(calibrate=False)).notes == (
        "could not align 840 nm with 560 nm",
    )


def test_saturation_is_remembered_through_alignment(tmp_path):
    image, leaves = field()
    image[100:104, 100:105, 1] = 9
    made = Capture(files(tmp_path, "x", image, (None, np.array([[1.0, 0, 7], [0, 1, 0]]), None)))
    assert band_means(open_bands(made, settings()), np.ones((4, 5), bool), (100, 100)).saturated == 20
    assert band_means(open_bands(made, settings()), leaves[:90]).saturated == 0


@pytest.mark.parametrize("box", [None, [60, 70, 40, 40]])
def test_a_panel_in_its_own_capture(tmp_path, box):
    image, leaves = field()
    grey = [0.6, 0.5, 0.7]
    made = Capture(files(tmp_path, "x", image), {"panel": files(tmp_path, "p", with_panel(field(1)[0], 40, grey))})
    found = measure(made, settings(panel="p", panel_reflectance=grey, panel_box=box)).plants[WHOLE]
    np.testing.assert_allclose(found.spectrum, [0.1, 0.04, 0.5], rtol=0.002)
    assert found.traits["canopy_pixels"] == pytest.approx(leaves.sum(), abs=10)
    assert found.note is None


def test_a_panel_beside_the_canopy_gives_relative_reflectance(tmp_path):
    dark = np.full((*SHAPE, 3), 0.05)
    image = with_panel(field()[0], reflectance=0.25) + dark
    made = Capture(files(tmp_path, "x", image), {"dark": files(tmp_path, "d", dark)})
    found = measure(made, settings(panel_box=[60, 70, 40, 40])).plants[WHOLE]
    np.testing.assert_allclose(found.spectrum, [0.4, 0.16, 2], rtol=0.002)
    everything = measure(made, settings(panel_box=[60, 70, 40, 40], canopy="all")).plants[WHOLE]
    assert everything.traits["canopy_pixels"] == 240 * 320 - 1600
    assert "its box is off" in measure(made, settings(panel_box=[45, 70, 40, 40])).plants[WHOLE].note


@pytest.mark.parametrize(
    ("image", "keys", "reason"),
    [
        (field()[0], {}, "no panel was found"),
        (with_panel(with_panel(field()[0]), 200), {}, "several patches"),
        (with_panel(field()[0], reflectance=2), {}, "100% of the panel is saturated"),
        (with_panel(field()[0]), {"panel_box": [300, 0, 40, 40]}, "not inside the image"),
        (with_panel(field()[0]), {"panel_reflectance": [0.5, 0.5]}, "3 bands, and `panel_reflectance` lists 2"),
    ],
)
def test_a_panel_that_cannot_be_trusted_is_refused(tmp_path, image, keys, reason):
    paths = files(tmp_path, "p", image)
    with pytest.raises(RootzoneError, match=rf"p_0\.tif: .*{reason}"):
        open_bands(Capture(paths, {"panel": paths}), settings(panel="p", **keys))


def test_plain_tiffs_need_their_wavelengths(tmp_path):
    with pytest.raises(RootzoneError, match="List them in the study as `wavelengths`"):
        measure(Capture(files(tmp_path, "x", field()[0])), settings(wavelengths=None))


def test_the_real_orchard(real_data):
    panel, crops = (tuple(sorted((real_data / "cubes/micasense").glob(f"IMG_000{n}_*.tif"))) for n in (0, 1))
    for path in panel:
        (found,) = find_panels(tifffile.imread(path).astype(np.float32))
        assert 45_000 > found.sum() > 15_000
    given = settings(wavelengths=None, panel="p", panel_reflectance=[0.67, 0.69, 0.68, 0.61, 0.67])
    bands = open_bands(Capture(crops, {"panel": panel}), given)
    assert (bands.wavelengths.tolist(), bands.notes) == ([475, 560, 668, 717, 840], ())
    assert find_panels(bands.image([1])) == []
    mask = canopy_mask(bands, given)
    blue, green, red, edge, nir = band_means(bands, mask).values
    assert max(blue, red) < green < 0.15 < edge < 0.35 < nir < 0.6
    # The crown of one tree, its shadow, and the road.
    assert mask[324:338, 746:760].all()
    assert not mask[372:384, 728:742].any()
    assert not mask[300:600, 620:660].any()
    # The fine detail of two bands matches best where it lies, and not a pixel aside.
    a, b = (cv2.Laplacian(cv2.GaussianBlur(bands.image([i])[100:800, 100:1100], None, 1), -1) for i in (3, 4))
    shifts = [(x, y) for x in (-1, 0, 1) for y in (-1, 0, 1)]
    assert max(shifts, key=lambda shift: np.sum(a * np.roll(b, shift, (0, 1)))) == (0, 0)
