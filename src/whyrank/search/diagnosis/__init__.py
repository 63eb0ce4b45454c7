"""Why a passage has its score, and where a search lost it."""
