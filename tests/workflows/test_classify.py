import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn import metrics

import rootzone
from rootzone import RootzoneError

LABELS = ["Dry", "^wet$", "-mild"]
NM = np.arange(400, 1000, 50)


def leaves(n=90, seed=0, nm=NM):
    """The class shows in a dip at 700 nm, under a large offset; the temperature is noise."""
    rng, number = np.random.default_rng(seed), np.arange(n) // 3 % 3
    spectra = rng.normal(0.5, 0.2, (n, 1)) + 0.03 * (number + rng.normal(0, 0.35, n))[:, None] * np.exp(
        -(((nm - 700) / 150) ** 2)
    )
    spectra += rng.normal(0, 0.002, spectra.shape)
    keys = {"plant": np.arange(n) // 3, "label": np.array(LABELS)[number], "t": rng.normal(25, 1, n)}
    return pl.DataFrame(keys | {str(band): values for band, values in zip(nm, spectra.T, strict=True)})


def study(**tables):
    task = {"kind": "classify", "targets": ["label"], "spectrum": [400, 1000], "sensors": {"thermal": ["t"]}}
    return {
        "observations": {"leaves": {"path": "leaves.csv", "site": "plant"}},
        "task": task | tables.pop("task", {}),
    } | tables


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    return rootzone.fit(study(), tmp_path_factory.mktemp("classes") / "run", data=leaves())


def blank(table):
    return table.with_columns(label=pl.lit(None, pl.String))


def test_scores_agree_with_scikit_learn(run):
    held_out = run.held_out.cast({"measured": pl.String, "value": pl.String})
    truth, said, labels = held_out["measured"], held_out["value"], sorted(LABELS)
    p = np.column_stack([held_out[f"p_{label}"] for label in labels])
    expected = [
        metrics.accuracy_score(truth, said),
        *metrics.precision_recall_fscore_support(truth, said, average="macro")[:3],
        metrics.roc_auc_score(truth, p, multi_class="ovr"),
    ]
    own = run.metrics.filter(pl.col("site").is_null(), model="value")
    assert own.select("accuracy", "precision", "recall", "f1", "auc").row(0) == pytest.approx(expected)
    assert "30 sites that it never saw, against 33%" in run.verdict


def test_it_tells_the_sensor_that_helps_from_the_one_that_does_not(run):
    assert any(line.startswith("Did the spectrum help? Yes") for line in run.details)
    assert any(line.startswith("Did the thermal sensor help? No") for line in run.details)


def test_probabilities_hold_on_new_plants(run):
    new = leaves(900, seed=1)
    found = run.predict(blank(new))
    p = np.column_stack([found[f"p_{label}"] for label in LABELS])
    right = (found["value"] == new["label"]).mean()
    assert right > 0.75
    assert p.sum(axis=1) == pytest.approx(1)
    assert p.max(axis=1).mean() == pytest.approx(right, abs=0.07)


def test_without_a_sensor_it_is_less_sure_and_with_none_it_is_silent(run):
    new = blank(leaves(9, seed=2))
    unseen = new.with_columns(pl.lit(None, pl.Float64).alias(str(nm)) for nm in NM)
    found = run.predict(unseen)
    assert found["p_Dry"].is_between(0.2, 0.5).all()
    assert found["note"].str.contains("spectrum is missing").all()
    assert run.predict(unseen.drop("t")).select("value", "p_Dry").null_count().row(0) == (9, 9)


def test_another_instrument_is_resampled_or_refused(run):
    fine = leaves(90, seed=3, nm=np.arange(395, 1000, 10))
    assert (run.predict(blank(fine))["value"] == fine["label"]).mean() > 0.7
    with pytest.raises(RootzoneError, match="do not cover"):
        run.predict(blank(leaves(nm=np.arange(600, 1000, 10))))


def test_a_saved_run_answers_alike_without_torch_or_scikit_learn(run, tmp_path):
    blank(leaves(6, seed=4)).write_csv(tmp_path / "leaves.csv")
    code = "import rootzone, sys; rootzone.load(sys.argv[1]).predict(sys.argv[2], sys.argv[2] + '/p.csv')"
    code += "; assert not {'torch', 'sklearn'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", code, run.folder, tmp_path], check=True)
    assert pl.read_csv(tmp_path / "p.csv")["p_Dry"].to_list() == pytest.approx(run.predict(tmp_path)["p_Dry"].to_list())


def test_attribution_adds_up_to_each_probability(run):
    found = run.explain()
    sums = found.attributions.group_by("target").agg(pl.sum("attribution")).sort("target")["attribution"]
    moved = found.totals.group_by("target").agg((pl.col("value") - pl.col("baseline")).sum()).sort("target")["value"]
    assert sums.to_list() == pytest.approx(moved.to_list(), abs=1e-3)


def test_shuffled_labels_get_no_praise_and_no_confidence():
    table = leaves().with_columns(pl.col("label").shuffle(seed=0))
    found = rootzone.fit(study(task={"without": ["thermal"]}), data=table)
    assert "no better" in found.verdict
    assert found.predict(blank(leaves(30, 5)))["p_Dry"].is_between(0.1, 0.6).all()


def test_bands_and_settings_are_chosen_without_the_test_rows():
    split, model = {"kind": "site", "test_sites": ["0", "1", "2"], "final": "last"}, {"name": "kelm", "bands": "cars"}
    wild = leaves().with_columns(
        pl.when(pl.col("plant") < 3).then(pl.col(str(nm)) * 1000).otherwise(str(nm)) for nm in NM
    )
    tables = study(split=split, model=model, analysis={"sensors": False})
    first, second = (rootzone.fit(tables, data=table)._record.predictor.model.state for table in (leaves(), wild))
    assert all(np.array_equal(first[key], second[key]) for key in first)


def test_ordered_classes_keep_their_order_and_one_that_was_never_seen():
    order = [*LABELS, "dead"]
    tables = study(variables={"label": {"order": order}}, model={"name": "pls"}, analysis={"sensors": False})
    found = rootzone.fit(tables, data=leaves()).predict(blank(leaves(30, 6)))
    assert found.columns[-4:] == [f"p_{label}" for label in order]
    assert found["p_dead"].max() < 0.1


def test_compare_gives_points_of_accuracy():
    cases = {"thermal": {"task": {"without": ["spectrum"]}}, "both": {"task": {"preprocess": ["difference"]}}}
    tables = study(model={"name": "pls"}, compare={"inputs": {"cases": cases, "seeds": [0]}})
    found = rootzone.compare(tables, data=leaves())
    first, both, naive = found.summary.rows(named=True)
    assert both["gain"] == pytest.approx(100 * (both["accuracy"] - first["accuracy"]))
    assert both["gain_low"] > 20
    assert naive["accuracy"] == pytest.approx(1 / 3)
    assert set(found.by_target["target"]) == set(LABELS)


def test_a_number_from_a_spectrum():
    table = leaves().with_columns(y=pl.col("label").replace_strict(LABELS, [0.0, 1.0, 2.0]))
    found = rootzone.fit(study(task={"kind": "estimate", "targets": ["y"], "without": ["thermal"]}), data=table)
    assert found.metrics.filter(pl.col("site").is_null(), model="value")["r2"].item() > 0.7
