"""`[live]`: what `rootzone serve` collects, runs and sends."""
