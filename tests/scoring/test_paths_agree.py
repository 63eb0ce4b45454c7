"""The compiled search path against its plain reference: the same chunks, in the same order, with the same bits."""

import random
import string
import warnings
from itertools import product

import numpy as np
import pytest
import Stemmer
from spellchecker import SpellChecker

import whyrank
from whyrank.index.policy import NO_POLICY
from whyrank.index.views import proximity
from whyrank.scoring.kernels.accumulate import WINDOW
from whyrank.scoring.kernels.select import select, sort_best
from whyrank.scoring.weightings import Bm25

WORDS = [f"w{number}" for number in range(3000)]
ZIPF = np.cumsum([1 / (number + 1) for number in range(len(WORDS))]).tolist()


def text(rng, longest):
    return " ".join(rng.choices(WORDS, cum_weights=ZIPF, k=rng.randint(1, longest)))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """More than two windows of short chunks, so with many ties, out of id order, in several segments with deletions."""
    rng = random.Random(0)
    ids = [f"d{number}" for number in range(2 * WINDOW + 777)]
    rng.shuffle(ids)
    documents = [{"id": doc_id, "text": text(rng, 12), "shelf": rng.randrange(50)} for doc_id in ids]
    index = whyrank.Index.build(documents[:-3000], analyzer="plain")
    index.update(add=documents[-3500:], remove=ids[:400])
    path = tmp_path_factory.mktemp("paths") / "index"
    index.save(path)
    return path


def on_both_paths(monkeypatch, folder, work):
    results = []
    for choice in ("never", "always"):
        monkeypatch.setenv("WHYRANK_KERNELS", choice)
        results.append(work(whyrank.Index.open(folder)))
    return results


@pytest.mark.parametrize("method", ["bm25", "bm25(k1=0,b=1)", "tfidf", "keyword"])
@pytest.mark.parametrize("where", [None, "shelf<25", "shelf=7"])
def test_both_paths_rank_and_score_alike(monkeypatch, folder, method, where):
    rng = random.Random(f"{method} {where}")
    queries = ["", "zebra", "w0", "w0 w1", *(text(rng, 6) for _ in range(30)), *(text(rng, 120) for _ in range(6))]

    def work(index):
        rankings = [index.search_many(queries, k, method=method, where=where) for k in (1, 10, 300)]
        rankings.append(index.search_many(queries[:8], 100_000, method=method, where=where))
        return [(hits.doc_ids, hits.scores) for batch in rankings for hits in batch]

    plain, compiled = on_both_paths(monkeypatch, folder, work)
    assert sum(len(ids) for ids, _ in plain) > 1000
    assert compiled == plain


@pytest.mark.parametrize("method", ["auto", "rm3", "rm3(terms=3)", "bm25 | proximity", "bm25 | linear(file={ranker})"])
def test_both_paths_agree_on_feedback_and_reranking(monkeypatch, tmp_path, method):
    rng = random.Random(method)
    ranker = tmp_path / "ranker.json"
    ranker.write_text('{"format": 1, "weights": {"bm25": 1, "coverage": 0.3, "title": 0.7, "closeness": 0.2}}')
    documents = [{"title": text(rng, 3), "text": text(rng, 40) + " w1_w2.w1 周末", "shelf": n % 3} for n in range(500)]
    index = whyrank.Index.build(documents[:400], title_weight=2)
    index.update(add=documents[400:], remove=["7"])
    index.save(tmp_path / "index")
    queries = ["", "zebra", "w1 w2 周末", *(text(rng, 6) for _ in range(25))]

    def work(index):
        rankings = index.search_many(queries, method=method.format(ranker=ranker), where="shelf<2")
        return [(hits.doc_ids, hits.scores) for hits in rankings]

    plain, compiled = on_both_paths(monkeypatch, tmp_path / "index", work)
    assert sum(len(ids) for ids, _ in plain) > 200
    assert compiled == plain


def test_both_paths_agree_on_leads_names_and_pairs(monkeypatch, tmp_path):
    rng = random.Random(2)

    def words(longest):
        return " ".join(
            rng.choices(
                [*WORDS[:25], "the", "of", "maxSize", "pool.max_size", "dying", "dies", "a.b", "b"],
                k=rng.randint(1, longest),
            )
        )

    for number in range(60):
        functions = (f"def {name}():\n    return '{words(30)}'\n" for name in rng.sample(WORDS[:25], 3))
        (tmp_path / f"w{number}.py").write_text("\n\n".join(functions))
        (tmp_path / f"page{number}.md").write_text(f"# {words(3)}\n\n{words(30)}\n\n## {words(3)}\n\n{words(130)}\n")
    index = whyrank.Index.build(tmp_path)
    index.update(add=[{"id": f"r{n}", "title": words(3), "text": words(20)} for n in range(30)], remove=["w3.py"])
    monkeypatch.setattr(proximity, "_STORED_WORDS_FROM", 200)
    index.save(tmp_path / "index")
    queries = ["", "the", *(words(6) for _ in range(40))]

    def work(index):
        rankings = index.search_many(queries, 40) + index.search_many(queries, where="doc_id!=w7.py")
        assert all(index.explain(hits.query).score == hits.scores[0] for hits in rankings[:15] if hits)
        return [(hits.doc_ids, hits.scores) for hits in rankings]

    plain, compiled = on_both_paths(monkeypatch, tmp_path / "index", work)
    assert sum(len(ids) for ids, _ in plain) > 1000
    assert compiled == plain


