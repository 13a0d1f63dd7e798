from datetime import UTC, datetime

import numpy as np
import pytest
import tifffile
from PIL import Image

from rootzone.errors import RootzoneError
from rootzone.read.cubes import cube as limits
from rootzone.read.cubes import files_of, read_cube, taken
from rootzone.read.cubes.cube import Part
from rootzone.read.cubes.micasense import radiometry

PAGES = np.arange(5 * 6 * 7, dtype=np.uint16).reshape(5, 6, 7) * 300
NM = [475, 560, 668, 840, 717]


def pages(*paths, wavelengths=NM):
    return read_cube(paths, wavelengths).values(Part()).transpose(1, 0, 2)


def band_files(folder, images=PAGES, xmp=None):
    paths = [folder / f"band{number}.tif" for number in range(len(images))]
    for number, (path, image) in enumerate(zip(paths, images, strict=True)):
        tifffile.imwrite(path, image, extratags=[(700, "B", None, xmp[number].encode())] if xmp else [])
    return paths


@pytest.mark.parametrize(
    ("array", "options"),
    [
        (PAGES, {}),
        (PAGES, {"byteorder": ">"}),
        (PAGES, {"compression": "lzw", "metadata": None}),
        (PAGES, {"imagej": True}),
        (PAGES, {"ome": True}),
        (PAGES, {"planarconfig": "separate", "tile": (16, 16)}),
        (PAGES.transpose(1, 2, 0), {"planarconfig": "contig"}),
        (PAGES.transpose(1, 2, 0), {}),
    ],
)
def test_every_layout_of_one_file(tmp_path, array, options):
    tifffile.imwrite(tmp_path / "x.tif", array, photometric="minisblack", **options)
    np.testing.assert_array_equal(pages(tmp_path / "x.tif"), PAGES)


def test_pages_from_pillow_and_pages_appended_after_each_other(tmp_path):
    first, *others = map(Image.fromarray, PAGES)
    first.save(tmp_path / "pillow.tif", save_all=True, append_images=others)
    for page in [*PAGES, PAGES[0, ::2, ::2]]:
        tifffile.imwrite(tmp_path / "appended.tif", page, append=True)
    for name in ("pillow.tif", "appended.tif"):
        np.testing.assert_array_equal(pages(tmp_path / name), PAGES)


def test_gdals_no_data(tmp_path):
    tifffile.imwrite(tmp_path / "x.tif", PAGES, extratags=[(42113, "s", 0, "300")])
    assert np.argwhere(np.isnan(pages(tmp_path / "x.tif"))).tolist() == [[0, 0, 1]]


def test_band_files_with_and_without_xmp(tmp_path):
    paths = band_files(tmp_path)
    np.testing.assert_array_equal(pages(*paths), PAGES)
    assert read_cube(paths).wavelengths is None
    assert files_of(paths[0]) == (paths[0],)
    xmp = [f'<d Camera:CentralWavelength="{nm}"/>' for nm in NM] + ["<Camera:BandName>LWIR</Camera:BandName>"]
    assert read_cube(band_files(tmp_path, [*PAGES, PAGES[0, :2]], xmp)).wavelengths.tolist() == NM


def test_band_files_that_do_not_belong_together(tmp_path):
    with pytest.raises(RootzoneError, match=r"band1\.tif: it has 7 × 2 pixels.*7 × 6 pixels"):
        pages(*band_files(tmp_path, [PAGES[0], PAGES[1, :2]]))
    with pytest.raises(RootzoneError, match="several captures"):
        pages(*band_files(tmp_path, PAGES[:2], ['<d M:CaptureId="a"/>', '<d M:CaptureId="b"/>']))
    with pytest.raises(RootzoneError, match="4 bands, and `wavelengths` lists 5"):
        pages(*band_files(tmp_path, PAGES[:4]))


@pytest.mark.parametrize("compression", [None, "zlib"])
def test_a_file_cut_anywhere_is_refused_or_whole(tmp_path, compression):
    path = tmp_path / "x.tif"
    tifffile.imwrite(path, PAGES, compression=compression)
    whole, refused = path.read_bytes(), []
    for size in range(0, len(whole), 41):
        path.write_bytes(whole[:size])
        try:
            np.testing.assert_array_equal(pages(path), PAGES)
        except RootzoneError as error:
            refused.append(str(error))
    assert all(str(path) in message for message in refused)
    assert any("bytes, and its header implies" in message for message in refused)


def test_only_what_must_be_decoded_is_limited(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MOST_IN_MEMORY", 400)
    tifffile.imwrite(tmp_path / "plain.tif", PAGES)
    tifffile.imwrite(tmp_path / "packed.tif", PAGES, compression="zlib")
    np.testing.assert_array_equal(pages(tmp_path / "plain.tif"), PAGES)
    with pytest.raises(RootzoneError, match="takes 420 bytes of memory"):
        pages(tmp_path / "packed.tif")


def test_micasenses_model_by_hand():
    tags = {"Make": "MicaSense", "BlackLevel": (4000, 4200), "BitsPerSample": 16}
    tags["ExifTag"] = {"ExposureTime": (1, 500), "ISOSpeed": 200}
    calibration = '<d M:RadiometricCalibration="262.144,0.0001,0.025" '
    radial = calibration + 'C:VignettingCenter="0,0" C:VignettingPolynomial="-0.02,-0.004"/>'
    model = radiometry(tags | {"XMP": radial}, (8, 6))
    assert (model.black, model.ceiling) == (4100, 65520)
    # 262.144 / (2 × 0.002 × 65536) = 1. At x 3, y 4 the lens passes 1 − 0.1 − 0.1, and the row has 1 + 0.2 − 0.1.
    assert model.gain[[0, 4], [0, 3]] == pytest.approx([1, 1 / 0.88])
    plane = calibration + 'C:VignettingPolynomial2D="1,-0.8" C:VignettingPolynomial2DName="0,0,2,0"/>'
    assert radiometry(tags | {"XMP": plane}, (8, 6)).gain[4, [0, 3]] == pytest.approx([1 / 1.1, 1 / 0.88])


def test_a_real_panel_has_the_radiance_that_micasenses_library_expects(real_data):
    """The figures and the box are from tests/test_panel.py of micasense/imageprocessing."""
    paths = sorted((real_data / "cubes/micasense").glob("IMG_0000_*.tif"))
    cube, panel = read_cube(paths), Part(slice(453, 615), slice(0, 1), slice(647, 809))
    assert cube.wavelengths.tolist() == NM
    assert cube.counts(panel).mean() == pytest.approx(45406, rel=0.001)
    assert cube.values(panel).mean() == pytest.approx(0.170284, rel=0.001)
    assert taken(paths[3]) == datetime(2017, 10, 19, 20, 40, 39, tzinfo=UTC)


@pytest.mark.parametrize(("offset", "hour", "zone"), [("", 10, None), ("+02:00", 8, UTC)])
def test_the_time_of_capture(tmp_path, offset, hour, zone):
    Image.fromarray(PAGES[0]).save(
        tmp_path / "x.tif", tiffinfo={0x8769: {0x9003: "2025:03:04 10:20:30", 0x9011: offset}}
    )
    assert taken(tmp_path / "x.tif") == datetime(2025, 3, 4, hour, 20, 30, tzinfo=zone)
    tifffile.imwrite(tmp_path / "x.tif", PAGES, datetime=True)
    assert taken(tmp_path / "x.tif") is None
