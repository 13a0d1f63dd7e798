"""What a LiDAR on a gantry sees of potted plants as it passes over them. Lengths are in metres."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from rootzone.simulate.plants import POT_RADIUS, Seedling, surface
from rootzone.simulate.weather import Floats

_GANTRY_HEIGHT, _MARGIN = 1.0, 0.3
_GANTRY_ERROR, _SWAY = 0.004, np.radians(0.3)
_STRAYS = 0.004


@dataclass(frozen=True)
class Scan:
    frames: tuple[Floats, ...]
    """Each [point, xyz] in the sensor's own coordinates, with z up."""
    positions: Floats
    """[frame, xyz] as the gantry reports them, which is not quite where it is."""
    poses: Floats
    """[frame, 4, 4]: the truth, from the sensor's coordinates to the gantry's."""


def scan(
    plants: Sequence[Seedling],
    rng: np.random.Generator,
    frames: int = 3,
    points: int = 2000,
    tilt: float = 0.0,
    noise: float = 0.002,
    step: float = 0.08,
) -> Scan:
    """`points` is for each plant and frame, half of them on the bench, which is tilted by `tilt` degrees.

    A plant's true height above its pot is its `height`. Only the pots hide anything.
    """
    places = np.array([plant.place for plant in plants] or [(0, 0)])
    low, high, each = places.min(axis=0) - _MARGIN, places.max(axis=0) + _MARGIN, points // 2
    towards = rng.uniform(0, 2 * np.pi)
    slope = _rotation(np.radians(tilt) * np.array([np.cos(towards), np.sin(towards), 0]))
    seen, poses = [], np.tile(np.eye(4), (frames, 1, 1))
    for number, pose in enumerate(poses):
        pose[:3, :3] = _rotation(rng.normal(0, _SWAY, 3))
        pose[:3, 3] = *((low + high) / 2 + [step * (number - (frames - 1) / 2), 0]), _GANTRY_HEIGHT
        bench = rng.uniform([*low, 0], [*high, 0], (each * len(places), 3))
        bench = bench[np.linalg.norm(bench[:, None, :2] - places, axis=2).min(axis=1) > POT_RADIUS * bool(plants)]
        strays = rng.uniform([*low, -0.1], [*high, 0.8], (round(_STRAYS * points * len(places)), 3))
        world = np.concatenate([bench, strays, *(surface(plant, each, rng) for plant in plants)]) @ slope.T
        seen.append(rng.permutation((world - pose[:3, 3]) @ pose[:3, :3] + rng.normal(0, noise, world.shape)))
    return Scan(tuple(seen), poses[:, :3, 3] + rng.normal(0, _GANTRY_ERROR, (frames, 3)), poses)


def _rotation(vector: Floats) -> Floats:
    """About the vector, by its length in radians."""
    angle, cross = np.linalg.norm(vector), np.cross(np.eye(3), vector)
    return np.asarray(np.eye(3) + np.sinc(angle / np.pi) * cross + np.sinc(angle / 2 / np.pi) ** 2 / 2 * cross @ cross)


def write_scan(folder: Path, scanned: Scan, prefix: str = "") -> tuple[tuple[Path, ...], Path]:
    """The frames as PREFIXframe1.pcd and so on, and their table PREFIXpositions.csv."""
    folder.mkdir(parents=True, exist_ok=True)
    files = tuple(folder / f"{prefix}frame{number + 1}.pcd" for number in range(len(scanned.frames)))
    rows = ["file,x,y,z"]
    for file, frame, (x, y, z) in zip(files, scanned.frames, scanned.positions, strict=True):
        write_pcd(file, frame)
        rows.append(f"{file.name},{x:.4f},{y:.4f},{z:.4f}")
    table = folder / f"{prefix}positions.csv"
    table.write_text("\n".join(rows) + "\n", encoding="utf-8")
    return files, table


def write_pcd(path: Path, points: Floats) -> None:
    """Binary, with an intensity that falls with the range."""
    header = (
        "# .PCD v0.7 - Point Cloud Data file format\nVERSION 0.7\nFIELDS x y z intensity\nSIZE 4 4 4 4\nTYPE F F F F\n"
        f"COUNT 1 1 1 1\nWIDTH {len(points)}\nHEIGHT 1\nVIEWPOINT 0 0 0 1 0 0 0\nPOINTS {len(points)}\nDATA binary\n"
    )
    records = np.column_stack([points, 100 / (1 + (points**2).sum(axis=1))])
    path.write_bytes(header.encode() + records.astype("<f4").tobytes())