def test_both_paths_find_the_same_terms_in_untidy_queries(monkeypatch, tmp_path):
    rng = random.Random(4)
    pieces = [*"  \n\u00a0\u3000\x1f._'+#\0\u0301¨é图书カ", "Kilns", "the", "ＡＳＨ", "İ", "ß", "x" * 120, "™"]
    texts = ["".join(rng.choices(pieces, k=rng.randrange(14))) for _ in range(500)]
    with warnings.catch_warnings(action="ignore"):  # Of tokens that are too long.
        whyrank.Index.build(texts[:300]).save(tmp_path)

    def work(index):
        return [
            (hits.doc_ids, hits.scores)
            for method in ("bm25", "bm25", "auto")
            for hits in index.search_many(texts[300:], method=method)
        ]

    plain, compiled = on_both_paths(monkeypatch, tmp_path, work)
    assert sum(len(ids) for ids, _ in plain) > 1000
    assert compiled == plain


def test_both_paths_agree_on_weights_of_very_different_sizes(monkeypatch, folder):
    rng = random.Random(1)
    queries = [{word: 10 ** rng.uniform(-18, 6) for word in text(rng, 12).split()} for _ in range(60)]

    def work(index):
        rankings = index._store.view(NO_POLICY).top(queries, dict, Bm25(), 10)
        return [(scored.numbers.tolist(), scored.scores.tolist()) for scored in rankings]

    plain, compiled = on_both_paths(monkeypatch, folder, work)
    assert compiled == plain


def test_threads_change_no_ranking(monkeypatch, folder):
    monkeypatch.setenv("WHYRANK_KERNELS", "always")
    rng = random.Random(2)
    queries = [text(rng, 8) for _ in range(1500)]
    one, four = (whyrank.Index.open(folder).search_many(queries, threads=threads) for threads in (1, 4))
    assert [(hits.doc_ids, hits.scores) for hits in four] == [(hits.doc_ids, hits.scores) for hits in one]


@pytest.mark.parametrize("method", ["bm25", "tfidf", "keyword"])
def test_an_explanation_gives_the_compiled_score_to_the_bit(monkeypatch, folder, method):
    monkeypatch.setenv("WHYRANK_KERNELS", "always")
    index, query = whyrank.Index.open(folder), text(random.Random(3), 40)
    hits = index.search(query, method=method)
    assert [index.explain(query, hit.doc_id, method=method).score for hit in hits] == hits.scores


@pytest.mark.parametrize("seed", range(20))
def test_selection_agrees_with_sorting(seed):
    rng = np.random.default_rng(seed)
    count = int(rng.integers(1, 400))
    k = int(rng.integers(1, count + 1))
    scores, ranks = rng.integers(0, 1 + seed**2, count).astype(float), rng.permutation(count).astype(np.uint32)
    expected = ranks[np.lexsort((ranks, -scores))][:k].tolist()

    chosen = ranks.copy()
    select(scores.copy(), chosen, count, k)
    assert (set(chosen[:k].tolist()), chosen[k - 1]) == (set(expected), expected[-1])

    assert sort_best(scores, ranks, count, k, np.empty(count + 1, np.int64)) == k
    assert ranks[:k].tolist() == expected


def test_an_english_stem_opens_as_its_word_does_which_lets_the_kernel_pass_words_over():
    openings = ["".join(letters) for size in (1, 2) for letters in product(string.ascii_lowercase, repeat=size)]
    endings = ["", "y", "s", "e", "es", "ed", "ing", "ies", "ied", "ying", "ly", "edly", "ingly", "eed", "sses", "ys"]
    words = [*map("".join, product(openings, endings)), *filter(str.isalpha, SpellChecker().word_frequency.dictionary)]
    words += [word + ending for word in words[:12_000:3] for ending in ("ly", "ness", "ation", "ful", "al", "ies")]
    for word, stem in zip(words, Stemmer.Stemmer("english").stemWords(words), strict=True):
        shared = stem[:3] if len(stem) > 3 else stem[:2]
        assert word.startswith(shared) or (len(stem) < 4 and (word[:2], stem[1]) == (f"{stem[0]}y", "i"))
