"""The formulas, each written once, and the two paths that add them up."""
