"""Numba kernels, one algorithm a file. Importing one may compile it, so callers import late."""
