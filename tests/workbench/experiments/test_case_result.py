import pytest

import whyrank

DOCUMENTS = [
    {"id": "short", "text": "Kiln hot."},
    {"id": "long", "text": "The kiln cools overnight. Unload the shelves at dawn."},
    {"id": "old", "text": "Glaze once.", "superseded_by": "short"},
    {"id": "staff", "text": "Kiln key.", "secret": "yes"},
]
PUBLIC = ["secret=no"]


def misses(case, *, documents=DOCUMENTS, chunk="document", **options):
    index = whyrank.Index.build([{"secret": "no"} | each for each in documents], chunk=chunk)
    return whyrank.evaluate(index, [{"query": "kiln"} | case], **options)["runs"][0]["cases"][0]["misses"]


def span(quote, doc_id="long"):
    return {"doc_id": doc_id, "quote": quote}


@pytest.mark.parametrize(
    ("cause", "evidence", "case", "options"),
    [
        ("missing_source", '"gone"', {"relevant": {"gone": 1}}, {}),
        ("missing_source", '"gone"', {"spans": [span("x", "gone")]}, {}),
        ("stale_source", "cools by noon", {"spans": [span("cools by noon")]}, {}),
        ("stale_source", "superseded by short", {"relevant": {"old": 1}}, {}),
        ("stale_source", "lock", {"spans": [span("lock", "staff")]}, {"where": PUBLIC}),
        ("ineligible", "secret=no", {"relevant": {"staff": 1}}, {"where": PUBLIC}),
        ("budget_loss", "takes 13 words, and the budget is 12", {"relevant": {"long": 1}}, {"budget": 12}),
        ("budget_loss", "rank 3", {"spans": [span("overnight")]}, {"budget": 12, "k": 3}),
        ("outranked", "rank 3", {"relevant": {"long": 1}}, {"budget": 12, "k": 2}),
        ("split_span", "15–32; the hits hold only 0–25", {"spans": [span("overnight. Unload")]}, {"chunk": "sentence"}),
        ("lexical_mismatch", "words: oven", {"query": "oven", "relevant": {"short": 1}}, {}),
        ("lexical_mismatch", "required text", {"spans": [span("at dawn")]}, {"chunk": "sentence"}),
        ("lexical_mismatch", "required text", {"spans": [span("at dawn")]}, {"k": 1}),
        ("outranked", "rank 3; rank 1 went to short", {"relevant": {"long": 1}}, {"k": 1}),
        ("outranked", "rank 3", {"spans": [span("overnight")]}, {"k": 1}),
        ("outranked", "Ties go to the lower id", {"relevant": {"staff": 1}}, {"k": 1}),
    ],
)
def test_a_planted_cause_is_named_with_its_evidence(cause, evidence, case, options):
    (miss,) = misses(case, **options)
    assert miss["cause"] == cause
    assert evidence in miss["evidence"]


@pytest.mark.parametrize(("true_colour", "cause"), [("红色", "perception"), ("gray", "lexical_mismatch")])
def test_a_wrongly_described_picture_is_no_fault_of_ranking(true_colour, cause):
    picture = {"id": "a.png", "text": "grey large square", "colour": "grey", "size": "large", "shape": "square"}
    case = {"query": "red", "relevant": {"a.png": 1}, "attributes": {"a.png": {"colour": true_colour}}}
    assert [miss["cause"] for miss in misses(case, documents=[picture])] == [cause]


def test_an_unknown_attribute_is_refused_with_its_case():
    with pytest.raises(whyrank.InputError, match=r'case "q".*"weight"'):
        misses({"id": "q", "relevant": {"short": 1}, "attributes": {"short": {"weight": "1"}}})


def test_an_alternative_that_was_not_needed_is_no_miss():
    assert misses({"spans": [{"any": [span("Glaze", "old"), span("Kiln hot", "short")]}]}, k=1) == []


