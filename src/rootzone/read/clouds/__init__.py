"""Point clouds and a gantry's positions. `docs/clouds.md` says what is read."""

from rootzone.read.clouds.files import read_cloud
from rootzone.read.clouds.points import MAX_POINTS, Points
from rootzone.read.clouds.positions import read_positions

__all__ = ["MAX_POINTS", "Points", "read_cloud", "read_positions"]
