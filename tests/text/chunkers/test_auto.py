"""Passages that stand alone, from a file's bytes to its chunks, leads and citations."""

import random
from itertools import pairwise
from typing import NamedTuple

import pytest

from whyrank import Index
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import read_content
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.citation import cite
from whyrank.text.leads import Lead, lead_parts
from whyrank.text.words import count_words

TREES = [f"{name}{number}" for number in range(12) for name in ("alder", "birch", "cedar", "hazel", "rowan")]


class Passage(NamedTuple):
    text: str
    lead: Lead
    citation: str


def passages(name, content, spec="auto"):
    (document,) = read_content(content.encode(), name, ReadOptions())
    spans = parse_chunker(spec).spans(document)
    return [Passage(document.text[a:b], lead_parts(document, a, b), cite(document, a, b)) for a, b in spans]


def holding(quote, found):
    (passage,) = [passage for passage in found if quote in passage.text]
    return passage


def prose(sentences, word="clay"):
    return " ".join(f"The {word} of batch {number} dries slowly in the shed." for number in range(sentences))


# For each way to write a list of definitions: the file, what comes before it, an entry, and what comes after.
DEFINITION_LISTS = [
    ("a.html", "<h1>Kiln</h1><dl>", "<dt>{}</dt><dd><p>{}</p></dd>", "</dl>"),
    ("a.html", "<h1>Kiln</h1><ul>", "<li><code>{}</code>: {}</li>", "</ul>"),
    ("a.html", "<h1>Kiln</h1>", "<details><summary>{}</summary>{}</details>", ""),
    ("a.md", "# Kiln\n\n", "{}\n: {}\n\n", ""),
    ("a.md", "# Kiln\n\n", "{}\n\n:   {}\n\n", ""),
    ("a.md", "# Kiln\n\n", "**{}**  \n{}\n\n", ""),
    ("a.md", "# Kiln\n\n", "`{}`\n\n{}\n\n", ""),
    ("a.md", "# Kiln\n\n", "- `{}`: {}\n", ""),
    ("a.md", "# Kiln\n\n", "**{}**: {}\n\n", ""),
    ("a.md", "# Kiln\n\n", "{}\n    {}\n\n", ""),
    ("a.txt", "Kiln\n====\n\n", "{}:\n\n    {}\n\n", ""),
    ("a.md", "# Kiln\n\n", "* **{}** – {}\n", ""),
    ("a.md", "# Kiln\n\n<dl>\n", "<dt>{}</dt>\n<dd>{}</dd>\n", "</dl>"),
    ("a.rst", "Kiln\n====\n\n", "{}\n   {}\n\n", ""),
    ("a.rst", "Kiln\n====\n\n", ".. option:: {}\n\n   {}\n\n", ""),
    ("a.txt", "Kiln\n====\n\n", "{}::\n\t{}\n\n", ""),
    ("a.adoc", "= Kiln\n\n", "`{}`:: {}\n", ""),
    ("a.txt", "Kiln\n====\n\n", "       {}\n           {}\n\n", ""),
]


@pytest.mark.parametrize("term", ["--vent-{}", "kiln.vent{}"])
@pytest.mark.parametrize(("name", "before", "entry", "after"), DEFINITION_LISTS)
def test_a_term_is_with_its_definition_and_cites_it(name, before, entry, after, term):
    definitions = {term.format(n): f"Opens flap{n}x. {prose([1, 4, 25][n % 3], f'lid{n}x')}" for n in range(6)}
    found = passages(name, before + "".join(entry.format(*pair) for pair in definitions.items()) + after)
    for number, own in enumerate(definitions):
        first = holding(f"flap{number}x", found)
        assert own in first.text
        assert first.lead.defines == own
        assert all(each.citation.endswith(f"Kiln > {own}") for each in found if f"lid{number}x" in each.text)
    assert sum(bool(each.lead.defines) for each in found) == 6
    assert max(count_words(each.text) for each in found) <= 100


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.html", "<dl><dt>-f<dt>--force<dd>Fires wet pots.<dt>-q<dd>Says less.</dl>"),
        ("a.html", "<dl><dt>-f<br>--force<dd>Fires wet pots.<dt>-q<dd>Says less.</dl>"),
        ("a.txt", "-f::\n--force::\n\tFires wet pots.\n-q::\n\tSays less."),
        ("a.txt", "Options:\n  -f, --force   Fires wet pots.\n  -q            Says less."),
        ("a.rst", "-f, --force  Fires wet pots.\n-q           Says less."),
        ("a.txt", "OPTIONS\n    -f\n    --force\n        Fires wet pots.\n\n    -q\n        Says less."),
    ],
)
def test_several_spellings_share_a_definition(name, text):
    assert [each.lead.defines for each in passages(name, text)] == ["-f, --force", "-q"]


