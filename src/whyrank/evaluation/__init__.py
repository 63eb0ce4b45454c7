"""Cases, qrels, runs, measures and significance. Knows nothing of how a run was made."""
