from dataclasses import replace
from datetime import UTC, datetime, time, timedelta
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import polars as pl
import pytest
from support import AIR, WC, log
from typer.testing import CliRunner

import rootzone
from rootzone import RootzoneError
from rootzone.analysis.bucket import filled
from rootzone.analysis.drying import dry_times
from rootzone.analysis.plans import with_water
from rootzone.cli import app
from rootzone.samples.clock import HOUR, Clock
from rootzone.samples.layout import Layout
from rootzone.samples.loading import read_dataset
from rootzone.samples.sources import Sources
from rootzone.simulate.greenhouse import greenhouse
from rootzone.study.advice import Advice
from rootzone.workflows.advise import class_warnings, plan_forecasts, plan_table, warned_classes

STUDY = {
    "timezone": "+02:00",
    "series": {"slabs": {"path": "slabs.csv", "site": "site"}, "climate": {"path": "climate.csv"}},
    "variables": {
        "wc": WC,
        "ec": {"quantity": "pore_ec", "unit": "dS/m"},
        "irrigation": {"quantity": "irrigation", "unit": "mm"},
        "drain": {"quantity": "drain", "unit": "mm"},
        "sun": {"quantity": "solar_radiation", "unit": "W/m^2"},
    },
    "task": {"kind": "forecast", "targets": ["wc", "ec"], "known_ahead": ["irrigation", "sun"]}
    | {"step": "1h", "history": "3d", "horizon": "12h"},
    "advice": {"dry": {"wc": 55}},
}
DAWN = datetime(2025, 4, 12, 6)
"""Of the last of twelve simulated days."""


def shots(count):
    """The five-minute steps after dawn in which they fall, from 08:00 to 17:00."""
    return np.linspace(25, 130, count).astype(int)


def plans(*counts):
    rows = [(f"{n} shots", DAWN + timedelta(minutes=5 * (int(i) + 1)), 0.28) for n in counts for i in shots(n)]
    return pl.DataFrame([("0 shots", DAWN, 0.0)] * (0 in counts) + rows, ["plan", "time", "amount"], orient="row")


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    logs = greenhouse(days=16, sites=2)
    folder = tmp_path_factory.mktemp("water") / "run"
    rootzone.fit(STUDY, folder, data={"slabs": logs.slabs, "climate": logs.climate})
    return rootzone.load(folder)


@pytest.fixture(scope="module")
def data():
    logs = greenhouse(days=12, sites=2, seed=7)
    return {"slabs": logs.slabs.filter(pl.col("time") <= DAWN), "climate": logs.climate}


@pytest.fixture(scope="module")
def dataset(run, data):
    return read_dataset(Sources(run._record.study, data, beside_study=False))


def test_dry_times_by_hand():
    hours = pl.datetime_range(datetime(2025, 5, 3, 10), datetime(2025, 5, 3, 13), "1h", eager=True, time_zone="UTC")
    value = np.array([60.0, 58, 54, 52])
    one = pl.DataFrame({"target": "wc", "time": hours, "value": value, "low": value - 2, "high": value + 2})
    forecast = pl.concat(one.with_columns(site=pl.lit(site)) for site in "abcdef")
    forecast = forecast.with_columns(pl.when(pl.col("site") != "e").then(pl.col("value", "low", "high")))
    thresholds = {(site, "wc"): dry for site, dry in zip("abcde", (55, 51, 40, 61, 55), strict=True)}
    found = dry_times(forecast.reverse(), thresholds, timezone="+02:00").sort("site")
    assert found.select(pl.col("earliest", "likely", "latest").dt.to_string("%H:%M")).rows() == [
        ("11:15", "11:45", "12:30"),
        ("12:30", None, None),
        (None, None, None),
        ("10:00", "10:00", "10:30"),
        (None, None, None),
    ]
    assert found["words"][0] == "wc falls to 55 about 3 May 13:45 (between 3 May 13:15 and 3 May 14:30)."
    assert "stays above 40" in found["words"][2] and "unknown" in found["words"][4]


def test_a_threshold_is_the_latest_stages_and_the_sites_own_first():
    stages = {
        "north": {"sites": "north", "dry": {"wc": 50}},
        "fruit": {"start": "2025-05-01T00:00", "dry": {"wc": 60}},
        "south": {"start": "2025-05-01T00:00", "sites": "south", "dry": {"wc": 62}},
    }
    settings = Advice.model_validate({"dry": {"wc": 55, "deep": 0}, "stages": stages})
    may = datetime(2025, 5, 1, tzinfo=ZoneInfo("Europe/Amsterdam"))
    assert [settings.dry_of(site, "wc", may - timedelta(minutes=1)) for site in ("north", "south")] == [50, 55]
    assert [settings.dry_of(site, "wc", may) for site in ("north", "south")] == [60, 62]
    assert [settings.dry_of("south", name, None) for name in ("wc", "deep", "ec")] == [55, 0, None]