def test_a_programs_help_lists_its_options():
    text = "Fires pots.\n  -a, --all   Every shelf,\n              top first.\n      --cone=N  How hot.\n  -q  Quiet."
    assert [each.lead.defines for each in passages("a.txt", text)] == ["", "-a, --all", "--cone=N", "-q"]


def test_a_term_is_cited_by_its_anchor_and_keeps_its_lead_in():
    terms = '<dl><dt id="v">vent (hours)<dd>Opens.<dt><a name="d"></a>damper<dd>Shuts.</dl>'
    _, first, second, last = passages("a.html", f"<h1 id=k>Kiln</h1><p>{prose(5)} These are set:</p>{terms}<p>Done.")
    assert (first.text, first.citation) == ("These are set:\n\nvent (hours)\n\nOpens.", "a.html#v, Kiln > vent")
    assert (second.citation, last.citation) == ("a.html#d, Kiln > damper", "a.html#k, Kiln")


def test_a_short_definition_keeps_its_values_and_a_long_one_heads_them():
    text = "--heat::\n\tOne of these. {}\n+\nlow;;\n\tCone four.\nhigh;;\n\tCone ten.\n\nAfterwards, wait."
    assert [each.lead.headings for each in passages("a.txt", text.format(""))] == [("--heat",), ()]
    assert holding("ten", passages("a.txt", text.format(prose(10)))).lead.headings == ("--heat", "high")


@pytest.mark.parametrize(
    ("name", "form"),
    [
        ("a.md", "**{}**\n\n{}\n\n"),
        ("a.md", "{}\n\n{}\n\n"),
        ("a.txt", "Q: {}\nA: {}\n"),
        ("a.txt", "{}\n{}\n\n"),
        ("a.rst", "{}\n\n{}\n\n"),
        ("a.html", "<p><b>{}</b></p><p>{}</p>"),
    ],
)
def test_a_question_is_with_its_answer(name, form):
    answers = {f"May I fire pot {number}?": f"Yes{number}x. {prose(3 + 6 * number)}" for number in range(3)}
    found = passages(name, "".join(form.format(*pair) for pair in answers.items()))
    for number, question in enumerate(answers):
        passage = holding(f"Yes{number}x", found)
        assert question in passage.text
        assert passage.citation.endswith(question)
    assert found[-1].lead.headings == ("May I fire pot 2?",)


def test_prose_that_asks_or_hangs_has_no_terms():
    text = f"{prose(2)}\n\nAnd why not?\n\n{prose(2)}\n\nAda wrote\n    a short note.\n\n{prose(1)}"
    assert [each.lead.headings for each in passages("a.txt", text)] == [()]


@pytest.mark.parametrize("sentences", [5, 9, 10])
@pytest.mark.parametrize(
    ("name", "form", "item"),
    [
        ("a.md", "{}\n\n{}", "- {}\n"),
        ("a.txt", "{}\n\n{}", "1. {}\n"),
        ("a.rst", "{}\n\n{}", "* {}\n\n"),
        ("a.html", "<p>{}<ul>{}</ul>", "<li>{}"),
    ],
)
def test_a_lead_in_stays_with_its_list(name, form, item, sentences):
    def cut(trees):
        items = "".join(item.format(f"Plant {tree} by the wall.") for tree in trees)
        return passages(name, form.format(f"{prose(sentences)} Do these in spring:", items))

    assert f"{TREES[14]} " in holding("in spring:", cut(TREES[:15])).text
    long = cut(TREES)
    assert f"{TREES[0]} " in holding("in spring:", long).text
    assert long[-1].lead.header == "Do these in spring:"


def test_a_label_stays_with_its_text_and_short_items_are_no_labels():
    assert "Note\n\nThe lid" in passages("a.html", f"<p>{prose(6)}<p>Note<p>{prose(6, 'lid')}")[1].text
    found = passages("a.html", "<ul>" + "".join(f"<li>Red {tree} tree" for tree in TREES))
    assert all(each.text.endswith("tree") and count_words(each.text) <= 100 for each in found)


