"""The models of the water stress paper and their peers. Settings that are not given are chosen on training folds."""

from dataclasses import dataclass
from itertools import product
from typing import Annotated

import numpy as np
from pydantic import Field

from rootzone.models.chemometrics import learners
from rootzone.models.chemometrics.chooser import Chooser
from rootzone.models.chemometrics.judging import Judge
from rootzone.models.chemometrics.kernels import tuned_by_whales
from rootzone.models.chemometrics.table import View
from rootzone.models.chemometrics.trials import Bands, Trials, Tried, Views
from rootzone.models.contract import Count

Positive = Annotated[float, Field(gt=0, le=1e12)]
CS, WIDTHS = (0.1, 1.0, 10.0, 100.0, 1e3, 1e4, 1e5), (0.35, 1.0, 3.0)


@dataclass
class _Named(Chooser):
    """All sources side by side: the paper's input-level fusion."""

    bands: Bands = "all"

    def _views(self, trials: Trials) -> Views:
        return tuple(map(View, trials.table.raw))


@dataclass
class Kelm(_Named):
    c: Positive | None = None
    width: Positive | None = None
    """σ over the root of the number of standardised columns."""

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        views, cs = self._views(trials), [self.c] if self.c else CS
        tried: Tried = {}
        for width in [self.width] if self.width else WIDTHS:
            if self.bands == "all":
                tried |= trials.kelms(views, learners.Kelm(1, (width,)), cs)
            else:
                tried |= trials.refitting(views, [learners.Kelm(c, (width,)) for c in cs], self.bands)
        return tried


@dataclass
class MkElm(_Named):
    """A Gaussian kernel for each source: the paper's feature-level fusion."""

    whales: Count = 20
    iterations: Count = 20

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        views, y = self._views(trials), trials.y
        tables, search = trials.tables(views, self.bands), {"whales": self.whales, "iterations": self.iterations}
        tuned = tuned_by_whales(tables, y, trials.fold, classes=y.shape[1] > 1, seed=trials.seed, **search)
        widths = tuple(float(sigma / np.sqrt(x.shape[1])) for sigma, x in zip(tuned.sigmas, tables, strict=True))
        return trials.refitting(views, [learners.Kelm(tuned.c, widths, tuned.shares)], self.bands)


@dataclass
class Pls(_Named):
    components: Annotated[int, Field(ge=1, le=200)] | None = None

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        if self.components:
            return trials.refitting(self._views(trials), [learners.Pls(self.components)], self.bands)
        return trials.least_squares(self._views(trials), 20, self.bands)


@dataclass
class Svm(_Named):
    c: Positive | None = None
    width: Positive | None = None

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        grid = product([self.c] if self.c else (1.0, 10.0, 100.0), [self.width] if self.width else WIDTHS)
        return trials.refitting(self._views(trials), [learners.Svm(*point) for point in grid], self.bands)


@dataclass
class RandomForest(_Named):
    trees: Count = 200

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        return trials.refitting(self._views(trials), [learners.Forest(self.trees)], self.bands)


@dataclass
class Knn(_Named):
    neighbours: Count | None = None

    def _tried(self, trials: Trials, judge: Judge) -> Tried:
        counts = [self.neighbours] if self.neighbours else (3, 5, 9, 15, 25)
        return trials.refitting(self._views(trials), [learners.Knn(count) for count in counts], self.bands)
