import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal
from support import WC, bucket_log, bucket_study

import rootzone

SMALL = {"filters": 8, "units": 8, "lstms": 2, "epochs": 2, "recurrent_dropout": 0.5}


@pytest.mark.parametrize(("model", "options"), [("auto", {}), ("xgboost", {"trees": 30}), ("cnn_lstm", SMALL)])
def test_attributions_repeat_and_add_up_to_the_forecast_in_the_targets_unit(model, options):
    study = bucket_study(model, options=options, variables={"wc": WC | {"unit": "m3/m3"}})
    run = rootzone.fit(study, data=bucket_log().with_columns(pl.col("wc") / 100))
    new = bucket_log(60, "xyz", seed=7).with_columns(pl.col("wc") / 100)
    found = run.explain(new, lead="3h")
    assert_frame_equal(found.attributions, run.explain(new, lead="3h").attributions, check_exact=True)
    assert_allclose(found.totals["value"], run.predict(new)["value"][2::4], rtol=1e-6)
    sums = found.attributions.group_by("site", maintain_order=True).agg(pl.sum("attribution"))["attribution"]
    assert sums.abs().max() > 1e-4
    assert_allclose(sums, found.totals["value"] - found.totals["baseline"], atol=1e-6)


def test_the_planted_driver_outranks_the_idle_input():
    found = rootzone.fit(bucket_study("auto"), data=bucket_log()).explain()
    importance = dict(found.importance.select("variable", "importance").iter_rows())
    assert importance["rain"] > 3 * importance["air"]


def test_a_lead_beyond_the_horizon_is_refused():
    with pytest.raises(rootzone.RootzoneError, match="horizon of 4h"):
        rootzone.fit(bucket_study("mean"), data=bucket_log()).explain(lead="5h")
