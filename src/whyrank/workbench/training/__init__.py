"""Training a token-mean model from an index and its cases."""
