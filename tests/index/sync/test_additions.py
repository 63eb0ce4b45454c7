"""Files, their content and other libraries' documents, given from Python; and `show`."""

import io
import json

import pytest
from click.testing import CliRunner

from whyrank import File, Index, InputError
from whyrank.cli.main import cli

MARKDOWN = "# Kiln\n\nIntro.\n\n## Cooling\n\nWait " + "and wait " * 60 + "\n\n## Repairs\n\nCall a mason."
HTML = '<meta charset="cp1252"><h1>Clay</h1><h2 id="wedge">Wedging</h2><p>Knead the crème.</p>'


def citation(index, query):
    return index.search(query)[0].citation


def test_a_path_is_read_and_a_string_that_names_a_file_is_warned_of(tmp_path):
    (path := tmp_path / "kiln.md").write_text(MARKDOWN)
    (other := tmp_path / "clay.txt").write_text("Wet clay.")
    index = Index.build([path, other, path])
    assert index.info()["index_version"] == Index.build(tmp_path).info()["index_version"]
    with pytest.warns(UserWarning, match=r"kiln\.md.*pathlib\.Path"):
        index.update(add=[str(path), "See elsewhere.md"])
    with pytest.raises(InputError, match="no such file"):
        index.update(add=[tmp_path / "typo.md"])


def test_content_is_read_as_the_file_would_be(tmp_path):
    (path := tmp_path / "upload.md").write_text(MARKDOWN)
    contents = [MARKDOWN, MARKDOWN.encode(), io.BytesIO(MARKDOWN.encode()), path]
    indexes = [Index.build([File("hr/kiln.md", content, {"group": "hr"})]) for content in contents]
    assert len({index.info()["index_version"] for index in indexes}) == 1
    for index in indexes:
        [hit] = index.search("mason", where=["group=hr", "folder=hr"])
        assert hit.citation.startswith("hr/kiln.md, line ")
        assert hit.citation.endswith("Kiln > Repairs")
    assert citation(Index.build([File("clay.html", HTML)]), "crème") == "clay.html#wedge, Clay > Wedging"


def test_a_file_given_again_has_only_its_new_metadata():
    index = Index.build([File("a.md", "Kiln.", {"group": "all"})])
    index.update(add=[File("a.md", "Kiln.")])
    assert index.document("a.md").metadata == {}


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (b"%PDF", "bytes need a name"),
        (File("a.pdf", b"not one"), r"a\.pdf"),
        (File("a.md", 7), "must be bytes, text or a Path"),
        (File("", "x"), "takes a name"),
        (object(), "a LangChain document"),
    ],
)
def test_what_cannot_be_read_changes_nothing(value, message):
    index = Index.build(["kiln"])
    with pytest.raises(InputError, match=message):
        index.update(add=["clay", value])
    assert index.info()["documents"] == 1


def test_langchain_documents_keep_their_text_and_are_cited():
    documents = pytest.importorskip("langchain_core.documents")
    index = Index.build(
        [
            documents.Document(MARKDOWN, metadata={"source": "docs/kiln.md"}),
            documents.Document("Sieve it.", id="p3", metadata={"source": "glaze.pdf", "page": 2, "page_label": "iii"}),
            documents.Document("Wedge it.", metadata={"source": "clay.md", "Header 1": "Clay", "Header 2": "Use"}),
            documents.Document("Bare text."),
        ],
        chunk="passage:40",
    )
    assert citation(index, "mason") == "docs/kiln.md, Kiln > Repairs"
    assert citation(index, "sieve") == "glaze.pdf, page 3 (printed iii)"
    assert citation(index, "wedge") == "clay.md, Clay > Use"
    assert (citation(index, "bare"), index.document("0").text) == ("3", MARKDOWN)
    assert index.search("sieve wedge", where="filetype=pdf").doc_ids == ["p3"]


@pytest.mark.integration
def test_llamaindex_nodes_keep_their_ids_and_are_cited():
    schema = pytest.importorskip("llama_index.core.schema")
    page = schema.TextNode(id_="n1", text="Sieve it.", metadata={"file_name": "glaze.pdf", "page_label": "4"})
    whole = schema.Document(id_="n2", text=MARKDOWN, metadata={"file_path": "kiln.md"})
    index = Index.build([schema.NodeWithScore(node=page), whole], chunk="passage:40")
    [hit] = index.search("sieve")
    assert (hit.doc_id, hit.text, hit.citation) == ("n1", "Sieve it.", "glaze.pdf, page 4")
    assert citation(index, "mason") == "kiln.md, Kiln > Repairs"


def test_show_lists_the_eligible_documents_and_prints_one(tmp_path):
    (tmp_path / "hr").mkdir()
    (tmp_path / "hr" / "kiln.md").write_text(MARKDOWN)
    (tmp_path / "clay.txt").write_text("Wet \x1b[2J clay.")

    def show(*arguments):
        return CliRunner().invoke(cli, ["show", str(tmp_path), *arguments])

    assert [each["id"] for each in json.loads(show("--json").stdout)["documents"]] == ["clay.txt", "hr/kiln.md"]
    assert "clay" not in show("--where", "folder=hr").stdout
    chunks = json.loads(show("hr/kiln.md", "--json").stdout)["chunks"]
    assert [MARKDOWN[chunk["start"] : chunk["end"]] for chunk in chunks] == [chunk["text"] for chunk in chunks]
    assert "Kiln > Repairs" in show(chunks[0]["id"]).stdout
    assert "Wet \\x1b[2J clay." in show("clay.txt").stdout
    assert 'Did you mean "hr/kiln.md"' in show("kiln.md").stderr
    hidden = show("hr/kiln.md", "--where", "filetype=txt")
    assert (hidden.exit_code, "Did you mean" in hidden.stderr) == (2, False)


def test_a_section_is_named_as_search_cites_it(tmp_path):
    (tmp_path / "a, b.html").write_text('<h1 id="hot">Heat</h1><p>The kiln.</p><h1 id="hot2">Clay</h1><p>Wet clay.</p>')
    index = Index.build(tmp_path)
    assert index.search("clay")[0].citation == "a, b.html#hot2, Clay"
    assert index.explain("clay", "a, b.html#hot2").rank == 1
    assert index.explain("clay", "a, b.html#hot").cause == "lexical_mismatch"
    assert index.explain("clay", "a, b.html#cold").cause == "missing_source"
    assert index.document("a, b.html#hot2").id == "a, b.html"
