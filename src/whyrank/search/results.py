"""Hits and rankings. A ranking is two arrays; text, matches and terms are fetched when they are read."""

from collections.abc import Iterable, Iterator, Sequence
from copy import deepcopy
from html import escape
from itertools import islice
from typing import TYPE_CHECKING, Any, overload

from whyrank import limits
from whyrank.errors import InputError, import_extra
from whyrank.model import Chunk, TermScore, Turn
from whyrank.scoring.arrays import Scored
from whyrank.search.passages import Passage
from whyrank.search.pipeline.method import REASONS, Method
from whyrank.search.pipeline.query import Asked, as_query
from whyrank.search.suggestions import suggestions
from whyrank.text.citation import cite
from whyrank.text.matches import find_matches

if TYPE_CHECKING:
    import pandas

    from whyrank.search.context import Context, Count
    from whyrank.search.support import Support

_FRAME_COLUMNS = {"qid": str, "query": str, "docno": str, "score": float, "rank": "int64", "text": str}  # PyTerrier's.
_SHOWN_HITS, _SHOWN_CHARACTERS = 50, 400


class Hit:
    """A chunk that a method ranked. Its score orders the hits of one search, and is no probability."""

    __slots__ = ("_chunk", "_number", "_ranking", "doc_id", "rank", "score")

    def __init__(self, ranking: "Ranking", rank: int, number: int, doc_id: str, score: float) -> None:
        self._ranking = ranking
        self._number = number
        self._chunk: Chunk | None = None
        self.rank = rank
        self.doc_id = doc_id
        self.score = score

    def __repr__(self) -> str:
        return f"Hit(rank={self.rank}, id={self.id!r}, score={self.score!r})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hit) and self._key() == other._key()

    def __hash__(self) -> int:
        return hash(self._key())

    def _key(self) -> tuple[int, str, float]:
        return self.rank, self.id, self.score

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy takes along all that can be read of it, and leaves the index behind."""
        return _DetachedHit, (
            self.rank,
            self.score,
            self.chunk,
            self.matches,
            self.terms,
            self.twins,
            self.context(limits.K),
        )

    @property
    def chunk(self) -> Chunk:
        if self._chunk is None:
            self._chunk = self._ranking._method.view.chunk(self._number)
        return self._chunk

    @property
    def id(self) -> str:
        return self.chunk.id

    @property
    def start(self) -> int:
        return self.chunk.start

    @property
    def end(self) -> int:
        return self.chunk.end

    @property
    def text(self) -> str:
        return self.chunk.text

    @property
    def lead(self) -> str:
        """What the text needs in order to be read alone: the title, the headings and term, a table's header."""
        return self.chunk.lead

    @property
    def title(self) -> str:
        return self.chunk.document.title

    @property
    def metadata(self) -> dict[str, Any]:
        return deepcopy(self.chunk.document.metadata)  # Documents are cached.

    @property
    def citation(self) -> str:
        return cite(self.chunk.document, self.start, self.end)

    @property
    def matches(self) -> list[tuple[int, int]]:
        """Where the chunk holds the query's terms, as offsets into the document's text."""
        method, start = self._ranking._method, self.start
        found = find_matches(method.view.settings.analyzer, self.text, method.query_terms(self._ranking._asked))
        return [(start + first, start + last) for first, last in found]

    @property
    def terms(self) -> list[TermScore]:
        """The largest contributions to the score, largest first."""
        return self._ranking._method.arithmetic(self._ranking._asked, self._number).strongest()

    @property
    def twins(self) -> list[Chunk]:
        """The near-duplicates that this hit stands for, in a collapsed ranking."""
        copies = self._ranking._scored.copies or {}
        return list(map(self._ranking._method.view.chunk, copies.get(self._number, ())))

    def context(self, chunks: int) -> tuple[list[Chunk], list[Chunk]]:
        """Up to so many neighbours in the same document: those before, and those after."""
        view = self._ranking._method.view
        own = view.chunks_of(self.doc_id)
        before = range(max(own.start, self._number - chunks), self._number)
        after = range(self._number + 1, min(own.stop, self._number + 1 + chunks))
        return [view.chunk(number) for number in before], [view.chunk(number) for number in after]

    def to_dict(self, *, context: int = 0) -> dict[str, Any]:
        plain = ("rank", "id", "doc_id", "start", "end", "score", "title", "lead", "text", "metadata", "citation")
        fields = {name: getattr(self, name) for name in plain}
        fields["matches"] = [list(span) for span in self.matches]
        fields["terms"] = [{"term": term.term, "score": term.score} for term in self.terms]
        if twins := self.twins:
            fields["twins"] = [_place(copy) for copy in twins]
        if context:
            sides = ([_place(chunk) | {"text": chunk.text} for chunk in side] for side in self.context(context))
            fields["context"] = dict(zip(("before", "after"), sides, strict=True))
        return fields


