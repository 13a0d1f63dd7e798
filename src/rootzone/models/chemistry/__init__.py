"""Estimating the ions of a solution from its last analysis, its EC and its feed."""
