"""Measuring retrievers on labelled cases: runs, misses, gates and locks."""
