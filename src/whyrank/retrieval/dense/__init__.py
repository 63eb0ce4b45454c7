"""`dense`: vectors from a pretrained encoder, or from any function of the caller's."""
