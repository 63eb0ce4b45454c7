"""A small store of our own, which ranks by shared words, with one fault planted at a time."""

import asyncio
import json
import random
import re
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

import whyrank
from whyrank.cli.main import cli
from whyrank.workbench.retrievers import calls

draw = random.Random(1)
WORDS = sorted(
    {"".join(draw.choices("bdfgklmnprtv", k=3)) + "".join(draw.choices("aiou", k=1)) + "ndor" for _ in range(3000)}
)
draw.shuffle(WORDS)
SENTENCES = [" ".join(WORDS[at * 10 : at * 10 + 10]).capitalize() + "." for at in range(160)]
PARAGRAPHS = {
    f"p{page}.md": [" ".join(SENTENCES[at : at + 4]) for at in range(page * 16, page * 16 + 16, 4)]
    for page in range(10)
}
QUOTE, PAGE = SENTENCES[7], "p0.md"  # The last of the second paragraph.
CASE = {"id": "q", "query": " ".join(QUOTE.lower().split()[2:5]), "spans": [{"doc_id": PAGE, "quote": QUOTE}]}
EASY = [
    {"id": page, "query": texts[0][:40].rpartition(" ")[0], "relevant": [page]}
    for page, texts in list(PARAGRAPHS.items())[1:5]
]
CHUNKS = [{"text": text, "source": f"/srv/docs/{page}"} for page, texts in PARAGRAPHS.items() for text in texts]


@pytest.fixture(scope="module")
def index():
    return whyrank.Index.build([whyrank.Document(page, "\n\n".join(texts)) for page, texts in PARAGRAPHS.items()])


def retriever(chunks, asked=None, *, reads=None, reads_of_query=None, first=()):
    """Ties go to the later chunk, so what shares no word is missed. `first` come before all for the question."""

    def words(text, most):
        return set(re.findall(r"\w+", text.lower())[:most])

    def search(query, k=3):
        (asked if asked is not None else []).append(query)
        scored = [(each, len(words(query, reads_of_query) & words(each["text"], reads))) for each in reversed(chunks)]
        leading = [(each, 99) for each in first if query == CASE["query"]]
        return [*leading, *sorted(scored, key=lambda pair: -pair[1])][:k]

    return search


def diagnosed(index, chunks, search=None, case=CASE, stored=True):
    report = whyrank.evaluate(
        index, [case, *EASY], methods=search or retriever(chunks), stored=chunks if stored else None, k=3
    )
    (miss,) = report.runs[0].cases[0].misses
    assert report.runs[0].calls <= 5 + 3 * sum(bool(each.misses) for each in report.runs[0].cases)
    return report, miss


def changed(change):
    return [each | {"text": change(each["text"])} for each in CHUNKS]


@pytest.mark.parametrize(
    "chunks",
    [
        changed(lambda text: "Studio manual > Firing\n" + text.replace(" ", "\n ")),
        [{"page_content": f"<p><b>{each['text']}</b></p>", "id": 7} for each in CHUNKS],
        [{"id": n, "payload": {"text": each["text"], "start": 0, "end": 9}} for n, each in enumerate(CHUNKS)],
        [each["text"].upper() for each in CHUNKS],
    ],
)
def test_a_hit_is_matched_by_its_own_text(index, chunks):
    run = whyrank.evaluate(index, [CASE], methods=lambda query: [chunks[20], chunks[1]], stored=chunks).runs[0]
    assert (run.measures["SpanRecall@10"], run.measures["RR@10"], run.warnings) == (1, 0.5, [])


def test_a_text_that_two_documents_hold_is_that_of_the_labelled_one():
    twins = whyrank.Index.build([{"id": name, "text": PARAGRAPHS[PAGE][1]} for name in ("a", PAGE)])
    assert not whyrank.evaluate(twins, [CASE], methods=lambda query: [PARAGRAPHS[PAGE][1]]).runs[0].causes


def test_a_store_may_return_only_its_own_ids(index):
    stored = [each | {"id": f"point-{n}"} for n, each in enumerate(CHUNKS)]
    assert not whyrank.evaluate(index, [CASE], methods=lambda query: ["point-1"], stored=stored).runs[0].causes


