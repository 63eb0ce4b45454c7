"""One vector for each chunk: storing them, and searching them."""
