import polars as pl
from support import bucket_log, bucket_study

import rootzone


def test_the_soil_profile_recipe_reports_every_analysis(tmp_path):
    frame = pl.concat([bucket_log(700, ["zone 2"]), bucket_log(300, ["zone 1", "zone 3"], seed=3)])
    frame = frame.with_columns(deep=pl.col("wc").rolling_mean(5).over("site"))
    study = bucket_study(recipe="soil-profile", analysis={"lags": [1, 7, 9]})
    study["variables"] |= {
        "deep": study["variables"]["wc"] | {"depth": "100 cm"},
        "wc": study["variables"]["wc"] | {"depth": "5 cm"},
    }
    study["task"] = {"targets": ["deep", "wc"], "inputs": ["rain", "air"], "step": "1h"}
    study["model"] = {"epochs": 2, "filters": 8, "units": 8}
    run = rootzone.fit(study, tmp_path / "run", data=frame)

    def numbers(name):
        return pl.read_csv(tmp_path / f"run/charts/{name}.csv")

    assert set(run.held_out["site"]) == {"zone 1", "zone 3"}
    assert set(run.metrics["model"]) == {"value", "last_reading", "yesterday", "mean", "auto"}
    assert numbers("error")["target"].unique(maintain_order=True).to_list() == ["wc", "deep"]
    assert len(numbers("lags")) == 3 * 2 * 3
    tested = run.metrics.filter(model="value", site="zone 1", target="wc")["r2"].item()
    assert abs(numbers("lags").filter(site="zone 1", target="wc", lags=7)["r2"].item() - tested) < 1e-6
    assert numbers("noise").filter(target="wc")["noise"].to_list() == [0, 5, 10, 15, 20]
    assert numbers("noise").filter(target="wc")["rmse"].n_unique() == 5
    assert len(numbers("attribution-by-lag")) == 2 * (4 + 14) * 7
    assert numbers("correlations").filter(first="wc", second="deep")["r"].min() > 0.8
    assert "GPU" in (tmp_path / "run/report.html").read_text(encoding="utf-8")
