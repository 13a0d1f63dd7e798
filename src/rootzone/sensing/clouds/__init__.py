"""Plant height from point clouds. Lengths are in metres throughout."""
