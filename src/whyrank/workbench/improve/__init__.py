"""Searching for settings that mend the misses."""
