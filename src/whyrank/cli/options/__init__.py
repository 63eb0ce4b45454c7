"""Flags that commands share, their defaults, and the indexes and cases that they name."""
