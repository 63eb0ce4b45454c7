"""Documents to segments, and segments to a committed version."""
