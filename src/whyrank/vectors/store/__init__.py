"""Where the vectors of an index's chunks are kept, so that no text is encoded twice."""
