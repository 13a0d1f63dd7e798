"""Ordinary photos: their quality, their greenness, and the features that a pretrained network sees in them."""