class _DetachedHit(Hit):
    def __init__(self, rank: int, score: float, chunk: Chunk, *read: Any) -> None:
        self.rank, self.score, self.doc_id, self._chunk = rank, score, chunk.document.id, chunk
        self._read = read

    matches = property(lambda self: self._read[0])
    terms = property(lambda self: self._read[1])
    twins = property(lambda self: self._read[2])

    def context(self, chunks: int) -> tuple[list[Chunk], list[Chunk]]:
        before, after = self._read[3]
        return before[max(0, len(before) - chunks) :], after[: max(0, chunks)]


def _place(chunk: Chunk) -> dict[str, Any]:
    citation = cite(chunk.document, chunk.start, chunk.end)
    return {"id": chunk.id, "doc_id": chunk.document.id, "start": chunk.start, "end": chunk.end, "citation": citation}


class Ranking(Sequence[Hit]):
    """The hits of one query, best first. It stays true to the version of the index that made it."""

    __slots__ = ("_asked", "_method", "_scored", "_support", "id")

    def __init__(self, method: Method, query: Asked, scored: Scored) -> None:
        self.id: str | None = None  # In the query log, if there is one.
        self._asked = query
        self._support: Support | None = None
        self._method = method
        self._scored = scored

    def __len__(self) -> int:
        return len(self._scored.numbers)

    def __iter__(self) -> Iterator[Hit]:
        ranks = range(1, len(self) + 1)
        return map(Hit, [self] * len(ranks), ranks, self._scored.numbers.tolist(), self.doc_ids, self.scores)

    @overload
    def __getitem__(self, place: int) -> Hit: ...
    @overload
    def __getitem__(self, place: slice) -> list[Hit]: ...
    def __getitem__(self, place: int | slice) -> Hit | list[Hit]:
        if isinstance(place, slice):
            return [self[at] for at in range(len(self))[place]]
        at = range(len(self))[place]
        numbers = self._scored.numbers[at : at + 1]
        return Hit(self, at + 1, int(numbers[0]), self._method.view.doc_ids(numbers)[0], float(self._scored.scores[at]))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Ranking | list | tuple) and list(self) == list(other)

    def __repr__(self) -> str:
        return repr(list(self))

    def __reduce__(self) -> tuple[Any, ...]:
        """It is pickled as the list of its hits."""
        return list, (list(self),)

    def __copy__(self, memo: object = None) -> "Ranking":
        return self  # It never changes.

    __deepcopy__ = __copy__

    def context(self, *, budget: int | None = None, count: "Count | None" = None, neighbours: int = 0) -> "Context":
        """What goes into a prompt: the hits, each with up to so many `neighbours` on either side, merged and cited.

        Its `text`, citations included, never passes the `budget`. That is in words, or in tokens if `count` is a
        function that gives a text's tokens or their number. Where the support is weak, a last line says so.
        """
        from whyrank.search.context import build_context

        hits = (Passage.of(hit.chunk) for hit in self)
        return build_context(
            self._method.view, hits, budget=budget, count=count, neighbours=neighbours, support=self.support
        )

    @property
    def query(self) -> str:
        return as_query(self._asked).typed

    @property
    def history(self) -> tuple[Turn, ...]:
        return as_query(self._asked).history

    @property
    def support(self) -> "Support":
        """Whether the documents seem to hold an answer at all: `weak`, a `value` that is no probability, and `why`."""
        if self._support is None:
            from whyrank.search.support import support_of

            self._support = support_of(self._method, self._asked, self._scored, self._method.support_threshold)
        return self._support

    @property
    def doc_ids(self) -> list[str]:
        return self._method.view.doc_ids(self._scored.numbers)

    @property
    def scores(self) -> list[float]:
        scores: list[float] = self._scored.scores.tolist()
        return scores

    @property
    def unknown_terms(self) -> list[str]:
        """The query's words that the index has never seen. Such a word is often the very thing that a hit lacks."""
        return self._method.unknown_terms(self._asked)

    @property
    def corrections(self) -> dict[str, str]:
        """The typed words for which a stage searched others instead."""
        return dict(self._method.rewritten(self._asked).corrections)

    @property
    def suggestions(self) -> dict[str, str]:
        """Unknown words, each with the word of the eligible documents that was probably meant."""
        return suggestions(self._method, self._asked)

    @property
    def approximate(self) -> bool:
        """Whether a chunk that scores higher than these hits may have been missed."""
        return any(part.approximate for part in self._method.pipeline.walk())

    @property
    def reason(self) -> str | None:
        """Why there are no hits, or why their order means nothing."""
        return self._scored.reason or self._method.reason(self._asked, self._scored)

    def facets(self, field: str) -> dict[str, int]:
        """How many matching documents have each value of a field, commonest first. Not only the first k count."""
        from whyrank.index.views.facets import facet

        return facet(self._method.view, lambda k: self._method.matches(self._asked, k), field)

    def described(self) -> dict[str, Any]:
        """What was asked, and of what."""
        view = self._method.view
        return {
            "query": self.query,
            "method": self._method.spec,
            "index_version": view.version,
            "policy": view.policy.rules(),
        }

    def to_dict(self, *, context: int = 0, offset: int = 0) -> dict[str, Any]:
        """`offset` leaves out so many of the first hits."""
        return {
            **({"id": self.id} if self.id else {}),
            **self.described(),
            "support": self.support.to_dict(),
            "unknown_terms": self.unknown_terms,
            "corrections": self.corrections,
            "suggestions": self.suggestions,
            "approximate": self.approximate,
            "reason": self.reason,
            "hits": [hit.to_dict(context=context) for hit in islice(self, offset, None)],
        }

    def to_pandas(self, qid: str = "1") -> "pandas.DataFrame":
        """As `whyrank.to_pandas` gives it."""
        return to_pandas([self], [qid])

    def _repr_html_(self) -> str:
        """A table for notebooks. `tex2jax_ignore` keeps Jupyter from reading $...$ in users' text as mathematics."""
        header = "".join(f"<th>{name}</th>" for name in ("rank", "score", "citation", "text"))
        rows = "".join(f"<tr>{_cells(hit)}</tr>" for hit in self[:_SHOWN_HITS])
        caption = f"{self.query[:_SHOWN_CHARACTERS]} · {self._method.spec}"
        caption += f" · {REASONS[self.reason]}" if self.reason else ""
        caption += f" · weak support: {self.support.why}" if self and self.support.weak else ""
        caption += f" · the first {_SHOWN_HITS} of {len(self):,} hits" if len(self) > _SHOWN_HITS else ""
        table = f"<caption>{escape(caption)}</caption><thead><tr>{header}</tr></thead><tbody>{rows}</tbody>"
        return f'<table class="tex2jax_ignore mathjax_ignore">{table}</table>'


