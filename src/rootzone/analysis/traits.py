"""Traits by treatment over time."""

from collections.abc import Sequence

import polars as pl


def by_treatment(table: pl.DataFrame, traits: Sequence[str]) -> pl.DataFrame:
    """trait, treatment, date, mean, sd, se, sites. `table` has treatment, date, site and the traits.

    A site's captures of one day are averaged first, so that each plant counts once.
    """
    long = table.unpivot(traits, index=["treatment", "date", "site"], variable_name="trait").drop_nulls("value")
    keys, value = ["trait", "treatment", "date"], pl.col("value")
    each = long.group_by(*keys, "site", maintain_order=True).agg(value.mean())
    found = each.group_by(keys).agg(mean=value.mean(), sd=value.std(), se=value.std() / pl.len().sqrt(), sites=pl.len())
    return found.sort(pl.col("trait").cast(pl.Enum(traits)), "treatment", "date")
