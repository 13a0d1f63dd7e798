from dataclasses import dataclass

import numpy as np
import pandas as pd
import polars as pl
import pytest
import torch
from captum.attr import IntegratedGradients
from numpy.testing import assert_allclose, assert_array_equal
from support import bucket_samples

from rootzone.analysis.attribution import attribute
from rootzone.analysis.correlation import pearson
from rootzone.analysis.noise import with_noise
from rootzone.models.naive import LastReading
from rootzone.models.networks.cnn_lstm import Network
from rootzone.models.networks.regression import integrated_gradients
from rootzone.models.networks.trainer import seeded


@dataclass
class Known(LastReading):
    def predict(self, batch):
        change = 2 * batch.future[:, 0, 0] + 0.5 * batch.past[:, -3, 2]
        return np.tile((batch.anchor[:, 0] + change)[:, None, None], (1, batch.layout.horizon, 1))


def test_shapley_values_of_a_linear_model_are_its_terms():
    batch = bucket_samples(history=6).take(slice(50, 90)).batch()
    shares = attribute(Known(), batch, np.array([30, 0.2, 20], dtype=np.float32), 2).shares
    rain, air = shares.filter(variable="rain", lag="1 h ahead"), shares.filter(variable="air", lag="2 h ago")
    assert batch.future[:, 0].max() > 0
    assert_allclose(rain["attribution"], 2 * batch.future[:, 0, 0], atol=1e-4)
    assert_allclose(air["attribution"], 0.5 * (batch.past[:, -3, 2] - 20), atol=1e-4)
    assert shares["attribution"].abs().sum() == pytest.approx(pl.concat([rain, air])["attribution"].abs().sum())


def test_integrated_gradients_agree_with_captum():
    options = {
        "filters": 8,
        "convolutions": 2,
        "softmax": True,
        "units": 8,
        "lstms": 2,
        "recurrent_dropout": 0.3,
        "dense": 8,
    }
    with seeded(0):
        network, inputs = Network(3, 1, 2, **options).eval(), (3 * torch.randn(5, 7, 3), torch.randn(5, 2, 1))
    shares, _ = integrated_gradients(network, [x.numpy() for x in inputs], 1)
    for ours, theirs in zip(
        shares, IntegratedGradients(network).attribute(inputs, target=1, n_steps=2000), strict=True
    ):
        assert_allclose(ours, theirs.detach(), atol=0.05 * theirs.abs().max().item())


def test_noise_has_the_size_asked_spares_the_targets_and_stays_plausible():
    batch = bucket_samples().take(slice(50, 600)).batch()
    noisy = with_noise(batch, np.array([1, 0.5, 0.4]), np.random.default_rng(0))
    assert_array_equal(noisy.past[..., 0], batch.past[..., 0])
    assert np.std(noisy.past[..., 2] - batch.past[..., 2]) == pytest.approx(0.4, rel=0.03)
    assert noisy.future.min() == 0
    assert (noisy.future != batch.future).mean() > 0.4


def test_pearson_agrees_with_pandas_with_gaps_and_a_constant():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 4)).cumsum(axis=1) + 50
    values[:, 3] = 7
    values[rng.random(values.shape) < 0.2] = np.nan
    assert_allclose(pearson(values), pd.DataFrame(values).corr(), atol=1e-9)
