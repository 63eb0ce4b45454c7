"""Hands a snapshot's segments to the compiled path."""

from collections.abc import Sequence
from functools import partial

from whyrank.index.format.postings import Postings, damaged, longest_short_list
from whyrank.index.format.segment import Segment
from whyrank.index.settings import Settings
from whyrank.scoring.arrays import Integers
from whyrank.scoring.segments import PostingArrays, SegmentArrays, SegmentTable
from whyrank.scoring.weightings import MARKS


def segment_table(segments: Sequence[Segment], settings: Settings, tie_ranks: Integers) -> SegmentTable:
    arrays = [
        SegmentArrays(
            _arrays(segment),
            [(MARKS[name], _arrays(field)) for name, field in segment.fields.items()],
            segment.chunks,
            longest_short_list(segment.chunks),
            partial(segment.words, settings),
            partial(damaged, segment.file),
        )
        for segment in segments
    ]
    return SegmentTable(arrays, settings.analyzer, tie_ranks)


def _arrays(postings: Postings) -> PostingArrays:
    arrays = postings.arrays
    return PostingArrays(postings.lists.packed.tables, postings.hashes, arrays["terms"], arrays["terms_bounds"])
