"""Retrieval that explains every score."""
