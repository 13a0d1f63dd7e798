"""The run folder: what is saved, and loading it."""
