import numpy as np
import pytest
from ion_support import SIX, frames, ion, ion_study, labelled, sheet, sheet_study
from numpy.testing import assert_allclose

from rootzone.agronomy.balance import charges, ec_of
from rootzone.models.ensemble import Ensemble
from rootzone.models.registry import make_model
from rootzone.simulate.nutrients import NAMES

EC = {"EC": ion("solution_ec", unit="dS/m")}


def fitted(name, train):
    model = make_model(name, {}, "estimate")
    model.fit(train, train.take(slice(0)), 0)
    return model


def rmse(model, samples):
    return np.sqrt(np.mean(((model.predict(samples.batch()) - samples.labels()) * samples.layout.charges) ** 2))


def test_scaling_by_ec_by_hand_with_one_ion_blank():
    rows = sheet([0, 7, 14], K=[10, 12, 1], Ca=[8, None, 1], EC=[4, 5, 6])
    samples = labelled(sheet_study({"K": ion("K"), "Ca": ion("Ca")} | EC, ["K", "Ca"], ["EC"]), rows)
    model = fitted("ec_scaled", samples.take(slice(1)))
    assert_allclose(model.predict(samples.batch())[2, 0], [12 * 6 / 5, 8 * 6 / 4], rtol=1e-5)
    assert_allclose(model.predict(samples.batch().without_snapshots())[2, 0], [12, 8], rtol=1e-5)


@pytest.mark.parametrize("name", ["chemistry", "auto"])
def test_it_learns_the_simulated_loop_and_beats_scaling_on_another(name):
    train, test = (labelled(ion_study(), frames(seed=seed)) for seed in (11, 12))
    test = test.take(~np.isnan(test.batch().anchor[:, 0]))
    assert rmse(fitted(name, train), test) < 0.93 * rmse(fitted("ec_scaled", train), test)


def test_estimates_are_positive_balanced_and_agree_with_the_ec():
    samples = labelled(ion_study(NAMES), frames())
    batch = samples.take(slice(9, None)).batch()
    values = dict(zip(NAMES, fitted("chemistry", samples).predict(batch)[:, 0].T, strict=True))
    meter = batch.snapshots["features"].values[:, 0]
    assert min(map(min, values.values())) > 0
    assert_allclose(4 * (ec_of(values) / 4) ** 0.92, meter, rtol=0.1)
    assert_allclose(*charges(values), rtol=0.12)


def test_a_richer_feed_raises_that_ion_at_the_cost_of_the_other_cations():
    book = dict(zip(SIX, [8, 10, 4.5, 22, 6.8, 1], strict=True))
    feed = dict(zip(SIX, [9.5, 5.4, 2.4, 15, 4.4, 1.5], strict=True))
    variables = {n: ion(n) for n in SIX} | {f"feed_{n}": ion(n, "feed") for n in SIX} | EC

    def estimate(potassium):
        columns = {n: [x, None, x] for n, x in book.items()} | {f"feed_{n}": [x, x, None] for n, x in feed.items()}
        rows = sheet([0, 1, 14], **columns | {"feed_K": [9.5, potassium, None]}, EC=[4, None, 4])
        samples = labelled(sheet_study(variables, SIX, ["EC"]), rows)
        return fitted("chemistry", samples.take(slice(1))).predict(samples.batch())[-1, 0]

    assert_allclose(estimate(9.5), list(book.values()), rtol=0.06)
    more = estimate(14.0) / estimate(9.5)
    assert more[0] > 1.1 > 1 > more[1] > 0.9
    assert more[3] == pytest.approx(1, abs=0.01)


def test_without_a_meter_it_follows_the_probes():
    samples = labelled(ion_study(["K", "Na"]), frames())
    model, batch = fitted("chemistry", samples), samples.take(slice(-3, None)).batch().without_snapshots()
    before = model.predict(batch)
    batch.past[..., 0] *= 1.3
    assert (model.predict(batch) / before > 1.15).all()


def test_an_ensemble_of_five_drops_the_highest_and_the_lowest():
    batch = labelled(sheet_study({}, ["y"]), sheet([0], y=[1])).batch()
    members = [
        make_model("mean", {}, "estimate").restored({"mean": np.array([x])}) for x in (100.0, 1.0, 2.0, -50.0, 6.0)
    ]
    assert Ensemble(members[0], members).predict(batch).item() == 3
    assert Ensemble(members[0], members[:2]).predict(batch).item() == 50.5