@pytest.mark.parametrize("sentences", [6, 8, 9])
def test_a_sentence_around_a_listing_is_not_cut(sentences):
    page = f"<p>{prose(sentences)} It is the same as<pre>{'fire six ' * 6}</pre><p>but takes longer. {prose(7, 'lid')}"
    assert "but takes longer." in holding("the same as", passages("a.html", page)).text


def test_a_listing_stays_whole_under_its_lead_in():
    listing = "```\n" + "fire --cone six\n\n" * 32 + "```"
    assert holding("Run this", passages("a.md", f"{prose(9)} Run this on the kiln:\n\n{listing}")).text.endswith(
        listing
    )


RULE = "+---------+-------+\n"
TABLES = [
    ("a.md", "| Tree | Price |\n|---|---|\n", "| {} | {} |\n", ""),
    ("a.md", "<table>\n<tr><th>Tree</th><th>Price</th></tr>\n", "<tr>\n<td>{}</td>\n<td>{}</td>\n</tr>\n", "</table>"),
    ("a.html", "<table><tr><th>Tree<th>Price", "<tr><td>{}<td>{}", "</table>"),
    ("a.txt", "Tree | Price\n-----|------\n", "{} | {}\n", ""),
    ("a.adoc", "|===\n|Tree | Price\n\n", "|{}\n|{}\n\n", "|==="),
    (
        "a.rst",
        f"{RULE}| Tree    | Price |\n{RULE.replace('-', '=')}",
        "| {:7} |       |\n|         | {} |\n" + RULE,
        "",
    ),
    ("a.rst", "=======  =====\nTree     Price\n=======  =====\n", "{:7}  {}\n", "=======  ====="),
    ("a.rst", ".. list-table::\n   :header-rows: 1\n\n   * - Tree\n     - Price\n", "   * - {}\n     - {}\n", ""),
]


@pytest.mark.parametrize(("name", "head", "row", "foot"), TABLES)
def test_a_row_is_whole_and_under_its_header(name, head, row, foot):
    prices = {tree: f"{number}p. {prose(15 if number == 20 else 0)}end{number}x" for number, tree in enumerate(TREES)}
    found = passages(name, head + "".join(row.format(*pair) for pair in prices.items()) + foot)
    assert len(found) > 2
    assert "Tree" in holding("end0x", found).text
    for tree, price in prices.items():
        assert any(tree in each.text and price in each.text for each in found)
    assert all(each.lead.header.replace("|", " ").split() == ["Tree", "Price"] for each in found[1:])


def test_the_lead_names_the_title_the_file_and_the_headings():
    found = passages("staff/leave.md", "# Handbook\n\nRead it.\n\n## Parents\n\nTake time.\n\n### Notice\n\nTell Ada.")
    assert [str(each.lead) for each in found[::2]] == [
        "Handbook (staff/leave)",
        "Handbook (staff/leave)\nParents > Notice",
    ]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.txt", "Kiln\n====\n\nCooling\n-------\nWait."),
        ("a.adoc", "= Kiln\n\n[[cool]]\n== Cooling\n\nWait."),
        ("a.org", "* Kiln\n** Cooling\nWait."),
        ("a.tex", "\\section{Kiln}\n\\subsection*{Cooling}\nWait."),
    ],
)
def test_plain_text_has_headings_too(name, text):
    (passage,) = passages(name, text)
    assert passage.lead.headings == ("Kiln", "Cooling")


@pytest.mark.parametrize("method", [None, "bm25"])
@pytest.mark.parametrize(
    ("kind", "page", "link"),
    [
        ("md", "# {}\n\n{}", "- [{0}]({0}.md)\n"),
        ("html", "<h1>{}</h1><table>{}</table>", '<tr><td><a href="{0}.html">{0} and how to grow it</a>'),
        ("html", "<h1>{}</h1>{}", '<dl><dt id="{0}">{0}, <a href="{0}.html">{0}</a></dt></dl>'),
    ],
)
def test_an_index_ranks_below_its_pages_and_loses_no_text(tmp_path, kind, page, link, method):
    for tree in TREES:
        (tmp_path / f"{tree}.{kind}").write_text(page.format(tree, prose(9)))
    (tmp_path / f"index.{kind}").write_text(page.format("Index", "".join(map(link.format, [*TREES, "yew"]))))
    index = Index.build(tmp_path)
    assert [index.search(tree, method=method)[0].doc_id for tree in TREES] == [f"{tree}.{kind}" for tree in TREES]
    assert index.search("yew", method=method)[0].doc_id == f"index.{kind}"
    assert len(index.document(f"index.{kind}").chunks) <= 3


