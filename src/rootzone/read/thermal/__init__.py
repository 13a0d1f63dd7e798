"""Thermal images to °C. `docs/thermal.md` says what is read."""

from rootzone.read.thermal.files import read_thermal
from rootzone.read.thermal.radiometry import Radiometry
from rootzone.read.thermal.times import taken

__all__ = ["Radiometry", "read_thermal", "taken"]
