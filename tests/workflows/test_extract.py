import shutil
from datetime import datetime, timedelta

import numpy as np
import polars as pl
import pytest
import tifffile
from PIL import Image
from support import AIR, log

import rootzone
from rootzone import RootzoneError
from rootzone.simulate.cubes import Camera, write_cube, write_references
from rootzone.simulate.demos import water_stress
from rootzone.simulate.plants import seedling

NOON = datetime(2025, 5, 1, 12)


def frame(path, *canopies, taken=None, **tags):
    """Squares at these temperatures, side by side on a bench of 35 °C."""
    pixels = np.full((40, 40 * len(canopies)), 35, np.float32)
    for i, celsius in enumerate(canopies):
        pixels[10:30, 40 * i + 10 : 40 * i + 30] = celsius
    path.parent.mkdir(parents=True, exist_ok=True)
    tifffile.imwrite(path, pixels, datetime=taken, metadata=None, **tags)


def thermal(folder, path="{site}_{time}.tif", out=None, tables=None, **keys):
    captures = {"ir": {"kind": "thermal", "path": path, **keys}}
    return rootzone.extract({"timezone": "Europe/Amsterdam", "captures": captures, **(tables or {})}, out, data=folder)


def rows(found, *columns):
    return found.observations.with_columns(pl.col("time").dt.replace_time_zone(None)).select(columns).rows()


@pytest.mark.parametrize(
    ("file", "pattern", "keys"),
    [
        ("007_20250501_120000.tif", "{site}_{time}.tif", {}),
        ("007_2025-05-01T12-00.TIF", "{site}_{time}.tif", {}),
        ("007_20250501T100000Z.tif", "{site}_{time}.tif", {}),
        ("2025.05.01/x/y/1200 007.tif", "{date}/**/{time} {site}.tif", {}),
        ("007/01-05-2025 12h00.tif", "{site}/{time}.tif", {"time_format": "%d-%m-%Y %Hh%M"}),
    ],
)
def test_site_and_time_come_from_the_path(tmp_path, file, pattern, keys):
    frame(tmp_path / file, 24, taken=datetime(2000, 1, 1))
    assert rows(thermal(tmp_path, pattern, **keys), "site", "time", "t_mean") == [("007", NOON, 24)]


def test_or_from_the_file_unless_it_disagrees_with_the_day_of_its_folder(tmp_path):
    frame(tmp_path / "2025-05-01/a.tif", 24, taken=NOON, description="north")
    frame(tmp_path / "2025-05-01/b.tif", 25, taken=datetime(2000, 1, 1, 9), description="south")
    found = thermal(tmp_path, "{date}/*.tif", site_tag="ImageDescription")
    assert rows(found, "site", "time") == [("north", NOON), ("south", datetime(2025, 5, 1))]


def test_a_time_with_no_zone_is_not_guessed(tmp_path):
    frame(tmp_path / "a.tif", 24, taken=NOON)
    with pytest.raises(RootzoneError, match="no UTC offset"):
        rootzone.extract({"captures": {"ir": {"kind": "thermal", "path": "{site}.tif"}}}, data=tmp_path)


def test_a_manifest_as_a_spreadsheet_saves_it(tmp_path):
    frame(tmp_path / "raw/1.tif", 24)
    text = "Trial 3\n\nFile;Site;Time;Treatment;air\nraw\\1.tif;NA;2025-05-01 12:00;dry;21,5\n"
    text += "raw/2.tif;b;2025-05-01 12:05;wet;22\n"
    (tmp_path / "list.csv").write_text(text)
    found = thermal(tmp_path, None, manifest="list.csv", air_temperature="air")
    assert rows(found, "site", "time", "t_less_air") == [("NA", NOON, 2.5), ("b", NOON + timedelta(minutes=5), None)]
    assert found.traits.filter(trait="t_mean")["treatment"].to_list() == ["dry"]
    assert "no such file" in found.failures["reason"].item()


