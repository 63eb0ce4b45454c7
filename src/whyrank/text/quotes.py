"""Finding a quotation in a text."""

import re

from whyrank.layout import Span


def places_of(quote: str, text: str) -> list[Span]:
    """However either is spaced.

    >>> places_of("opens at", "It opens  at nine.")
    [(3, 12)]
    """
    return [match.span() for match in re.finditer(r"\s+".join(map(re.escape, quote.split())), text)]
