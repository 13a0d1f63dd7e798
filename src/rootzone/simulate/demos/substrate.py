"""One probed slab, and a ten-band camera that looks at its canopy every hour of daylight."""

from datetime import timedelta
from pathlib import Path

import numpy as np
import polars as pl

from rootzone.simulate.canopy import Camera, write_canopy, write_dark
from rootzone.simulate.greenhouse import greenhouse


def write(folder: Path, days: int = 19, every: int = 60) -> None:
    """An image `every` so many minutes. The last day's go to `new`, with a log that has no probes."""
    rng, logs, camera = np.random.default_rng(0), greenhouse(days, 1), Camera()
    slab = logs.slabs.select("time", "wc", "ec", valve=(pl.col("irrigation") > 0).cast(pl.Int8))
    log = logs.climate.join(slab, on="time", how="left", maintain_order="left")
    last = pl.col("time") > pl.col("time").max() - timedelta(days=1)
    for root, own in {folder: log.filter(~last), folder / "new": log.filter(last)}.items():
        (root / "images").mkdir(parents=True)
        own.drop(["wc", "ec"] * (root != folder)).write_csv(root / "log.csv", datetime_format="%Y-%m-%d %H:%M")
        write_dark(root / "dark.hdr", camera, rng)
        minute = pl.col("time").dt.hour().cast(pl.Int32) * 60 + pl.col("time").dt.minute()
        seen = own.filter(minute % every == 0, minute.is_between(8 * 60, 17 * 60), pl.col("wc").is_between(20, 95))
        for time, sun, water, ec in seen.select("time", "sun", "wc", "ec").iter_rows():
            write_canopy(root / f"images/{time:%Y%m%d_%H%M}.hdr", camera, rng, water, ec, 0.25 + sun / 1000)