def test_bad_files_are_listed_and_a_rerun_does_only_what_is_new(tmp_path):
    data = tmp_path / "data"
    for site, celsius in (("a", 23.25), ("=b", 24.25)):
        frame(data / f"{site}_20250501.tif", celsius)
    (data / "c_20250501.tif").write_bytes(b"II*\0 and no more")
    frame(data / "d_yesterday.tif", 24)
    frame(data / "e_20251301.tif", 24)
    found = thermal(data, out=tmp_path / "out")
    assert found.failures["file"].to_list() == ["c_20250501.tif", "d_yesterday.tif", "e_20251301.tif"]
    assert len(list((tmp_path / "out/overlays/ir").iterdir())) == 2
    assert "\n'=b_20250501.tif,'=b," in (tmp_path / "out/observations.csv").read_text()
    assert Image.open(tmp_path / "out/contact/ir-1.jpg").width > 400

    moved = shutil.move(data, tmp_path / "moved")
    frame(moved / "a_20250501.tif", 20.25)
    again = thermal(moved)
    assert "2 of 5 captures were measured (1 of them now)" in again.summary
    assert again.observations.filter(site="a")["t_mean"].item() == 20.25
    assert "of them now" not in thermal(moved, canopy="cooler").summary


def test_regions_are_sites_and_each_plant_counts_once_in_its_treatment(tmp_path):
    frame(tmp_path / "tray_20250501_0900.tif", 20, 24)
    frame(tmp_path / "tray_20250501_1500.tif", 22, 24)
    (tmp_path / "pots.csv").write_text("site,water\ntray-L,dry\ntray-R,dry\n")
    regions = {"L": [0, 0, 40, 40], "R": [40, 0, 40, 40]}
    found = thermal(tmp_path, regions=regions, tables={"sites": {"path": "pots.csv"}})
    assert rows(found, "site", "t_mean") == [("tray-L", 20), ("tray-L", 22), ("tray-R", 24), ("tray-R", 24)]
    assert found.traits.filter(trait="t_mean").select("treatment", "mean", "se", "sites").row(0) == pytest.approx(
        ("dry", 22.5, 1.5, 2)
    )


def test_a_mask_from_elsewhere_replaces_ours(tmp_path):
    for site in "ab":
        frame(tmp_path / f"{site}.tif", 24)
    mask = np.zeros((40, 40), np.uint8)
    mask[:5] = 255
    Image.fromarray(mask).save(tmp_path / "a_mask.png")
    found = thermal(tmp_path, "{site}.tif", masks="{name}_mask.png")
    assert found.observations["t_mean"].to_list() == [35, 24]
    assert "no mask was found" in found.observations["note"][1]


def test_cwsi_from_a_baseline_and_the_log_as_it_was_then(tmp_path):
    frame(tmp_path / "a_20250501_1200.tif", 24)
    frame(tmp_path / "a_20250502_1200.tif", 24)
    air = log("5m", NOON - timedelta(minutes=50), air=[70, 71, 70, 72, 73, 74, 73, 75, 76, 76, 77, 90, 91])
    air.write_csv(tmp_path / "air.csv")
    tables = {"series": {"air": {"path": "air.csv"}}, "variables": {"air": AIR | {"unit": "degF"}}}
    line = {"intercept": 2, "slope": -2, "upper": 3}
    found = thermal(tmp_path, tables=tables, air_temperature="air", vpd=2, baseline=line)
    assert rows(found, "t_less_air", "cwsi") == [pytest.approx((-1, 0.2), abs=1e-4), (None, None)]


def test_sensors_join_within_the_tolerance_and_the_row_is_known_at_its_last(tmp_path):
    for name, celsius in {"top/a_20250501_1200": 20, "top/a_20250501_1206": 21, "side/a_20250501_1207": 22}.items():
        frame(tmp_path / f"{name}.tif", celsius)
    frame(tmp_path / "side/a_20250501_1300.tif", 23)
    captures = {key: {"kind": "thermal", "path": f"{key}/{{site}}_{{time}}.tif"} for key in ("top", "side")}
    found = rootzone.extract({"timezone": "UTC", "captures": captures}, data=tmp_path)
    assert [(t.minute, *rest) for t, *rest in rows(found, "time", "top_t_mean", "side_t_mean")] == [
        (0, 20, None),
        (7, 21, 22),
        (0, None, 23),
    ]


