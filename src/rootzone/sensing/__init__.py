"""A capture to features and an overlay."""
