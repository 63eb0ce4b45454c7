"""Hands a snapshot's segments to the compiled path."""

from collections.abc import Sequence
from functools import partial

from whyrank.index.format.postings import longest_short_list
from whyrank.index.format.segment import Segment, damaged
from whyrank.index.settings import Settings
from whyrank.scoring.arrays import Integers
from whyrank.scoring.segments import SegmentArrays, SegmentTable


def segment_table(segments: Sequence[Segment], settings: Settings, tie_ranks: Integers) -> SegmentTable:
    arrays = [
        SegmentArrays(
            segment.lists.packed.tables,
            segment.arrays["term_hashes"],
            segment.arrays["terms"],
            segment.arrays["terms_bounds"],
            segment.chunks,
            longest_short_list(segment.chunks),
            partial(segment.words, settings),
            partial(damaged, segment.file),
        )
        for segment in segments
    ]
    return SegmentTable(arrays, settings.analyzer, tie_ranks)
