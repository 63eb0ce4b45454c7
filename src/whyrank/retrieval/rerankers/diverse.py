"""`diverse`: keeps only the best few hits of each document."""

from collections import Counter
from dataclasses import dataclass

from whyrank.errors import InputError
from whyrank.index.view import View
from whyrank.retrieval.pipeline.parts import Reranker
from whyrank.retrieval.pipeline.pipeline import at
from whyrank.retrieval.pipeline.query import Query
from whyrank.retrieval.pipeline.stage import Stage, argument
from whyrank.retrieval.resources import Resources
from whyrank.scoring.arrays import Scored


@dataclass(frozen=True, kw_only=True)
class DiverseStage(Stage):
    per_document: int = argument(1, tried=(1, 2, 3))

    def create(self, view: View, resources: Resources) -> Reranker:
        if self.per_document < 1:
            raise InputError(f"per_document is the most hits from one document, 1 or more, but is {self.per_document}.")
        return Diverse(view, self.per_document)


class Diverse(Reranker):
    def __init__(self, view: View, per_document: int) -> None:
        super().__init__(view)
        self._most = per_document

    def reorder(self, query: Query, hits: Scored) -> Scored:
        seen, kept = Counter[str](), []
        for place, doc_id in enumerate(self.view.doc_ids(hits.numbers)):
            seen[doc_id] += 1
            if seen[doc_id] <= self._most:
                kept.append(place)
        return at(hits, kept)
