"""Pretrained models: fetching them, and running them on text."""
