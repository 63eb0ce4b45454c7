"""The stages of `auto`, by hand, and what it makes of queries as people type them."""

import math
import random

import pytest

from whyrank import Document, Index
from whyrank.search.index import setup_of, view_of
from whyrank.search.pipeline.registry import AUTO

PAGES = {
    "gas": "The gas kiln needs a flue, and a gas supply.",
    "electric": "An electric kiln plugs into the wall.",
    "apart": "Gas is sold in bottles, far from any kiln.",
    "commit": "git commit -m takes the message, and git push --force overwrites.",
    "find": "find -name matches a file by its name, and find -type by its kind.",
    "missing": "The message relation does not exist means that the table has another name.",
    "users": "All users share one table of passwords.",
}
SOURCE = """
def get_headers(headers):
    return Headers(headers) or Headers() or Headers([])


def headers():
    return Headers()


class Headers:
    '''A mapping of names to values, which keeps their order and ignores their letter case when it looks one up.'''

    def get(self, name):
        return Headers.lookup(self, name)
"""


@pytest.fixture(scope="module")
def pages():
    return Index.build([{"id": name, "text": text} for name, text in PAGES.items()])


@pytest.fixture(scope="module")
def code(tmp_path_factory):
    folder = tmp_path_factory.mktemp("code")
    (folder / "models.py").write_text(SOURCE)
    return Index.build(folder)


def test_a_new_index_stores_the_pipeline_and_not_its_name(pages):
    assert setup_of(pages).method == AUTO
    assert pages.search("gas kiln") == pages.search("gas kiln", method="auto") != []


@pytest.mark.parametrize(
    ("query", "found"),
    [
        ("kiln -gas", {"electric"}),
        ('kiln -"gas kiln"', {"electric", "apart"}),
        ('"gas kiln"', {"gas"}),
        ('flue for a "gas kiln"', {"gas"}),
        ('"kiln gas"', {"gas", "electric", "apart"}),  # No chunk holds it.
        ("-gas", {"gas", "apart"}),
        ("kiln +flue", {"gas"}),
    ],
)
def test_typed_marks_are_syntax(pages, query, found):
    assert set(pages.search(query).doc_ids) == found


@pytest.mark.parametrize(
    ("query", "page"),
    [
        ("git commit -m", "commit"),
        ("--force", "commit"),
        ("git push -f -force", "commit"),
        ("find -name", "find"),
        ('relation "users" does not exist', "missing"),
        ('relation "all users" does not exist', "missing"),
        ('ERROR: relation "all users" is unknown in the table', "missing"),
    ],
)
def test_pasted_marks_are_text(pages, query, page):
    assert page in pages.search(query, 2).doc_ids


def test_a_term_in_the_lead_adds_its_bonus_and_explain_tells_the_leads_part():
    index = Index.build([{"id": "a", "title": "Kiln", "text": "hot"}, {"id": "b", "title": "Hot", "text": "kiln"}])
    idf = math.log(1 + 0.5 / 2.5)
    assert index.search("kiln", method="bm25(lead_bonus=0.5)").scores == pytest.approx([1.5 * idf, idf])
    statistics = index.explain("kiln", "a", method="bm25(lead_bonus=0.5)").statistics
    assert statistics["lead"]["score"] == pytest.approx(1.5 * idf)
    assert "lead" not in index.explain("kiln", "b", method="bm25(lead_bonus=0.5)").statistics


def test_pairs_and_the_lead_by_hand():
    index = Index.build([{"title": "Kiln door", "text": "fire the kiln"}, {"title": "Ash pit", "text": "kiln to fire"}])
    plain = {hit.doc_id: hit.score for hit in index.search("fire the kiln now", method="bm25")}
    hits = index.search("fire the kiln now", method="bm25 | proximity(weight=0,pairs=0.6,lead=0.5)")
    assert hits.scores == pytest.approx([plain["0"] * (1 + 0.6 * 2 / 3 + 0.5 * 1 / 2), plain["1"]])


def test_a_term_that_chunks_repeat_counts_more():
    index = Index.build(["kiln kiln", "kiln please", "ash please", "clay clay"])
    plain = index.search("kiln", method="bm25").scores
    assert index.search("kiln", method="focus | bm25").scores == pytest.approx([s * (1 + 1 / 4) for s in plain])
    assert index.search("please", method="focus | bm25") == index.search("please", method="bm25")


