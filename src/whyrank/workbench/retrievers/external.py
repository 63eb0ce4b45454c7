"""Retrievers that whyrank did not write: a user's function, or a saved run. They are seen from outside."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.evaluation.cases import WHERE, Case, is_guarded, written
from whyrank.evaluation.columns import require_shared_ids, spelt_like
from whyrank.evaluation.measures import Measure
from whyrank.evaluation.runs import (
    FORMAT_OF_FAILURES,
    SavedHit,
    SavedRanking,
    holds_passages,
    read_passage_run,
    read_run,
)
from whyrank.index.policy import Policy, Where
from whyrank.index.views.view import View
from whyrank.search.copies import originals
from whyrank.search.diagnosis.outside import Outside, Reading, depth_for
from whyrank.search.external_hits import GivenHit, ResultReader, given_hits, whole
from whyrank.search.index import Index, bind, resources_of, view_of
from whyrank.search.passages import Retrieved
from whyrank.search.pipeline.method import Method
from whyrank.search.selection import DEFAULT_K, rank_documents, retrieved
from whyrank.text.words import some
from whyrank.workbench.retrievers.calls import Calls, Request
from whyrank.workbench.retrievers.retriever import Cutoffs, Retriever, Scope, without_document
from whyrank.workbench.retrievers.stored import Store

_FURTHER_CALLS = 3  # For each question with a miss.
T = TypeVar("T")


@dataclass(frozen=True)
class Known:
    """What is known beside a retriever: the documents under a policy, and the chunks of its store."""

    index: Index | None
    where: Where = None
    stored: Sequence[GivenHit] | None = None
    is_corpus: bool = False  # Whether the index was made of those chunks.


class External(Retriever):
    def __init__(self, name: str, known: Known) -> None:
        index, stored = known.index, known.stored or ()
        view = view_of(index, known.where) if index else None

        def narrow(policy: Policy) -> Scope:
            return Scope(view_of(index, (view.policy & policy).rules()) if index and view else None)

        super().__init__(name, Scope(view), narrow)
        self._index, self._reading = index, Reading()
        self._reader = ResultReader(name, view, {each.id: each for each in stored if each.id and each.text})
        self.store = Store(stored, self._reader, is_corpus=known.is_corpus) if stored and view else None
        self.knows_its_chunks = self.store is not None
        self._notes: list[str] = []
        self._withheld: dict[str, list[str]] = {}
        self._untraced: dict[str, list[str]] = {}

    @abstractmethod
    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]: ...

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        rankings, dropped = self._rankings(cases), 0
        if self.store:
            self._require_known_hits(list(rankings.values()))
        for case in cases:
            hits, view = rankings[case.id], self.scope(case).view
            if view and is_guarded(case):
                self._untraced[case.id] = [doc_id for doc_id in hits.doc_ids if view.document(doc_id) is None]
            if view and len((kept := _admitted(hits, view)).doc_ids) < len(hits.doc_ids):
                dropped += len(hits.doc_ids) - len(kept.doc_ids)
                self._withheld[case.id] = sorted(set(hits.doc_ids) - set(kept.doc_ids))
            rankings[case.id] = self._served(hits, case, cutoffs)
        if dropped:
            self._notes.append(f"{self.name} returned {dropped:,} hits that the policy excludes. They were dropped.")
        self._notes += self._shortfalls(rankings, cutoffs, measures)
        return rankings

    def _require_known_hits(self, rankings: Sequence[Retrieved]) -> None:
        """Or every case would be a miss, and be given a cause."""
        ids = {each for hits in rankings for each in hits.doc_ids}
        if ids and ids <= self._reader.unplaced.keys() and not any(any(hits.texts) for hits in rankings):
            raise InputError(
                f"{self.name} returned only ids that no stored chunk or document has: {some(sorted(ids))}. "
                'Give each stored chunk its "id", or return the hits with their "text".'
            )

    def _served(self, hits: Retrieved, case: Case, cutoffs: Cutoffs) -> Retrieved:
        view = self.scope(case).view
        hits = without_document(hits, case.id) if cutoffs.ignore_identical_ids else hits
        hits = _admitted(hits, view) if view else hits
        size = len(hits.doc_ids)
        return hits.at(originals(map(hits.text, range(size)), size)) if cutoffs.options.collapse else hits

    def outside(self, case: Case, hits: Retrieved, cutoffs: Cutoffs, k: int, has_passages: bool) -> Outside:
        index, view = self._index, self.scope(case).view
        outside = Outside(case.query, hits, k, view, has_passages, self._reading, stored=self.store)
        if index and view and case.query:
            method = partial(bind, index, where=view.policy.rules())
            outside.respelt = lambda: method("spell | bm25").rewritten(checked_query(case.query))
            outside.keywords = lambda: self._served(
                self._by_keyword(method("bm25"), case, outside), case, cutoffs
            ).first(outside.k)
            outside.reranker = next(iter(resources_of(index).rerankers.values()), None)
        return outside

    def _by_keyword(self, method: Method, case: Case, outside: Outside) -> Retrieved:
        query, depth = checked_query(case.query), depth_for(outside.k) if method.view.policy else outside.k + 1
        if self.store and not self.store.is_corpus:
            return self.store.keyword_hits(query, depth, case.relevant or ())
        (best,) = method.rank([query], depth) if outside.has_passages else rank_documents(method, [query], depth)
        return retrieved(method, query, best)

    def _shortfalls(
        self, rankings: Mapping[str, Retrieved], cutoffs: Cutoffs, measures: Sequence[Measure]
    ) -> Iterator[str]:
        """Warnings that it holds less than is measured."""
        return iter(())

    def withheld(self, case: Case) -> Sequence[str]:
        return self._withheld.get(case.id, ())

    def untraced(self, case: Case) -> Sequence[str]:
        return self._untraced.get(case.id, ())

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        return list(
            dict.fromkeys([*self._reader.warnings(), *self._notes, *(self.store.warnings() if self.store else ())])
        )

    def _are_chunks(self, ids: Iterable[str]) -> bool:
        """Whether each names one chunk, as a short record's id does. Of a longer document, any part may be meant."""
        return self.view is not None and all(len(self.view.chunks_of(each)) < 2 for each in set(ids))

    def _of_cases(self, run: Mapping[str, T], cases: Sequence[Case]) -> dict[str, T]:
        case_ids = dict.fromkeys(case.id for case in cases)
        run = spelt_like(run, case_ids)
        require_shared_ids(case_ids, run, names=("labels", "run"))
        if others := [query_id for query_id in run if query_id not in case_ids]:
            self._notes.append(f"{self.name} has queries that are not among the cases, left out: {some(others)}.")
        return run


