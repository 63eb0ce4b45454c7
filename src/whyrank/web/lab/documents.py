"""Finding a document in the lab by what its user knows of it: its id, file name, title or words."""

from functools import lru_cache
from itertools import islice
from typing import Any

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Chunk
from whyrank.search.diagnosis.names import meant_id, near_names
from whyrank.search.index import bind, search
from whyrank.search.results import Ranking
from whyrank.search.selection import NO_OPTIONS
from whyrank.text.citation import cite
from whyrank.text.rendering import blocks_of
from whyrank.web.lab.passages import shown_chunk

_SUGGESTIONS = 20
_NEAREST = 5
_FOUND_PASSAGES = 10
_SEARCHED_HITS = 100
_TITLED_DOCUMENTS = 50_000  # Of a larger index, only the ids are listed.


class Documents:
    def __init__(self, confined: Confined) -> None:
        self._confined = confined
        self._titles = lru_cache(maxsize=1)(_titles)

    def named(self, part: str) -> list[dict[str, str]]:
        """The first few documents whose id or title holds all these words, the exact ones first."""
        words, titles = part.casefold().split(), self._titles(self._confined.view()) | self._titles_of_hits(part)
        holding = (doc_id for doc_id, title in titles.items() if _holds(f"{doc_id} {title}", words))
        found = sorted(
            islice(holding, 50 * _SUGGESTIONS), key=lambda doc_id: not _is_name(part, doc_id, titles[doc_id])
        )
        found = found[:_SUGGESTIONS] or near_names(self._confined.view(), part, _NEAREST)
        return [{"doc_id": doc_id, "title": titles.get(doc_id, "")} for doc_id in found]

    def meant(self, written: str) -> str | None:
        """The id of the one document that has this id, title or file name."""
        if self._confined.document(written):
            return written
        exact = [each["doc_id"] for each in self.named(written) if _is_name(written, **each)]
        return None if exact[1:] else next(iter(exact), None) or meant_id(self._confined.view(), written)

    def find(self, words: str) -> list[dict[str, Any]]:
        """Passages to label: the first of each document that is named so, and then those that hold the words."""
        index = self._confined.current()
        method, hits = bind(index, "bm25"), [hit.chunk for hit in self._holding(words, _FOUND_PASSAGES)]
        named = [each["doc_id"] for each in self.named(words)[: _FOUND_PASSAGES // 2]]
        best: dict[str, Chunk] = {chunk.document.id: chunk for chunk in reversed(hits)}
        firsts = [
            best.get(doc_id) or method.view.chunk(n) for doc_id in named for n in method.view.chunks_of(doc_id)[:1]
        ]
        return [shown_chunk(chunk, method, words) for chunk in {chunk.id: chunk for chunk in (*firsts, *hits)}.values()]

    def read(self, doc_id: str, start: int | None = None, end: int | None = None) -> dict[str, Any]:
        """A whole document, with the citation of the place that the reader opens at."""
        passage, document = self._confined.passage(doc_id), self._confined.document(doc_id)
        if passage is None:
            raise InputError(f'No document has the id "{doc_id}".')
        if document and start is not None and end is not None and start < end <= len(document.text):
            passage["citation"] = cite(document, start, end)
        return passage | {"blocks": blocks_of(document, passage["start"], passage["end"]) if document else []}

    def _titles_of_hits(self, words: str) -> dict[str, str]:
        """The only ones known on a cluster, which cannot list its documents, and in a very large index."""
        return {hit.doc_id: hit.title for hit in self._holding(words, _SEARCHED_HITS)}

    def _holding(self, words: str, k: int) -> Ranking:
        """No question of a user's, so neither logged nor cut to a budget."""
        return search(bind(self._confined.current(), "bm25"), words, k, NO_OPTIONS)


def _titles(shown: View) -> dict[str, str]:
    if not (view := shown.local):
        return {}
    if view.snapshot.documents > _TITLED_DOCUMENTS:
        return dict.fromkeys(view.doc_ids(view.numbers), "")
    firsts = dict(zip(reversed(view.doc_ids(view.numbers)), reversed(view.numbers.tolist()), strict=True))
    return {doc_id: view.chunk(number).document.title for doc_id, number in reversed(firsts.items())}


def _holds(text: str, words: list[str]) -> bool:
    folded = text.casefold()
    return all(word in folded for word in words)


def _is_name(written: str, doc_id: str, title: str) -> bool:
    names = (doc_id, doc_id.rpartition("/")[2], title)
    return written.casefold().split() in [name.casefold().split() for name in names if name]
