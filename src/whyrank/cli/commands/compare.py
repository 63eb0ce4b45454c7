"""`compare`, which shares its work with `eval`."""

from whyrank.cli.commands.eval import compare

__all__ = ["compare"]