@pytest.mark.parametrize("where", [None, "shelf=1"])
def test_repeats_are_counted_alike_on_both_paths(monkeypatch, where):
    rng, words = random.Random(0), [f"w{letter}" for letter in "bcdfghjklm"]
    texts = [
        [*rng.choices(words, range(1, 11), k=rng.randrange(25)), *["rare"] * (n % 500 < 1) * 2] for n in range(4000)
    ]
    index = Index.build([{"text": " ".join([*text, "x"]), "shelf": n % 2} for n, text in enumerate(texts)])
    asked, eligible = [*words, "rare", "x", "zebra"], texts[1::2] if where else texts
    expected, corpus = [sum(text.count(word) > 1 for text in eligible) for word in asked], view_of(index, where).corpus
    assert corpus.frequencies(asked, repeats=True)[1] == expected
    monkeypatch.setenv("WHYRANK_KERNELS", "always")
    corpus.count_queries(1)
    assert corpus.table is not None
    assert corpus.frequencies(asked, repeats=True)[1] == expected


def test_small_talk_does_not_drown_a_question():
    notes = [f"Glaze recipe {number} uses feldspar, silica and a frit, ground and sieved." for number in range(400)]
    notes += ["Crazing comes of a glaze that shrinks more than its body.", "Sorry, my brother is away this morning."]
    message = (
        "Good morning, and sorry to write again. My brother is away this week, so I am on my own and rather lost. "
        "What causes crazing in a glaze? Thanks a lot!"
    )
    index = Index.build(notes)
    assert (index.search(message, method="bm25")[0].doc_id, index.search(message)[0].doc_id) == ("401", "400")


@pytest.mark.parametrize("method", ["auto", "mine | exact"])
def test_the_only_holder_of_a_code_comes_first(method):
    texts = ["Error when saving a draft", "Saving a draft is slow", f"{'The job ran on. ' * 15}It ended with X9021."]
    documents = [Document(str(n), text, metadata={"open": n < 2}) for n, text in enumerate(texts)]
    index = Index.build(documents, methods={"mine": lambda query: ["0", "1"]})
    query = "error X9021 when saving a draft"
    hits = index.search(query, method=method)
    assert hits.doc_ids == ["2", "0", "1"]
    assert hits.scores[0] == pytest.approx(1.1 * hits.scores[1])
    assert index.search(query, 1, method=method) == hits[:1]
    explanation = index.explain(query, "2", method=method)
    assert sum(term.score for term in explanation.terms) == pytest.approx(hits.scores[0])
    assert "2" not in index.search(query, method=method, where="open=true").doc_ids
    index.update(add=[{"id": "3", "text": f"{'All was well. ' * 25}Then came X9021."}])
    assert index.search(query, method=method).doc_ids[0] == "0"


@pytest.mark.parametrize(
    ("query", "opening"),
    [
        ("Headers", "class Headers"),
        ("headers", "def headers"),
        ("where is the Headers class defined?", "class Headers"),
        ("web.get_headers", "def get_headers"),
        ("Headers.get", "def get(self"),
        ("get_headers()", "def get_headers"),
    ],
)
def test_a_definition_comes_before_its_uses(code, query, opening):
    assert opening in code.search(query)[0].text


