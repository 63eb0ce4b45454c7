"""Brings stored documents' tags and files' times up to date from the stored text, so that no file is read."""

from collections.abc import Iterator, Mapping

import numpy as np
from msgspec.structs import replace

from whyrank.index.format.documents import Batch, encode_metadata
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.sync.tagging import Tagger
from whyrank.index.write.revision import Revision
from whyrank.model import Document


def restated(revision: Revision, tagger: Tagger, times: Mapping[str, int], *, retag: bool) -> Snapshot:
    """`times` holds the new time of each source file that was touched and not changed."""
    old = revision.old
    batches = (batch for part in old.parts for batch in _restated(part, tagger, times, retag))
    return revision.finish(batches)


def _restated(part: Part, tagger: Tagger, times: Mapping[str, int], retag: bool) -> Iterator[Batch]:
    segment = part.segment
    stale = np.array([source in times for source in segment.sources])[segment.arrays["source_codes"]]
    if retag:
        stale |= tagger.outdated(part)
    for batch in part.without(np.flatnonzero(~stale).tolist()).batches() if stale.any() else ():
        assert batch.spans is not None
        restated = [tagger.tagged(_dated(document, times.get(batch.source))) for document in batch.documents]
        changed = [place for place, document in enumerate(restated) if _differs(document, batch.documents[place])]
        if changed:
            yield Batch([restated[at] for at in changed], batch.source, [batch.spans[at] for at in changed])


def _dated(document: Document, modified: int | None) -> Document:
    if modified is None or document.origin is None:
        return document
    return replace(document, origin=replace(document.origin, modified=modified))


def _differs(one: Document, other: Document) -> bool:
    return one.origin != other.origin or encode_metadata(one.metadata) != encode_metadata(other.metadata)