def test_a_bucket_overflows():
    assert filled(70, np.array([3, 4, -2, 1, 5, -6]), 75).tolist() == [73, 75, 73, 74, 75, 69]


def test_more_water_gives_a_wetter_slab_by_about_as_much_as_it_does(run, data):
    counts = (0, 5, 10, 20)
    table = rootzone.advise(run, data=data, plans=plans(*counts)).plans.filter(target="wc")
    for (site,), own in table.group_by("site"):
        assert own["water"].to_list() == pytest.approx([0, 1.4, 2.8, 5.6])
        assert own["last"].diff().min() >= 0 and own["last"][-1] - own["last"][0] > 15
        assert own["likely"][0] is not None and own["likely"][-1] is None
        for count, row in zip(counts, own.iter_rows(named=True), strict=True):
            plan = np.zeros(18 * 12)
            plan[shots(count)] = 0.28
            hour = pl.col("time").is_between(DAWN + timedelta(hours=11), DAWN + timedelta(hours=12), "right")
            true = greenhouse(days=12, sites=2, seed=7, plan=plan).slabs.filter(hour, site=site)["wc"].median()
            # Under 30% the simulated crop wilts and takes up less, which a balance does not know.
            assert row["last_high"] - row["last_low"] < 30
            assert row["last_low"] - 0.5 < true < max(row["last_high"] + 0.5, 30)


def test_a_plan_outside_what_the_model_has_seen_is_marked(run, dataset):
    usual = [("usual", time(hour, 30), 0.4) for hour in range(9, 16)]
    odd = [("flood", at, 3.0) for _, at, _ in usual] + [("early", at, x) for _, at, x in usual]
    table = pl.DataFrame([*usual, *odd, ("early", time(6, 30), 0.1)], ["plan", "time", "amount"], orient="row")
    found = plan_table(run._record, dataset, table, Advice()).filter(site="slab-1", target="wc")
    assert found["outside"].to_list() == [False, True, True]
    assert "21 mm in all" in found["caution"][1] and "3 mm in one step" in found["caution"][1]
    assert found["caution"][2].endswith("seen: water in the hour from 06:00.")
    older = replace(run._record, examples=replace(run._record.examples, seen=None))
    found = plan_table(older, dataset, table, Advice())
    assert found["outside"].is_null().all() and found["words"].str.contains("such a plan is unknown").all()


class Stub:
    """A model that adds `slope` points to the last reading for each mm."""

    def __init__(self, slope):
        self.slope = slope

    def answer(self, batch):
        value = batch.anchor[:, None] + self.slope * batch.future[..., :1].cumsum(axis=1)
        return {"value": value, "low": value - 1, "high": value + 1}


@pytest.mark.parametrize(("slope", "responds", "words"), [(-1, False, "Do not rely"), (1, None, "No water balance")])
def test_where_no_balance_fits_a_model_is_only_as_good_as_its_direction(run, data, slope, responds, words):
    noise = np.random.default_rng(0).normal(70, 1, len(data["slabs"]))
    noisy = read_dataset(Sources(run._record.study, data | {"slabs": data["slabs"].with_columns(wc=noise)}))
    found = plan_table(replace(run._record, predictor=Stub(slope)), noisy, plans(10), Advice())
    assert set(found.select("method", "responds").rows()) == {("model", responds)}
    assert found["caution"].str.starts_with(words).all()


def test_shots_fall_in_their_step_and_at_their_site(run, dataset):
    times = [DAWN, DAWN + timedelta(hours=2), DAWN + timedelta(minutes=121), DAWN + timedelta(hours=13)]
    table = pl.DataFrame({"Plan": "a", "Time": times, "irrigation": [9, 1, 2, 9], "site": [None, None, "slab-2", None]})
    found = plan_forecasts(run._record, dataset, table, Advice())
    water = found.curves.filter(pl.col("water") > 0, target="wc")
    assert water.select("site", pl.col("time").dt.hour() + 2, "water").rows() == [
        ("slab-1", 8, 1),
        ("slab-2", 8, 1),
        ("slab-2", 9, 2),
    ]
    assert "Left out: 2 shot(s) outside the forecast, which runs from 12 Apr 06:00" in found.table["caution"][0]


