from dataclasses import replace

import numpy as np
import pytest
from pypcd4 import PointCloud
from scipy.spatial.transform import Rotation
from sklearn.cluster import DBSCAN

from rootzone.errors import RootzoneError
from rootzone.read.clouds import read_cloud
from rootzone.sensing.clouds.clusters import dbscan
from rootzone.sensing.clouds.fusion import moved, register
from rootzone.sensing.clouds.ground import fit_ground
from rootzone.sensing.clouds.measure import measure
from rootzone.sensing.contract import WHOLE, Capture
from rootzone.simulate.lidar import scan, write_scan
from rootzone.simulate.plants import POT_HEIGHT, seedling
from rootzone.study.captures.cloud import CloudCaptures


def settings(**keys):
    return CloudCaptures(kind="cloud", path="*", **keys)


@pytest.fixture
def scanned(tmp_path):
    def run(made, gantry=True, **keys):
        files, table = write_scan(tmp_path, made)
        capture = Capture(files, {"positions": (table,)} if gantry else {})
        return measure(capture, settings(**{"pot_height": POT_HEIGHT} | keys)).plants

    return run


@pytest.fixture
def plants_of(tmp_path):
    def run(*parts, **keys):
        PointCloud.from_points(np.vstack(parts), tuple("xyz"), (np.float64,) * 3).save(tmp_path / "a.pcd")
        return measure(Capture((tmp_path / "a.pcd",)), settings(**keys)).plants

    return run


def sheet(half, height, step=0.01, at=(0, 0)):
    side = np.linspace(-half, half, round(2 * half / step) + 1)
    return np.array([(at[0] + x, at[1] + y, height) for x in side for y in side])


def toadstool(height, at=(0, 0), base=0.0):
    """A square cap with sides of 10 cm, on a stalk."""
    stalk = [(*at, z) for z in np.arange(base, base + height, 0.004)]
    return np.vstack([sheet(0.05, base + height, 0.005, at), stalk])


def one(seed, **keys):
    rng = np.random.default_rng(seed)
    plant = seedling(rng, seed % 3 / 2, 3 * seed)
    return plant, scan([plant], rng, **keys)


def test_height_and_width_by_hand_despite_strays(plants_of):
    strays = [(0, 0, 0.315), (0.01, 0, 0.6), (0.011, 0, 0.6), (0.2, 0.2, -0.3), (1e9, 0, 0)]
    plant = plants_of(sheet(0.4, 2), toadstool(0.3, base=2), np.add(strays, (0, 0, 2)), pot_height=0.1)[WHOLE]
    assert plant.traits["height"] == pytest.approx(0.2, abs=1e-3)
    assert plant.traits["width"] == pytest.approx(0.1 * 2**0.5, abs=0.008)
    assert plant.traits["points"] == pytest.approx(21 * 21 + 48, abs=3)
    assert plant.note is None


@pytest.mark.parametrize("gantry", [True, False])
@pytest.mark.parametrize(("seed", "tilt"), [(0, 0), (1, 5), (2, 10), (3, 20)])
def test_heights_on_tilted_ground(scanned, seed, tilt, gantry):
    plant, made = one(seed, tilt=tilt)
    found = scanned(made, gantry)[WHOLE]
    assert found.traits["height"] == pytest.approx(plant.height, abs=0.005)
    assert found.note is None


@pytest.mark.parametrize("gantry", [True, False])
def test_icp_improves_on_the_gantry(gantry):
    _, made = one(4, frames=5, step=0.15)
    poses = register(made.frames, made.positions if gantry else None).poses
    errors = []
    for frame, pose, true, position in zip(made.frames, poses, made.poses, made.positions, strict=True):
        truth = moved(frame, np.linalg.inv(made.poses[0]) @ true)
        placed = moved(frame, pose), frame + position - made.positions[0]
        errors.append(np.linalg.norm(placed - truth, axis=2).mean(axis=1))
    by_icp, by_gantry = np.mean(errors, axis=0)
    assert by_icp < 0.7 * by_gantry


@pytest.mark.parametrize("origin", [0, 5e6])
def test_icp_on_the_scan_pair(real_data, origin):
    target, source = (read_cloud(real_data / f"clouds/pair_{name}.ply") for name in ("target", "source"))
    pose = register([target + origin, source + origin]).poses[1]
    reference = np.loadtxt(real_data / "clouds/pair_T_target_source.txt")
    assert np.linalg.norm(moved(np.full((1, 3), origin), pose) - origin - reference[:3, 3]) < 0.05
    assert np.degrees(Rotation.from_matrix(pose[:3, :3] @ reference[:3, :3].T).magnitude()) < 0.5


def test_the_floor_is_found_among_a_spinning_lidars_walls(real_data):
    points = read_cloud(real_data / "clouds/pair_target.ply")
    heights = fit_ground(points).plane.heights(points)
    assert (np.abs(heights) < 0.05).mean() > 0.15
    assert (heights < -0.3).mean() < 0.01


def test_dbscan_agrees_with_scikit_learn():
    points = np.random.default_rng(0).random((1500, 3))
    ours, theirs = dbscan(points, 0.07), DBSCAN(0.07, min_samples=5).fit(points)
    assert np.array_equal(ours < 0, theirs.labels_ < 0)
    ours, theirs = ours[theirs.core_sample_indices_], theirs.labels_[theirs.core_sample_indices_]
    assert len(set(zip(ours, theirs, strict=True))) == len(set(ours)) == len(set(theirs)) > 10


