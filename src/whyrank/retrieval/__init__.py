"""Methods that rank and explain, and the Index that users hold."""