@pytest.mark.parametrize(
    ("cause", "chunks"),
    [
        ("not_ingested", CHUNKS[4:]),
        ("not_ingested", CHUNKS[:1] + CHUNKS[2:]),
        ("outdated_copy", changed(lambda text: text.replace(QUOTE.split()[6], "not"))),
        ("outdated_copy", changed(lambda text: text.replace(QUOTE, "It was all quite different then."))),
        (
            "split_span",
            [each | {"text": part} for each in CHUNKS for part in re.findall(r"(?:\S+ ?){1,3}", each["text"])],
        ),
    ],
)
@pytest.mark.parametrize("named", [True, False])
def test_what_is_wrong_with_the_stored_chunks_leads_the_report(index, cause, chunks, named):
    report, miss = diagnosed(index, chunks if named else [{"text": each["text"]} for each in chunks])
    assert (miss.cause, report.runs[0].fault) == (cause, cause)
    assert str(report).startswith("Your ")


def test_an_outdated_hit_needs_no_stored_chunks(index):
    _, miss = diagnosed(index, changed(lambda text: text.replace(QUOTE.split()[6], "never")), stored=False)
    assert (miss.cause, "never" in miss.evidence) == ("outdated_copy", True)


@pytest.mark.parametrize("reads_of_query", [None, 28])
def test_an_answer_beyond_the_encoder_is_found_by_probes(index, reads_of_query):
    chunks = [{"text": " ".join(texts), "source": page} for page, texts in PARAGRAPHS.items()]
    chunks += [{"text": f"Filler {n}", "source": "p9.md"} for n in range(12)]
    _, miss = diagnosed(index, chunks, retriever(chunks, reads=28, reads_of_query=reads_of_query))
    assert (miss.cause, miss.facts["chunk_words"]) == ("beyond_encoder", 160)


def test_a_filter_is_named_by_its_field(index):
    chunks = [each | {"lang": "de" if each["source"].endswith(PAGE) else "en"} for each in CHUNKS]
    _, miss = diagnosed(index, chunks, retriever(chunks[4:]))
    assert (miss.cause, miss.facts) == ("filtered_out", {"field": "lang", "value": "de"})


def test_copies_are_named_and_dropping_them_is_tried(index):
    report, miss = diagnosed(index, CHUNKS, retriever(CHUNKS, first=[CHUNKS[9]] * 3))
    assert (miss.cause, miss.facts) == ("crowded_out", {"copies": 2, "rank_without": 2})
    assert ("drop copies", 2, True) in [(each.change, each.rank, each.found) for each in miss.remedies]
    assert "Dropping copies would find your one miss, and lose none." in str(report)


def test_one_document_can_take_the_places(index):
    assert diagnosed(index, CHUNKS, retriever(CHUNKS, first=CHUNKS[8:12]))[1].facts["rival"] == "p2.md"


def test_a_typo_is_corrected_and_asked_again(index):
    word = QUOTE.lower().split()[3]
    _, miss = diagnosed(index, CHUNKS, case=CASE | {"query": word[:-2] + "ro"})
    assert (miss.cause, miss.facts) == (
        "misspelt_query",
        {"corrections": {word[:-2] + "ro": word}, "corrected_rank": 1},
    )


def test_an_exact_name_is_found_by_keyword_search():
    texts = {f"t{n}": f"The printer shows error E47{n:02} when it starts." for n in range(8)}
    case = {"query": "code E4707", "relevant": ["t7"]}
    index = whyrank.Index.build([{"id": name, "text": text} for name, text in texts.items()])
    run = whyrank.evaluate(
        index, [case, {"query": "E4707", "relevant": ["t1"]}], methods=lambda query: ["t0", "t1"], k=2
    ).runs[0]
    assert run.cases[0].misses[0].cause == "exact_term"
    # For "E4707", t0 and t7 come first in their rankings, and push t1 out.
    assert [(each.change, each.found, each.lost) for each in run.remedies] == [("add keyword search", 1, 1)]


def test_a_sound_store_gets_no_fault_and_each_question_is_asked_once(index):
    asked, rivals = [], [CHUNKS[at] for at in (8, 12, 16, 20)]
    report, miss = diagnosed(index, CHUNKS, retriever(CHUNKS, asked, first=rivals))
    assert (miss.cause, miss.rank, report.runs[0].fault) == ("just_past_k", 5, None)
    assert [asked.count(case["query"]) for case in (CASE, *EASY)] == [2, 1, 1, 1, 1]
    assert f"search was called {len(asked)} times." in str(report)
    assert {each.change: each.rank for each in miss.remedies if each.found}["ask for 6 hits"] == 5


