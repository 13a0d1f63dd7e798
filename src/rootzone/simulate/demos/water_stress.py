"""Potted plants under four waterings, and a gantry that visits each with three sensors."""

from datetime import datetime, timedelta
from pathlib import Path

import numpy as np

from rootzone.simulate.cubes import Camera, leaf_reflectance, write_cube, write_references
from rootzone.simulate.lidar import scan, write_scan
from rootzone.simulate.plants import seedling
from rootzone.simulate.thermal import thermal_frame, write_thermal

TREATMENTS = {"I waterlogged": -0.6, "II watered": 0.0, "III mild drought": 0.4, "IV severe drought": 0.85}
_START = datetime(2025, 4, 15, 9, 30)


def write(folder: Path, replicates: int = 8, days: tuple[int, ...] = (3, 6, 9, 12)) -> None:
    """The last day's captures go to `new`, to be predicted."""
    rng = np.random.default_rng(0)
    pots = {f"pot{i + 1:02}": name for i, name in enumerate([*TREATMENTS] * replicates)}
    (folder / "treatments.csv").write_text(
        "site,treatment\n" + "".join(f"{pot},{name}\n" for pot, name in pots.items())
    )
    for day in days:
        root, session = folder / ("new" if day == days[-1] else ""), _START + timedelta(days=day)
        camera, air = Camera(light=rng.uniform(0.8, 1.1)), rng.normal(25, 0.6)
        cubes, thermal, lidar = (root / sensor / f"{session:%Y-%m-%d}" for sensor in ("cubes", "thermal", "lidar"))
        for place in (cubes, thermal):
            place.mkdir(parents=True)
        write_references(cubes / "white.hdr", cubes / "dark.hdr", camera, rng)
        for number, (pot, name) in enumerate(pots.items()):
            stress, stop = TREATMENTS[name] * (0.7 + 0.025 * day), session + timedelta(minutes=2 * number)
            plant = seedling(np.random.default_rng(number), stress, day)
            leaves = [leaf_reflectance(camera.wavelengths, stress, np.random.default_rng(1000 + number))]
            write_cube(cubes / f"{pot}.hdr", [plant], camera, rng, stop, leaves)
            write_thermal(thermal / f"{pot}.tif", thermal_frame([plant], rng, air), taken=stop + timedelta(seconds=20))
            write_scan(lidar / f"{pot}_{stop + timedelta(seconds=40):%H%M%S}", scan([plant], rng, tilt=3))
