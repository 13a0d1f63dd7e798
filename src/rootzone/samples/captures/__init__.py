"""A study's captures as a table of observations: found, paired with their references, measured and joined."""
