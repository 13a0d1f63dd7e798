import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.signal import savgol_filter
from sklearn.cross_decomposition import PLSRegression
from sklearn.ensemble import RandomForestRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import PredefinedSplit, cross_val_predict
from sklearn.svm import SVC
from sklearn.utils.estimator_checks import check_estimator

from rootzone import estimators
from rootzone.estimators import CARS, SPA, KELMRegressor, MKELMClassifier, MKELMRegressor, Preprocess
from rootzone.models.chemometrics import kernels, learners
from rootzone.models.chemometrics.bands import _chains
from rootzone.models.chemometrics.pls import pls, training_sets
from rootzone.models.chemometrics.whales import whale_search

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 40)).cumsum(axis=1)
Y = X[:, [7]] - 2 * X[:, [25]] + RNG.normal(0, 0.01, (60, 2))
FOLD = np.arange(60) % 4


@pytest.mark.parametrize("name", estimators.__all__)
def test_scikit_learns_own_checks(name):
    estimator = getattr(estimators, name)()
    quick = {"runs": 4, "whales": 4, "iterations": 2}
    check_estimator(
        estimator.set_params(**{k: v for k, v in quick.items() if k in estimator.get_params()}), on_skip=None
    )


@pytest.mark.parametrize("y", [Y[:, :1], np.eye(3)[np.digitize(Y[:, 0], [-3, 3])]])
def test_pls_is_scikit_learns(y):
    expected = np.zeros_like(y)
    for train in training_sets(FOLD):
        z = (X - X[train].mean(axis=0)) / X[train].std(axis=0)
        expected[~train] = (
            PLSRegression(5, scale=False, tol=1e-14, max_iter=5000).fit(z[train], y[train]).predict(z[~train])
        )
    assert_allclose(pls(X, y, training_sets(FOLD), 5).held_out(FOLD)[-1], expected, atol=1e-4)


def test_kelm_and_its_closed_form_folds_are_kernel_ridge():
    ridge, y = KernelRidge(alpha=0.1, kernel="rbf", gamma=0.5 / 20**2), Y - Y.mean(axis=0)
    assert_allclose(KELMRegressor(10, 20).fit(X, y).predict(X + 1), ridge.fit(X, y).predict(X + 1), atol=1e-8)
    kernel = kernels.gaussians([kernels.distances(X, X)], [20], [1])
    assert_allclose(
        kernels.held_out(kernel, y, FOLD, [10])[0], cross_val_predict(ridge, X, y, cv=PredefinedSplit(FOLD))
    )


def test_stored_forests_and_svms_answer_as_the_fitted_ones():
    forest, svm, label = learners.Forest(7), learners.Svm(2, 3), Y[:, 0] > 0
    expected = RandomForestRegressor(7, max_features="sqrt", random_state=3).fit(X, Y).predict(X + 0.5)
    assert_allclose(forest.scores(forest.fit([X], Y, 3), [X + 0.5], [X]), expected, atol=1e-4)
    scores = svm.scores(svm.fit([X], np.eye(2)[label * 1], 0), [X + 0.5], [X])
    expected = SVC(C=2, gamma=0.5 / (9 * 40)).fit(X, label).decision_function(X + 0.5)
    assert_allclose(scores[:, 1] - scores[:, 0], expected, atol=5e-3)


@pytest.mark.parametrize("selector", [CARS(), SPA(most=40)])
def test_selectors_find_planted_bands(selector):
    assert {7, 25} <= set(selector.fit(X, Y[:, 0]).bands_)


def test_spas_chains_are_successive_projections():
    left, chain = X.copy(), [3]
    for _ in range(5):
        left -= np.outer(own := left[:, chain[-1]], own @ left) / (own @ own)
        chain.append(int(np.square(left).sum(axis=0).argmax()))
    assert _chains(X, np.array([3]), 6)[0].tolist() == chain


def test_cars_on_corn(real_data):
    x = pl.read_csv(real_data / "spectra/corn_m5spec.csv")
    y = pl.read_csv(real_data / "spectra/corn_propvals.csv")["Moisture"].to_numpy()
    found, fold = CARS().fit(x, y), np.argsort(np.argsort(y, kind="stable")) % 10
    assert found.get_feature_names_out().tolist() == ["1908", "2108"]
    assert found.rmsecv_ < 0.001
    every = pls(x.to_numpy(), y[:, None], training_sets(fold), 10).held_out(fold)[-1, :, 0]
    assert np.sqrt(np.mean((every - y) ** 2)) == pytest.approx(0.0229, abs=5e-5)


def test_whales_find_a_minimum_away_from_the_origin():
    goal, box = np.array([3.0, -7.0, 0.2]), np.full(3, 10.0)
    best, _ = whale_search(lambda pod: np.square(pod - goal).sum(axis=1), -box, box, 30, 80, np.random.default_rng(0))
    assert_allclose(best, goal, atol=0.3)


@pytest.mark.parametrize("kind", [MKELMClassifier, MKELMRegressor])
def test_of_three_sensors_the_informative_one_decides(kind):
    x = np.random.default_rng(1).normal(size=(300, 42))
    y = np.hypot(x[:, 20], x[:, 21])
    y = y > 1.18 if kind is MKELMClassifier else y
    assert kind((20, 2, 20), 10, 8).fit(x[:150], y[:150]).score(x[150:], y[150:]) > 0.85


@pytest.mark.parametrize(("step", "order"), [("smooth", 0), ("d1", 1), ("D2 30 nm", 2)])
def test_savitzky_golay_is_scipys(step, order):
    assert_allclose(Preprocess([step]).fit_transform(X), savgol_filter(X, 7, 2, order, delta=5), atol=1e-9)


def test_steps_by_hand_on_uneven_bands():
    nm, spectrum = [700, 710, 730, 800], [[0.1, 0.2, 0.2, 0.9]]
    assert_allclose(Preprocess(["difference"], nm).fit_transform(spectrum), [[0.01, 0, 0.01]])
    assert_allclose(Preprocess(["d1"], nm).fit_transform([np.square(nm)]), [2 * np.array(nm)])
    assert_allclose(Preprocess(["absorbance", "snv"], nm[:2]).fit_transform([[0.1, 0.01]]), [[-1, 1]])
