"""Pure formulas of growing."""
