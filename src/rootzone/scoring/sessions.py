"""Held-out answers by imaging session. Its leaves share one label, so they are not independent tests."""

from collections.abc import Sequence

import polars as pl

from rootzone.samples.layout import Layout

BY_SESSION = ", by session"
"""After a model's name, in a table of scores."""


def by_session(
    held_out: pl.DataFrame, columns: Sequence[str], layout: Layout, by: Sequence[str] = ()
) -> pl.DataFrame | None:
    """One row for each site, time and label: the mean of its rows' answers. None if no session has several rows."""
    groups = held_out.group_by(*by, "site", "origin", "target", "measured", maintain_order=True)
    if not layout.timed or len(groups.len()) > 0.9 * len(held_out):
        return None
    if not layout.classes:
        return groups.agg(pl.col(columns).mean())
    names, others = [column.name for column in layout.answers], [column for column in columns if column != "value"]
    table = groups.agg(pl.selectors.by_name(names).mean(), *(pl.col(column).mode().min() for column in others))
    likeliest = table.select(pl.selectors.by_name(names)).to_numpy().argmax(axis=1)
    return table.with_columns(value=pl.Series(layout.classes, dtype=table["measured"].dtype).gather(likeliest))
