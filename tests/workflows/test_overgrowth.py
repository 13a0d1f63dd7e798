import os
import shutil
import subprocess
import sys

import polars as pl
import pytest

import rootzone
from rootzone.simulate.demos import overgrowth

pytestmark = pytest.mark.pretrained
SMALL = """extends = "base.toml"
[photos]
size = 64
[model]
units = 8
width = 16
layers = 1
epochs = 3
fine_epochs = 1
[split]
final = "refit"
[analysis]
beside = []
"""


@pytest.fixture(scope="module")
def nursery(tmp_path_factory):
    folder = tmp_path_factory.mktemp("nursery")
    overgrowth.write(folder, 24)
    shutil.copy(overgrowth.__file__.replace(".py", ".toml"), folder / "base.toml")
    (folder / "study.toml").write_text(SMALL)
    return folder, rootzone.fit(folder / "study.toml", folder / "run")


def test_the_recipe_leaves_out_what_the_paper_does_and_shows_it(nursery):
    folder, run = nursery
    page = (folder / "run/report.html").read_text()
    assert all(
        words in page
        for words in ("Photos that were left out", "marked &#39;stopped&#39;", "history has a gap", "GFLOPs")
    )
    assert pl.read_csv(folder / "run/charts/photos.csv")["why"].str.contains("blurred|dark|occluded").all()
    weights = (
        pl.read_csv(folder / "run/charts/attention.csv").group_by("example").agg(pl.sum("weight"), n=pl.count("weight"))
    )
    assert weights.select("weight", "n").rows() == [pytest.approx((1, 120))] * len(weights)
    assert any(line.startswith("Did the camera help?") for line in run.details)


def test_a_moved_run_predicts_offline_with_an_empty_cache_and_no_torch(nursery, tmp_path):
    moved = shutil.copytree(nursery[0] / "run", tmp_path / "Größe 1")
    code = "import rootzone, sys; rootzone.load(sys.argv[1]).predict(*sys.argv[2:]); assert 'torch' not in sys.modules"
    bare = {"ROOTZONE_CACHE": str(tmp_path / "cache"), "HF_HOME": str(tmp_path / "hub"), "HF_HUB_OFFLINE": "1"}
    subprocess.run(
        [sys.executable, "-c", code, moved, nursery[0] / "new", tmp_path / "p.csv"], check=True, env=os.environ | bare
    )
    expected = nursery[1].predict(nursery[0] / "new")["p_normal"].to_list()
    assert pl.read_csv(tmp_path / "p.csv")["p_normal"].to_list() == pytest.approx(expected, abs=1e-4)


def test_the_saved_graphs_answer_as_the_fine_tuned_network_did(nursery, tmp_path):
    folder = nursery[0]
    tested = SMALL.replace('"refit"', '"last"\nvalid = 0').replace("beside = []", "beside = []\nsensors = false")
    (folder / "last.toml").write_text(
        tested.replace("[split]", "backbone_rate = 0.001\n[split]").replace("fine_epochs = 1", "fine_epochs = 3")
    )
    run = rootzone.fit(folder / "last.toml")
    scores = pl.read_csv(folder / "scores.csv")
    data = {
        "log": folder / "log.csv",
        "scores": scores.drop("stage").with_columns(photo=f"{folder}/" + pl.col("photo")),
    }
    again = run.predict(data)[run.held_out["sample"]]
    assert again["p_normal"].to_list() == pytest.approx(run.held_out["p_normal"].to_list(), abs=0.2)
    assert again["value"].to_list() == run.held_out["value"].to_list()


def test_times_from_exif_and_answers_with_a_missing_photo_or_history(nursery, tmp_path):
    new = shutil.copytree(nursery[0] / "new", tmp_path / "new")
    whole, scores = nursery[1].predict(new), pl.read_csv(new / "scores.csv")
    scores.drop("time").write_csv(new / "scores.csv")
    assert nursery[1].predict(new).equals(whole)
    scores.write_csv(new / "scores.csv")
    (new / scores["photo"][0]).unlink()
    pl.read_csv(new / "log.csv").filter(pl.col("site") != scores["site"][-1]).write_csv(new / "log.csv")
    fewer = nursery[1].predict(new)
    assert fewer["value"].null_count() == 0
    assert "photo is missing" in fewer["note"][0]
    assert "no history of" in fewer["note"][-1]
