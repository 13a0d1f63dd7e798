"""Leaves from spectral images, without the model."""

import json
import struct
import zlib

import numpy as np
import pytest
import tifffile
from PIL import Image, PngImagePlugin
from pydantic import ValidationError

from rootzone.errors import RootzoneError
from rootzone.sensing.contract import WHOLE, Capture
from rootzone.sensing.leaves import stored, watershed
from rootzone.sensing.leaves.marking import Marking
from rootzone.sensing.leaves.measure import TRAITS, measure
from rootzone.sensing.leaves.shapes import iou
from rootzone.sensing.leaves.stored import Leaf, LeafMasks, Panel
from rootzone.simulate.canopy import PANEL_REFLECTANCE, Camera, strawberry_reflectance, write_canopy, write_dark
from rootzone.study.captures.leaves import LeafCaptures

SHAPE = 12, 16
PANEL = 12, 0, 4, 4


def settings(**keys):
    return LeafCaptures(**{"kind": "leaves", "path": "*", "propose": "watershed"} | keys)


def two_leaves():
    labels = np.zeros(SHAPE, np.uint16)
    labels[1:3, 1:4], labels[6:10, 5:8] = 1, 2
    return labels


def png(path, pixels, text=None):
    info = PngImagePlugin.PngInfo()
    if text is not None:
        info.add_text("rootzone-leaves", text)
    Image.fromarray(pixels).save(path, pnginfo=info)
    return path


@pytest.fixture
def small(tmp_path):
    """Measures two bands with a dark of 10, a panel of 110 and 210, and a brighter patch of 210 and 410 below it."""

    def measured(masks=None, **keys):
        counts = np.full((2, *SHAPE), 20, np.uint16)
        counts[:, :4, 12:], counts[:, 8:, 12:] = [[[110]], [[210]]], [[[210]], [[410]]]
        counts[:, 1, 1:4], counts[:, 2, 1:4], counts[:, 6:10, 5:8] = [[30], [250]], [[50], [270]], [[[70]], [[110]]]
        for name, array in (("canopy", counts), ("dark", np.full_like(counts, 10))):
            tifffile.imwrite(tmp_path / f"{name}.tif", array, photometric="minisblack")
        stored.write(tmp_path / "masks.png", masks or LeafMasks(two_leaves()))
        references = {"dark": (tmp_path / "dark.tif",), "masks": (tmp_path / "masks.png",)}
        return measure(Capture((tmp_path / "canopy.tif",), references), settings(wavelengths=(713, 805), **keys))

    return measured


def spectra(found, name=WHOLE):
    return np.array([leaf.spectrum for leaf in found.plants[name].leaves])


def simulated(folder, seed=0, **keys):
    rng = np.random.default_rng(seed)
    truth = write_canopy(folder / "canopy.hdr", Camera(), rng, **keys)
    write_dark(folder / "dark.hdr", Camera(), rng)
    return Capture((truth.header,), {"dark": (folder / "dark.hdr",)}), truth


def masks_of(found, folder):
    (folder / "proposed.png").write_bytes(found.masks)
    return stored.read(folder / "proposed.png", Camera().shape)


def with_masks(capture, path):
    return Capture(capture.files, {**capture.references, "masks": (path,)})


def test_reflectance_is_worked_by_hand_and_not_clipped(small):
    found = small(panel_box=PANEL)
    plant = found.plants[WHOLE]
    # (40 − 10) / (110 − 10) and (260 − 10) / (210 − 10); the plant's weighs 6 pixels against 12.
    assert spectra(found) == pytest.approx(np.array([[0.3, 1.25], [0.6, 0.5]]))
    assert plant.spectrum == pytest.approx([0.5, 0.75])
    assert [leaf.traits for leaf in plant.leaves] == [{"leaf": 1, "leaf_pixels": 6}, {"leaf": 2, "leaf_pixels": 12}]
    assert plant.traits == {"leaf_count": 2}
    assert {*plant.traits, *plant.leaves[0].traits} == set(TRAITS)
    assert found.masks is None


