"""The token-mean model: one table of token vectors, its training, its file and the method that ranks by it."""
