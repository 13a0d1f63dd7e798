"""Spectral images to a spectrum for each leaf. `docs/leaves.md` gives the method."""
