import shutil
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from support import AIR, WC, log

import rootzone
from rootzone.samples.neighbours import Neighbours
from rootzone.simulate.demos import substrate
from rootzone.study import load_study
from rootzone.workflows.cases import Fit, Planner


@pytest.fixture(scope="module")
def slab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("slab")
    substrate.write(folder, days=6, every=120)
    shutil.copy(substrate.__file__.replace(".py", ".toml"), folder / "base.toml")
    (folder / "study.toml").write_text(
        'extends = "base.toml"\n[model]\nunits = 8\nepochs = 2\n[analysis]\nbeside = []\n'
    )
    return folder


def test_the_recipe_from_images_to_report(slab):
    found = rootzone.extract(slab / "study.toml")
    assert len(list((slab / "masks").iterdir())) == found.captures
    edited = next((slab / "masks").iterdir())
    before = edited.stat().st_mtime_ns
    assert rootzone.extract(slab / "study.toml").observations.equals(found.observations)
    assert edited.stat().st_mtime_ns == before

    run = rootzone.fit(slab / "study.toml", slab / "run")
    probes = pl.read_csv(slab / "log.csv", try_parse_dates=True).with_columns(
        pl.col("time").dt.replace_time_zone("Europe/Amsterdam").dt.convert_time_zone("UTC")
    )
    held_out = run.held_out.filter(target="ec").join(probes, on="time")
    assert held_out["measured"].to_list() == pytest.approx(held_out["ec"].to_list(), abs=1e-4)
    sessions = held_out.group_by("time").agg(pl.mean("value", "measured"))
    together = run.metrics.filter(model="value, by session", target="ec")
    assert together.select("n", "mae").row(0) == pytest.approx(
        (len(sessions), (sessions["value"] - sessions["measured"]).abs().mean())
    )
    assert len(held_out) > 4 * len(sessions)
    assert any(line.startswith("Did the camera help?") for line in run.details)
    assert {"onset", "permutation", "attention", "spectra"} <= {path.stem for path in (slab / "run/charts").iterdir()}
    assert rootzone.load(slab / "run").predict(slab / "new")["value"].null_count() == 0


def test_the_papers_grid_has_its_size_and_no_session_is_parted(slab):
    study = load_study(slab / "base.toml")
    cases = Planner(study, None).cases("inputs", study.compare["inputs"].at_full_size())
    fits = [fit for own in cases.fits.values() for fit in own if fit.study.model.name != "mean"]
    assert 2 * len(fits) == 2200
    assert len({fit.search.key for fit in fits}) == 4 * 5
    layouts = {case: own[0].samples.layout for case, own in cases.fits.items()}
    assert [column.name for column in layouts["DN, S2, lstm"].series] == ["rh"]
    assert layouts["DN, S0, lstm"].sources == ("spectrum",)
    assert [len(layouts[f"{name}, S5, lstm"].sensors[0].names) for name in ("DN", "Ref_D1")] == [10, 9]
    counts, reflectance = (
        np.nanmean(cases.fits[f"{n}, S5, lstm"][0].samples.snapshots["spectrum"].values) for n in ("DN", "Ref")
    )
    assert counts > 50 * reflectance
    fold, time = fits[0].fold, fits[0].samples.time
    assert time[fold.train].max() < time[fold.valid].min() <= time[fold.valid].max() < time[fold.test].min()


def test_a_stopped_grid_resumes_and_is_laid_out_like_the_paper(slab, tmp_path, monkeypatch, capsys):
    grid = '[compare.few]\nseeds = [0, 1]\nset.tune.trials = 2\ncases.S5 = {}\ncases.NS5.task.without = ["spectrum"]\n'
    grid += 'grid.model = { name = ["lstm", "cnn_1d"], epochs = [2] }\n'
    (slab / "grid.toml").write_text('extends = "study.toml"\n' + grid)
    runs, run = [], Fit.run

    def interrupted(fit):
        if len(runs) == 6:
            raise KeyboardInterrupt
        runs.append(fit)
        return run(fit)

    monkeypatch.setattr("rootzone.workers.cores", lambda: 1)
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Fit, "run", interrupted)
        rootzone.compare(slab / "grid.toml", tmp_path / "out", only=["few"])
    assert "9 fits and 4 trials to do\nThat takes about" in capsys.readouterr().err
    found = rootzone.compare(slab / "grid.toml", tmp_path / "out", only=["few"])
    assert "5 fits to do, and 4 done before" in capsys.readouterr().err
    table = pl.read_csv(tmp_path / "out/charts/table-1-1.csv")
    assert table.columns[-2:] == ["S5", "NS5"]
    assert table["score"].to_list()[:4] == ["R²", "RMSE", "MAE", "R² by session"]
    assert found.by_target["r2_session"].null_count() == 0
    assert (tmp_path / "out/charts/importance-1.png").is_file()


def slabs(sites, own=0.3, steps=400):
    """All sites share a drift that the air says nothing of, and each has noise of its `own`."""
    rng = np.random.default_rng(0)
    shared = 50 + rng.normal(0, 1, steps).cumsum()
    probes = pl.concat(
        log(site=site, wc=shared * (own < 1) + 50 * (own >= 1) + rng.normal(0, own, steps)) for site in sites
    )
    return {
        "probes": probes,
        "air": log(air=rng.normal(20, 2, steps)),
        "sites": pl.DataFrame({"site": [*sites, "bare"]}),
    }


VIRTUAL = {
    "timezone": "UTC",
    "series": {"probes": {"path": "probes.csv", "site": "site"}, "air": {"path": "air.csv"}},
    "sites": {"path": "sites.csv"},
    "variables": {"wc": WC, "air": AIR},
    "task": {"kind": "estimate", "targets": ["wc"], "inputs": ["air"], "step": "1h", "history": "3h"},
}


def test_a_virtual_probe_follows_its_neighbours_and_widens_without_them(tmp_path):
    data = slabs("abcd")
    rootzone.fit(VIRTUAL, tmp_path / "run", data=data)
    run = rootzone.load(tmp_path / "run")
    assert "the neighbours' mean" in run.verdict
    assert "later data of 4 sites" in run.verdict
    (row,) = run.predict(data).rows(named=True)
    assert (row["site"], row["note"]) == ("bare", None)
    assert row["value"] == pytest.approx(
        data["probes"].filter(pl.col("time") == pl.col("time").max())["wc"].mean(), abs=0.5
    )
    silent = data | {"probes": data["probes"].filter(pl.col("time") < pl.col("time").max() - timedelta(hours=6))}
    found = run.predict(silent)
    assert len(found) == 5
    assert found["note"].str.contains("no neighbours' wc").all()
    assert (found["high"] - found["low"]).min() > 3 * (row["high"] - row["low"])
    assert len(run.predict({key: data[key] for key in ("air", "sites")})) == 5
    assert run.predict(data, every="1d").filter(site="bare")["value"].std() > 1


def test_it_says_so_when_there_is_nothing_to_learn():
    assert "no better than the training mean" in rootzone.fit(VIRTUAL, data=slabs("abcd", own=2)).verdict


def test_neighbours_are_the_others_of_the_group_and_can_be_hidden():
    readings = np.array([[[10], [20], [60], [np.nan], [99]]], np.float32)
    block = Neighbours.of(("wc",), readings, np.array([0, 0, 0, 0, 1]), np.zeros(5, int), np.arange(5))
    np.testing.assert_array_equal(block.values[:, 0], [40, 35, 15, 30, np.nan])
    np.testing.assert_array_equal(block.take(np.array([1, 0])).hiding(np.array([2])).values[:, 0], [10, 20])
