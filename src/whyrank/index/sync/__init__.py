"""Keeping an index in step with its files, and with what a program adds and removes."""
