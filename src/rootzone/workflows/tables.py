"""Arrays of answers as long tables."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from rootzone.samples.arrays import Floats
from rootzone.samples.samples import Samples


def long_table(samples: Samples, columns: Mapping[str, Floats]) -> pl.DataFrame:
    """A row for each sample, lead and target of arrays [n, lead, target]. Times are UTC, NaN null, classes labels."""
    layout = samples.layout
    shape = (len(samples), layout.leads, len(layout.targets))
    sample, lead, target = np.indices(shape, dtype=np.int32).reshape(3, -1)
    names = [column.name for column in layout.targets]
    table = pl.DataFrame(
        {
            "site": samples.site_names.gather(sample),
            "origin": samples.time[sample],
            "time": samples.lead_times()[sample, lead],
            "lead": lead + 1,
            **({} if samples.source is None else {"sample": samples.source[sample]}),
            "target": pl.Series(names, dtype=pl.Enum(names)).gather(target),
            **{name: array.ravel() for name, array in columns.items()},
        },
        nan_to_null=True,
    )
    if layout.classes:
        labels = pl.Series(layout.classes, dtype=pl.Enum(layout.classes))
        numbered = columns.keys() - {column.name for column in layout.answers}
        table = table.with_columns(labels.gather(table[name].cast(pl.UInt32)).alias(name) for name in numbered)
    return table.with_columns(pl.col("origin", "time").cast(pl.Datetime("us", "UTC")))
