"""BM25F, against hand arithmetic and against indexes in which a field is written out several times."""

import math
import random

import pytest

from whyrank import Index, InputError

WORDS = "kiln clay glaze hot wet ash the wheel".split()  # noqa: SIM905


def records(count=60):
    rng = random.Random(0)

    def text(longest):
        return " ".join(rng.choices(WORDS, k=rng.randrange(longest)))

    fields = {"title": 3, "summary": 5, "body": 12, "author": 3}
    return [
        {"id": f"d{n}", "shelf": n % 3, **{name: text(size) for name, size in fields.items()}} for n in range(count)
    ]


def ranked(index, method="bm25", **options):
    rankings = index.search_many(["kiln", "hot clay", "ash wheel glaze"], 100, method=method, **options)
    assert all(rankings)
    return [(hits.doc_ids, hits.scores) for hits in rankings]


def test_a_score_follows_by_hand():
    index = Index.build(
        [{"id": "a", "title": "kiln", "text": "hot kiln", "by": "ash"}, {"id": "b", "text": "wet clay", "by": "kiln"}]
    )
    # a: tf = 2.5 + 1 and length = 2.5 + 2 + 0.5. b: tf = 0.5 and length = 2 + 0.5. Both hold the term.
    idf, average = math.log(1 + 0.5 / 2.5), (5 + 2.5) / 2
    scores = [idf * tf * 2.2 / (tf + 1.2 * (0.25 + 0.75 * length / average)) for tf, length in [(3.5, 5), (0.5, 2.5)]]
    method = "bm25(title=2.5, by=0.5)"
    assert index.search("kiln", method=method).scores == pytest.approx(scores)
    explanation = index.explain("kiln", "a", method=method)
    assert "tf of kiln = 0.5 × 0 in by + 2.5 × 1 in title + 1 elsewhere" in explanation.steps
    assert "length = 0.5 × 1 in by + 2.5 × 1 in title + 2 elsewhere" in explanation.steps
    assert index.explain("kiln", "b", k=1, method=method).cause == "outranked"


@pytest.mark.parametrize(("built", "asked"), [(1, 3), (1, 0), (0, 2), (4, 1)])
def test_a_title_weight_equals_a_rebuild_with_it(built, asked):
    options = {"text_field": "body", "chunk": "words:4+1"}
    index, rebuilt = (Index.build(records(), title_weight=weight, **options) for weight in (built, asked))
    assert ranked(index, f"bm25(title={asked})") == ranked(rebuilt)


def test_a_field_counts_as_if_it_were_written_so_many_times():
    index = Index.build(records(), text_field=["summary", "body"])
    repeated = [r | {"text": " ".join([r["summary"]] * 3 + [r["author"]] * 2)} for r in records()]
    assert ranked(index, "bm25(summary=3, body=0, author=2)") == ranked(Index.build(repeated, text_field="text"))


def test_weights_follow_a_policy_and_updates_and_are_explained_to_the_bit():
    method, all_records = "bm25(title=1.7, text=0.3, author=0.9)", records()
    index = Index.build(all_records[:40], text_field="body")
    ranked(index, method)
    index.update(add=all_records[30:], remove=["d1", "d4"])
    eligible = [r for r in all_records if r["shelf"] == 1 and r["id"] not in ("d1", "d4")]
    assert ranked(index, method, where="shelf=1") == ranked(Index.build(eligible, text_field="body"), method)
    hits = index.search("hot clay", method=method)
    assert [index.explain("hot clay", hit.doc_id, method=method).score for hit in hits] == hits.scores


def test_headings_and_paths_find_passages_that_do_not_repeat_them(tmp_path):
    (tmp_path / "leave").mkdir()
    (tmp_path / "leave" / "rules.md").write_text("# Rules\n\n## Sickness\n\nCall us.\n\n### Notes\n\nBring one.\n")
    (tmp_path / "other.md").write_text("Nothing here.\n")
    index = Index.build(tmp_path, chunk="sentence")
    assert not index.search("leave")
    assert set(index.search("leave", method="bm25(path=1)").doc_ids) == {"leave/rules.md"}
    assert index.search("leave", method="bm25(path=1)").unknown_terms == []
    found = [{hit.text for hit in index.search("sickness", method=method)} for method in ("bm25", "bm25(headings=1)")]
    assert any("Bring one." in text for text in found[1] - found[0])


def test_a_field_of_excluded_documents_is_unknown():
    index = Index.build([{"text": "kiln", "team": "a"}, {"text": "kiln", "team": "b", "secret": "kiln"}])
    assert index.search("kiln", method="bm25(secret=2)").doc_ids == ["1", "0"]
    with pytest.raises(InputError, match=r'no argument "secret".* path, team\. '):
        index.search("kiln", method="bm25(secret=2)", where="team=a")


@pytest.mark.parametrize("weight", ["-1", "high", "1e9", "nan"])
def test_a_weight_out_of_range_is_refused(weight):
    with pytest.raises(InputError, match="weight of a field"):
        Index.build(["kiln"]).search("kiln", method=f"bm25(title={weight})")
