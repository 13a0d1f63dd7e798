"""`[captures.NAME]`: the files of a camera or scanner, and how to measure them."""
