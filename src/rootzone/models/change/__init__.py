"""The change networks behind `auto`: their inputs and their forward pass, in NumPy. Only training needs torch."""
