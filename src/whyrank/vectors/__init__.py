"""Vectors: the models that make them, where they are stored, and exact and approximate search among them."""
