"""Canopy temperature from thermal images."""
