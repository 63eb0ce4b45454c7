"""What an index stores, and reading it back. docs/formats.md describes the bytes."""
