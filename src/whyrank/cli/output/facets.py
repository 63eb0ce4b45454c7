"""Prints the counts of `search --facet`."""

from collections.abc import Mapping

from whyrank.cli.output.terminal import print_table, say

_SHOWN_VALUES = 20


def print_facets(facets: Mapping[str, Mapping[str, int]]) -> None:
    for field, counts in facets.items():
        say()
        if not counts:
            say(f"No matching document has a value for {field}.")
            continue
        rows = [[value, f"{count:,}"] for value, count in list(counts.items())[:_SHOWN_VALUES]]
        print_table([field, "documents"], rows, align="<>")
        if len(counts) > _SHOWN_VALUES:
            say(f"… and {len(counts) - _SHOWN_VALUES:,} more values, which --json gives.")
