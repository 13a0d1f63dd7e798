import base64
import re
import xml.etree.ElementTree as ET

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from support import WC, bucket_log, bucket_study, log

import rootzone
from rootzone import RootzoneError


def test_the_verdict_is_the_measured_gain_and_the_intervals_hold():
    run = rootzone.fit(bucket_study(), data=bucket_log(2500))
    table = run.held_out
    ours, naive = ((table[name] - table["measured"]).abs().mean() for name in ("value", "last_reading"))
    assert run.verdict.startswith(f"{1 - ours / naive:.0%} less error than the last reading, on later data")
    assert 0.85 < table["measured"].is_between(table["low"], table["high"]).mean() < 0.95
    assert any("measured future of rain" in detail for detail in run.details)
    assert run.metrics.filter(pl.col("site").is_null(), model="value")["mae"].item() == pytest.approx(ours)


def test_held_out_rows_match_the_log():
    frame = bucket_log()
    table = rootzone.fit(bucket_study("mean"), data=frame).held_out.cast({"site": pl.String})
    truth = frame.select("site", pl.col("time").dt.replace_time_zone("UTC"), "wc")
    joined = table.join(truth, on=["site", "time"]).join(truth, left_on=["site", "origin"], right_on=["site", "time"])
    assert len(joined) == len(table) > 900
    assert np.allclose(joined["measured"], joined["wc"])
    assert np.allclose(joined["last_reading"], joined["wc_right"])


def test_a_random_walk_is_no_better_than_the_last_reading():
    rng = np.random.default_rng(0)
    frame = bucket_log(2500, ["a"]).with_columns(wc=50 + rng.normal(0, 0.1, 2500).cumsum())
    assert rootzone.fit(bucket_study("auto"), data=frame).verdict.startswith("No better than the last reading")


def test_a_split_by_site_says_so():
    run = rootzone.fit(bucket_study(split={"kind": "site", "test_sites": ["b", "c"]}), data=bucket_log(sites="abc"))
    assert run.verdict.endswith("on 2 sites that it never saw.")
    assert set(run.held_out["site"]) == {"b", "c"}


def test_a_random_split_has_a_leak_free_score_beside_it():
    run = rootzone.fit(bucket_study(split={"kind": "random"}), data=bucket_log(1500))
    assert re.search("whose neighbours it trained on. Without that leak: .* on later data", run.verdict)


def test_what_happens_to_the_test_site_changes_no_forecast_at_another():
    study, frame = bucket_study(split={"kind": "site", "train_sites": ["a"]}), bucket_log(sites="abc")
    changed = frame.with_columns(pl.when(site="c").then(pl.col("wc", "rain") * 2).otherwise(pl.col("wc", "rain")))
    before, after = (rootzone.fit(study, data=data).held_out.filter(site="b") for data in (frame, changed))
    assert_frame_equal(before, after)


def test_a_calibration_is_fitted_reported_and_saved_with_the_run(tmp_path):
    raw = bucket_log().with_columns(wc=(pl.col("wc") + 15) / 0.5)
    oven = pl.DataFrame({"probe": [60.0, 80, 100, 120], "vwc": [16.0, 24, 34, 46]})
    variable = WC | {"calibration": {"path": "oven.csv", "reading": "probe", "reference": "vwc"}}
    rootzone.fit(
        bucket_study("last_reading", variables={"wc": variable}), tmp_path / "run", data={"log": raw, "wc": oven}
    )
    assert "wc = -15 +0.5 x (R² 0.992)" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert rootzone.load(tmp_path / "run").predict(raw)["value"][-1] == pytest.approx(bucket_log()["wc"][-1])


def test_the_report_is_offline_has_each_chart_as_files_and_keeps_users_text_as_text(tmp_path):
    site, column = "<script>alert(1)</script>", '=wc.[0]"<b>'
    study = bucket_study(name="<i>trial</i>", task={"targets": [column]}, variables={column: WC})
    rootzone.fit(study, tmp_path / "run", data=bucket_log(sites=[site, "b"]).rename({"wc": column}))
    html = (tmp_path / "run/report.html").read_text(encoding="utf-8")
    assert not re.search(r"<script|<i>|<b>|(src|href)=\"(?!data:)", html)
    pictures = [ET.fromstring(base64.b64decode(text)) for text in re.findall(r"base64,([^\"]+)", html)]
    assert len(pictures) == 5
    assert f"{column} (%) at {site}" in "".join(pictures[1].itertext())
    for name in ("error", "series", "scatter", "coverage", "split"):
        assert (tmp_path / f"run/charts/{name}.png").read_bytes().startswith(b"\x89PNG")
        assert ET.parse(tmp_path / f"run/charts/{name}.svg").getroot().tag.endswith("svg")
        assert len(pl.read_csv(tmp_path / f"run/charts/{name}.csv")) > 3
    assert pl.read_csv(tmp_path / "run/charts/error.csv")["target"][0] == f"'{column}"


def test_a_constant_target_and_a_log_with_no_site_still_give_a_report(tmp_path):
    study = bucket_study(
        "auto", variables={"wc": {}}, task={"inputs": [], "known_ahead": []}, series={"log": {"path": "x"}}
    )
    run = rootzone.fit(study, tmp_path / "run", data=log(wc=[3.0] * 300))
    assert run.verdict.startswith("No better")
    assert run.predict(log(wc=[3.0] * 40))["value"].to_list() == pytest.approx([3] * 4, abs=1e-3)


@pytest.mark.parametrize(("steps", "message"), [(1, "covers 0 s"), (20, "covers 20 h"), (34, "leaves 14 samples")])
def test_too_little_data(steps, message):
    with pytest.raises(RootzoneError, match=f"log.csv: too little data.*{message}"):
        rootzone.fit(bucket_study(), data=bucket_log(steps, ["a"]))
