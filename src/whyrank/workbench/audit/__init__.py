"""Finding faults in an index from its documents alone."""
