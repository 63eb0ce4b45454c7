"""One of whyrank's own methods in an experiment. It can say how far down anything came, and why."""

from collections.abc import Iterator, Sequence
from typing import Any

from whyrank import limits, progress
from whyrank.evaluation.cases import Case
from whyrank.evaluation.measures import Measure
from whyrank.model import Chunk, Document
from whyrank.retrieval.checks import checked_query
from whyrank.retrieval.diagnosis.explaining import Cause, Placing, mismatch, outranked
from whyrank.retrieval.method import REASONS, Method
from whyrank.retrieval.selection import collapsed, deeper
from whyrank.scoring.arrays import Scored
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.workbench.retrievers.cutoffs import Cutoffs
from whyrank.workbench.retrievers.retriever import Absence, Passage, Retrieved, Retriever, Wanted, some

_BATCH = 1000
_FIRST_DEPTH_OF_A_BUDGET = 32
_TRAINED = "trained_queries"


class Builtin(Retriever):
    unbounded_depth = True

    def __init__(self, method: Method) -> None:
        self.method, self.name, self.view = method, method.spec, method.view

    def retrieve(self, cases: Sequence[Case], cutoffs: Cutoffs, measures: Sequence[Measure]) -> dict[str, Retrieved]:
        found: dict[str, Retrieved] = {}
        with progress.task(f"Searching with {self.name}", len(cases)) as advance:
            for first in range(0, len(cases), _BATCH):
                batch = cases[first : first + _BATCH]
                found |= self._deep_enough(batch, cutoffs, *cutoffs.depth(measures))
                advance(len(batch))
        return found

    def _deep_enough(self, cases: Sequence[Case], cutoffs: Cutoffs, chunks: int, docs: int) -> dict[str, Retrieved]:
        found: dict[str, Retrieved] = {}
        depth = max(cutoffs.k or 1, _FIRST_DEPTH_OF_A_BUDGET) if cutoffs.budget else max(chunks, docs)

        def wants_more(retrieved: Retrieved) -> bool:
            unspent = len(retrieved.doc_ids) == depth == retrieved.fitting(cutoffs.budget)
            return unspent and depth < limits.K and (depth < chunks or len(set(retrieved.doc_ids)) < docs)

        while cases:
            rankings = self._rank([checked_query(case.query) for case in cases], depth, cutoffs.collapse)
            found.update(zip((case.id for case in cases), rankings, strict=True))
            cases = [case for case in cases if wants_more(found[case.id])]
            depth *= 4
        return found

    def _rank(self, queries: list[str], depth: int, collapse: bool) -> list[Retrieved]:
        if collapse:
            return [self._retrieved(query, *collapsed(self.method, query, depth)) for query in queries]
        pairs = zip(queries, self.method.rank(queries, depth), strict=True)
        return [self._retrieved(query, scored, {}) for query, scored in pairs]

    def _retrieved(self, query: str, scored: Scored, twins: dict[int, list[int]]) -> Retrieved:
        view = self.method.view

        def fetch(place: int) -> Passage:
            chunk = view.chunk(int(scored.numbers[place]))
            return Passage(chunk.id, chunk.document.id, chunk.start, chunk.end, chunk.text)

        return Retrieved(
            view.doc_ids(scored.numbers),
            scored.scores.tolist(),
            fetch,
            lambda place: self.method.arithmetic(query, int(scored.numbers[place])),
            {twin: original for original, group in twins.items() for twin in group},
        )

    def absence(self, query: str, retrieved: Retrieved, k: int) -> Absence:
        return _Inquiry(self.method, checked_query(query), retrieved, k).cause

    def unknown_terms(self, query: str) -> list[str]:
        return self.method.unknown_terms(checked_query(query))

    def provenance(self) -> dict[str, Any]:
        return {name: value for name, value in self.method.provenance().items() if name != _TRAINED}

    def warnings(self, cases: Sequence[Case]) -> list[str]:
        seen = _trained_on(cases, set(self.method.provenance().get(_TRAINED, ())))
        leak = f"{self.name} was trained on {len(seen):,} of these cases ({some(seen)}), so its figures flatter it."
        tied = [case.id for case in cases if case.counted and self.method.lacks_evidence(checked_query(case.query))]
        luck = (
            f"{self.name} knows no word of {len(tied):,} of these cases ({some(tied)}). "
            "Their hits come in the order of the ids, so a right one is luck."
        )
        return [*self.method.warnings(), *([leak] if seen else []), *([luck] if tied else [])]


