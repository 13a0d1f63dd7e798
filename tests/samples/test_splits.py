from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from support import bucket_log, bucket_samples, bucket_study

from rootzone.errors import RootzoneError
from rootzone.samples import splits
from rootzone.samples.clock import HOUR
from rootzone.samples.loading import read_dataset
from rootzone.samples.sources import Sources
from rootzone.study import load_study
from rootzone.workflows.folds import plan_folds

SITES = [f"p{i}" for i in range(12)]
ATTRIBUTES = pl.DataFrame({"site": SITES, "room": ["n", "e", "s"] * 4, "treatment": ["dry"] * 4 + ["wet"] * 8})


def planned(**split):
    study = load_study(bucket_study(split=split, sites={"path": "sites.csv"}))
    sources = Sources(study, {"log": bucket_log(200, SITES), "sites": ATTRIBUTES})
    samples = read_dataset(sources).samples()
    return samples, plan_folds(samples, study.split, sources).folds


def sites(samples, mask):
    return set(samples.take(mask).site_names)


def test_forward_leaves_the_horizon_and_buffer_between_the_sets():
    samples, (fold,) = planned(buffer="2h")
    train, valid, test = (samples.time[mask] for mask in (fold.train, fold.valid, fold.test))
    assert (valid.min() - train.max(), test.min() - valid.max()) == (7 * HOUR, 7 * HOUR)
    assert len(test) / len(samples) == pytest.approx(0.2, abs=0.01)


def test_a_date_can_start_the_test():
    samples, (fold,) = planned(test_from=date(2024, 5, 7))
    assert samples.time[fold.test].min().astype("datetime64[us]") == np.datetime64("2024-05-07")


def test_rolling_tests_each_block_once_after_training_on_more():
    samples, folds = planned(kind="rolling", test=0.45, folds=3)
    assert sum(fold.test.astype(int) for fold in folds).max() == 1
    assert np.diff([fold.train.sum() for fold in folds]).min() > 0
    assert all(samples.time[fold.valid].max() + 4 * HOUR < samples.time[fold.test].min() for fold in folds)


def test_by_site_no_site_is_in_two_sets_and_folds_cover_all():
    samples, folds = planned(kind="site", folds=4)
    for fold in folds:
        assert sum(len(sites(samples, mask)) for mask in (fold.train, fold.valid, fold.test)) == 12
    assert sorted(site for fold in folds for site in sites(samples, fold.test)) == sorted(SITES)


def test_by_an_attribute_whole_rooms_are_held_out():
    samples, (fold,) = planned(kind="site", by="room", test_sites=["e"])
    assert sites(samples, fold.test) == {"p1", "p4", "p7", "p10"}
    assert samples.time[fold.train].max() + 4 * HOUR < samples.time[fold.valid].min()


def test_stratified_holds_out_the_same_share_of_each_treatment():
    samples, (fold,) = planned(kind="stratified", stratify="treatment", test=0.25)
    assert sorted(ATTRIBUTES.filter(pl.col("site").is_in(sites(samples, fold.test)))["treatment"]) == [
        "dry",
        "wet",
        "wet",
    ]


def test_train_sites_by_name_and_a_wrong_name():
    samples, (fold,) = planned(kind="site", train_sites=["p3"])
    assert sites(samples, fold.train | fold.valid) == {"p3"}
    with pytest.raises(RootzoneError, match="Did you mean 'p3'"):
        planned(kind="site", train_sites=["P3"])


@pytest.mark.parametrize(
    "split", [lambda s: splits.at_random(s, 0.3, 0.2, None, 0), lambda s: splits.forward(s, 0.3, 0.2)]
)
def test_an_imaging_session_is_never_split(split):
    samples = bucket_samples(sites=1)
    samples = replace(samples, session=np.arange(len(samples)) // 7)
    (fold,) = split(samples)
    train, valid, test = (set(samples.session[mask]) for mask in (fold.train, fold.valid, fold.test))
    assert min(len(train), len(valid), len(test)) > 5
    assert not (train & valid or train & test or valid & test)
