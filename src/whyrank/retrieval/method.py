"""What every retrieval method provides."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from whyrank.errors import InputError
from whyrank.index.local import LocalView
from whyrank.index.view import View
from whyrank.model import Arithmetic
from whyrank.scoring.arrays import Scored

REASONS = {
    "empty_query": "The query has no searchable word.",
    "empty_index": "The index holds no text.",
    "no_eligible_documents": "The policy leaves no document to search.",
    "no_known_terms": "No eligible document holds any word of the query.",
    "no_evidence": "The model knows no word of the query: every chunk scores 0, and the order is that of the ids.",
    "over_budget": "The best hit alone has more words than the budget.",
}


class Method(ABC):
    """A way to rank, bound to one view. Subclasses take the arguments of their spec by keyword."""

    lexical: ClassVar[bool] = True  # Whether a chunk that shares no term with the query is never a hit.
    spec: str = ""  # As the user would type it; set by `create_method`.

    def __init__(self, view: View) -> None:
        self.view = view

    @abstractmethod
    def rank(self, queries: Sequence[str], k: int, threads: int = 1) -> list[Scored]:
        """The k best chunks for each query: by score descending, then document id, then start."""

    @abstractmethod
    def arithmetic(self, query: str, number: int) -> Arithmetic:
        """How `rank` scores one eligible chunk."""

    def query_terms(self, query: str) -> Mapping[str, float]:
        """The terms that are looked for, after any expansion, with their counts or weights."""
        return self.view.settings.analyzer.counts(query)

    def unknown_terms(self, query: str) -> list[str]:
        """The query's words, folded but not stemmed, that no eligible chunk holds or the analyzer cannot read."""
        analyzer = self.view.settings.analyzer
        tokens = [token for token in dict.fromkeys(analyzer.tokens(query)) if analyzer.token_terms(token)]
        # An identifier is known by its first term, which is itself: its parts may well occur elsewhere.
        dfs = self.view.dfs([analyzer.token_terms(token)[0] for token in tokens])
        unknown = [token for token, df in zip(tokens, dfs, strict=True) if not df]
        return unknown + list(dict.fromkeys(analyzer.unread(query)))

    def reason(self, query: str, scored: Scored) -> str | None:
        """A key of `REASONS`, where the ranking is empty or means nothing."""
        if len(scored.numbers):
            return "no_evidence" if self.lacks_evidence(query) else None
        if not self.query_terms(query):
            return "empty_query"
        if not self.view.total_length:
            return "no_eligible_documents" if self.view.policy and not self.view.size else "empty_index"
        return "no_known_terms"

    def lacks_evidence(self, query: str) -> bool:
        """Whether the query's hits are a mere tie."""
        return False

    def provenance(self) -> dict[str, Any]:
        """What a report needs beside the spec to repeat a run, such as the hash of a model or a dictionary."""
        return {}

    def warnings(self) -> list[str]:
        """What the user should know about this method on this index, such as chunks that a model cut short."""
        return []

    def outdated(self) -> bool:
        """Whether a file that this method read has changed since, so that it must be created again."""
        return False


def local_view(view: View, what: str) -> LocalView:
    """For a method that needs every chunk at hand."""
    if not isinstance(view, LocalView):
        raise InputError(f"A cluster cannot serve {what} exactly. Use bm25, rm3, tfidf or keyword, or a local index.")
    return view
