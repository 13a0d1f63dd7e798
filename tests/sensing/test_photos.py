import io
import os
import struct
import zlib
from datetime import datetime, timedelta, timezone

import cv2
import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import ExifTags, Image

from rootzone.errors import RootzoneError
from rootzone.read.photos import read_photo, read_whole, shape_of, taken
from rootzone.sensing.contract import WHOLE, Capture
from rootzone.sensing.photos import screening
from rootzone.sensing.photos.augment import augmented
from rootzone.sensing.photos.measure import green, measure
from rootzone.sensing.photos.quality import quality
from rootzone.sensing.photos.screening import fault, inspect, limits, thumbnail
from rootzone.simulate import induction
from rootzone.simulate.seedlings import photo, strawberry, write_photo
from rootzone.study.captures.photo import PhotoCaptures
from rootzone.study.photos import Photos

RED, GREEN, BLUE, SOIL = (200, 0, 0), (40, 120, 40), (0, 0, 200), (120, 90, 50)


def saved(path, pixels, **options):
    Image.fromarray(pixels).save(path, **options)
    return path


def seedling(seed, overgrowth=0.3, **options):
    rng = np.random.default_rng(seed)
    return photo(strawberry(rng), 12, overgrowth, rng, **options)


def judged(pixels):
    return quality(cv2.resize(np.ascontiguousarray(pixels[:, 40:280]), (224, 224), interpolation=cv2.INTER_AREA))


@pytest.mark.parametrize("suffix", ["jpg", "png", "tif"])
def test_a_photo_is_turned_upright(tmp_path, suffix):
    upright, exif = np.full((80, 40, 3), BLUE, np.uint8), Image.Exif()
    upright[:40], exif[ExifTags.Base.Orientation] = RED, 6  # to be turned clockwise
    path = saved(tmp_path / f"a.{suffix}", np.rot90(upright), exif=exif)
    assert shape_of(path) == read_whole(path).shape[:2] == (80, 40)
    assert_allclose(read_photo(path, 20)[[1, -2], 10], [RED, BLUE], atol=6)


def test_the_middle_is_cropped_not_squeezed(tmp_path):
    wide = np.full((1200, 2400, 3), RED, np.uint8)
    wide[:, 560:1840] = GREEN
    assert_allclose(read_photo(saved(tmp_path / "a.jpg", wide), 64), np.full((64, 64, 3), GREEN), atol=3)


@pytest.mark.parametrize(
    ("mode", "value", "expected"),
    [
        ("L", 90, (90, 90, 90)),
        ("I;16", 32896, (128, 128, 128)),
        ("I;16", 2056, (128, 128, 128)),  # 12 bits
        ("F", 0.2, (51, 51, 51)),
        ("CMYK", (255, 0, 255, 0), (0, 255, 0)),
        ("RGBA", (9, 9, 9, 0), (255, 255, 255)),
    ],
)
def test_other_modes_become_rgb(tmp_path, mode, value, expected):
    Image.new(mode, (9, 7), value).save(tmp_path / "a.tif")
    assert_array_equal(read_photo(tmp_path / "a.tif", 4), np.full((4, 4, 3), expected))


def png_that_claims(width, height):
    chunks = b"IHDR" + struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, 0), b"IDAT"
    return b"\x89PNG\r\n\x1a\n" + b"".join((len(c) - 4).to_bytes(4) + c + zlib.crc32(c).to_bytes(4) for c in chunks)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "no such file"),
        (lambda path: path.mkdir(), "no such file"),
        pytest.param(
            lambda path: os.mkfifo(path),
            "no such file",
            marks=pytest.mark.skipif(os.name != "posix", reason="needs a named pipe"),
        ),
        (lambda path: path.write_bytes(b""), "no photo"),
        (lambda path: path.write_bytes(saved(path, seedling(0)).read_bytes()[:3000]), "cut short"),
        (lambda path: path.write_bytes(png_that_claims(12_000, 12_000)), "120 megapixels"),
        (lambda path: path.write_bytes(png_that_claims(90_000, 90_000)), "120 megapixels"),
        (lambda path: path.write_bytes(png_that_claims(90_000, 2)), "strip"),
    ],
)
def test_bad_files_are_named_with_their_cause(tmp_path, make, cause):
    make(path := tmp_path / "bad.jpg")
    with pytest.raises(RootzoneError, match=rf"bad\.jpg: .*{cause}"):
        read_photo(path, 32)
    assert cause in fault(inspect([path])[0], {})
    assert (taken(path), thumbnail(path)) == (None, b"")