def test_each_cube_gets_the_white_of_its_own_session(tmp_path):
    rng, truths = np.random.default_rng(0), []
    for stamp, light in (("20250501_0900", 0.5), ("20250501_1500", 1.0), ("20250503_0900", 1.0)):
        camera = Camera(bands=31, light=light)
        truths.append(write_cube(tmp_path / f"a_{stamp}.hdr", [seedling(rng, 0, 5)], camera, rng).spectra[0])
        if "0501" in stamp:
            write_references(tmp_path / f"white_{stamp}.hdr", tmp_path / "dark.hdr", camera, rng)
    cubes = {"kind": "cube", "path": "{site}_{time}.*", "white": "white_{time}.hdr", "dark": "dark.hdr"}
    found = rootzone.extract({"timezone": "UTC", "captures": {"hsi": cubes}}, data=tmp_path)
    assert found.observations["800"].to_list()[:2] == pytest.approx([truth[20] for truth in truths[:2]], abs=0.01)
    assert "42 h away" in found.failures["reason"].item()


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("lab")
    water_stress.write(folder, replicates=3, days=(9, 12))
    shutil.copy(water_stress.__file__.replace(".py", ".toml"), folder / "base.toml")
    small = 'extends = "base.toml"\n[model]\nwhales = 4\niterations = 2\nbands = "all"\n[analysis]\nbeside = []\n'
    (folder / "study.toml").write_text(small)
    return folder, rootzone.fit(folder / "study.toml", folder / "run")


def test_the_recipe_reports_on_sensors_height_and_the_leak(lab):
    folder, run = lab
    assert "Without that leak" in run.verdict
    assert any("Did the thermal sensor help?" in line for line in run.details)
    assert pl.read_csv(folder / "run/charts/against.csv")["measurement"].unique().to_list() == ["height"]


def test_a_run_classifies_new_raw_captures_and_keeps_those_that_fail(lab, tmp_path):
    new = shutil.copytree(lab[0] / "new", tmp_path / "new")
    shutil.copy(lab[0] / "treatments.csv", new)
    whole = rootzone.load(lab[0] / "run").predict(new)
    truth = pl.read_csv(new / "treatments.csv")
    assert (whole["value"] == truth["treatment"]).mean() > 0.5
    shutil.rmtree(new / "thermal")
    next(new.glob("cubes/*/pot01.raw")).write_bytes(b"short")
    fewer = lab[1].predict(new)
    assert fewer["value"].is_null().to_list() == [True] + [False] * 11
    assert "pot01" in fewer["note"][0]
    assert "t_max" in fewer["note"][1]


def test_scores_of_the_same_day_label_the_captures(tmp_path):
    scores = [(f"p{i}", f"2025-05-0{day}", 2.0 * (i + day)) for i in range(4) for day in (1, 2, 3)]
    for site, day, score in scores:
        frame(tmp_path / f"{site}_{day}_1000.tif", 10 + score)
    pl.DataFrame(scores[:-1], ["plant", "Date", "score"], orient="row").write_csv(tmp_path / "scores.csv")
    study = {
        "timezone": "UTC",
        "captures": {"ir": {"kind": "thermal", "path": "{site}_{time}.tif"}},
        "observations": {"scores": {"path": "scores.csv", "site": "plant"}},
        "task": {"kind": "estimate", "targets": ["score"], "features": ["t_mean"]},
        "model": {"name": "pls"},
    }
    run = rootzone.fit(study, data=tmp_path)
    (tmp_path / "scores.csv").unlink()
    assert run.predict(tmp_path)["value"].to_list() == pytest.approx([row[2] for row in scores], abs=1e-3)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"path": "{plant}.tif"}, "no slot"),
        ({"emisivity": 0.9}, "Did you mean 'emissivity'"),
        ({"kind": "radar"}, "kind of capture"),
        ({}, "no captures"),
    ],
)
def test_mistakes_are_named(tmp_path, keys, message):
    with pytest.raises(RootzoneError, match=message):
        thermal(tmp_path, **keys)
