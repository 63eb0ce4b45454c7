"""A LangChain retriever."""

from typing import Any

from whyrank.errors import InputError, import_extra

import_extra("langchain_core", extra="langchain")

from langchain_core.callbacks import AsyncCallbackManagerForRetrieverRun, CallbackManagerForRetrieverRun
from langchain_core.documents import Document
from langchain_core.retrievers import BaseRetriever
from langchain_core.runnables.config import run_in_executor
from pydantic import ConfigDict, field_validator

from whyrank.index.policy import Where
from whyrank.integrations.passages import Found, Retrieval, narrowed, of_the_passage
from whyrank.search.context import Context
from whyrank.search.index import History, Index

__all__ = ["WhyrankRetriever"]


class WhyrankRetriever(BaseRetriever):
    """`invoke` also takes `k`, `history`, and `where` (or `filter`), which can only narrow the retriever's own.

    With a `budget` or `neighbours`, the documents are the passages of `Ranking.context`.
    """

    # A misspelt `where` must not pass as no filter.
    model_config = ConfigDict(extra="forbid")

    index: Index
    k: int | None = None
    method: str | None = None
    where: Any = None
    budget: int | None = None
    count: Any = None
    neighbours: int = 0

    def model_post_init(self, context: Any, /) -> None:
        super().model_post_init(context)
        self._retrieval()

    def _retrieval(self) -> Retrieval:
        return Retrieval(self.index, self.method, self.budget, self.count, self.neighbours)

    def context(self, query: str, *, where: Where = None, history: History | None = None) -> Context:
        """The whole text for a prompt, with its numbered citations."""
        return self._retrieval().context(query, self.k, narrowed(self.where, where), history)

    @field_validator("where")
    @classmethod
    def _read_once(cls, where: Where) -> Where:
        """An iterator of rules would otherwise be spent by the first call."""
        return narrowed(where)

    def _get_relevant_documents(
        self,
        query: str,
        *,
        run_manager: CallbackManagerForRetrieverRun,
        k: int | None = None,
        where: Where = None,
        filter: Where = None,
        history: History | None = None,
        **others: Any,
    ) -> list[Document]:
        if unknown := others.keys() - {"verbose"}:
            raise InputError(
                f'The retriever has no argument "{min(unknown)}". It takes k, history, and where or filter.'
            )
        rules = narrowed(self.where, where, filter)
        return list(map(_document, self._retrieval().found(query, self.k if k is None else k, rules, history)))

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        search = self._get_relevant_documents
        return await run_in_executor(None, search, query, run_manager=run_manager.get_sync(), **options)


class _Metadata(dict[Any, Any]):
    """`MultiQueryRetriever` drops repeats by equality, so a passage must equal itself whichever query found it."""

    def __eq__(self, other: object) -> bool:
        if isinstance(other, _Metadata):
            return of_the_passage(self) == of_the_passage(other)
        return super().__eq__(other)

    def __ne__(self, other: object) -> bool:
        return not self == other

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (dict(self),)


def _document(found: Found) -> Document:
    own = {"score": found.score, "doc_id": found.doc_id, "start_index": found.start}
    document = Document(id=found.id, page_content=found.text)
    document.metadata = _Metadata(found.metadata | own)
    return document
