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
from whyrank.integrations.passages import narrowed, retrieved
from whyrank.retrieval.index import Index
from whyrank.retrieval.ranking import Hit

__all__ = ["WhyrankRetriever"]


class WhyrankRetriever(BaseRetriever):
    """`invoke` also takes `k`, and `where` (or `filter`), which can only narrow the retriever's own."""

    # A misspelt `where` must not pass as no filter.
    model_config = ConfigDict(extra="forbid")

    index: Index
    k: int = 4
    method: str = "bm25"
    where: Any = None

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
        **others: Any,
    ) -> list[Document]:
        if unknown := others.keys() - {"verbose"}:
            raise InputError(f'The retriever has no argument "{min(unknown)}". It takes k, and where or filter.')
        rules = narrowed(self.where, where, filter)
        hits = retrieved(self.index, query, self.k if k is None else k, self.method, rules)
        return [_document(hit, metadata) for hit, metadata in hits]

    async def _aget_relevant_documents(
        self, query: str, *, run_manager: AsyncCallbackManagerForRetrieverRun, **options: Any
    ) -> list[Document]:
        search = self._get_relevant_documents
        return await run_in_executor(None, search, query, run_manager=run_manager.get_sync(), **options)


def _document(hit: Hit, metadata: dict[str, Any]) -> Document:
    own = {"score": hit.score, "doc_id": hit.doc_id, "start_index": hit.start}
    return Document(id=hit.id, page_content=hit.text, metadata=metadata | own)