@pytest.mark.parametrize(
    ("chunks", "causes"),
    [
        (CHUNKS, {}),
        (CHUNKS[2:], {"not_ingested": 1}),
        (CHUNKS[4:], {"not_ingested": 1}),
        ([CHUNKS[1] | {"text": text} for text in (QUOTE[45:], "Between.", QUOTE[:45])] + CHUNKS[2:], {"split_span": 1}),
    ],
)
def test_with_no_source_the_stored_chunks_are_the_corpus(chunks, causes):
    mine, ours = whyrank.compare(None, [CASE, *EASY], methods=[retriever(chunks), "bm25"], stored=chunks, ks=3).runs
    assert mine.causes == causes
    assert ours.cases[1].hits[0].text == PARAGRAPHS["p1.md"][0]


def test_an_asynchronous_retriever_is_asked_inside_a_running_loop_too(index):
    search, loops = retriever(CHUNKS), set()

    async def slowly(query, k=3):
        loops.add(asyncio.get_running_loop())
        await asyncio.sleep(0)
        return search(query, k)

    async def notebook():
        return whyrank.evaluate(index, [CASE, *EASY], methods=slowly, k=3)

    assert (asyncio.run(notebook()).runs[0].measures["R@3"], len(loops)) == (1, 1)


def test_a_failed_call_is_no_miss_and_passes_no_gate(index):
    def flaky(query):
        if query == CASE["query"]:
            raise TimeoutError("no answer")
        return retriever(CHUNKS)(query)

    report = whyrank.compare(index, [CASE, *EASY], methods=[flaky, "bm25"])
    run = report["runs"][0]
    assert (run["failed"], run["causes"], run["queries"]) == ({"q": "TimeoutError: no answer"}, {}, 4)
    assert run["measures"]["R@10"] == 1
    with pytest.raises(whyrank.InputError, match="cannot be judged") as raised:
        whyrank.evaluate(index, [CASE, *EASY], methods=flaky, min="R@10=0.5")
    assert raised.value.report.runs[0].queries == 4
    with pytest.raises(whyrank.InputError, match="Every call"):
        whyrank.evaluate(index, [CASE], methods=flaky)


