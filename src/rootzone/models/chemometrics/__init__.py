"""Band selection, kernel machines and their peers, for snapshots. Predicting with any of them needs NumPy alone."""
