"""What both retrievers share: filters that only narrow, and hits with their metadata."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

from whyrank.access.screens import screened
from whyrank.errors import InputError
from whyrank.index.policy import Rule, Where, parse_policy
from whyrank.search.context import CitedPassage, Context, Count
from whyrank.search.index import Index, bind, resources_of, search, setup_of
from whyrank.search.pipeline.registry import stages_of
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.results import Hit, Ranking

_USUAL_K = 4  # As the frameworks' own retrievers have it.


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

    def context(self, query: str, k: int | None, rules: list[str]) -> Context:
        return self._context(self._ranking(query, k, rules))

    def found(self, query: str, k: int | None, rules: list[str]) -> list[Found]:
        ranking = self._ranking(query, k, rules)
        if not self._merges:
            return [_found(hit, hit.id, hit.score) for hit in ranking]
        passages = self._context(ranking).passages
        return [
            _found(each, f"{each.doc_id}[{each.start}:{each.end}]", ranking.scores[each.ranks[0] - 1])
            for each in passages
        ]

    def _ranking(self, query: str, k: int | None, rules: list[str]) -> Ranking:
        """Metadata may go into a prompt, and so never names a successor that the rules exclude."""
        setup = setup_of(self.index)
        options = replace(setup.options, budget=None) if self._merges else setup.options
        return search(screened(bind(self.index, self.method, rules)), query, setup.get("k", k, _USUAL_K), options)

    def _context(self, ranking: Ranking) -> Context:
        return ranking.context(
            budget=setup_of(self.index).get("budget", self.budget), count=self.count, neighbours=self.neighbours
        )


def _found(part: Hit | CitedPassage, name: str, score: float) -> Found:
    # Our own keys come last, so that no document can forge its citation.
    metadata = {**part.metadata, **({"title": part.title} if part.title else {}), "citation": part.citation}
    return Found(name, part.doc_id, part.start, part.end, part.text, score, metadata)
