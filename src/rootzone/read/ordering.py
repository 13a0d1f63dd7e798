"""Bringing rows of several origins, such as downloads or the variables of a long table, into one time order."""

from datetime import timedelta

import polars as pl


def in_time_order(rows: pl.DataFrame) -> pl.DataFrame:
    """Rows with `origin`, `time` and `site` sorted, with `nth`: how often their origin had their stamp before."""
    nth = pl.int_range(pl.len()).over("origin", "site", "time")
    order = pl.col("time")
    if getattr(rows["time"].dtype, "time_zone", None) is None:
        # On a local clock only their place after the first pass shows that rows are autumn's second.
        latest = order.cum_max().over("origin", "site")
        order = pl.when(pl.col("nth") > 0, latest - order < timedelta(hours=1)).then(latest).otherwise(order)
    return rows.with_columns(nth=nth).sort(order, "nth", "time", maintain_order=True)
