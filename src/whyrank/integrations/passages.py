"""What both retrievers share: filters that only narrow, and hits with their metadata."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from whyrank.access.screens import screened
from whyrank.errors import InputError
from whyrank.index.policy import Rule, Where, parse_policy
from whyrank.search.context import CitedPassage, Context, Count
from whyrank.search.index import History, Index, bind, logged, resources_of, search, setup_of
from whyrank.search.pipeline.registry import stages_of
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.results import Hit, Ranking

OF_THE_SEARCH = ("score", "support", "search_id")  # Metadata that does not make a passage another one.
_USUAL_K = 4  # As the frameworks' own retrievers have it.


def of_the_passage(metadata: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in metadata.items() if name not in OF_THE_SEARCH}


def narrowed(*wheres: Where) -> list[str]:
    """All of the filters at once.

    >>> narrowed({"open": True}, None, "open=true|false")
    ['open=true', 'open=true|false']
    """
    return as_rules(condition for where in wheres for condition in parse_policy(where).conditions)


def as_rules(conditions: Iterable[Rule]) -> list[str]:
    rules = list(conditions)
    for condition in (condition for rule in rules for condition in rule.alternatives):
        if not (condition.values and all(condition.values)):
            raise InputError(f'The filter "{condition}" cannot be a rule. Give a value.')
    return list(map(str, rules))


class Found(NamedTuple):
    """A hit or a passage of a context, as both frameworks need it."""

    id: str
    doc_id: str
    start: int
    end: int
    text: str
    score: float
    metadata: dict[str, Any]


@dataclass(frozen=True)
class Retrieval:
    """With a budget or neighbours it gives the passages of `Ranking.context`, and otherwise the hits."""

    index: Index
    method: str | None
    budget: int | None = None
    count: Count | None = None
    neighbours: int = 0

    def __post_init__(self) -> None:
        if self.method is not None:  # A misspelt one shows before the first call.
            stages_of(parse_spec(self.method), resources_of(self.index))

    @property
    def _merges(self) -> bool:
        return self.budget is not None or bool(self.neighbours)

    def context(self, query: str, k: int | None, rules: list[str], history: History | None = None) -> Context:
        return self._context(self._ranking(query, k, rules, history))

    def found(self, query: str, k: int | None, rules: list[str], history: History | None = None) -> list[Found]:
        ranking = self._ranking(query, k, rules, history)
        if not self._merges:
            return [_found(hit, hit.id, hit.score, ranking) for hit in ranking]
        passages = self._context(ranking).passages
        return [
            _found(each, f"{each.doc_id}[{each.start}:{each.end}]", ranking.scores[each.ranks[0] - 1], ranking)
            for each in passages
        ]

    def _ranking(self, query: str, k: int | None, rules: list[str], history: History | None = None) -> Ranking:
        """Metadata may go into a prompt, and so never names a successor that the rules exclude."""
        setup = setup_of(self.index)
        options = replace(setup.options, budget=None) if self._merges else setup.options
        method = screened(bind(self.index, self.method, rules))
        depth = setup.get("k", k, _USUAL_K)
        return logged(self.index, search(method, query, depth, options, history), depth)

    def _context(self, ranking: Ranking) -> Context:
        return ranking.context(
            budget=setup_of(self.index).get("budget", self.budget), count=self.count, neighbours=self.neighbours
        )


def _found(part: Hit | CitedPassage, name: str, score: float, ranking: Ranking) -> Found:
    # Our own keys come last, so that no document can forge its citation.
    metadata = {**part.metadata, **({"title": part.title} if part.title else {}), "citation": part.citation}
    metadata |= {"lead": part.lead} if part.lead not in ("", part.title) else {}
    metadata |= {"support": ranking.support.to_dict()} | ({"search_id": ranking.id} if ranking.id else {})
    return Found(name, part.doc_id, part.start, part.end, part.text, score, metadata)
