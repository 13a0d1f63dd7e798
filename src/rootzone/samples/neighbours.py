"""What the probes of a site's neighbours read, as the anchor of a site that has none."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from rootzone.samples.arrays import Floats, Ints
from rootzone.samples.batch import Block


@dataclass(frozen=True)
class Neighbours(Block):
    """`rows` are the means over the other sites of a row's group."""

    readings: Floats
    """[moment, site, target]"""
    group: Ints
    """[site]"""
    moment: Ints
    site: Ints
    """[row]"""

    @classmethod
    def of(cls, names: tuple[str, ...], readings: Floats, group: Ints, moment: Ints, site: Ints) -> Self:
        known, values = ~np.isnan(readings), np.nan_to_num(readings).astype(np.float64)
        member = np.equal.outer(np.arange(group.max() + 1), group) * 1.0
        total, count = ((member @ part)[moment, group[site]] - part[moment, site] for part in (values, known * 1.0))
        rows = (total / np.where(count > 0.5, count, np.nan)).astype(np.float32)
        return cls(
            names, rows, np.where(np.isnan(rows).all(axis=1), -1, np.arange(len(rows))), readings, group, moment, site
        )

    def hiding(self, sites: Ints) -> Self:
        """As if these sites had no probes, so that a model tested on them has not seen their readings."""
        readings = self.readings.copy()
        readings[:, sites] = np.nan
        fewer = self.of(self.names, readings, self.group, self.moment, self.site)
        return replace(fewer, index=np.where(self.present, fewer.index[self.index], -1))