def _admitted(hits: Retrieved, view: View) -> Retrieved:
    """A hit of no known document keeps its place, as it would in front of the user."""
    if not view.policy:
        return hits
    return hits.keeping(
        lambda doc_id: (document := view.document(doc_id)) is None or not view.policy.objection(document)
    )


def saved_run(path: Path, known: Known, *, encoding: str = "utf-8") -> External:
    return (PassageRun if holds_passages(path, encoding) else DocumentRun)(path, known, encoding)


class DocumentRun(External):
    """Its ids are those of documents or of chunks."""

    def __init__(self, path: Path, known: Known, encoding: str) -> None:
        super().__init__(str(path), known)
        self._run = read_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        run = self._of_cases(self._run, cases)
        pairs = {case.id: (saved.doc_ids, saved.scores) if (saved := run.get(case.id)) else ((), ()) for case in cases}
        return {case_id: self._ranking(*pair) for case_id, pair in pairs.items()}

    def _ranking(self, ids: Sequence[str], scores: Sequence[float | None]) -> Retrieved:
        if self.store or (self.view and any("#" in each and self.text_of(each) is None for each in ids)):
            return self._reader.read(zip(ids, scores, strict=True))
        return Retrieved(ids, scores, lambda place: whole(self.view, ids[place]))

    def has_passages(self) -> bool:
        return self._are_chunks(doc_id for saved in self._run.values() for doc_id in saved.doc_ids[:DEFAULT_K])


class PassageRun(External):
    def __init__(self, path: Path, known: Known, encoding: str) -> None:
        super().__init__(str(path), known)
        self._run = read_passage_run(path, encoding=encoding)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        run = self._of_cases(self._run, cases)
        self.absent = {case.id for case in cases if case.id not in run}
        self.failed |= {case.id: error for case in cases if case.id in run and (error := run[case.id].error)}
        return {case.id: self._ranking(run[case.id].hits if case.id in run else [], case) for case in cases}

    def _ranking(self, hits: Sequence[Any], case: Case) -> Retrieved:
        given = given_hits(hits, self.name)
        found = self._reader.read(given, case.relevant or ())
        return replace(found, fetch=lambda at: (hit := found.fetch(at))._replace(id=given[at].id or hit.id))

    def has_passages(self) -> bool:
        hits = (
            self._reader.completed(hit) for saved in self._run.values() for hit in given_hits(saved.hits, self.name)
        )
        named = (hit for hit in hits if not hit.text and hit.end is None)
        return self._are_chunks(hit.id or [*hit.doc_ids, *hit.paths][0] for hit in named)

    def _shortfalls(
        self, rankings: Mapping[str, Retrieved], cutoffs: Cutoffs, measures: Sequence[Measure]
    ) -> Iterator[str]:
        cut = [(saved.k, rankings[key]) for key, saved in self._run.items() if saved.k and key in rankings]
        wanted = max(cutoffs.depth(measures))
        if short := [k for k, ranking in cut if k < wanted and ranking.fitting(cutoffs.budget) >= k]:
            yield f"{self.name} was saved with -k {min(short)}, and is measured further down. Save it with a greater k."


