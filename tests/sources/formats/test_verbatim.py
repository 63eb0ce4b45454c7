import pytest

from whyrank.errors import InputError

ALIASES = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


def blocks(document):
    return [document.text[start:end] for start, end in document.layout.blocks]


@pytest.mark.parametrize(("bom", "newline"), [("", "\n"), ("\ufeff", "\r\n"), ("", "\r")])
def test_markdown_is_verbatim_with_its_headings_and_blocks(read, place, bom, newline):
    text = "---\ncone: 6\n---\n# *Firing*\n```\n# code\n```\n## [Cooling](a.md) {#c}\nWait.\n".replace("\n", newline)
    document = read("kiln.md", bom + text)
    assert (document.text, document.title, document.metadata) == (text, "Firing", {"cone": 6})
    assert place(document, "Wait.") == "kiln.md, line 9, Firing > Cooling"
    assert blocks(document) == [newline.join(["```", "# code", "```"])]


def test_yaml_becomes_json_values(read):
    fields = "Title: Kilns\non: 2024-03-01\nland: no\nat: 12:30\nzip: 0123\nx: [1.5, true, ~, .nan]\n"
    document = read("a.md", f"---\n{fields}---\n# Other")
    assert document.title == "Kilns"
    expected = {"on": "2024-03-01", "land": "no", "at": "12:30", "zip": "0123", "x": [1.5, True, None, ".nan"]}
    assert document.metadata == expected


def test_toml_becomes_json_values(read):
    document = read("a.md", "+++\nday = 2024-03-01\n[kiln]\ncone = 6\n+++\n")
    assert document.metadata == {"day": "2024-03-01", "kiln": {"cone": 6}}


def test_prose_between_rules_is_not_front_matter(read):
    assert read("a.md", "---\nJust a note.\n---\nMore").layout.body == 0


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("---\na: 1\nb: c: d\n---\n", "line 3: .*not valid YAML"),
        ("---\nvisibility:private\nb: 1\n---\n", "line 3: .*not valid YAML"),
        ("---\na: 1\na: 2\n---\n", "line 3: .*twice"),
        ("+++\na = 1\nb = = 2\n+++\n", "line 3: .*not valid TOML"),
        (f"---\n{ALIASES}---\n", "aliases"),
        ("---\na: &a [*a]\n---\n", "levels deep"),
        (f"---\na: {'[' * 100}{']' * 100}\n---\n", "levels deep"),
    ],
    ids=range(7),
)
def test_bad_front_matter_is_refused(read, text, message):
    with pytest.raises(InputError, match=message):
        read("a.md", text)


@pytest.mark.parametrize("name", ["a.rst", "a.rst.txt"])
def test_rest_levels_follow_the_order_of_their_styles(read, place, name):
    document = read(name, "=====\nKilns\n=====\n\n:mod:`fire`\n===========\n\nSo::\n\n  a\n\n  b\n\nAir\n===\nWait.")
    assert document.title == "Kilns"
    assert place(document, "So") == f"{name}, line 8, Kilns > fire"
    assert place(document, "Wait") == f"{name}, line 16, Kilns > Air"
    assert [block.strip() for block in blocks(document)] == ["a\n\n  b"]


def test_code_has_no_title_and_a_block_for_each_definition(read):
    document = read("a.py", "# Kilns\n\ndef a():\n    x = 1\n\n    return x\n\n\nb = 2\n")
    assert document.title == ""
    assert blocks(document) == ["# Kilns", "def a():\n    x = 1\n\n    return x", "b = 2"]


@pytest.mark.parametrize("name", ["a.txt", "a.md", "a.rst", "a.py", "a.html"])
def test_a_binary_file_is_refused_and_an_empty_one_is_not(read, name):
    assert read(name, "").text == ""
    with pytest.raises(InputError, match="binary"):
        read(name, b"PK\x03\x04\0\0")
