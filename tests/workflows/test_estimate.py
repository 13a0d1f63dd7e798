import subprocess
import sys
from datetime import timedelta

import numpy as np
import polars as pl
import pytest
from ion_support import SIX, frames, ion, ion_study, sheet, sheet_study, trial
from polars.testing import assert_frame_equal

import rootzone

TARGETS = [f"drain_{name}" for name in SIX]


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("ions") / "run"
    rootzone.fit(ion_study(analysis={"attribution": True}), folder, data=frames())
    return rootzone.load(folder)


def truths(table):
    table = table.unpivot(TARGETS, index=["site", "time"], variable_name="target", value_name="truth")
    return table.with_columns(pl.col("time").dt.replace_time_zone("UTC"))


def test_the_report_tests_forward_in_time_beside_scaling(run):
    assert "scaled by EC" in run.verdict and "later data" in run.verdict
    assert {"ec_scaled", "last_reading", "without_features"} < set(run.metrics["model"])
    ratios = pl.read_csv(run.folder / "charts/ratios.csv").group_by("panel", "time").agg(pl.sum("share"))
    assert ratios["share"].to_numpy() == pytest.approx(100, rel=1e-4)
    assert pl.read_csv(run.folder / "charts/season.csv")["measured"].count() == 42 * 6


def test_blank_targets_are_estimated_and_later_data_changes_nothing(run):
    data, day = frames(seed=3), trial(seed=3).lab["time"][15]
    blank = pl.when(pl.col("time") != day).then(pl.col(TARGETS[1:]))
    whole = data | {"lab": data["lab"].with_columns(blank)}
    cut = {name: table.filter(pl.col("time") <= day) for name, table in whole.items()}
    found = run.predict(whole)
    assert found["target"].to_list() == TARGETS[1:] * 3
    assert found["note"].count() == 0
    assert_frame_equal(found, run.predict(cut))
    unmetered = run.predict(cut | {"lab": cut["lab"].with_columns(pl.when(pl.col("time") != day).then("drain_EC"))})
    assert set(unmetered["note"]) == {"no drain_EC"}
    assert ((unmetered["high"] - unmetered["low"]) > (found["high"] - found["low"])).mean() > 0.9


def test_every_day_in_both_views(run):
    new = trial(seed=3)
    past, hindsight = (run.predict(frames(seed=3), every="1d", hindsight=view) for view in (False, True))
    assert (past["view"][0], hindsight["view"][0], len(past)) == ("past only", "hindsight", 140 * 3 * 6)
    assert "no earlier result" in past["note"][0]
    start = truths(new.lab)["time"].min()
    past, hindsight = (
        t.join(truths(new.truth), on=["site", "time", "target"]).filter(pl.col("time") >= start)
        for t in (past, hindsight)
    )
    error = (pl.col("value") - pl.col("truth")).abs().mean()
    assert hindsight.select(error).item() < 0.8 * past.select(error).item()
    for view in (past, hindsight):
        assert view.select(pl.col("truth").is_between("low", "high").mean()).item() > 0.85
        assert view["low"].min() >= 0
    at_lab = hindsight.drop("truth").join(truths(new.lab), on=["site", "time", "target"])
    assert at_lab["value"].to_numpy() == pytest.approx(at_lab["truth"].to_numpy(), rel=1e-3)
    width = past.group_by(age=(pl.col("time") - start).dt.total_days() % 10).agg(
        w=(pl.col("high") - pl.col("low")).mean()
    )
    assert width.filter(pl.col("age") > 1).sort("age")["w"].is_sorted()
    earlier = {
        name: table.filter(pl.col("time") <= new.lab["time"][0] + timedelta(days=25))
        for name, table in frames(seed=3).items()
    }
    then = run.predict(earlier, every="1d").join(past, on=["site", "time", "target"])
    assert then["value"].to_numpy() == pytest.approx(then["value_right"].to_numpy(), rel=1e-5)


def test_attributions_add_up_and_credit_the_meter(run):
    found = run.explain()
    sums = found.attributions.group_by("site", "origin", "target").agg(pl.sum("attribution"))
    both = found.totals.join(sums, on=["site", "origin", "target"])
    assert both["attribution"].to_numpy() == pytest.approx((both["value"] - both["baseline"]).to_numpy(), abs=1e-3)
    assert found.importance.sort("importance")["variable"][-1] == "drain_EC"