class UserFunction(External):
    """It is asked each question once, and its order is kept. Misses share a few further calls, for their diagnosis."""

    def __init__(self, calls: Calls, known: Known) -> None:
        super().__init__(calls.name, known)
        self.calls = calls
        self._missed: set[str] = set()
        self._further = 0

    def _request(self, case: Case, text: str | None = None, k: int | None = None) -> Request:
        """A function with a parameter `where` is told the case's own policy, as it is written."""
        where = msgspec.json.encode(written(case, WHERE), enc_hook=str)
        return Request(case.query, k, where, case.history) if text is None else Request(text, k, where)

    def _rankings(self, cases: Sequence[Case]) -> dict[str, Retrieved]:
        requests = {case.id: self._request(case) for case in cases if case.query}
        self.calls.ask_all(list(requests.values()))
        self.failed |= {key: why for key, request in requests.items() if (why := self.calls.failure(request))}
        answers = {key: self.calls.answer(request) or [] for key, request in requests.items()}
        if self.store:
            self.store.note(hit for hits in answers.values() for hit in hits)
        return {case.id: self._reader.read(answers.get(case.id, []), case.relevant or ()) for case in cases}

    def outside(self, case: Case, hits: Retrieved, cutoffs: Cutoffs, k: int, has_passages: bool) -> Outside:
        calls = self.calls
        outside = super().outside(case, hits, cutoffs, min(k, calls.depth) if calls.takes_k else k, has_passages)
        is_full = len(calls.answer(self._request(case)) or ()) >= calls.depth if case.query else False
        outside.goes_deeper = calls.takes_k and is_full and calls.depth < depth_for(outside.k)

        def asked(request: Request) -> Retrieved | None:
            if case.id not in self._missed or not self._allowed([request]) or (found := calls.answer(request)) is None:
                return None
            return self._served(self._reader.read(found, case.relevant or (), quiet=True), case, cutoffs)

        outside.ask = lambda text, depth: asked(self._further_request(case, text, depth, outside))
        if case.history and calls.takes("history"):
            outside.alone = lambda: asked(self._request(case, case.query))
        return outside

    def _further_request(self, case: Case, text: str, depth: int, outside: Outside) -> Request:
        """The question, corrected or not, goes with its history and at least as deep as it went at first."""
        if text == case.query or (outside.corrected and text == outside.corrected.text):
            return self._request(case, k=max(depth, self.calls.depth))._replace(query=text)
        return self._request(case, text, depth)

    def _allowed(self, requests: Sequence[Request]) -> bool:
        new = sum(not self.calls.is_known(request) for request in set(requests))
        if allowed := self._further + new <= _FURTHER_CALLS * len(self._missed):
            self._further += new
        return allowed

    def expect_misses(self, missed: Sequence[tuple[Case, Outside]]) -> None:
        """The calls that every miss needs are made together, and before any probe can use them up."""
        self._missed.update(case.id for case, _ in missed)
        requests = []
        for case, outside in missed:
            texts = {case.query: depth_for(outside.k)} if outside.goes_deeper else {}
            texts |= {outside.corrected.text: outside.k} if outside.corrected else {}
            requests += [self._further_request(case, text, depth, outside) for text, depth in texts.items()]
        if self._allowed(requests):
            self.calls.ask_all(requests)

    def _shortfalls(
        self, rankings: Mapping[str, Retrieved], cutoffs: Cutoffs, measures: Sequence[Measure]
    ) -> Iterator[str]:
        bare = (hits.passage(0).id for hits in rankings.values() if hits.doc_ids and not hits.texts[0])
        if self.view and any(measure.family.over_chunks for measure in measures) and not self._are_chunks(bare):
            yield f'{self.name} returns whole documents. If it serves passages, give each hit its "text".'

    def saved(self, cases: Sequence[Case]) -> list[SavedRanking]:
        """Its hits as it gave them, with the documents that they were traced to."""
        saved = []
        for case_id, hits in self._rankings(cases).items():
            if case_id in self.failed:
                saved.append(SavedRanking(case_id, [], format=FORMAT_OF_FAILURES, error=self.failed[case_id]))
                continue
            pairs = zip(hits.passages(), hits.scores, strict=True)
            given = [SavedHit(doc_id=hit.doc_id, score=score, text=hit.text or None) for hit, score in pairs]
            is_cut = self.calls.takes_k and len(given) >= self.calls.depth
            saved.append(SavedRanking(case_id, given, self.calls.depth if is_cut else None))
        return saved

    def returned(self, retrieved: Retrieved, listed: int) -> Sequence[str]:
        return retrieved.doc_ids

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        further = len(self.calls.failures) - len({self._request(case) for case in cases if case.id in self.failed})
        return super().warnings(cases) + [
            f"Further calls to {self.name} that failed: {further:,}. Some causes and remedies are less exact for it."
        ] * (further > 0)