def test_counts_are_kept_as_stored(small):
    assert spectra(small(calibrate=False)).tolist() == [[40, 260], [70, 110]]


@pytest.mark.parametrize(("by", "first"), [("person", 0.15), ("model", 0.3)])
def test_only_a_persons_panel_outranks_the_setting(small, by, first):
    masks = LeafMasks(two_leaves(), panel=Panel(box=(12, 8, 4, 4), by=by))
    assert spectra(small(masks, panel_box=PANEL))[0, 0] == pytest.approx(first)


def test_no_panel_is_an_error_and_not_counts(small):
    with pytest.raises(RootzoneError, match=r"canopy\.tif: no single grey panel.*panel_box"):
        small()


def test_a_panel_outside_the_image_is_refused(small):
    with pytest.raises(RootzoneError, match=r"canopy\.tif.*not inside the image"):
        small(panel_box=(14, 0, 4, 4))


@pytest.mark.parametrize("calibrate", [True, False])
def test_a_mask_on_the_panel_is_no_leaf(small, calibrate):
    labels = two_leaves()
    labels[:4, 12:] = 3
    assert len(spectra(small(LeafMasks(labels), panel_box=(13, 1, 2, 2), calibrate=calibrate))) == 2


def test_a_leaf_goes_whole_to_the_region_with_most_of_it(small):
    found = small(panel_box=PANEL, regions={"A": (0, 0, 6, 12), "B": (6, 0, 4, 12), "C": (10, 5, 2, 2)})
    sizes = {name: [leaf.traits["leaf_pixels"] for leaf in plant.leaves] for name, plant in found.plants.items()}
    assert sizes == {"A": [6], "B": [12], "C": []}
    assert (found.plants["C"].spectrum, found.plants["C"].note) == (None, "no leaf was found")
    assert len(spectra(small(panel_box=PANEL, regions={"A": (0, 0, 6, 12)}), "A")) == 1


def test_saturated_pixels_leave_the_spectrum(small):
    leaf = small(calibrate=False, saturation=270).plants[WHOLE].leaves[0]
    assert leaf.spectrum.tolist() == [30, 250]
    assert "50% of leaf 1 is saturated" in leaf.note


@pytest.mark.parametrize(("seed", "light"), [(0, 1.2), (1, 0.6), (2, 0.2)])
def test_simulated_leaves_are_found_with_their_reflectance_in_any_light(tmp_path, seed, light):
    capture, truth = simulated(tmp_path, seed, light=light)
    found = measure(capture, settings(panel_reflectance=PANEL_REFLECTANCE))
    masks = masks_of(found, tmp_path)
    table = np.array([[iou(masks.labels == i, truth.labels == j) for i in masks.numbers] for j in range(1, 8)])
    # Now and then the watershed joins two leaves.
    assert (table.max(axis=1) > 0.9).sum() >= 5
    assert np.median(np.abs(spectra(found)[table.argmax(axis=1)] / truth.spectra - 1)) < 0.01
    assert {leaf.by for leaf in masks.leaves.values()} == {masks.panel.by} == {"model"}


def test_a_panel_in_a_flat_holder_is_one_panel(tmp_path):
    camera = Camera((1024, 1280))
    truth = write_canopy(tmp_path / "canopy.hdr", camera, np.random.default_rng(1), light=0.4, leaves=0)
    (x, y, width, height), known = Marking(Capture((truth.header,)), settings()).masks.panel.box, camera.panel_box
    assert known[0] <= x < x + width <= known[0] + known[2]
    assert known[1] <= y < y + height <= known[1] + known[3]


def test_the_rim_of_the_panel_is_not_proposed(tmp_path):
    capture, truth = simulated(tmp_path)
    found = measure(capture, settings(canopy="brightness", panel_box=Camera().panel_box))
    assert iou(masks_of(found, tmp_path).labels > 0, truth.labels > 0) > 0.97


def test_calibration_changes_no_proposal_and_costs_no_new_one(tmp_path, monkeypatch):
    capture, _ = simulated(tmp_path, seed=5)
    first = measure(capture, settings())
    monkeypatch.delattr(watershed, "split")
    assert measure(capture, settings(calibrate=False)).masks == first.masks
    assert measure(capture, settings(panel_reflectance=0.2)).masks == first.masks
    with pytest.raises(AttributeError):
        measure(simulated(tmp_path, seed=6)[0], settings())


