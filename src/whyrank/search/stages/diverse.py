"""`diverse`: keeps only the best few hits of each document."""

from collections import Counter
from dataclasses import dataclass

from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.scoring.arrays import Scored
from whyrank.search.pipeline.config import StageConfig, argument
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker


@dataclass(frozen=True, kw_only=True)
class DiverseConfig(StageConfig):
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
        return hits.at(kept)
