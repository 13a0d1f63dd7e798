"""Hyperspectral and multispectral captures to canopy spectra. `docs/cubes.md` gives the method."""
