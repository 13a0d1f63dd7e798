"""The model contract and the models."""