def test_a_record_as_long_as_a_page_is_cut_like_a_file():
    page = f"# Kiln\n\n## Firing\n\n{prose(90)}\n\n## Cooling\n\nOpen the damper."
    records = [
        {"id": "guide/kiln.md", "title": "Kiln", "text": page},
        {"id": "abstract", "title": "Ash", "text": f"{prose(40)} Potash."},
        {"id": "cut", "text": f"{prose(120)} Feldspar.", "metadata": {"chunk_index": 3}},
    ]
    index = Index.build(records)
    hit = index.search("damper")[0]
    assert (hit.text, hit.lead) == ("## Cooling\n\nOpen the damper.", "Kiln (guide/kiln)\nCooling")
    assert hit.citation == "guide/kiln.md, Kiln > Cooling"
    assert [index.search(word)[0].id for word in ("potash", "feldspar")] == ["abstract", "cut"]
    assert Index.build(records, chunk="classic").search("damper")[0].id == "guide/kiln.md"


def test_a_text_past_what_is_parsed_is_still_cut_by_its_headings_and_sentences(monkeypatch):
    monkeypatch.setattr("whyrank.sources.formats.markdown.PARSED_MARKS", 2)
    monkeypatch.setattr("whyrank.text.chunkers.auto.WINDOW_CHARACTERS", 900)
    found = passages("a.md", f"# Kiln\n\n## Firing\n\n{prose(90)}")
    assert " ".join(each.text for each in found).endswith(prose(90))
    assert all(each.text.endswith("shed.") and each.lead.headings == ("Firing",) for each in found)


def test_the_earlier_chunker_heeds_no_guessed_structure():
    assert len(passages("a.txt", "Kiln\n====\n\n-a::\n\tAll.\n\nAsh\n===\n\n-b::\n\tBoth.", "classic")) == 1


PIECES = [
    *("\n", "\n", "\n\n", "\n\n", " ", "    ", "\t", "kiln ", "Hot clay. ", "周末", "?", ":", "::", "Q: ", "**", "`"),
    *(
        "- ",
        "1. ",
        "# ",
        "== ",
        "====",
        "----",
        "```",
        "|",
        "|===",
        "|-|-|",
        "+---+",
        "+",
        "--",
        "--force",
        ": ",
        "{",
        "}",
    ),
    *(".. option:: ", ".. list-table::", "* - ", "[a](a.md)", "[[a]]", "<dl>", "<dt>", "<dt id=a>", "<dd>", "</dl>"),
    *(
        "<ul>",
        "<li>",
        "</ul>",
        "<table>",
        "<tr>",
        "<td rowspan=2>",
        "</table>",
        "<h2>",
        "</h2>",
        "<details>",
        "<summary>",
    ),
    *("<a href=a>", "</a>", "<b>", "<p>", "def a():", "class A:", "function a() {", "// ", "NAME"),
]


@pytest.mark.parametrize("name", ["a.md", "a.txt", "a.rst", "a.html", "a.py", "a.js"])
def test_any_markup_is_cut_without_loss_and_whatever_its_line_ends(name):
    rng = random.Random(name)
    for _ in range(60):
        text = "A\n" + "".join(rng.choices(PIECES, k=rng.randrange(90)))
        (document,) = read_content(text.encode(), name, ReadOptions())
        spans = parse_chunker("auto:6").spans(document)
        chunks = [document.text[start:end] for start, end in spans]
        assert all(chunk == chunk.strip() != "" for chunk in chunks)
        assert all(before[1] <= after[0] for before, after in pairwise(spans))
        assert "".join("".join(chunks).split()) == "".join(document.text.split())
        windows = passages(name, text.replace("\n", "\r\n"), "auto:6")
        assert [each.text.replace("\r\n", "\n") for each in windows] == chunks
        assert [each.lead for each in windows] == [lead_parts(document, *span) for span in spans]


def test_a_label_after_a_listing_stays_with_its_text():
    page = f"<p>{prose(5)}<pre>fire six;</pre><p>Note<p>{prose(6, 'lid')}"
    assert passages("a.html", page)[1].text.startswith("Note\n\nThe lid")
