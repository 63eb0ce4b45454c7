"""Generated pictures for the images demo, and the ways to describe them that it compares."""
