"""Text to terms, chunks and values."""
