"""Canopy temperature from thermal images."""

from rootzone.read.thermal import taken
from rootzone.sensing.thermal.measuring import measure

__all__ = ["measure", "taken"]