def test_several_plants_in_rows_in_regions_or_the_middle_one(scanned):
    rng = np.random.default_rng(0)
    plants = [seedling(rng, 0, 3 * n, (0.4 * (n % 3), -0.4 * (n // 3))) for n in range(6)]
    made = scan(plants, rng, frames=2, tilt=4)
    found = scanned(made, plants="all")
    assert list(found) == list("123456")
    assert [p.traits["height"] for p in found.values()] == pytest.approx([p.height for p in plants], abs=0.005)
    boxed = scanned(made, regions={"a": (0.6, -0.2, 0.4, 0.4), "empty": (2, 2, 1, 1)})
    assert boxed["a"].traits["height"] == pytest.approx(plants[2].height, abs=0.005)
    assert np.isnan(boxed["empty"].traits["height"])
    assert "no plant" in boxed["empty"].note
    middle = scanned(scan(plants[:3], rng, frames=1))[WHOLE]
    assert middle.traits["height"] == pytest.approx(plants[1].height, abs=0.005)


def test_an_empty_bench(scanned):
    plant = scanned(scan([], np.random.default_rng(0)), pot_height=0)[WHOLE]
    assert np.isnan(plant.traits["height"])
    assert "no plant" in plant.note


def test_a_bench_above_a_larger_floor_is_the_ground(plants_of):
    plant = plants_of(sheet(1.2, 0, 0.02), sheet(0.5, 0.8), toadstool(0.3, base=0.8))[WHOLE]
    assert plant.traits["height"] == pytest.approx(0.3, abs=1e-3)


def test_an_even_canopy_is_no_bench(plants_of):
    crop = sheet(0.5, 0.6)
    crop[:, 2] += np.random.default_rng(0).normal(0, 0.015, len(crop))
    assert plants_of(sheet(1.2, 0, 0.02), crop)[WHOLE].traits["height"] == pytest.approx(0.63, abs=0.03)


def test_the_gantry_overhead_is_noted_or_left_out(plants_of):
    parts = sheet(0.5, 0), toadstool(0.3), sheet(0.08, 1.2)
    assert "set `max_height`" in plants_of(*parts)[WHOLE].note
    assert plants_of(*parts, max_height=1)[WHOLE].traits["height"] == pytest.approx(0.3, abs=1e-3)


def test_survey_coordinates(plants_of):
    shift = np.array([512_345, 5_812_345, 30])
    plants = plants_of(sheet(0.4, 0) + shift, toadstool(0.3) + shift, regions={"a": (512_344.8, 5_812_344.8, 0.4, 0.4)})
    assert plants["a"].traits["height"] == pytest.approx(0.3, abs=1e-3)


def test_another_rigs_unit_and_axes_give_the_same_height(scanned):
    plant, made = one(1, tilt=5)
    turned = replace(made, frames=tuple(frame[:, [0, 2, 1]] * [1000, -1000, 1000] for frame in made.frames))
    keys = {"unit": "mm", "up": "-y", "positions_unit": "m", "positions_axes": ("x", "-z", "y")}
    found = scanned(turned, **keys)[WHOLE]
    assert (found.traits["height"], found.note) == (pytest.approx(plant.height, abs=0.005), None)
    with pytest.raises(RootzoneError, match='set `up = "-y"`'):
        scanned(turned, **keys | {"up": "z"})
    with pytest.raises(RootzoneError, match="Set `unit`"):
        scanned(turned, False, **keys | {"unit": "m"})
    assert "`unit`" in scanned(turned, False, **keys | {"unit": "cm"})[WHOLE].note
    assert "`positions_unit`" in scanned(turned, **keys | {"positions_unit": "mm"})[WHOLE].note


@pytest.mark.parametrize("keys", [{"up": "-z"}, {"up": "x"}, {"up": "-y"}, {"unit": "mm"}])
def test_wrong_declarations_are_refused(scanned, keys):
    with pytest.raises(RootzoneError, match=r'frame1.pcd.*(set `up = "z"`|Set `unit`)'):
        scanned(one(0, frames=1)[1], **keys)


def test_without_icp_frames_stay_where_the_gantry_says(scanned):
    _, made = one(0)
    widths = [scanned(made, gantry, align=False)[WHOLE].traits["width"] for gantry in (True, False)]
    assert widths[1] > widths[0] + 0.1


def test_an_empty_frame_and_a_foreign_one_are_named(scanned):
    plant, made = one(0, frames=4)
    first, second, _, last = made.frames
    found = scanned(replace(made, frames=(first, second, np.zeros((500, 3)), last)))[WHOLE]
    assert found.traits["height"] == pytest.approx(plant.height, abs=0.005)
    assert found.note.startswith("frame3.pcd left out")
    foreign = np.random.default_rng(0).uniform(-0.3, 0.3, (2000, 3)) - (0, 0, 0.7)
    assert (
        "frame3.pcd fitted the others badly"
        in scanned(replace(made, frames=(first, second, foreign, last)))[WHOLE].note
    )


def test_the_tomato_seedling_has_no_ground(real_data):
    capture = Capture((real_data / "clouds/tomato_seedling.ply",))
    plant = measure(capture, settings(unit="mm")).plants[WHOLE]
    assert plant.traits["height"] == pytest.approx(np.ptp(read_cloud(capture.files[0])[:, 2]) / 1000, abs=5e-4)
    assert 'ground = "lowest"' in plant.note
    assert measure(capture, settings(unit="mm", ground="lowest")).plants[WHOLE] == replace(plant, note=None)
