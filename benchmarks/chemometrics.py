"""CARS and the whale-optimised MK-ELM, beside the same loops over scikit-learn.

    python benchmarks/chemometrics.py SPECTRA_FOLDER PYTHON_WITH_MEALPY

The folder holds corn_m5spec.csv, corn_propvals.csv and milkweed.csv. mealpy needs an older NumPy, so it runs from an
environment of its own, with scikit-learn and Polars.
"""

import json
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.cross_decomposition import PLSRegression
from sklearn.kernel_ridge import KernelRidge
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.model_selection import PredefinedSplit, StratifiedKFold, cross_val_predict, train_test_split

WHALES, ITERATIONS, SEEDS = 20, 20, range(5)


def timed(work, *arguments):
    start = time.perf_counter()
    return work(*arguments), time.perf_counter() - start


def cars_by_scikit_learn(x, y, seed):
    """It tries ten components only, where rootzone tries every number up to ten."""
    rng, kept, best = np.random.default_rng(seed), np.arange(x.shape[1]), (np.inf, None)
    folds = PredefinedSplit(np.argsort(np.argsort(y)) % 10)
    for allowed in np.geomspace(x.shape[1], 2, 51).round().astype(int):
        model = PLSRegression(min(10, len(kept)))
        error = np.sqrt(np.mean((cross_val_predict(model, x[:, kept], y, cv=folds) - y) ** 2))
        best = min(best, (error, kept), key=lambda pair: pair[0])
        rows = rng.permutation(len(y))[: round(0.8 * len(y))]
        weight = np.abs(model.fit(x[rows][:, kept], y[rows]).coef_[0]) * x[rows][:, kept].std(axis=0)
        weight[np.argsort(-weight)[allowed:]] = 0
        kept = kept[rng.multinomial(x.shape[1], weight / weight.sum()) > 0]
    return best[0]


def two_sensors(folder, seed):
    """Milkweed's visible and near-infrared bands as one sensor, and its short-wave infrared as another, split 7:3."""
    table = pl.read_csv(folder / "milkweed.csv")
    x, y = table.drop("id", "room", "water").to_numpy(), (table["water"] == table["water"][0]).to_numpy() * 1
    train, test, known, truth = train_test_split(x, y, test_size=0.3, stratify=y, random_state=seed)
    return *((part - train.mean(axis=0)) / train.std(axis=0) for part in (train, test)), known, truth, 121


def by_mealpy(train, test, known, truth, first, seed):
    from mealpy import WOA, FloatVar

    def kernel(point, a):
        parts = zip((slice(first), slice(first, None)), point[1:3], (point[3], 1 - point[3]), strict=True)
        return sum(
            share * rbf_kernel(a[:, own], train[:, own], gamma=0.5 / (100**width * train[:, own].shape[1]))
            for own, width, share in parts
        )

    def machine(point):
        return KernelRidge(alpha=10 ** -point[0], kernel="precomputed")

    def accuracy(point):
        return np.mean(cross_val_predict(machine(point), kernel(point, train), y, cv=folds).argmax(axis=1) == known)

    y, folds = np.eye(2)[known], list(StratifiedKFold(5, shuffle=True, random_state=seed).split(train, known))
    problem = {
        "obj_func": accuracy,
        "bounds": FloatVar((-1, -1, -1, 0), (4, 1.3, 1.3, 1)),
        "minmax": "max",
        "log_to": None,
    }
    best = WOA.OriginalWOA(ITERATIONS, WHALES).solve(problem, seed=seed).solution
    return np.mean(machine(best).fit(kernel(best, train), y).predict(kernel(best, test)).argmax(axis=1) == truth)


def by_rootzone(train, test, known, truth, first, seed):
    from rootzone.estimators import MKELMClassifier

    model = MKELMClassifier((first, train.shape[1] - first), WHALES, ITERATIONS, random_state=seed)
    return model.fit(train, known).score(test, truth)


def report(name, figure, ours, theirs):
    (score, seconds), (other, slower) = np.mean(ours, axis=0), np.mean(theirs, axis=0)
    print(
        f"{name}: {seconds:.3g} s against {slower:.3g} s ({slower / seconds:.1f}x); {figure} {score:.3g} against "
        f"{other:.3g}"
    )


def main(folder, python):
    from rootzone.estimators import CARS

    x = pl.read_csv(folder / "corn_m5spec.csv").to_numpy()
    y = pl.read_csv(folder / "corn_propvals.csv")["Moisture"].to_numpy()
    ours = [timed(lambda seed: CARS(random_state=seed).fit(x, y).rmsecv_, seed) for seed in SEEDS]
    report("CARS", "RMSECV", ours, [timed(cars_by_scikit_learn, x, y, seed) for seed in SEEDS])
    ours, theirs = [], []
    for seed in SEEDS:
        ours.append(timed(by_rootzone, *two_sensors(folder, seed), seed))
        theirs.append(json.loads(subprocess.check_output([python, __file__, folder, "--mealpy", str(seed)])))
    report("WOA-MK-ELM", "test accuracy", ours, theirs)


if __name__ == "__main__":
    if sys.argv[2] == "--mealpy":
        import mealpy  # noqa: F401 (so that its import is not timed)

        print(json.dumps(timed(by_mealpy, *two_sensors(Path(sys.argv[1]), int(sys.argv[3])), int(sys.argv[3]))))
    else:
        main(Path(sys.argv[1]), sys.argv[2])