def _cells(hit: Hit) -> str:
    text = hit.text[:_SHOWN_CHARACTERS] + " …" * (len(hit.text) > _SHOWN_CHARACTERS)
    texts = "".join(f'<td style="text-align:left">{escape(cell)}</td>' for cell in (hit.citation, text))
    return f"<td>{hit.rank}</td><td>{hit.score:.4f}</td>{texts}"


def to_pandas(rankings: Iterable[Ranking], qids: Iterable[object] | None = None) -> "pandas.DataFrame":
    """One frame in PyTerrier's columns. `qids` count from "1" by default; `rank` counts from 0.

    A document stands once for each query, at its best chunk, as evaluators require.
    """
    listed = [rankings] if isinstance(rankings, Ranking) else list(rankings)
    names = [str(qid) for qid in (range(1, len(listed) + 1) if qids is None else qids)]
    if not len(listed) == len(names) == len(set(names)):
        raise InputError(f"There are {len(listed)} rankings and {len(set(names))} distinct qids. Give one for each.")
    rows = []
    for qid, ranking in zip(names, listed, strict=True):
        best: dict[str, Hit] = {}
        for hit in ranking:
            best.setdefault(hit.doc_id, hit)
        rows += [(qid, ranking.query, hit.doc_id, hit.score, at, hit.text) for at, hit in enumerate(best.values())]
    return import_extra("pandas", extra="pandas").DataFrame(rows, columns=list(_FRAME_COLUMNS)).astype(_FRAME_COLUMNS)