@pytest.mark.parametrize(
    ("query", "citation"),
    [
        ("kiln.Shelf", "kiln.html#kiln.Shelf.load, Firing > class kiln.Shelf > load"),
        ("kiln.Shelf.load", "kiln.html#kiln.Shelf.load, Firing > class kiln.Shelf > load"),
        ("kiln.load", "kiln.html#kiln.load, Firing > awaitable kiln.load"),
        ("shop.van.Van.load", "shop.van.html#shop.van.Van.load, Deliveries > load"),
        ("shop.van", "shop.van.html, Deliveries"),
    ],
)
def test_a_name_in_a_manual_of_code_is_known_by_its_anchor(tmp_path, query, citation):
    shelf = '<dt id="kiln.Shelf">class kiln.Shelf<dd><dl><dt id="kiln.Shelf.load">load(pots)<dd>Fills it.</dl>'
    pages = {
        "kiln": f'<h1>Firing</h1><dl>{shelf}</dl><dl><dt id="kiln.load">awaitable kiln.load(n)<dd>Starts.</dl>',
        "shop.van": '<h1>Deliveries</h1><p>On Fridays.<dl><dt id="shop.van.Van.load">load(boxes)<dd>Packs.</dl>',
        "news": "<h1>News</h1><h2>shop.van</h2><p>The shop.van can load a kiln.Shelf, as kiln.load and Shelf.load do.",
    }
    for name, page in pages.items():
        (tmp_path / f"{name}.html").write_text(page)
    hits = Index.build(tmp_path).search(query)
    assert (hits[0].citation, hits.support.weak) == (citation, False)


@pytest.mark.parametrize("query", ["Shelf::load", "Shelf#load", "kiln.Shelf.load"])
@pytest.mark.parametrize(
    "method",
    [
        "<details><summary><section><a class=src href=a.rs#9>Source</a><h4>pub fn {}(self)</h4></section></summary>"
        "<p>Fills it.<h5>Panics</h5><p>If it is hot.</details>",
        "<section id='{0}(int)'><h3>{0}</h3><p>Fills it.<dl><dt>See also:<dd>Shelf.load</dl></section>",
    ],
)
def test_a_member_is_found_on_the_page_of_its_owner(tmp_path, method, query):
    for name in ("Van", "Shelf"):
        methods = "".join(map(method.format, ("load", "wipe", "stack")))
        (tmp_path / f"{name}.html").write_text(f"<h1>{name}</h1><p>To load a Shelf, see Shelf::load.{methods}")
    hit = Index.build(tmp_path).search(query)[0]
    assert hit.citation.startswith("Shelf.html")
    assert hit.citation.partition(", ")[2] in ("Shelf > pub fn load(self)", "Shelf > load")
    assert hit.text.split("\n\n")[1:] in (["Fills it."], ["Fills it.", "See also:", "Shelf.load"])


def test_a_name_typed_with_spaces_finds_its_definition(tmp_path):
    uses = "".join(f"## Step {n}\n\nThe peak heat, peak heat and peak_heat.\n\n" for n in range(3))
    (tmp_path / "a.md").write_text(f"{uses}## peak_heat\n\n{'It says how warm the kiln may get in the end. ' * 9}")
    index = Index.build(tmp_path)
    assert index.search("peak heat", method="bm25")[0].text.startswith("## Step")
    assert index.search("peak heat")[0].text.startswith("## peak_heat")


@pytest.mark.parametrize(
    ("query", "citation"),
    [
        ("shelves.py", "kiln/shelves.py, line 1"),
        ("kiln/shelves.py", "kiln/shelves.py, line 1"),
        ("where is TopShelf implemented", "kiln/shelves.py, lines 4–5, TopShelf"),
        ("TopShelf wipe", "kiln/shelves.py, lines 7–8, TopShelf.wipe"),
        ("wipe(cloth, times)", "kiln/shelves.py, lines 7–8, TopShelf.wipe"),
        ("--slow-cool", "flags.md, line 5, slow-cool"),
        ("basePath", "base.md, line 1"),
    ],
)
def test_names_as_people_type_them(tmp_path, query, citation):
    (tmp_path / "kiln").mkdir()
    shelf = 'import clay\n\n\nclass TopShelf:\n    """Hot."""\n\n    def wipe(self):\n        pass\n'
    (tmp_path / "kiln/shelves.py").write_text(shelf)
    (tmp_path / "use.txt").write_text("In kiln/shelves.py, shelves.py wipe a TopShelf: wipe, cloth, times. --slow-cool")
    (tmp_path / "flags.md").write_text("# Flags\n\n- `basePath`: the basePath.\n\n## slow-cool\n\nIt waits a day.")
    (tmp_path / "base.md").write_text("# basePath\n\nWhere the pots are kept.")
    hits = Index.build(tmp_path).search(query)
    assert (hits[0].citation.replace("Flags > ", "").removesuffix(", basePath")) == citation
    assert not hits.support.weak or "cloth" in query


