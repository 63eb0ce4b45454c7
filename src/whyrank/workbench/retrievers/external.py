"""Retrievers that whyrank did not write: a user's function, or a saved run. Only their results can be seen."""

import math
from abc import abstractmethod
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from whyrank import progress
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.results import require_shared_ids, spelt_like
from whyrank.evaluation.runs import read_run
from whyrank.evaluation.spans import SpanLabel, locate
from whyrank.index.local import LocalView
from whyrank.index.view import View
from whyrank.model import Chunk, Document
from whyrank.retrieval.diagnosis.explaining import Cause
from whyrank.workbench.retrievers.cutoffs import Cutoffs
from whyrank.workbench.retrievers.retriever import Absence, Passage, Retrieved, Retriever, Wanted, some

Function = Callable[[str], Any]

_SHAPES = 'Return a list, best first, of ids, (id, score) pairs, texts, or dicts with "doc_id" and "text".'


class Outside(Retriever):
    def __init__(self, name: str, view: View | None) -> None:
        self.name, self.view = name, view
        self._notes: list[str] = []

    @abstractmethod
    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]: ...

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        if cutoffs.collapse:
            raise InputError(f"Only whyrank's own methods can be collapsed, and {self.name} is not one.")
        rankings = self._rankings(cases)
        if self.view is None or not self.view.policy:
            return rankings
        kept = {case_id: _eligible(retrieved, self.view) for case_id, retrieved in rankings.items()}
        if dropped := sum(len(rankings[case_id].doc_ids) - len(kept[case_id].doc_ids) for case_id in kept):
            self._notes.append(f"{self.name} returned {dropped:,} hits that the policy excludes. They were dropped.")
        return kept

    def absence(self, query: str, retrieved: Retrieved, k: int) -> Absence:
        def cause(wanted: Wanted) -> Cause:
            count = len(retrieved.doc_ids)
            rival = f"rank {k} went to {retrieved.passage(k - 1).id}" if count >= k else ""
            for place in retrieved.places_of(wanted.doc_id, k, count):
                if not wanted.places or wanted.touched_by((hit := retrieved.passage(place)).start, hit.end):
                    return Cause("outranked", f"It came at rank {place + 1}; {rival}.")
            absent = f"It is not among the {count:,} results of {self.name}"
            return Cause("outranked", f"{absent}; {rival}.") if rival else Cause("not_returned", f"{absent}.")

        return cause

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return list(dict.fromkeys(self._notes))

    def _whole(self, doc_id: str) -> Passage:
        text = self.text_of(doc_id) or ""
        return Passage(doc_id, doc_id, 0, len(text), text)


def _eligible(retrieved: Retrieved, view: View) -> Retrieved:
    documents = enumerate(map(view.document, retrieved.doc_ids))
    places = [place for place, document in documents if document and not view.policy.objection(document.metadata)]
    doc_ids, scores = [retrieved.doc_ids[place] for place in places], [retrieved.scores[place] for place in places]
    return Retrieved(doc_ids, scores, lambda place: retrieved.fetch(places[place]))


class SavedRun(Outside):
    """Each of its documents is read whole."""

    def __init__(self, path: Path, view: View | None, *, encoding: str = "utf-8") -> None:
        super().__init__(str(path), view)
        self._run = read_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        case_ids = dict.fromkeys(case.id for case in cases)
        self._run = spelt_like(self._run, case_ids)
        require_shared_ids(case_ids, self._run, names=("labels", "run"))
        if others := [query_id for query_id in self._run if query_id not in case_ids]:
            self._notes.append(f"{self.name} has queries that are not among the cases, left out: {some(others)}.")
        return {case_id: self._ranking(case_id) for case_id in case_ids}

    def _ranking(self, case_id: str) -> Retrieved:
        doc_ids, scores = (ranking.doc_ids, ranking.scores) if (ranking := self._run.get(case_id)) else ((), ())
        return Retrieved(doc_ids, scores, lambda place: self._whole(doc_ids[place]))