def test_stored_proposals_give_the_same_spectra(tmp_path):
    capture, _ = simulated(tmp_path)
    first = measure(capture, settings())
    masks_of(first, tmp_path)
    assert np.array_equal(spectra(measure(with_masks(capture, tmp_path / "proposed.png"), settings())), spectra(first))


def test_bare_ground_has_no_leaves_and_needs_no_model(tmp_path):
    found = measure(simulated(tmp_path, leaves=0)[0], settings(propose="sam", model="no such folder"))
    assert (found.plants[WHOLE].traits, found.plants[WHOLE].note) == ({"leaf_count": 0}, "no leaf was found")


def test_the_watershed_parts_two_discs_and_joins_two_halves():
    y, x = np.mgrid[:60, :130]
    left, right, apart = (np.hypot(x - centre, y - 30) < 18 for centre in (22, 52, 100))
    level = np.where(apart & (y > 30), 120, 200)
    basins = watershed.split(np.dstack([level * (left | right | apart)] * 3).astype(np.uint8), left | right | apart)
    assert len({basins[30, 22], basins[30, 52], basins[30, 100], 0}) == 4
    assert iou(basins == basins[30, 22], left & (x < 37)) > 0.9
    assert iou(basins == basins[30, 100], apart) > 0.99


def test_simulated_leaves_respond_to_the_substrate():
    wet, dry, rich = (strawberry_reflectance(*state) for state in ((60, 1.5), (25, 1.5), (60, 4)))
    assert 1.005 < dry[5] / wet[5] < 1.1
    assert rich[0] < wet[0]


@pytest.mark.parametrize(
    ("keys", "problem"), [({"threshold": 0.2}, "needs the `canopy`"), ({"white_reflectance": 0.9}, "needs `white`")]
)
def test_settings_that_mean_nothing_are_refused(keys, problem):
    with pytest.raises(ValidationError, match=problem):
        settings(**keys)


def test_a_file_of_version_1_stays_readable(tmp_path):
    text = """{"version": 1, "later": 0, "panel": {"box": [12, 0, 4, 4], "by": "person"},
        "leaves": {"2": {"by": "person", "clicks": [[6, 7]], "outside": [[1, 1]], "box": null}}}"""
    masks = stored.read(png(tmp_path / "m.png", two_leaves().astype(np.uint8), text), SHAPE)
    assert masks.leaves == {1: Leaf(by=None), 2: Leaf(clicks=((6, 7),), outside=((1, 1),))}
    assert masks.panel == Panel(box=PANEL)


@pytest.mark.parametrize("number", [3, 255, 256, 65535])
def test_a_written_file_is_a_plain_label_png(tmp_path, number):
    labels = two_leaves()
    labels[11, 0] = number
    leaves = {1: Leaf(box=(1, 1, 3, 2)), 2: Leaf(by="model", clicks=((6, 7),)), number: Leaf()}
    stored.write(tmp_path / "m.png", LeafMasks(labels, leaves, Panel(box=PANEL)))
    with Image.open(tmp_path / "m.png") as image:
        assert np.array_equal(image, labels)
        assert json.loads(image.text["rootzone-leaves"])["version"] == 1
    masks = stored.read(tmp_path / "m.png", SHAPE)
    assert np.array_equal(masks.labels, labels)
    assert (masks.leaves, masks.panel) == (leaves, Panel(box=PANEL))


@pytest.mark.parametrize(
    ("values", "numbers"),
    [
        (np.array([0, 255, 255], np.uint8), [0, 1, 2]),
        (np.array([False, True, True]), [0, 1, 2]),
        (np.array([0, 7, 300], np.uint16), [0, 7, 300]),
        (np.array([[0, 0, 0], [0, 0, 255], [255, 0, 0]], np.uint8), [0, 1, 2]),
        (np.array([[9, 9, 9, 0], [0, 9, 0, 255], [0, 9, 0, 255]], np.uint8), [0, 1, 2]),
    ],
)
def test_masks_from_elsewhere(tmp_path, values, numbers):
    masks = stored.read(png(tmp_path / "m.png", values[two_leaves()]), SHAPE)
    assert np.array_equal(masks.labels, np.array(numbers)[two_leaves()])


