"""Attribution, noise tests and correlations."""
