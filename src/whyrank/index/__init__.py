"""Immutable segments, the snapshot over them, and the commit that replaces it."""
