"""Metrics, intervals and confidence in a difference."""
