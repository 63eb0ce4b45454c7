"""A LlamaIndex retriever."""

import asyncio
from collections.abc import Iterator

from whyrank.errors import InputError, import_extra

import_extra("llama_index.core", extra="llamaindex")

from llama_index.core.callbacks import CallbackManager
from llama_index.core.retrievers import BaseRetriever
from llama_index.core.schema import NodeRelationship, NodeWithScore, QueryBundle, RelatedNodeInfo, TextNode
from llama_index.core.vector_stores import FilterCondition, MetadataFilter, MetadataFilters

from whyrank.checks import checked_count
from whyrank.index.policy import Condition, Either, Rule, Where, parse_policy
from whyrank.integrations.passages import OF_THE_SEARCH, Found, Retrieval, as_rules, narrowed, of_the_passage
from whyrank.search.context import Context, Count
from whyrank.search.index import History, Index

__all__ = ["WhyrankRetriever"]

_ANY_OF = ("==", "in", "any")
_ORDERS = ("<", "<=", ">", ">=")
_NO_MATCH = {
    "!=": 'keeps documents that lack the field, and a policy never does. If that suits, give where="FIELD!=VALUE"',
    "nin": 'keeps documents that lack the field, and a policy never does. If that suits, give where="FIELD!=A|B"',
    "contains": 'also matches part of a text. For a member of a list, use "any"',
}


class WhyrankRetriever(BaseRetriever):
    """`where` and `filters` must both hold. With a `budget` or `neighbours`, it gives `Ranking.context`."""

    def __init__(
        self,
        index: Index,
        *,
        similarity_top_k: int | None = None,
        method: str | None = None,
        where: Where = None,
        filters: MetadataFilters | None = None,
        callback_manager: CallbackManager | None = None,
        budget: int | None = None,
        count: Count | None = None,
        neighbours: int = 0,
        history: History | None = None,
    ) -> None:
        if not isinstance(index, Index):
            raise InputError(f"The retriever takes an Index, not {type(index).__name__}. Use Index.build or .open.")
        super().__init__(callback_manager=callback_manager)
        self.similarity_top_k = (
            None if similarity_top_k is None else checked_count("similarity_top_k", similarity_top_k)
        )
        self.history = history  # Read at each query, so a chat's own list of messages may be given.
        self._retrieval = Retrieval(index, method, budget, count, neighbours)
        self._rules = narrowed(where, None if filters is None else as_rules(_conditions(filters)))

    def narrow(
        self, *, where: Where = None, filters: MetadataFilters | None = None, history: History | None = None
    ) -> "WhyrankRetriever":
        """A retriever under this one's filters and these too, as `retrieve` takes no arguments but the query."""
        return WhyrankRetriever(
            **vars(self._retrieval),
            similarity_top_k=self.similarity_top_k,
            where=narrowed(self._rules, where),
            filters=filters,
            history=self.history if history is None else history,
            callback_manager=self.callback_manager,
        )

    def _retrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        found = self._retrieval.found(query_bundle.query_str, self.similarity_top_k, self._rules, self.history)
        return [NodeWithScore(node=_node(each), score=each.score) for each in found]

    def context(self, query: str) -> Context:
        """The whole text for a prompt, with its numbered citations."""
        return self._retrieval.context(query, self.similarity_top_k, self._rules, self.history)

    async def _aretrieve(self, query_bundle: QueryBundle) -> list[NodeWithScore]:
        return await asyncio.to_thread(self._retrieve, query_bundle)


class _Passage(TextNode):
    @property
    def hash(self) -> str:
        """Fusion knows a node by this, so nothing in it may depend on the query."""
        return TextNode(text=self.text, metadata=of_the_passage(self.metadata)).hash


def _node(hit: Found) -> TextNode:
    return _Passage(
        id_=hit.id,
        text=hit.text,
        extra_info=hit.metadata,
        start_char_idx=hit.start,
        end_char_idx=hit.end,
        relationships={NodeRelationship.SOURCE: RelatedNodeInfo(node_id=hit.doc_id)},
        excluded_embed_metadata_keys=["citation", *OF_THE_SEARCH],
        excluded_llm_metadata_keys=["search_id", *([] if hit.metadata["support"]["weak"] else ["support"])],
    )


def _conditions(filters: MetadataFilters | MetadataFilter) -> Iterator[Rule]:
    if isinstance(filters, MetadataFilter):
        yield from _of_filter(filters)
        return
    parts = [list(_conditions(inner)) for inner in filters.filters]
    if filters.condition == FilterCondition.NOT and parts:
        raise InputError(f'A "not" of filters {_NO_MATCH["!="]}.')
    if filters.condition != FilterCondition.OR or len(parts) < 2:
        yield from (condition for part in parts for condition in part)
    elif all(len(part) == 1 for part in parts):
        yield Either(tuple(condition for (rule,) in parts for condition in rule.alternatives))
    else:
        raise InputError('A policy cannot state an "and" within an "or". Write it as an "and" of several "or"s.')


def _of_filter(given: MetadataFilter) -> Iterator[Condition]:
    operator, value = given.operator.value, given.value
    name = f'The filter "{given.key} {operator} {value!r}"'
    if operator not in (*_ANY_OF, *_ORDERS, "all"):
        problem = _NO_MATCH.get(operator, "has no equal in a policy. Use ==, <, <=, >, >=, in, any or all")
        raise InputError(f"{name} {problem}.")
    needs_list = operator in ("in", "any", "all")
    if value is None or isinstance(value, list) != needs_list:
        raise InputError(f"{name} needs {'a list' if needs_list else 'one value'}.")
    for wanted in value if operator == "all" and isinstance(value, list) else [value]:
        (equal,) = parse_policy({given.key: wanted}).conditions[0].alternatives
        yield Condition(equal.field, operator, equal.values) if operator in _ORDERS else equal
