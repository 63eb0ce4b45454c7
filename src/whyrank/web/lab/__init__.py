"""What the web lab shows, free of HTTP."""