def test_a_saved_run_is_finished_after_a_failure_and_diagnosed_without_a_call(index, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    index.save("index")
    for name, lines in (("cases.jsonl", [CASE, *EASY]), ("stored.jsonl", CHUNKS[4:])):
        Path(name).write_text("".join(json.dumps(line) + "\n" for line in lines))
    Path("flaky_store.py").write_text(
        f"asked = []\ndef search(query):\n    asked.append(query)\n    assert len(asked) != 2\n"
        f"    return {CHUNKS[4:7]}\n"
    )

    def command(line):
        return CliRunner().invoke(cli, f"{line} index --cases cases.jsonl".split(), catch_exceptions=False)

    assert command("run --method flaky_store:search --out r.jsonl").exit_code == 2
    assert command("eval --run r.jsonl --min R@10=0").exit_code == 2
    assert "was called 1 time." in command("run --method flaky_store:search --out r.jsonl").stderr
    said = command("eval --run r.jsonl --stored stored.jsonl --min R@10=0")
    assert said.exit_code == 0
    assert said.stdout.startswith("Your store lacks the answer to 1 of your 4 misses. Ingest: p0.md.")


@pytest.mark.parametrize("label", ["1", "7"])
def test_with_no_source_labels_name_documents_or_else_chunks(label):
    stored = [{"id": "1" if label == "1" else "6", "doc_id": "2", "text": "Wet clay."}]
    stored.append({"id": "7", "doc_id": "1" if label == "1" else "2", "text": "Hot kiln."})
    report = whyrank.evaluate(
        None, [{"query": "kiln", "relevant": [label]}], methods=lambda query: stored, stored=stored
    )
    assert report.runs[0].measures["RR@10"] == 0.5


def test_probes_stay_within_three_calls_for_a_miss_and_a_retriever_that_is_down_is_left_alone(index):
    asked, cases = [], [CASE | {"id": str(at), "query": f"question {at}"} for at in range(100)]
    long = [{"text": " ".join(texts), "source": page} for page, texts in PARAGRAPHS.items()]
    whyrank.evaluate(index, cases, methods=retriever(long, asked), stored=long, k=3)
    assert 200 < len(asked) == len({*asked}) + 100 <= 400

    def down(query):
        asked.append(query)
        return [] if len(asked) < 3 else 1 / 0

    asked.clear()
    run = whyrank.evaluate(index, cases, methods=down).runs[0]
    assert (run.queries, len(run.failed), len(asked) < 30) == (2, 98, True)


@pytest.fixture
def never(monkeypatch):
    """An event that is set only after the test."""
    monkeypatch.setattr(calls, "_PATIENCE", 0.5)
    monkeypatch.setattr(calls, "_FIRST_PATIENCE", 0.5)
    yield (event := threading.Event())
    event.set()


@pytest.mark.parametrize("kind", ["function", "generator", "asynchronous", "off the main thread"])
def test_a_call_that_hangs_has_failed_and_the_others_count(index, never, kind):
    def function(query):
        return never.wait() if query == CASE["query"] else retriever(CHUNKS)(query)

    def generator(query):
        yield from function(query) or ()

    async def asynchronous(query):
        return await asyncio.sleep(1e6) if query == CASE["query"] else function(query)

    def gate():
        method = {"generator": generator, "asynchronous": asynchronous}.get(kind, function)
        whyrank.evaluate(index, [*EASY[:2], CASE, *EASY[2:]], methods=method, min="R@10=0.5")

    with pytest.raises(whyrank.InputError, match="no answer within") as raised, ThreadPoolExecutor() as pool:
        pool.submit(gate).result() if kind == "off the main thread" else gate()
    (run,) = raised.value.report.runs
    assert (list(run.failed), run.queries, run.measures["R@10"], run.causes) == (["q"], 4, 1, {})


def test_a_retriever_that_keeps_hanging_is_left_alone(index, never):
    asked = []
    with pytest.raises(whyrank.InputError, match="Every call"):
        whyrank.evaluate(index, [CASE, *EASY], methods=lambda query: asked.append(query) or never.wait())
    assert len(asked) == 3


def test_a_client_that_is_bound_to_its_thread_still_answers(index):
    def failed():
        with closing(sqlite3.connect(":memory:")) as store:
            return whyrank.evaluate(index, EASY, methods=lambda _: [*store.execute("select 'p1.md', 1")]).runs[0].failed

    with ThreadPoolExecutor() as pool:
        assert failed() == pool.submit(failed).result() == {}


@pytest.mark.parametrize(
    ("asked", "measures"),
    [
        ({}, {"nDCG@2": 0, "RR@2": 0, "R@2": 0}),
        ({"k": 3, "measures": "R@k"}, {"R@3": 1}),
        ({"measures": "R@9"}, {"R@9": 1}),
    ],
)
def test_a_function_is_read_as_deep_as_its_measures_say(index, asked, measures):
    def search(query, k=2):
        return ["p0.md", "p1.md", "p2.md"][:k]

    cases = [{"query": "kiln", "relevant": ["p2.md"]}]
    assert whyrank.evaluate(index, cases, methods=search, **asked).runs[0].measures == measures


def test_a_table_of_contents_is_no_outdated_copy(index):
    contents = {"text": "\n".join(SENTENCES[at] for at in (0, 4, 8, 12)), "source": PAGE}
    half = len(QUOTE) // 2
    chunks = [each | {"text": part} for each in CHUNKS for part in each["text"].partition(QUOTE[half:]) if part]
    _, miss = diagnosed(index, [contents, *chunks], retriever(chunks[::-1], first=[contents, *CHUNKS[8:10]]))
    assert (miss.cause, "into 2 chunks" in miss.evidence) == ("split_span", True)


def test_a_hit_that_is_only_a_snippet_of_the_right_chunk_is_told_so(index):
    def snippets(query, k=3):
        return [each | {"text": each["text"][:100] + "..."} for each, _ in retriever(CHUNKS)(query, k)]

    _, miss = diagnosed(index, CHUNKS, snippets)
    assert (miss.cause, "rank 1, shortened to 103 of" in miss.evidence) == ("split_span", True)


def test_ids_that_name_nothing_are_refused_and_not_diagnosed(index):
    with pytest.raises(whyrank.InputError, match="only ids that no stored chunk or document has: 3, 7"):
        diagnosed(index, CHUNKS, lambda query: [7, 3])
