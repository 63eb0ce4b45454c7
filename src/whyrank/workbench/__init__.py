"""Experiments: compare methods, diagnose misses, write reports, answer field questions."""
