"""What rerankers that give new scores share: their depth, their order, and scoring each pair of texts only once."""

from abc import abstractmethod
from collections.abc import Hashable, Sequence

import numpy as np
from xxhash import xxh3_128_intdigest

from whyrank.caching import Memo
from whyrank.errors import InputError
from whyrank.index.views.view import View
from whyrank.model import Arithmetic, Chunk, TermScore
from whyrank.scoring.arrays import Floats, Scored
from whyrank.search.pipeline.history import with_subject
from whyrank.search.pipeline.query import Query
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.stage import Reranker
from whyrank.search.stages.scales import Side, linear, weighted_part

MOST_DEPTH = 10_000
_REMEMBERED_PAIRS = 500_000


def check_depth(depth: int) -> None:
    if not 1 <= depth <= MOST_DEPTH:
        raise InputError(f"depth is the number of hits to rerank, from 1 to {MOST_DEPTH:,}, but is {depth}.")


def check_blend(depth: int, weight: float) -> None:
    check_depth(depth)
    if not 0 <= weight <= 1:
        raise InputError(f"weight is the reranker's share of the score, from 0 to 1, but is {weight}.")


class Rescorer(Reranker):
    """Orders the first `depth` hits by a new score. Equal ones keep their order."""

    def __init__(self, view: View, depth: int) -> None:
        super().__init__(view)
        check_depth(depth)
        self.depth = depth

    @abstractmethod
    def rescored(self, query: Query, hits: Scored) -> Floats: ...

    def reorder(self, query: Query, hits: Scored) -> Scored:
        scores = self.rescored(query, hits)
        order = np.argsort(-scores, kind="stable")
        return Scored(hits.numbers[order], scores[order])


class PairScorer(Rescorer):
    """Scores the query beside each text. With a `weight` below 1, that is blended with the score that it came with.

    Rerankers of one index with the same `identity` share their scores.
    """

    def __init__(self, view: View, resources: Resources, identity: Hashable, *, depth: int, weight: float) -> None:
        super().__init__(view, depth)
        check_blend(depth, weight)
        self._weight = weight
        self._pairs: Memo[int, float] = resources.cache.setdefault((PairScorer, identity), Memo(_REMEMBERED_PAIRS))

    @abstractmethod
    def score(self, query: str, texts: list[str]) -> Sequence[float]:
        """A score for each text, which must not depend on the other texts."""

    def text_of(self, chunk: Chunk) -> str:
        return chunk.text

    def scores_of(self, query: str, texts: Sequence[str]) -> Floats:
        """As `score`, for the pairs that were not scored before."""
        keys = [xxh3_128_intdigest(f"{len(query)} {query}{text}".encode(errors="surrogatepass")) for text in texts]
        by_key = dict(zip(keys, texts, strict=True))
        return np.array(self._pairs.each(keys, lambda new: self.score(query, [by_key[key] for key in new])), float)

    def _own(self, query: Query, hits: Scored) -> Floats:
        texts = [self.text_of(self.view.chunk(number)) for number in hits.numbers.tolist()]
        return self.scores_of(with_subject(self.view.settings.analyzer, query), texts)

    def rescored(self, query: Query, hits: Scored) -> Floats:
        own, weight = self._own(query, hits), self._weight
        return own if weight == 1 else (1 - weight) * _spread(hits.scores).scaled + weight * _spread(own).scaled

    def arithmetic(self, query: Query, hits: Scored, place: int, before: Arithmetic) -> Arithmetic:
        own, weight, name = self._own(query, hits), self._weight, self.name
        steps = [
            *before.steps,
            *before.products(),
            f"before {name}: score {before.score:.6f}, rank {place + 1} of {len(own)}",
        ]
        if weight == 1:
            terms = [TermScore(f"[{name}]", float(own[place]), working="its score for the query and this text")]
        else:
            earlier = weighted_part("[first stage]", _spread(hits.scores), 1 - weight, place)
            terms = [earlier, weighted_part(f"[{name}]", _spread(own), weight, place)]
            steps += [
                f"score = {1 - weight:g} × first stage + {weight:g} × {name}",
                "each is scaled as (score − lowest) / (highest − lowest), over the hits that were reranked",
                f"first stage: {earlier.working} = {earlier.score:.6f}",
            ]
        steps.append(f"{name}: {terms[-1].working} = {terms[-1].score:.6f}")
        both = {"first_stage": before.score, "score": float(own[place]), "weight": weight}
        return Arithmetic(
            float(self.rescored(query, hits)[place]), tuple(terms), tuple(steps), before.statistics | {name: both}
        )


def _spread(scores: Floats) -> Side:
    """The scores from 0, for the lowest, to 1."""
    return linear(scores, float(scores.min()), float(np.ptp(scores)))