def test_a_soft_edge_makes_no_leaves(tmp_path):
    pixels = (two_leaves() > 0).astype(np.uint8) * 255
    pixels[5, 5:8] = 40, 90, 140
    assert np.array_equal(stored.read(png(tmp_path / "m.png", pixels), SHAPE).labels, two_leaves())


def test_of_several_files_each_white_one_is_a_leaf(tmp_path):
    third = np.zeros(SHAPE, bool)
    third[10:, 10:] = True
    masks = stored.read_all([png(tmp_path / "a.png", two_leaves() > 0), png(tmp_path / "b.png", third)], SHAPE)
    assert np.bincount(masks.labels.ravel())[1:].tolist() == [18, 12]


@pytest.mark.parametrize(
    ("text", "problem"),
    [
        ('{"version": 2, "leaves": "otherwise"}', "format 2.*Upgrade"),
        ("{", "no JSON"),
        ("[" * 100_000, "no JSON"),
        ("{}", "`version` is missing"),
        ('{"version": 1, "panel": {"box": [0, 0, -1, 4]}}', "panel.box"),
        ('{"version": 1, "panel": {"box": [NaN, 0, 1, 4]}}', "panel.box"),
    ],
    ids=lambda text: text[:30],
)
def test_bad_text_is_refused(tmp_path, text, problem):
    with pytest.raises(RootzoneError, match=rf"m\.png.*{problem}"):
        stored.read(png(tmp_path / "m.png", two_leaves(), text), SHAPE)


def test_bad_pictures_are_refused(tmp_path):
    path = png(tmp_path / "m.png", two_leaves())
    with pytest.raises(RootzoneError, match=r"m\.png: the mask has 16 × 12 pixels"):
        stored.read(path, (16, 12))
    whole, huge = path.read_bytes(), b"zTXt" + b"rootzone-leaves\0\0" + zlib.compress(bytes(5_000_000))
    chunk = struct.pack(">I", len(huge) - 4) + huge + struct.pack(">I", zlib.crc32(huge))
    for damaged in (whole[:50], b"", whole[:33] + chunk + whole[33:]):
        path.write_bytes(damaged)
        with pytest.raises(RootzoneError, match=r"m\.png"):
            stored.read(path, SHAPE)
    png(path, np.arange(1600, dtype=np.uint16).reshape(40, 40).repeat(2, 0).repeat(2, 1))
    with pytest.raises(RootzoneError, match="1,599 leaves"):
        stored.read(path, (80, 80))


def test_reviewing_proposals_with_undo(tmp_path):
    capture, _ = simulated(tmp_path)
    marking = Marking(capture, settings())
    marking.propose()
    whole = marking.masks
    marking.remove(2)
    marking.propose()
    assert np.array_equal(marking.masks.labels == max(whole.numbers) + 1, whole.labels == 2)
    assert marking.undo()
    marking.mark_panel(Camera().panel_box)
    marking.save(tmp_path / "masks" / "m.png")
    saved = with_masks(capture, tmp_path / "masks" / "m.png")
    numbers = [leaf.traits["leaf"] for leaf in measure(saved, settings()).plants[WHOLE].leaves]
    assert numbers == [number for number in whole.numbers if number != 2]
    assert Marking(saved, settings()).masks.panel == Panel(box=Camera().panel_box, by="person")
    assert [marking.undo() for _ in range(4)] == [True, True, True, False]
    assert not marking.masks.numbers
    for box in ((150, 0, 20, 20), (0, 0, 0, 5), (np.nan, 0, 5, 5)):
        with pytest.raises(RootzoneError, match="width, height"):
            marking.mark_panel(box)
    with pytest.raises(RootzoneError, match="no leaf 2"):
        marking.remove(2)