class UserFunction(Outside):
    """It is called once for each query, and its order is kept."""

    def __init__(self, name: str, function: Function, view: View | None) -> None:
        super().__init__(name, view)
        self._function = function
        self._answers: dict[str, Retrieved] = {}
        self._unplaced: dict[str, None] = {}

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        with progress.task(f"Searching with {self.name}", len(cases)) as advance:
            for case in cases:
                if case.query not in self._answers:
                    self._answers[case.query] = self._retrieved(self._function(case.query) if case.query else ())
                advance(1)
        if self._unplaced:
            self._notes.append(f"{self.name} returned ids or texts that the index lacks: {some(self._unplaced)}.")
        return {case.id: self._answers[case.query] for case in cases}

    def _retrieved(self, results: Any) -> Retrieved:
        if hasattr(results, "columns") and hasattr(results, "to_dict"):
            results = results.to_dict("records")
        if isinstance(results, Mapping) and all(isinstance(score, Real) for score in results.values()):
            results = sorted(results.items(), key=lambda pair: (-pair[1], str(pair[0])))
        if isinstance(results, str | bytes | set | frozenset | Mapping) or not isinstance(results, Iterable):
            raise InputError(f"{self.name} returned a {type(results).__name__}, which is no ranking. {_SHAPES}")
        hits = [self._hit(result) for result in results]
        return Retrieved([hit.doc_id for hit, _ in hits], [score for _, score in hits], lambda place: hits[place][0])

    def _hit(self, result: Any) -> tuple[Passage, float | None]:
        score = _field(result, "score")
        if type(result) in (tuple, list) and len(result) == 2:
            result, score = result
        if score is not None and not (isinstance(score, Real) and math.isfinite(score)):
            raise InputError(f"{self.name} returned the score {score!r}, which is not a finite number. {_SHAPES}")
        passage = self._named(str(result)) if isinstance(result, str | Integral) else self._described(result)
        if self.view and passage.start == passage.end and self.text_of(passage.doc_id) != "":
            self._unplaced[passage.id[:60]] = None
        return passage, None if score is None else float(score)

    def _named(self, name: str) -> Passage:
        """A document's id, a chunk's id, or the text of a passage."""
        if self.view is None or self.view.document(name):
            return self._whole(name)
        for chunk in map(self.view.chunk, self.view.chunks_of(name.rpartition("#")[0])):
            if chunk.id == name:
                return Passage(name, chunk.document.id, chunk.start, chunk.end, chunk.text)
        return (self._anywhere(name) if len(name.split()) > 1 or not name.isascii() else None) or Passage(name, name)

    def _described(self, result: Any) -> Passage:
        if isinstance(result, Chunk):
            return Passage(result.id, result.document.id, result.start, result.end, result.text)
        metadata = _field(result, "metadata") or {}
        text = _field(result, "text", "page_content")
        source = _field(_field(result, "node") or result, "ref_doc_id")  # LlamaIndex's name for it.
        owners = (_field(result, "doc_id", "docno"), _field(metadata, "doc_id"), source, _field(result, "id", "_id"))
        name = next((str(owner) for owner in owners if owner is not None), None)
        if name is None and not isinstance(text, str):
            raise InputError(f"{self.name} returned a {type(result).__name__} without an id or a text. {_SHAPES}")
        named = self._named(name) if name is not None else Passage("", "")
        start, end = _field(result, "start"), _field(result, "end")
        if named.text and isinstance(start, Integral) and isinstance(end, Integral):
            return self._part(named.doc_id, int(start), int(end))
        if not isinstance(text, str) or not text.strip() or text == named.text:
            return named
        if named.text and (places := locate(SpanLabel(named.doc_id, text), self.text_of(named.doc_id)).places):
            return self._part(named.doc_id, *places[0])
        found = None if named.text else self._anywhere(text)
        return found or Passage(named.id or text[:60], named.doc_id or text[:60], 0, 0, text)

    def _part(self, doc_id: str, start: int, end: int) -> Passage:
        text = self.text_of(doc_id) or ""
        if not 0 <= start <= end <= len(text):
            raise InputError(f'{self.name} returned offsets {start} to {end}, but "{doc_id}" ends at {len(text)}.')
        return Passage(
            doc_id if end - start == len(text) else f"{doc_id}[{start}:{end}]", doc_id, start, end, text[start:end]
        )

    def _anywhere(self, text: str) -> Passage | None:
        """The place of a text that came without its document's id: in the first document that holds it."""
        spaced = " ".join(text.split())
        if spaced and self.view and not isinstance(self.view, LocalView):
            raise InputError(
                f'{self.name} returned "{spaced[:60]}" without an id that the index holds, and a cluster cannot trace '
                'a text to its document. Return a "doc_id" with each text, or evaluate on a local index.'
            )
        for document, whole in self._documents if spaced else ():
            if spaced in whole:
                return self._part(document.id, *locate(SpanLabel(document.id, text), document.text).places[0])
        return None

    @cached_property
    def _documents(self) -> list[tuple[Document, str]]:
        if not isinstance(self.view, LocalView):
            return []
        documents = map(self.view.document, dict.fromkeys(self.view.doc_ids(self.view.numbers)))
        return [(document, " ".join(document.text.split())) for document in documents if document]


def _field(result: Any, *names: str) -> Any:
    """The first of these keys or attributes that has a value."""
    values = (result.get(name) if isinstance(result, Mapping) else getattr(result, name, None) for name in names)
    return next((value for value in values if value is not None), None)
