"""A snapshot under a policy: the statistics, postings and documents that a search may see."""
