"""Phrases and other conditions, on both paths and in both formats, against a scan of the text."""

import random
import re
from pathlib import Path

import pytest

from whyrank import Index
from whyrank.scoring.conditions import AnyTerm, Condition, Phrase
from whyrank.scoring.weightings import Bm25
from whyrank.search.index import store_of, view_of
from whyrank.text.phrases import phrase_tokens

# More than 127 words, so that some take two bytes; stop words; and words with one stem.
WORDS = [*"the of to be not kiln kilns hot clay".split(), *(f"w{number}" for number in range(300))]  # noqa: SIM905
WEIGHTS = [1 / (rank + 1) for rank in range(len(WORDS))]


def spaced(rng, size):
    return " ".join(rng.choices(WORDS, WEIGHTS, k=size))


def chinese(rng, size):
    return "".join(rng.choices("图书馆周末开放，", k=size))


def occurs(phrase, document):
    pattern = rf"(?<![a-z0-9]){phrase}(?![a-z0-9])"
    return any(re.search(pattern, document[field]) for field in ("title", "text"))


@pytest.mark.parametrize("kernels", ["never", "always"])
@pytest.mark.parametrize(("write", "analyzer"), [(spaced, "english"), (spaced, "technical"), (chinese, "plain")])
def test_the_hits_of_a_condition_are_those_of_a_scan(monkeypatch, kernels, write, analyzer):
    monkeypatch.setenv("WHYRANK_KERNELS", kernels)
    rng = random.Random(analyzer)
    documents = [
        {"id": f"d{n}", "title": write(rng, rng.randrange(3)), "text": write(rng, rng.randrange(60)), "shelf": n % 4}
        for n in rng.sample(range(400), 400)
    ]
    index = Index.build(documents[:300], analyzer=analyzer)
    index.update(add=documents[280:], remove=[document["id"] for document in documents[:10]])
    view, eligible = view_of(index, "shelf<3"), [document for document in documents[10:] if document["shelf"] < 3]
    analyzer, with_hits = view.settings.analyzer, 0
    for _ in range(50):
        wanted, unwanted = (write(rng, rng.randint(1, 4)).replace("，", "馆") for _ in range(2))
        required, excluded = (Phrase(phrase_tokens(analyzer, text)) for text in (wanted, unwanted))
        expected = {d["id"] for d in eligible if occurs(wanted, d) and not occurs(unwanted, d)}
        condition, counts = Condition((required,), (excluded,)), analyzer.counts(wanted)
        assert set(view.doc_ids(view.matching(condition))) == expected
        scores = dict(zip(view.doc_ids(view.numbers), view.score(counts, Bm25(), view.numbers).tolist(), strict=True))
        for k in (3, 1000):
            (found,) = view.top([counts], dict, Bm25(), k, condition_of=lambda _, given=condition: given)
            best = sorted((-scores[doc_id], doc_id) for doc_id in expected)[:k]
            assert list(zip((-found.scores).tolist(), view.doc_ids(found.numbers), strict=True)) == best
        with_hits += bool(expected)
    assert with_hits > 12


def test_both_paths_agree_on_required_and_excluded_terms(monkeypatch):
    rng = random.Random(0)
    documents = [spaced(rng, rng.randrange(30)) for _ in range(3000)]

    def clauses(most):
        return tuple(AnyTerm(tuple(spaced(rng, rng.choice([1, 1, 2])).split())) for _ in range(rng.randint(0, most)))

    queries = [(dict.fromkeys(spaced(rng, 4).split(), 1.0), Condition(clauses(2), clauses(1))) for _ in range(100)]
    results = []
    for kernels in ("never", "always"):
        monkeypatch.setenv("WHYRANK_KERNELS", kernels)
        view = view_of(Index.build(documents, analyzer="plain"))
        found = view.top(queries, lambda query: query[0], Bm25(), 7, condition_of=lambda query: query[1])
        results.append([(scored.numbers.tolist(), scored.scores.tolist()) for scored in found])
    assert results[0] == results[1]
    assert sum(bool(numbers) for numbers, _ in results[0]) > 50
    for (_, condition), (numbers, _) in zip(queries, results[0], strict=True):
        assert all(view.holds(number, clause) for number in numbers for clause in condition.required)
        assert not any(view.holds(number, clause) for number in numbers for clause in condition.excluded)


def test_both_paths_agree_on_a_phrase_of_stop_words_beside_other_terms(monkeypatch):
    rng = random.Random(0)
    documents = [spaced(rng, rng.randrange(30)) for _ in range(1000)]
    queries = [
        (
            {word: rng.choice([0.5, 1.0]) for word in rng.sample([*WORDS[7:], "unknown"], rng.randint(1, 3))},
            Condition((Phrase(tuple(rng.choices(WORDS[:4], k=rng.randint(1, 3)))),)),
        )
        for _ in range(100)
    ]
    results = []
    for kernels in ("never", "always"):
        monkeypatch.setenv("WHYRANK_KERNELS", kernels)
        found = view_of(Index.build(documents)).top(queries, lambda q: q[0], Bm25(), 7, condition_of=lambda q: q[1])
        results.append([(scored.numbers.tolist(), scored.scores.tolist()) for scored in found])
    assert results[0] == results[1]
    assert sum(scores[-1] > 0 for _, scores in results[0] if scores) > 10
    assert sum(scores[0] > scores[-1] == 0 for _, scores in results[0] if scores) > 10


@pytest.mark.parametrize("kernels", ["never", "always"])
def test_segments_of_both_formats_are_searched_as_one(monkeypatch, tmp_path, kernels):
    monkeypatch.setenv("WHYRANK_KERNELS", kernels)
    Index.open(Path(__file__).parents[1] / "fixtures" / "index-1").save(tmp_path)
    Index.open(tmp_path).update(add=[{"id": "new", "text": "The kiln is hot today."}, {"id": "no", "text": "hot kiln"}])
    mixed = Index.open(tmp_path)
    view = view_of(mixed)
    assert {part.segment.stores_words for part in view.snapshot.parts} == {False, True}
    assert sorted(mixed.search('"kiln is hot"', method="syntax | bm25").doc_ids) == ["kiln.md", "new"]
    fresh = Index(store_of(mixed).rebuilt(view.settings))
    assert fresh.info()["index_version"] == mixed.info()["index_version"]
    for method in ("bm25", "tfidf", "rm3", "bm25 | proximity", "bm25(title=2)"):
        one, other = (index.search("hot kiln clay", method=method) for index in (mixed, fresh))
        assert (one.doc_ids, one.scores) == (other.doc_ids, other.scores)
