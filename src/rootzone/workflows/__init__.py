"""The Python API, a module per verb."""
