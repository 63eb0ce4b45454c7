"""Keeps segments few, and gives back the space of deleted documents."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain

from whyrank.index.builder import Builder, is_small
from whyrank.index.snapshot import Part

_FAN_IN = 8  # So many segments of like size become one, so a document is rewritten about log₈ n times.
_DEAD_SHARE = 0.2  # A segment with more of its bytes deleted is rewritten.


def merged(parts: Iterable[Part], builder: Builder) -> list[Part]:
    """The same documents. A merge builds them again from their stored text and chunk offsets."""
    kept = [part for part in parts if part.live.any()]
    while group := _next_group(kept):
        segments = builder.build(chain.from_iterable(part.batches() for part in group))
        kept = [part for part in kept if part not in group] + [Part(segment) for segment in segments]
    return kept


def _next_group(parts: Sequence[Part]) -> list[Part]:
    tiers = defaultdict(list)
    for part in parts:
        if part.deleted and part.live_bytes < (1 - _DEAD_SHARE) * int(part.segment.arrays["sizes"].sum()):
            return [part]
        if is_small(part.segment.chunks, part.live_bytes):
            tiers[int(math.log(1 + part.live_bytes / 1000, _FAN_IN))].append(part)
    return next((tier for tier in tiers.values() if len(tier) >= _FAN_IN), [])
