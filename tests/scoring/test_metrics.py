import numpy as np
import polars as pl
import pytest
from sklearn import metrics

from rootzone.scoring.difference import gain
from rootzone.scoring.metrics import coverage, scores
from rootzone.scoring.pooling import Pooling


def test_scores_agree_with_scikit_learn():
    rng = np.random.default_rng(0)
    truth = rng.uniform(5, 30, 200)
    value = truth + rng.normal(0, 2, 200)
    found = scores(pl.DataFrame({"target": "a", "measured": truth, "value": value}), ["value"], ["target"]).row(
        0, named=True
    )
    assert [found[name] for name in ("mse", "rmse", "mae", "mape", "r2")] == pytest.approx(
        [
            metrics.mean_squared_error(truth, value),
            metrics.root_mean_squared_error(truth, value),
            metrics.mean_absolute_error(truth, value),
            100 * metrics.mean_absolute_percentage_error(truth, value),
            metrics.r2_score(truth, value),
        ]
    )


def test_zeros_and_constants_give_no_figure_rather_than_infinity():
    table = pl.DataFrame({"target": "a", "measured": [0.0, 0.0], "value": [1.0, 2.0]})
    assert scores(table, ["value"], ["target"]).select("mape", "r2").row(0) == (None, None)


def test_coverage():
    table = pl.DataFrame({"measured": [1.0, 2, 3, 9], "low": 1.0, "high": [2.0, 2, 4, 4]})
    assert coverage(table).row(0) == (0.75, 2)


def errors(ours, theirs, target="a"):
    return pl.DataFrame({"target": target, "measured": 0.0, "ours": ours, "theirs": theirs}).with_row_index("row")


def test_a_gain_that_rests_on_one_block_is_not_certain():
    table = errors([1.0] * 1000, [1.0] * 900 + [11.0] * 100)
    by_row, by_block = (
        gain(table, "ours", "theirs", Pooling("%", pl.lit(1), pl.col("row") // size, "")) for size in (1, 100)
    )
    assert (by_row.share, by_block.share) == (0.5, 0.5)
    assert by_row.low > 0.4
    assert by_block.low == 0


def test_targets_in_different_units_count_alike():
    table = pl.concat([errors([1000.0] * 8, [3000.0] * 8), errors([0.3] * 8, [0.1] * 8, "b")])
    assert gain(table, "ours", "theirs", Pooling(None, pl.lit(1), pl.col("row"), "")).share == pytest.approx(0)
