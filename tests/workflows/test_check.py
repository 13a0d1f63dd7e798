import subprocess
import sys
from datetime import date, datetime, timedelta

import numpy as np
import polars as pl
import pytest
from support import AIR, RAIN, WC, bucket_log, bucket_study, log, write_study

import rootzone
from rootzone.simulate.greenhouse import greenhouse

SUN = {"quantity": "solar_radiation", "unit": "W/m^2"}
WATER = {"quantity": "irrigation", "unit": "mm"}


def checked(frame, timezone="UTC", series=None, **variables):
    settings = {"path": "log.csv"} | ({"site": "site"} if "site" in frame else {}) | (series or {})
    return rootzone.check({"timezone": timezone, "series": {"log": settings}, "variables": variables}, data=frame)


def figure(found, name):
    return dict(found.daily.filter(figure=name).select("date", "value").iter_rows())


def sun(hours):
    return np.maximum(0, 600 * np.cos((np.asarray(hours) - 12.5) * np.pi / 12))


def test_faults_gaps_and_samples_are_counted():
    frame = bucket_log(400, ["a"]).with_row_index()
    row = pl.col("index")
    wc = pl.when(row == 20).then(0).when(row == 40).then(95).when(row == 60).then(-9999).otherwise("wc")
    frame = frame.with_columns(wc=pl.when(row.is_between(200, 299)).then(31.0).otherwise(wc))
    found = rootzone.check(bucket_study(), data=frame.filter(~row.is_between(100, 105)))
    assert "1 error codes, 1 false zeros, 1 spikes, 28 stuck" in found.details[1]
    assert found.gaps.filter(variable="air")["hours"].to_list() == [6]
    assert found.coverage.filter(variable="air")["coverage"].item() == 98.5
    assert found.samples.row(0)[:8] == ("a", 400, 0, 7, 2, 28, 3, 360)
    assert found.ok


def test_too_little_data_for_the_task_is_a_fault():
    found = rootzone.check(bucket_study(), data=bucket_log(20))
    assert not found.ok
    assert "too little data" in found.warnings[0]


@pytest.mark.parametrize(
    ("variable", "typical", "fatal"),
    [
        (AIR, 77, True),
        (AIR | {"unit": "degF"}, 25, False),
        ({"quantity": "pore_ec", "unit": "dS/m"}, 3000, True),
        ({"quantity": "pore_ec", "unit": "µS/cm"}, 3, True),
        ({"quantity": "bulk_ec", "unit": "µS/cm"}, 0.9, False),
        (WC, 0.3, True),
        (WC | {"unit": "fraction"}, 30, True),
        (WC, 2035, True),
    ],
)
def test_a_wrong_unit_is_flagged(variable, typical, fatal):
    found = checked(log(x=typical * np.linspace(1, 1.05, 50)), x=variable)
    assert "`unit`" in found.warnings[0]
    assert found.ok != fatal


def test_a_rain_flag_is_not_millimetres():
    assert "flag" in checked(log(Rain=np.arange(99) % 3 == 0), Rain=RAIN).warnings[0]


def test_identical_sites_are_duplicates_and_ids_stay_text():
    frame = pl.concat(
        log(site=site, wc=np.linspace(20, top, 50)) for site, top in {"007": 30, "3.10": 30, "NA": 31}.items()
    )
    found = checked(frame, wc=WC)
    assert found.warnings == ["3.10, 007 are duplicates: their 'wc' is identical."]
    assert found.coverage["site"].to_list() == ["3.10", "007", "NA"]


def test_light_that_peaks_at_night_is_flagged():
    frame = log(sun=sun(np.arange(100)))
    assert not checked(frame, sun=SUN).warnings
    assert "peaks at night, around 22:00" in checked(frame, "+10:00", {"timezone": "UTC"}, sun=SUN).warnings[0]


def test_a_clock_that_jumps_is_dated():
    hours = np.arange(0, 30 * 24, 0.25)
    (warning,) = checked(log("15m", sun=sun(hours - (hours >= 12 * 24))), sun=SUN).warnings
    assert "noon 1 h later from about 2024-05-13" in warning


def test_daily_figures_agree_with_sums_by_hand_on_simulated_logs():
    logs = greenhouse(days=6, sites=1)
    frame = logs.slabs.join(logs.climate, on="time").drop("site")
    humidity, drain = {"quantity": "relative_humidity", "unit": "%"}, WATER | {"quantity": "drain"}
    found = checked(frame, wc=WC, sun=SUN, irrigation=WATER, drain=drain, air_t=AIR, rh=humidity)
    day = frame.filter(pl.col("time").is_between(datetime(2025, 4, 6), datetime(2025, 4, 7), "right"))
    shots = ((day["irrigation"] > 0) & (day["irrigation"].shift() == 0)).sum()
    deficit = 0.6108 * np.exp(17.27 * day["air_t"] / (day["air_t"] + 237.3)) * (1 - day["rh"] / 100)
    expected = {
        "radiation sum": day["sun"].sum() * 300 / 1e4,
        "daily light integral": day["sun"].sum() * 300 * 2.06 / 1e6,
        "irrigation": day["irrigation"].sum(),
        "irrigation events": shots,
        "drain share": 100 * day["drain"].sum() / day["irrigation"].sum(),
        "mean VPD": deficit.mean(),
    }
    assert {name: figure(found, name)[date(2025, 4, 6)] for name in expected} == pytest.approx(expected, rel=1e-4)
    detected = figure(checked(frame, wc=WC), "irrigation events")[date(2025, 4, 6)]
    assert detected == pytest.approx(shots, abs=2)


def test_the_day_of_a_dry_back_turns_at_first_light():
    hours = np.arange(96)
    found = checked(log(wc=60 - (hours - 12) % 24 * 2 / 3, sun=sun(hours)), wc=WC, sun=SUN)
    assert figure(found, "dry-back")[date(2024, 5, 2)] == pytest.approx(12)
    assert figure(found, "relative dry-back")[date(2024, 5, 2)] == pytest.approx(20)


def test_daily_totals_keep_their_own_date_and_a_missing_one_is_not_zero():
    frames = {"log": log(wc=np.linspace(20, 30, 150)), "day": log("1d", given=[1, 2, np.nan, 4, 5, 6])}
    series = {"log": {"path": "a"}, "day": {"path": "b", "stamps": "start"}}
    found = rootzone.check({"timezone": "UTC", "series": series, "variables": {"wc": WC, "given": WATER}}, data=frames)
    given = {day.day: value for day, value in figure(found, "irrigation").items()}
    assert given == {1: 1, 2: 2, 4: 4, 5: 5, 6: 6}


def test_a_stamp_in_2099_is_set_aside():
    frame = log(wc=np.linspace(20, 30, 300))
    frame = pl.concat([frame, frame.tail(1).with_columns(pl.col("time") + timedelta(days=75 * 365))])
    assert checked(frame, wc=WC).coverage["coverage"].item() == 100


def test_the_command_writes_a_page_with_users_text_as_text_and_no_torch(tmp_path):
    study = write_study(tmp_path, bucket_study(), bucket_log(sites=["<b>a", "=b"]))
    code = "import sys, rootzone.cli as c\ntry: c.main()\nfinally: assert 'torch' not in sys.modules"
    for _ in range(2):
        done = subprocess.run(
            [sys.executable, "-c", code, "check", study], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
    assert "give a sample" in done.stdout
    page = (tmp_path / "study-check/check.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;a" in page
    assert "<b>a" not in page
    assert "\n'=b,2024-05-02," in (tmp_path / "study-check/daily.csv").read_text(encoding="utf-8")