@pytest.mark.parametrize("rows", [2, 3, 12])
def test_a_few_lab_rows_are_enough(rows):
    data = frames()
    lab = data["lab"].filter(site="line-1") if rows == 2 else data["lab"]
    run = rootzone.fit(ion_study(), data=data | {"lab": lab.head(rows)})
    blank = lab.head(rows + 1).with_columns(pl.when(pl.int_range(pl.len()) < rows).then(pl.col(TARGETS)))
    found = run.predict(data | {"lab": blank}).join(truths(lab), on=["site", "time", "target"])
    assert len(found) == 6
    assert found.select(((pl.col("low") < pl.col("value")) & (pl.col("value") < pl.col("high"))).all()).item()
    assert found.select((pl.col("value") / pl.col("truth")).median()).item() == pytest.approx(1, abs=0.25)


def test_sites_of_one_row_with_no_time(tmp_path):
    x = np.random.default_rng(0).normal(size=40)
    rows = pl.DataFrame({"id": [f"{i:03}" for i in range(40)], "pot": range(40), "x": x, "y": 3 * x + 10})
    study = sheet_study({}, ["y"], ["x"], lab={"time": None, "site": "pot", "id": "id"}, timezone=None)
    run = rootzone.fit(study, tmp_path / "run", data=rows)
    assert "less error than the training mean, on 40 sites" in run.verdict
    found = run.predict(rows.drop("y").head(3))
    assert (found["id"].to_list(), found["time"].count()) == (["000", "001", "002"], 0)
    assert found["value"].to_numpy() == pytest.approx(rows["y"].head(3).to_numpy(), abs=0.5)
    with pytest.raises(rootzone.RootzoneError, match="no time"):
        run.predict(rows, every="1d")


def test_one_row_is_too_few():
    with pytest.raises(rootzone.RootzoneError, match=r"lab\.csv: too little data"):
        rootzone.fit(sheet_study({"K": ion("K")}, ["K"]), data=sheet([0], K=[5]))


def test_the_recipe_keeps_its_five_networks_and_shows_the_leak(tmp_path):
    study = ion_study(recipe="ions", model={"epochs": 3, "units": 4}, task={"step": "12h"})
    data = frames(days=60)
    run = rootzone.fit(study, tmp_path / "run", data=data)
    assert "Without that leak" in run.verdict
    assert len(run.held_out) == 18 * 6
    assert_frame_equal(run.predict(data, every="7d"), rootzone.load(tmp_path / "run").predict(data, every="7d"))


def test_predicting_and_advising_need_no_torch(run, tmp_path):
    for name, table in frames().items():
        table.write_csv(tmp_path / f"{name}.csv")
    script = "import sys, rootzone as r; r.load(sys.argv[1]).predict('.', every='1d'); r.advise(sys.argv[1], data='.')"
    subprocess.run(
        [sys.executable, "-c", f"{script}; assert 'torch' not in sys.modules", run.folder], cwd=tmp_path, check=True
    )


def test_advice_from_an_estimate_asks_for_a_sample_as_it_ages(run):
    data, day = frames(), trial().lab["time"][20]
    lab = data["lab"].filter(pl.col("time") <= day)

    def actions(days):
        items = rootzone.advise(
            run, data={"lab": lab, "log": data["log"].filter(pl.col("time") <= day + timedelta(days))}
        ).items
        return items.filter(pl.col("item").is_in(SIX))

    assert set(actions(0)["days_old"]) == {0}
    assert "send a sample now" not in actions(0)["action"]
    assert (actions(60)["action"] == "send a sample now").mean() > 0.5


def test_an_empty_sheet_and_an_ec_of_zero_are_no_readings(run):
    data = frames(days=40)
    assert run.predict(data | {"lab": data["lab"].head(0)}, every="7d")["value"].null_count() == 0
    blank = pl.when(pl.col("time") < pl.max("time")).then(pl.col(*TARGETS, "drain_EC"))
    none = data["lab"].with_columns(blank)
    zero = none.with_columns(pl.col("drain_EC").fill_null(0))
    assert_frame_equal(run.predict(data | {"lab": zero}), run.predict(data | {"lab": none}))