def test_of_several_alternatives_the_closest_is_reported():
    (miss,) = misses({"spans": [{"any": [span("x", "gone"), span("cools")]}]}, k=1)
    assert (miss["doc_id"], miss["cause"], miss["quote"]) == ("long", "outranked", "cools")


def test_a_collapsed_document_names_the_twin_that_hid_it():
    twins = [{"id": doc_id, "text": "kiln hot today"} for doc_id in "ab"]
    (miss,) = misses({"relevant": {"b": 1}}, documents=twins, collapse=True)
    assert "near-duplicate a" in miss["evidence"]


def test_a_rank_far_below_k_is_exact():
    crowd = [{"id": f"{number:04}", "text": "kiln"} for number in range(700)]
    assert "rank 700;" in misses({"relevant": {"0699": 1}}, documents=crowd)[0]["evidence"]


def test_a_quote_in_front_matter_is_no_lexical_mismatch(tmp_path):
    (tmp_path / "a.md").write_text("---\ntopic: kiln\n---\n\nThe kiln is hot.\n")
    report = whyrank.evaluate(whyrank.Index.build(tmp_path), [{"query": "kiln", "spans": [span("topic", "a.md")]}])
    [miss] = report.runs[0].cases[0].misses
    assert miss.cause == "not_returned"
    assert "outside every chunk" in miss.evidence


@pytest.mark.parametrize(
    ("case", "cause", "hint"),
    [
        ({"spans": [span("the kiln cools, overnight")]}, "stale_source", 'has "The kiln cools overnight"'),
        ({"relevant": ["./long"]}, "missing_source", 'mean "long"'),
    ],
)
def test_a_mistyped_label_is_shown_what_it_nearly_names(case, cause, hint):
    [miss] = misses(case)
    assert miss["cause"] == cause
    assert hint in miss["evidence"]


@pytest.mark.parametrize(
    ("cases", "warning"),
    [
        ([{"query": "kiln", "relevant": ["short"], "spans": [span("dawn")]}], "do not grade as relevant"),
        ([{"query": "kiln", "relevant": ["short"]}, {"query": "Kiln", "relevant": ["long"]}], "the same question"),
    ],
)
def test_labels_that_contradict_each_other_give_a_warning(cases, warning):
    [line] = whyrank.evaluate(whyrank.Index.build(DOCUMENTS), cases).warnings
    assert warning in line


@pytest.mark.parametrize("method", ["bm25", "rm3"])
def test_an_outranked_miss_names_the_typed_terms_that_its_chunk_lacks(method):
    (miss,) = misses({"query": "hot kiln key", "relevant": {"long": 1}}, k=1, methods=[method])
    assert miss["evidence"].endswith(" Its chunk lacks: hot, key.")


def test_a_label_with_the_source_folder_in_its_path_is_told_the_id():
    (miss,) = misses({"relevant": {"manuals/long": 1}})
    assert miss["evidence"].endswith('Did you mean "long"?')


@pytest.mark.parametrize(("doc_id", "cause"), [("renamed", "missing_source"), ("short", "stale_source")])
def test_a_quote_that_has_moved_is_said_to_stand_elsewhere(doc_id, cause):
    (miss,) = misses({"spans": [span("cools overnight", doc_id)]})
    assert (miss["cause"], miss["facts"]["meant"]) == (cause, "long")
    assert '"staff"' not in misses({"spans": [span("Kiln key", doc_id)]}, where=PUBLIC)[0]["evidence"]


def test_an_unanswerable_case_that_a_document_now_answers_is_doubted_until_that_is_graded():
    cases = [
        {"id": "new", "query": "when to unload the shelves", "relevant": {}},
        {"id": "read", "query": "unload shelves", "relevant": {"long": 0}},
        {"id": "none", "query": "kiln price list", "relevant": {}},
    ]
    (problem,) = whyrank.evaluate(whyrank.Index.build(DOCUMENTS), cases)["label_problems"]
    assert (problem["case"], problem["doc_id"], problem["problem"]) == ("new", "long", "answered")
