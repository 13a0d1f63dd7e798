"""A few held-out examples of where a network looked in the history."""

import numpy as np
import polars as pl

from rootzone.analysis.attribution import attribute
from rootzone.models.fusion.model import FusionModel
from rootzone.report.findings import Attended
from rootzone.samples.arrays import Floats
from rootzone.samples.observed import Observed
from rootzone.samples.samples import Samples

_MOST = 4


def attended(model: FusionModel, test: Samples, typical: Floats, observed: Observed) -> Attended | None:
    """The first held-out row of each class; or rows from the lowest label to the highest."""
    layout, labels = test.layout, test.labels()[:, 0, 0]
    spread = np.argsort(labels)[np.linspace(0, np.isfinite(labels).sum() - 1, 3).astype(int)]
    shown = test.take(np.unique(labels, return_index=True)[1][:_MOST] if layout.classes else np.unique(spread))
    batch = model.seeing(shown.batch())
    if (weights := model.attention(batch)) is None or shown.source is None:
        return None
    values, shares = model.predict(batch)[:, 0], attribute(model, batch, typical, 1).shares
    about = values.argmax(axis=1) * bool(layout.classes)
    own = pl.DataFrame({"sample": np.arange(len(shown)), "target": [layout.answers[k].name for k in about]})
    shares = shares.join(own, on=["sample", "target"]).filter(pl.col("variable").is_in([c.name for c in layout.series]))
    variables = shares.group_by(pl.col("sample").alias("example"), "variable", maintain_order=True)
    example, step = np.indices(weights.shape).reshape(2, -1)
    titles = []
    for site, time, truth, value in zip(
        shown.site_names, shown.time.tolist(), shown.labels()[:, 0], values, strict=True
    ):
        if layout.classes:
            words = f"{layout.classes[int(truth[0])]}; answered {layout.classes[value.argmax()]}"
        else:
            words = (
                f"{layout.targets[0].name} {layout.declared(truth)[0]:.3g}; estimated {layout.declared(value)[0]:.3g}"
            )
        titles.append(f"{site}, {layout.clock.date(time)}: {words}")
    return Attended(
        titles,
        observed.thumbnails(shown.source),
        pl.DataFrame({"example": example, "steps": layout.history - 1 - step, "weight": weights.ravel()}),
        variables.agg(size=pl.col("attribution").abs().sum()),
    )