def test_the_time_is_that_of_taking_not_of_editing(tmp_path):
    path, local, exif = tmp_path / "a.jpg", datetime(2025, 4, 7, 10), Image.Exif()
    for moment in (local, local.replace(tzinfo=timezone(-timedelta(hours=3.5)))):
        write_photo(path, seedling(0), moment)
        assert taken(path).isoformat() == moment.isoformat()
    exif[ExifTags.Base.DateTime] = "2026:01:01 00:00:00"
    exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] = "0000:00:00 00:00:00"
    assert taken(saved(path, seedling(0), exif=exif)) is None


@pytest.fixture(scope="module")
def usual():
    return [judged(seedling(seed, seed / 12)) for seed in range(12)]


@pytest.mark.parametrize("kind", ["blur", "dark", "occluded"])
def test_faults_are_found_and_named(usual, kind):
    poor = [judged(seedling(seed, fault=kind)) for seed in range(6)]
    assert all(kind in fault(one, limits([*usual, poor[0]], Photos())) for one in poor)
    assert not any(fault(one, limits(usual, Photos(screen=False))) for one in poor)


def test_odd_plants_and_boards_are_no_faults(usual):
    tiny = np.full((240, 320, 3), 228, np.uint8)
    tiny[110:134, 144:176] = cv2.resize(seedling(0), (32, 24), interpolation=cv2.INTER_AREA)
    burnt_board = (seedling(1) * 1.3).clip(0, 255).astype(np.uint8)
    grow_light = (seedling(2) * [1, 0.35, 0.9]).astype(np.uint8)
    odd = [seedling(3, 1), seedling(4, 0, chlorosis=1), tiny, burnt_board, grow_light]
    assert [fault(judged(pixels), limits(usual, Photos())) for pixels in odd] == [None] * 5


@pytest.mark.parametrize("kind", ["blur", "dark"])
def test_a_whole_studys_look_is_kept_but_not_its_nights(usual, kind):
    poor = [judged(seedling(seed, fault=kind)) for seed in range(12)]
    assert not any(fault(one, limits(poor, Photos())) for one in poor)
    assert all(fault(one, limits(poor + usual, Photos())) for one in poor)


def test_a_given_limit_wins(usual):
    assert "blurred" in fault(usual[0], limits(usual, Photos(min_sharpness=0.9)))
    assert fault(judged(seedling(0, fault="blur")), limits(usual, Photos(min_sharpness=0))) is None


def test_qualities_are_kept_by_content(tmp_path, monkeypatch):
    first = inspect([path := saved(tmp_path / "a.png", seedling(0))])
    assert inspect([saved(tmp_path / "b.png", seedling(0, fault="dark"))]) != first
    assert Image.open(io.BytesIO(thumbnail(path))).format == "JPEG"
    monkeypatch.delattr(screening, "read_photo")
    assert inspect([path.replace(tmp_path / "b.png")]) == first


