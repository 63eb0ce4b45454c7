"""From one snapshot to the next: some documents leave, new ones come in and replace those of the same id."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence
from contextlib import suppress
from itertools import chain, repeat
from operator import itemgetter
from pathlib import Path

import numpy as np

from whyrank.errors import InputError
from whyrank.index.changes import Changes
from whyrank.index.format.documents import Batch, Piece
from whyrank.index.format.segment import Segment
from whyrank.index.format.snapshot import Part, Snapshot
from whyrank.index.policy import Policy, parse_policy
from whyrank.index.policy.eligibility import eligible_documents, own_fields
from whyrank.index.settings import Settings
from whyrank.index.write.builder import Builder, is_small
from whyrank.model import Document
from whyrank.text.citation import cite
from whyrank.text.languages import SAMPLES, collection_language

# Keeps segments few, and gives back the space of deleted documents.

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


_FINGERPRINTS = 1 << 64


class Revision:
    def __init__(
        self,
        old: Snapshot,
        settings: Settings,
        rules: Sequence[str] = (),
        *,
        threads: int | None = 1,
        scratch: Path | None = None,
    ) -> None:
        """Only documents that pass the `rules` have a say in the language."""
        self.old, self._policy, self.has_new_policy = old, parse_policy(list(rules)), False
        self.changes = Changes()
        follows = settings.follows_language
        if follows and old.settings.follows_language:
            settings = settings.in_language(old.settings.recipe.language)
        self.settings, self.threads, self._scratch = settings, threads, scratch
        self._builder = Builder(settings, threads=threads, scratch=scratch, guess=follows and not old.documents)
        self._leaving: defaultdict[int, set[int]] = defaultdict(set)  # By the place of the part.
        self._segments: list[Segment] = []

    def drop(self, place: int, documents: Iterable[int]) -> None:
        self._leaving[place].update(documents)

    def remove(self, doc_ids: Sequence[str]) -> None:
        found = self.old.locate(doc_ids)
        if missing := [doc_id for doc_id in doc_ids if doc_id not in found]:
            names = ", ".join(f'"{doc_id}"' for doc_id in missing[:5])
            raise InputError(f"No document has the id {names}. Nothing was changed; check the id with a search.")
        for place, number in found.values():
            self.drop(place, [number])

    def add(self, batches: Iterable[Batch | Piece]) -> None:
        self._segments += self._builder.build(batches)

    def finish(self, batches: Iterable[Batch] = (), *, replace_sourced: bool = True) -> Snapshot:
        """Without `replace_sourced`, a new id that a remaining source file also holds is a duplicate."""
        self.add(batches)
        segments = self._segments
        _refuse_duplicates(segments)
        met = sum(self._replace_with(segment, replace_sourced) for segment in segments) if self.old.documents else 0
        self.changes.added = sum(segment.documents for segment in segments) - met
        self.changes.removed = sum(map(len, self._leaving.values())) - met
        self.changes.dropped_tokens = sorted(self._builder.dropped)
        parts = [part.without(self._leaving[place]) for place, part in enumerate(self.old.parts)]
        return self._in_its_language([*parts, *map(Part, segments)])

    def _in_its_language(self, parts: list[Part]) -> Snapshot:
        """The language depends on the eligible documents alone, so any history ends as a fresh build does."""
        builder, follows = self._builder, self.settings.follows_language
        sample = _sample(Snapshot(self.settings, parts), self._policy) if follows else set()
        if follows and (not sample or self.has_new_policy or sample != _sample(self.old, self._policy)):
            language = collection_language([segment.document(number).text for segment, number in sample])
            if language != builder.settings.recipe.language:
                builder = Builder(self.settings.in_language(language), threads=self.threads, scratch=self._scratch)
                parts = list(map(Part, builder.build(chain.from_iterable(part.batches() for part in parts))))
        return Snapshot(builder.settings, merged(parts, builder))

    def _replace_with(self, segment: Segment, replace_sourced: bool) -> int:
        """Drop the old documents that have this segment's ids, and count them."""
        numbers = {doc_id: number for number, doc_id in enumerate(segment.ids.all())}
        found = self.old.locate(numbers)
        for doc_id, (place, number) in found.items():
            old = self.old.parts[place].segment
            if not replace_sourced and number not in self._leaving[place] and old.source(number):
                raise _duplicate(old.document(number), segment.document(numbers[doc_id]))
            self._leaving[place].add(number)
            if old.arrays["fingerprints"][number] != segment.arrays["fingerprints"][numbers[doc_id]]:
                self.changes.replaced += 1
        return len(found)


def _sample(snapshot: Snapshot, policy: Policy) -> set[tuple[Segment, int]]:
    """The eligible documents with the lowest fingerprints: as good as random, and the same in any layout."""
    eligible = [part.live for part in snapshot.parts]
    with suppress(InputError):  # A search says what is wrong with the policy.
        if policy:
            policy = policy.resolved_among(own_fields(snapshot))
            eligible = [eligible_documents(part, policy) for part in snapshot.parts]
    count = int(sum(map(np.count_nonzero, eligible)))
    # Fingerprints are spread evenly, so twice as many as are needed lie below the first limit.
    for limit in (2 * SAMPLES * _FINGERPRINTS // max(2 * SAMPLES, count), _FINGERPRINTS):
        lowest: list[tuple[int, Segment, int]] = []
        for part, flags in zip(snapshot.parts, eligible, strict=True):
            fingerprints = part.segment.arrays["fingerprints"]
            numbers = np.flatnonzero(flags & (fingerprints <= limit - 1))
            lowest += zip(fingerprints[numbers].tolist(), repeat(part.segment), numbers.tolist())
        if len(lowest) >= SAMPLES:
            break
    return {(segment, number) for _, segment, number in sorted(lowest, key=itemgetter(0))[:SAMPLES]}


def _refuse_duplicates(segments: Sequence[Segment]) -> None:
    """Compares hashes first: a set of all the ids would take ten times the memory."""
    hashes = np.concatenate([np.empty(0, np.int64), *(segment.id_hashes() for segment in segments)])
    hashes.sort()
    suspects = hashes[1:][hashes[1:] == hashes[:-1]]
    seen: dict[str, tuple[Segment, int]] = {}
    for segment in segments if len(suspects) else ():
        for number in np.flatnonzero(np.isin(segment.id_hashes(), suspects)).tolist():
            first, place = seen.setdefault(segment.ids[number], (segment, number))
            if (first, place) != (segment, number):
                raise _duplicate(first.document(place), segment.document(number))


def _duplicate(first: Document, second: Document) -> InputError:
    problem = f'The id "{first.id}" occurs twice'
    if not (first.origin and second.origin):
        return InputError(f"{problem}. Give each document its own id; to replace one, add it in a later update.")
    one, other = cite(first, 0, 0), cite(second, 0, 0)
    if first.id == first.origin.file == second.origin.file:
        return InputError(
            f"{problem}: two sources hold a file of that name. Index a folder above both, narrowed with --include; "
            "in Python, you can also name each as whyrank.File(name, path)."
        )
    return InputError(
        f"{problem}: at {one} and at {other}. Give each document its own id, name another column with --id-field, "
        "or --exclude a file; to replace a document, use `add`."
    )