def test_a_definition_whose_name_is_a_stop_word_is_found(tmp_path):
    (tmp_path / "a.py").write_text('def any(pots):\n    return 1\n\n\ndef fire():\n    """ANY pot, ANY kiln."""\n')
    assert Index.build(tmp_path).search("any")[0].citation == "a.py, lines 1–2, any"


def test_a_pages_name_finds_its_opening_and_joined_flags_their_options(tmp_path):
    options = "".join(f"## -{flag}\n\nWith -{flag}, {what} go too.\n\n" for flag, what in ["fb", "dc", "ne"])
    (tmp_path / "tool-clean.md").write_text(f"# Removing files\n\nIt takes away what is not tracked.\n\n{options}")
    (tmp_path / "settings.md").write_text(
        "# Tool settings\n\n## clean.force\n\nThe tool may clean, and tool clean obeys."
    )
    index = Index.build(tmp_path)
    assert index.search("tool clean", method="bm25")[0].doc_id == "settings.md"
    assert (index.search("tool clean")[0].doc_id, index.search("tool clean")[0].start) == ("tool-clean.md", 0)
    assert sorted(hit.text[:5] for hit in index.search("tool clean -fd", 2)) == ["## -d", "## -f"]


def test_a_word_is_an_option_with_two_signs_only_after_its_command():
    texts = ["kilnctl --slow takes a day.", "Fire the kiln slow.", "Fire the kiln hot.", "Run fire --hot at night."]
    index = Index.build(texts)
    assert index.search("kiln -slow").doc_ids == ["2"]
    assert index.search("fire -hot")[0].doc_id == "3"


def test_a_format_code_keeps_its_sign_and_its_case():
    index = Index.build(["Y is Y, and y is y.", "%y is the short year.", "%Y is the year with its century."])
    assert [index.search(code)[0].doc_id for code in ("%Y", "%y")] == ["2", "1"]


@pytest.mark.parametrize(
    ("name", "table"),
    [
        ("a.md", "| Name | Description |\n|---|---|\n| `vent()` | Minutes. |\n| `peak_heat(kiln)` | The top. |\n"),
        (
            "a.html",
            "<table><tr><th>Function<p>Description<tr><td>vent ( ) Opens.<tr><td>peak_heat ( kiln ) Top</table>",
        ),
    ],
)
def test_a_row_of_a_reference_table_defines_its_name_after_any_section_that_does(tmp_path, name, table):
    (tmp_path / name).write_text(table)
    (tmp_path / "uses.md").write_text("".join(f"## Heat {n}\n\npeak_heat, peak_heat.\n\n" for n in range(9)))
    assert Index.build(tmp_path).search("peak_heat")[0].doc_id == name
    (tmp_path / "z.md").write_text("## peak_heat\n\n" + "It says how warm the kiln gets in the end. " * 9)
    assert Index.build(tmp_path).search("peak_heat").doc_ids[:2] == ["z.md", name]


def test_an_identifier_alone_finds_its_holders_before_what_repeats_its_part():
    holders = [f"Call to_glaze {'and wait ' * 60}on day {n}." for n in range(9)]
    index = Index.build([*holders, "Glaze, glaze, glaze.", *["Clay."] * 200])
    assert index.search("to_glaze", method="bm25")[0].doc_id == "9"
    assert index.search("to_glaze").doc_ids[:4] == ["0", "1", "2", "9"]


@pytest.mark.parametrize(
    ("query", "hits"), [("kiln \u2013gas", 1), ("kiln \u2212gas", 1), ("kiln \u2013gas\u2013 hot", 2)]
)
def test_a_dash_is_a_minus_unless_it_is_one_of_a_pair(query, hits):
    assert len(Index.build(["The gas kiln.", "The wood kiln."]).search(query)) == hits


@pytest.mark.parametrize(("written", "typed"), [("المُوَظَّف", "الموظف"), ("שָׁלוֹם", "שלום")])
def test_vowel_marks_count_for_nothing(written, typed):
    index = Index.build([f"The word {written} is here.", f"The word {typed} is there.", "The kiln."])
    assert sorted(index.search(typed).doc_ids) == sorted(index.search(written).doc_ids) == ["0", "1"]