def test_what_follows_from_irrigation_follows_the_plan(data):
    variables = STUDY["variables"] | {"on": {"derive": "irrigation_state"}}
    task = STUDY["task"] | {"known_ahead": ["on", "irrigation", "drain"], "horizon": "3h"}
    study = rootzone.study.load_study(STUDY | {"variables": variables, "task": task})
    batch = read_dataset(Sources(study, data)).samples().take(np.array([100])).batch()
    future = with_water(batch, np.array([[0, 2.0, 0]]), study).future[0]
    np.testing.assert_array_equal(future.T, [[0, 1, 0], [0, 2, 0], [np.nan] * 3])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("plan,time,litres\na,08:00,1", "headers plan, time and amount"),
        ("plan,time,amount\na,08:00,1\na,09:00,-1", "row 3: this shot has no amount"),
        ("plan,time,amount\n,08:00,1", "row 2: this shot names no plan"),
        ("plan,time,amount\na,08:00,1\na,2025-04-12 09:00,1", "every time with its date"),
        ("plan,time,amount,site\na,08:00,1,slab-3", "unknown site 'slab-3'"),
        ("plan,time,amount\na,2024-04-12 09:00,1", "No shot"),
    ],
)
def test_bad_plans_are_refused(run, dataset, tmp_path, text, message):
    (tmp_path / "plans.csv").write_text(text)
    with pytest.raises(RootzoneError, match=message):
        plan_table(run._record, dataset, tmp_path / "plans.csv", Advice())


def test_the_command_gives_all_that_a_forecast_allows(run, data, tmp_path):
    for name, table in (data | {"plans": plans(0, 10)}).items():
        table.write_csv(tmp_path / f"{name}.csv")
    options = ["--data", tmp_path, "--plans", tmp_path / "plans.csv", "--out", tmp_path / "out"]
    done = CliRunner().invoke(app, ["advise", *map(str, (run.folder, *options))], catch_exceptions=False)
    for words in (
        "until the forecast ends, 12 Apr 18:00",
        "no future values of irrigation",
        "Give ",
        "10 shots: 2.8 mm",
    ):
        assert words in done.output
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"dry.csv", "plans.csv", "supply.csv"}
    assert pl.read_csv(tmp_path / "out" / "plans.csv")["likely"][0].endswith("+02:00")


def test_a_misspelt_threshold_is_refused(run, data):
    with pytest.raises(RootzoneError, match=r"'wcc'.*Did you mean 'wc'"):
        rootzone.advise(run, data=data, settings={"advice": {"dry": {"wcc": 50}}})


def test_a_stored_forecast_says_what_it_lacks_and_takes_a_threshold():
    folder = next(
        one
        for one in sorted((Path(__file__).parents[1] / "stored").glob("format-1/*"))
        if rootzone.load(one / "run")._record.layout.kind == "forecast"
    )
    with pytest.raises(RootzoneError, match="No dry threshold"):
        rootzone.advise(folder / "run", data=folder)
    with pytest.raises(RootzoneError, match="does not know irrigation ahead"):
        rootzone.advise(folder / "run", data=folder, plans=plans(1))
    found = rootzone.advise(folder / "run", data=folder, settings={"advice": {"dry": {"wc": 99}}})
    assert found.dry["words"].str.contains("surely at or below 99").all() and len(found.dry)


def test_the_warned_classes_count_together_and_only_in_a_sites_latest_rows():
    layout = Layout("classify", Clock(HOUR), (), classes=("none", "mild", "bad"), ordered=True)
    assert warned_classes(layout, Advice()) == ("mild", "bad")
    assert warned_classes(replace(layout, ordered=False), Advice()) == ()
    assert warned_classes(layout, Advice(warn=("bad", "overgrown"))) == ("bad",)
    rows = [("a", 1, 0.0, 1.0), ("a", 2, 0.2, 0.1), ("b", 1, 0.3, 0.35)]
    predicted = pl.DataFrame(
        {"site": site, "time": datetime(2025, 5, day, tzinfo=UTC), "p_mild": mild, "p_bad": bad}
        | {"target": "stress", "value": "none"}
        for site, day, mild, bad in rows
    )
    found = class_warnings(predicted, layout, Advice())
    assert found.select("site", "label", "probability").rows() == [("b", "bad", pytest.approx(0.65))]
    assert class_warnings(predicted, layout, Advice(warn_above=0.7)).is_empty()


def test_a_classifier_warns_of_the_classes_that_are_named():
    number = np.arange(60) % 2
    leaves = log(t=24 + 4 * number + np.random.default_rng(0).normal(0, 0.3, 60)).select("t")
    leaves = leaves.with_columns(plant=pl.int_range(60), label=pl.Series(["well", "stressed"]).gather(number))
    study = {"observations": {"leaves": {"path": "leaves.csv", "site": "plant"}}, "variables": {"t": AIR}}
    study["task"] = {"kind": "classify", "targets": ["label"], "features": ["t"]}
    run, new = rootzone.fit(study, data=leaves), pl.DataFrame({"plant": ["cool", "hot"], "t": [24, 28]})
    with pytest.raises(RootzoneError, match="unclear which to warn of"):
        rootzone.advise(run, data=new)
    with pytest.raises(RootzoneError, match="Did you mean 'stressed'"):
        rootzone.advise(run, data=new, settings={"advice": {"warn": "stresed"}})
    settings = {"advice": {"warn": "stressed"}}
    assert rootzone.advise(run, data=new, settings=settings).warnings["site"].to_list() == ["hot"]
    assert "No warning" in str(rootzone.advise(run, data=new.head(1), settings=settings))
