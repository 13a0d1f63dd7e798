"""Calendar and cyclic features, as the soil moisture profile paper defines them."""

import math

import numpy as np
import polars as pl

from rootzone.samples.arrays import Floats, Ints

_when = pl.col("time").dt
_CYCLES = {"day": (_when.ordinal_day(), 365), "week": (_when.week(), 52), "month": (_when.month(), 12)}
CALENDAR: dict[str, pl.Expr] = {
    "day of year": _when.ordinal_day(),
    "day of month": _when.day(),
    "day of week": _when.weekday() - 1,
    "week of year": _when.week(),
    "week of month": _when.day() // 7 + 1,
    "month": _when.month(),
    "quarter": _when.quarter(),
    "season": _when.month() // 2 + 1,
    **{f"sin({name})": (count * (2 * math.pi / period)).sin() for name, (count, period) in _CYCLES.items()},
    **{f"cos({name})": (count * (2 * math.pi / period)).cos() for name, (count, period) in _CYCLES.items()},
}


def calendar(local: Ints) -> Floats:
    """[..., feature] for wall-clock times in microseconds."""
    days, back = np.unique(local.astype("datetime64[us]").astype("datetime64[D]"), return_inverse=True)
    table = pl.DataFrame({"time": days}).select(**CALENDAR).to_numpy().astype(np.float32)
    return table[back.reshape(local.shape)]
