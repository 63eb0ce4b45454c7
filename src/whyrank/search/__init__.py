"""Searching: `Index`, its setup, the pipeline and its stages, results, and diagnosis."""
