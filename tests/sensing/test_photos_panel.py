"""What `auto`'s panel makes of a backbone's features."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from safetensors.numpy import load, save
from sklearn.metrics.pairwise import rbf_kernel
from support import bucket_samples

from rootzone.models.chemometrics.learners import Kelm
from rootzone.models.chemometrics.panel import Panel
from rootzone.samples.batch import Block
from rootzone.samples.layout import Column, Sensor


def test_a_product_kernel_is_the_product_of_the_kernels():
    wide, narrow = np.split(np.random.default_rng(0).normal(size=(9, 43)), [40], axis=1)
    expected = rbf_kernel(wide, gamma=0.5 / 40) ** 0.25 * rbf_kernel(narrow, gamma=0.5 / (4 * 3)) ** 0.75
    assert_allclose(Kelm(1, (1, 2), (0.25, 0.75), product=True).kernel([wide, narrow], [wide, narrow]), 1 + expected)


@pytest.mark.parametrize("shuffled", [False, True])
def test_a_wide_photo_says_which_reading_matters(shuffled):
    rng, rows, samples = np.random.default_rng(0), np.arange(400), bucket_samples()
    look, readings = rng.normal(size=(400, 4)), rng.normal(size=(400, 2))
    features = look @ rng.normal(size=(4, 500)) + rng.normal(size=(400, 500))
    labels = np.where(look[:, 0] > 0, readings[:, 0], -readings[:, 0]) > 0
    sensors = Sensor("photo", "photo", (), width=500), Sensor("probe", "features", (Column("a"), Column("b")))
    layout = replace(samples.layout, kind="classify", targets=(Column("y"),), classes=("no", "yes"), sensors=sensors)
    samples = replace(
        samples.take(rows),
        layout=replace(layout, series=(), known_ahead=(), history=0, horizon=0),
        observed=np.float32(rng.permutation(labels) if shuffled else labels)[:, None],
        snapshots={
            s.name: Block(s.names, np.float32(x), rows) for s, x in zip(sensors, (features, readings), strict=True)
        },
    )
    model, stored, new = Panel(), Panel(), samples.take(rows[300:]).batch()
    model.refit(samples.take(rows[:300]), 0)
    stored.state = load(save(model.state))
    accuracy = np.mean(stored.predict(new)[:, 0].argmax(axis=1) == labels[300:])
    assert accuracy < 0.65 if shuffled else accuracy > 0.75
