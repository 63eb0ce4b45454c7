"""The token-mean model: one table of token vectors, its training and its file."""
