"""A greenhouse that has been running for some weeks, and goes on: its probes, its lab, and its cameras."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cached_property
from pathlib import Path

import numpy as np
import polars as pl

from rootzone.simulate import canopy, cubes
from rootzone.simulate.demos.water_stress import TREATMENTS
from rootzone.simulate.greenhouse import greenhouse
from rootzone.simulate.nutrients import nutrient_trial
from rootzone.simulate.plants import Seedling, seedling
from rootzone.simulate.thermal import thermal_frame, write_thermal
from rootzone.store import SHARED, Reading

SITES = {"slab-1": 0.0, "slab-2": 0.05, "slab-3": 0.8, "slab-4": -0.05}
"""And how stressed each one's plants look."""
PAST_DAYS, _DAYS = 24, 54
_HOUR, _DAY = 3_600_000_000, 86_400_000_000
_KNOWN_AHEAD = ("sun", "irrigation")
_LAB = ("EC", "K", "Ca", "Mg", "NO3", "SO4", "PO4")


@dataclass(frozen=True)
class Greenhouse:
    start: int
    """Now, in microseconds since 1970. Its clocks are an hour ahead of UTC."""

    @cached_property
    def _readings(self) -> pl.DataFrame:
        logs = greenhouse(_DAYS, len(SITES))
        parts = (logs.slabs, logs.climate.with_columns(site=pl.lit(SHARED)))
        long = pl.concat(
            part.unpivot(index=["site", "time"]).select("site", "variable", "time", "value") for part in parts
        )
        time = pl.col("time").dt.epoch("us")
        long = long.with_columns(time=time + (self.start // _DAY - time.min() // _DAY - PAST_DAYS) * _DAY - _HOUR)
        # One probe has fallen silent.
        return long.filter(
            (pl.col("site") != "slab-4") | (pl.col("variable") != "ec") | (pl.col("time") < self.start - 3 * _HOUR)
        )

    def readings(self, after: int, until: int) -> list[Reading]:
        """With the weather forecast and the irrigation plan for the next day and a half."""
        time = pl.col("time") - pl.col("variable").is_in(_KNOWN_AHEAD) * 36 * _HOUR
        return [Reading(*row) for row in self._readings.filter(time > after, time <= until).iter_rows()]

    def analyses(self) -> list[tuple[str, int, str, dict[str, str]]]:
        lab = nutrient_trial(100, len(SITES)).lab.with_columns(pl.col("time").dt.epoch("us"))
        lab = lab.with_columns(pl.col("time") - pl.max("time") + self.start - 20 * _HOUR)
        return [
            (
                row["site"].replace("line", "slab"),
                row["time"],
                "",
                {f"drain_{name}": f"{row[f'drain_{name}']:.2f}" for name in _LAB},
            )
            for row in lab.iter_rows(named=True)
        ]


def _plant(site: str, stress: float | None) -> Seedling:
    return seedling(np.random.default_rng(list(site.encode())), SITES[site] if stress is None else stress, 8)


def take_cube(file: Path, site: str, time: datetime, stress: float | None = None) -> None:
    cubes.write_cube(
        file, [_plant(site, stress)], cubes.Camera(), np.random.default_rng([*site.encode(), time.minute]), time
    )


def take_thermal(file: Path, site: str, time: datetime, stress: float | None = None) -> None:
    write_thermal(file, thermal_frame([_plant(site, stress)], np.random.default_rng([*site.encode(), time.minute])))


def write_captures(folder: Path, now: datetime) -> None:
    """Those of this greenhouse, and under `trial` those of pots with known treatments."""
    rng, pots = np.random.default_rng(0), {f"pot{i + 1:02}": name for i, name in enumerate([*TREATMENTS] * 8)}
    for root, plants in {
        folder: dict(SITES),
        folder / "trial": {pot: TREATMENTS[name] for pot, name in pots.items()},
    }.items():
        for sensor in ("cubes", "thermal"):
            (root / sensor).mkdir(parents=True)
        cubes.write_references(root / "white.hdr", root / "dark.hdr", cubes.Camera(), rng)
        for site, stress in plants.items():
            name = f"{site}_{now - timedelta(hours=2):%Y%m%d_%H%M%S}"
            take_cube(root / f"cubes/{name}.hdr", site, now, stress)
            take_thermal(root / f"thermal/{name}.tif", site, now, stress)
    (folder / "trial/pots.csv").write_text("site,stress\n" + "".join(f"{pot},{name}\n" for pot, name in pots.items()))
    (folder / "canopy").mkdir()
    canopy.write_dark(folder / "canopy-dark.hdr", camera := canopy.Camera((384, 480)), rng)
    for site in SITES:
        canopy.write_canopy(folder / f"canopy/{site}_{now - timedelta(hours=2):%Y%m%d_%H%M%S}.hdr", camera, rng)
