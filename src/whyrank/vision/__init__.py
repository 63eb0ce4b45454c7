"""Pixels to phrases."""