@pytest.mark.parametrize(("crop", "unlit"), [("soybean", 0), ("lettuce", 2), ("komatsuna", 0)])
def test_real_photos_pass_until_they_are_spoilt(real_data, crop, unlit):
    paths = sorted((real_data / "photos" / crop / "images").iterdir())[:70]
    own = limits(qualities := inspect(paths), Photos())
    assert sum(fault(one, own) is not None for one in qualities) == unlit
    for pixels in (read_photo(path, 224) for path in paths[5::12]):
        hand = cv2.circle(pixels.copy(), (30, 110), 130, (60, 90, 190), -1)
        spoilt = {"blurred": cv2.GaussianBlur(pixels, (0, 0), 3.5), "dark": pixels // 10, "occluded": hand}
        assert all(word in fault(quality(one), own) for word, one in spoilt.items())
        if crop == "soybean":
            assert "overexposed" in fault(quality(cv2.convertScaleAbs(pixels, alpha=6)), own)


def test_augmenting_keeps_size_and_colour():
    square = np.full((96, 96, 3), 230, np.uint8)
    square[30:60, 20:50] = GREEN
    batch = np.array([square] * 40)
    changed = augmented(batch, np.random.default_rng(0))
    plant = changed[..., 0] < 135
    assert_allclose(plant.sum(axis=(1, 2)), 900, rtol=0.1)
    assert_allclose(changed[plant].mean(axis=0), GREEN, atol=5)
    assert 10 < sum(np.nonzero(one)[1].mean() > 48 for one in plant) < 30  # mirrored
    assert len({one.tobytes() for one in changed}) == 40
    assert_array_equal(changed, augmented(batch, np.random.default_rng(0)))


@pytest.mark.parametrize("scale", [1, 20])
def test_cover_and_greenness_by_hand(tmp_path, scale):
    bench, mask = np.full((100 * scale, 200 * scale, 3), SOIL, np.uint8), np.zeros((100 * scale, 200 * scale), bool)
    bench[:, : 50 * scale], mask[:, 190 * scale :] = GREEN, True
    files = (saved(tmp_path / "a.png", bench, compress_level=1),)
    pots = {name: np.multiply((x, 0, 100, 100), scale).tolist() for name, x in (("A", 0), ("B", 100))}
    settings = PhotoCaptures(kind="photo", path="*.png", regions=pots)
    a, b = measure(Capture(files), settings).plants.values()
    assert_allclose([a.traits[key] for key in ("green_cover", "gcc", "canopy_gcc")], [0.5, 210 / 460, 0.6], atol=0.01)
    assert (b.traits["green_cover"], np.isnan(b.traits["canopy_gcc"])) == (0, True)
    assert "no canopy" in b.note
    given = measure(Capture(files, {"masks": (saved(tmp_path / "mask.png", mask),)}), settings)
    assert_allclose([one.traits["green_cover"] for one in given.plants.values()], [0, 0.1])
    with pytest.raises(RootzoneError, match=r"a\.png: region 'C'"):
        measure(Capture(files), PhotoCaptures(kind="photo", path="*.png", regions={"C": (0, 0, 9000, 9)}))


def test_a_dark_capture_has_a_note(tmp_path):
    capture = Capture((saved(tmp_path / "a.png", seedling(0, fault="dark")),))
    assert "too dark" in measure(capture, PhotoCaptures(kind="photo", path="*.png")).plants[WHOLE].note


def test_green_agrees_with_the_published_masks(real_data):
    overlaps = []
    for path in sorted((real_data / "photos/komatsuna/images").iterdir()):
        truth = read_whole(path.parents[1] / "masks" / path.name.replace("rgb", "label")).any(axis=2)
        found = green(read_whole(path), PhotoCaptures.model_fields["greenness"].default)
        overlaps.append((found & truth).sum() / (found | truth).sum())
    assert np.mean(overlaps) > 0.8


def test_overgrowth_makes_a_plant_tall_and_pale():
    def look(overgrowth):
        leaves = green(pixels := seedling(0, overgrowth), 0.1)
        return np.nonzero(leaves)[0].min(), pixels[leaves].mean()

    (top, shade), (higher, paler) = look(0), look(1)
    assert higher < top - 40
    assert paler > shade + 20


def test_the_treatments_are_the_papers_and_induce_in_proportion():
    rng = np.random.default_rng(0)
    outside = induction.weather(97 + np.arange(induction.DAYS * 144) / 144, rng)
    lived = {name: [induction.climate(name, outside, rng) for _ in range(20)] for name in induction.TREATMENTS}
    for name, column, hour, before, during in [
        ("temperature high", "air_t", 3, 10, 15),
        ("PAR low", "par", 12, 400, 260),
        ("water high", "vwc", 20, 0.6 * 75, 0.6 * 87),
    ]:
        mean = np.mean([getattr(one, column) for one in lived[name]], axis=0)
        assert_allclose(mean[np.array([5, 12]) * 144 + hour * 6], [before, during], rtol=0.03)
    end = {name: np.mean([induction.overgrowth(one, rng)[17] for one in own]) for name, own in lived.items()}
    assert all(end["control"] < end[f"{x} low"] < end[f"{x} high"] for x in ("temperature", "PAR", "water"))


def test_the_experiments_files_agree(tmp_path):
    induction.write(tmp_path, 16, np.random.default_rng(0), every=2)
    log, scores, plants = (
        pl.read_csv(tmp_path / f"{n}.csv", try_parse_dates=True) for n in ("log", "scores", "plants")
    )
    assert log.columns == ["time", "site", "air_t", "par", "vwc"]
    assert scores["time"].min() - log["time"].min() >= timedelta(days=10)
    assert [taken(tmp_path / name) for name in scores["photo"]] == scores["time"].to_list()
    assert min((scores["stage"] == stage).mean() for stage in induction.STAGES) > 0.15
    (stopped,) = plants.filter(stopped="yes")["site"]
    assert log.filter(site=stopped)["time"].max() < log["time"].max() - timedelta(days=2)
    assert log["time"].diff().max() > timedelta(hours=4)
    qualities = inspect([tmp_path / name for name in scores["photo"]])
    assert sum(fault(one, limits(qualities, Photos())) is not None for one in qualities) == 3
