"""From logs and observations to `Samples`: the grid, screening, windows and splits."""
