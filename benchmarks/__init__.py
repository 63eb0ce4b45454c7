"""Measurements beside peers. Run each from the root of a clone: `python -m benchmarks.NAME`."""
