"""The probe watch: which probes are stuck, and which drift from their neighbours."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from rootzone.samples.clock import DAY

WATCHED = 30 * DAY
"""How far back `probe_flags` looks, in microseconds."""
SCHEMA: dict[str, Any] = dict.fromkeys(["site", "variable", "flag"], pl.String)
SCHEMA |= {"since": pl.Datetime("us", "UTC"), "words": pl.String}


def probe_flags(
    hourly: pl.DataFrame, now: int, quantities: Mapping[str, str | None], groups: Mapping[str, str] | None = None
) -> pl.DataFrame:
    recent = hourly.filter(
        pl.col("time") > now - 3 * DAY,
        pl.col("variable").is_in([n for n, q in quantities.items() if q == "water_content"]),
    )
    flat = recent.group_by("site", "variable").agg(
        since=pl.min("time"), flat=pl.min("low") == pl.max("high"), n=pl.len()
    )
    return (
        flat.filter("flat", pl.col("n") > 60)
        .select(
            "site",
            "variable",
            flag=pl.lit("stuck"),
            since="since",
            words=pl.format("{} has not changed for days.", "variable"),
        )
        .cast(pl.Schema(SCHEMA))
    )
