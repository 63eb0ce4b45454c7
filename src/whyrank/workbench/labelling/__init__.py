"""Collecting judgements on questions, and saving them as cases."""