def _trained_on(cases: Sequence[Case], hashes: set[str]) -> list[str]:
    if not hashes:
        return []
    from whyrank.retrieval.learned.model import query_hash

    return [case.id for case in cases if case.counted and query_hash(case.query) in hashes]


class _Inquiry:
    """The misses of one query share one ranking, which is deepened only as far as they need."""

    def __init__(self, method: Method, query: str, retrieved: Retrieved, k: int) -> None:
        self._method, self._query, self._retrieved, self._k = method, query, retrieved, k
        self._rankings: Iterator[Scored] = deeper(method, query, max(256, 4 * k))
        self._placings: dict[int, Placing] = {}

    def cause(self, wanted: Wanted) -> Cause:
        method, view = self._method, self._method.view
        numbers: Sequence[int] = view.chunks_of(wanted.doc_id)
        if wanted.places:
            numbers = [n for n in numbers if wanted.touched_by((chunk := view.chunk(n)).start, chunk.end)]
            if not numbers:
                return Cause("not_returned", "It lies outside every chunk, as front matter does. Quote other text.")
        subject = "The required text" if wanted.places else "It"
        if method.lexical and not self._shares_a_term(wanted, numbers):
            return mismatch(method, self._query, subject)
        for original in (self._retrieved.twins[number] for number in numbers if number in self._retrieved.twins):
            return Cause("outranked", f"It was collapsed into its near-duplicate {view.chunk(original).id}.")
        placed = self._placing(numbers)
        if placed is None:
            reason = method.reason(self._query, method.rank([self._query], 1)[0]) or ""
            if reason == "no_known_terms" and not self._shares_a_term(wanted, numbers):
                return mismatch(method, self._query, subject)
            return Cause("not_returned", REASONS.get(reason, f"{method.spec} does not rank it at any depth."))
        place = min(self._k, len(self._retrieved.doc_ids)) - 1
        cause = outranked(placed, place + 1, self._retrieved.passage(place).id, self._retrieved.scores[place])
        if method.lacks_evidence(self._query):
            return Cause(cause.name, f"{cause.evidence} {REASONS['no_evidence']}")
        lacking = ", ".join(self._lacking(placed.number)) if method.lexical else ""
        return Cause(cause.name, f"{cause.evidence} Its chunk lacks: {lacking}.") if lacking else cause

    def _lacking(self, number: int) -> list[str]:
        """The terms of the query, as it was typed, that the chunk does not hold."""
        view = self._method.view
        terms = sorted(set(view.settings.analyzer.terms(self._query)) & set(self._method.query_terms(self._query)))
        return [term for term, tf in zip(terms, view.tfs(number, terms), strict=True) if not tf]

    def _shares_a_term(self, wanted: Wanted, numbers: Sequence[int]) -> bool:
        view, terms = self._method.view, list(self._method.query_terms(self._query))
        if not wanted.places:
            return any(any(view.tfs(number, terms)) for number in numbers)
        return any(
            not set(terms).isdisjoint(view.settings.chunk_terms(chunk.document.title, _sentences(chunk, wanted)))
            for chunk in map(view.chunk, numbers)
        )

    def _placing(self, numbers: Sequence[int]) -> Placing | None:
        while numbers and not any(number in self._placings for number in numbers):
            if (scored := next(self._rankings, None)) is None:
                break
            pairs = enumerate(zip(scored.numbers.tolist(), scored.scores.tolist(), strict=True), 1)
            self._placings = {number: Placing(rank, number, score) for rank, (number, score) in pairs}
        return min((self._placings[number] for number in numbers if number in self._placings), default=None)


def _sentences(chunk: Chunk, wanted: Wanted) -> str:
    """A span stands for its whole sentences: a bare answer, such as a date, never repeats its question."""
    spans = parse_chunker("sentence").spans(Document(chunk.id, chunk.text))
    return " ".join(
        chunk.text[start:end] for start, end in spans if wanted.touched_by(chunk.start + start, chunk.start + end)
    )
