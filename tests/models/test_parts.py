from dataclasses import replace
from datetime import datetime

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge as Reference
from support import bucket_samples

from rootzone.errors import RootzoneError
from rootzone.models.calendar import CALENDAR, calendar
from rootzone.models.job import Job
from rootzone.models.naive import Yesterday
from rootzone.models.networks.cnn_lstm import Network
from rootzone.models.networks.trainer import Schedule, seeded, train
from rootzone.models.registry import make_model
from rootzone.models.ridge import Ridge

PAPER = {
    "filters": 64,
    "convolutions": 4,
    "softmax": True,
    "units": 50,
    "lstms": 5,
    "recurrent_dropout": 0.1,
    "dense": 128,
}


def test_yesterday_repeats_the_last_day():
    samples = bucket_samples(history=30, horizon=26).take(np.array([100]))
    model = Yesterday()
    model.refit(samples, 0)
    past = samples.batch().past[0, :, 0]
    assert_allclose(model.predict(samples.batch())[0, :, 0], [*past[6:], *past[6:8]])


def test_ridge_agrees_with_scikit_learn_where_labels_are_missing():
    samples = bucket_samples()
    samples.grid.values[100:130, 0] = np.nan
    samples = samples.take(~np.isnan(samples.batch().anchor[:, 0]))
    samples = replace(samples, layout=replace(samples.layout, known_ahead=()))
    model = Ridge(penalty=0.1)
    model.fit(samples, samples, 0)
    batch = samples.batch()
    design, change = list(model._designs(batch))[2][:, :-1], samples.labels()[:, 2, 0] - batch.anchor[:, 0]
    known = ~np.isnan(change)
    expected = Reference(alpha=0.1 * known.sum()).fit(design[known], change[known]).predict(design)
    assert_allclose(model.predict(batch)[:, 2, 0] - batch.anchor[:, 0], expected, atol=1e-4)


def test_calendar_features():
    day = np.array([datetime(2024, 8, 15, 13)], dtype="datetime64[us]").astype(np.int64)
    found = dict(zip(CALENDAR, calendar(day)[0], strict=True))
    assert list(found.values())[:8] == [228, 15, 3, 33, 3, 8, 3, 5]
    assert (found["sin(month)"], found["cos(month)"]) == pytest.approx((-0.8660, -0.5), abs=1e-4)


def test_the_papers_network_has_the_papers_size():
    convolutions = (3 * 20 + 1) * 64 + 3 * (3 * 64 + 1) * 64
    lstms = 4 * 50 * (64 + 50 + 2) + 4 * 4 * 50 * (50 + 50 + 2)
    assert sum(p.numel() for p in Network(20, 0, 1, **PAPER).parameters()) == convolutions + lstms + 51 * 128 + 129


def test_recurrent_dropout_acts_in_training_only_and_lets_gradients_through():
    with seeded(0):
        network, inputs = Network(3, 0, 1, **PAPER), (torch.randn(4, 7, 3), torch.zeros(4, 1, 0))
        assert not torch.equal(network(*inputs), network(*inputs))
        network(*inputs).sum().backward()
    dead = (network.lstm.weight_hh_l0.grad == 0).all(dim=0)
    assert 0 < dead.sum() < 20
    assert torch.equal(network.eval()(*inputs), network(*inputs))


def test_the_trainer_stops_early_and_keeps_the_best_epoch():
    network, seen, scores = torch.nn.Linear(1, 1), [], iter([3, 1, 2, 2, 0])

    def score():
        seen.append(network.bias.item())
        return next(scores)

    best = train(
        network, lambda index: network.bias.sum(), 8, Schedule(9, 4, 0.1, patience=2), seed=0, label="", score=score
    )
    assert (best, len(seen), network.bias.item()) == (2, 4, seen[1])


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("xgbost", {}, "Did you mean 'xgboost'"),
        ("xgboost", {"dept": 3}, "Did you mean 'depth'"),
        ("xgboost", {"depth": 0}, "`model.depth`"),
        ("mean", {"depth": 3}, "has no option"),
    ],
)
def test_a_model_checks_its_options(name, options, message):
    with pytest.raises(RootzoneError, match=message):
        make_model(name, options, "forecast")


def test_a_job_is_keyed_by_its_content():
    def job(seed=0, data=0, **options):
        samples = bucket_samples(100, data)
        return Job("ridge", options, seed, samples.take(slice(60)), samples.take(slice(70, 90)))

    assert job().key == job(max_samples=20_000).key
    assert len({job().key, job(seed=1).key, job(data=5).key, job(penalty=1.0).key}) == 4
    done = {}
    assert job().fitted(done).state["weights"] is job().fitted(done).state["weights"]
