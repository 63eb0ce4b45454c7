import pytest

from whyrank.errors import InputError

PAGE = """<title>Kilns | Studio</title><style>p {}</style><nav>Home</nav><script>x()</script>
<h1>Kilns<a href="#k">¶</a></h1><p>Fire <b>slow</b>ly &amp;
well.<!-- note --></p><p hidden>Old</p><section id="cool"><h2>Cooling</h2><pre>a
  b</pre><table><tr><th>Cone<th>Heat<tr><td>6<td><p>1222</table>
<dl><dt id="kiln.vent">vent(hours)<dd>Opens it.</dl>Wait.</section>"""


def test_only_what_a_reader_sees_is_kept(read):
    document = read("a.html", PAGE)
    blocks = ["a\n  b", "Cone | Heat\n6 | 1222"]
    expected = ["Kilns", "Fire slowly & well.", "Cooling", *blocks, "vent(hours)", "Opens it.", "Wait."]
    assert (document.title, document.text.split("\n\n")) == ("Kilns", expected)
    assert [document.text[start:end] for start, end in document.layout.blocks] == blocks


def test_headings_and_terms_are_cited_with_their_anchors(read, place):
    document = read("a.html", PAGE)
    assert place(document, "Opens") == "a.html#kiln.vent, Kilns > Cooling > vent"
    assert place(document, "Wait") == "a.html#cool, Kilns > Cooling"


def test_the_frame_around_the_main_element_is_left_out(read):
    page = "<header>Shop</header><div>Go <a href=b.html>Glazes</a></div><main>Clay</main><div class=footer>Legal</div>"
    assert read("a.html", page).text == "Clay"


def test_links_above_the_first_heading_are_left_out_and_a_notice_is_not(read):
    top = "<div><a href=/buy>Buy the book</a></div><p>Shut in May, see <a href=m.html>dates</a></p>"
    page = f"{top}<div><h1>Clay</h1><p><a href=g.html>Glazes</a></p></div><ul class=docnav><li>Next</ul>"
    assert read("a.html", page).text.split("\n\n") == ["Shut in May, see dates", "Clay", "Glazes"]


def test_signatures_that_open_with_a_linked_type_are_no_table_of_contents(read):
    terms = (f'<dt id="c.fire_{n}"><a href="types.html#kiln">Kiln</a> *fire_{n}(void)<dd>Fires.' for n in range(6))
    layout = read("a.html", f"<h1>Firing</h1><dl>{''.join(terms)}</dl>").layout
    assert (len(layout.entries), layout.links) == (6, ())


def test_other_text_around_the_main_element_follows_it(read, place):
    page = "<p>Shut in May</p><div><main><h1>Clay</h1>Wet</main><aside>Ring <a href=b.html>Ann</a> first</aside></div>"
    document = read("a.html", page)
    assert document.text.split("\n\n") == ["Clay", "Wet", "Ring Ann first", "Shut in May"]
    assert place(document, "Shut") == "a.html, Beside the main text"


def test_deep_nesting_is_read_up_to_a_limit(read):
    assert read("a.html", "<div>" * 2000 + "Clay").text == "Clay"
    with pytest.raises(InputError, match="elements deep"):
        read("a.html", "<div>" * 100_000)


@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("<button>Rye</button><button>Oat</button><label>Spelt</label>", "Rye Oat Spelt"),
        ('<a href="a">rye</a><a href="b">oat</a> <b>sp</b><i>elt</i>', "rye oat spelt"),
        ('<p style="display: flex"><span>rye</span><span>oat</span>', "rye oat"),
        (
            "<style>@media screen { .t { display: inline-block } }</style><b class=t>rye</b><b class=t>oat</b>",
            "rye oat",
        ),
        ('rye<span style="DISPLAY: none">old</span> <i role=tabpanel hidden>oat</i>', "rye oat"),
        ("rye<sup><a href=#n>4</a></sup>, 2<sup>8</sup>, 2<sup>nd</sup>, H<sub>2</sub>O", "rye^4, 2^8, 2nd, H2O"),
        ("mill&shy;stone <svg><text>oat</text><text>rye</text></svg>", "millstone oat rye"),
        ('<div class="toc"><a href="#a">Rye</a></div><h2 id="a">Rye</h2>', "Rye"),
    ],
)
def test_what_stands_apart_is_not_fused(read, page, text):
    assert read("a.html", page).text == text


def test_a_section_ends_with_its_element_and_a_box_opens_none(read, place):
    page = """<div class="chapter" id="mill"><div class="titlepage"><div><h2>Mill</h2></div></div>
    <div class="sect1" id="wheel"><div><h2>Wheel</h2></div><div class="tip"><h3>Mind</h3><p>Wet.</p></div><p>Oak.</p>
    <div><h4>Figures</h4><p>Four metres.</p></div><p>Tarred.</p>
    <dl class="footnote"><dt id="id3">2</dt><dd>Or elm.</dd></dl>
    <dl><dt id="rim">rim</dt><dd>Iron.</dd><dt>hub</dt><dd>Ash.</dd></dl></div><p>Closed.</p></div>"""
    document = read("a.html", page)
    for word in ("Wet", "Oak", "Tarred", "elm"):
        assert place(document, word) == "a.html#wheel, Mill > Wheel"
    assert place(document, "Ash") == "a.html#wheel, Mill > Wheel > hub"
    assert place(document, "metres") == "a.html#wheel, Mill > Wheel > Figures"
    assert place(document, "Closed") == "a.html#mill, Mill"


@pytest.mark.parametrize(
    ("name", "head", "encoding", "flag"),
    [
        ("a.html", '<meta charset="windows-1251">', "cp1251", "utf-8"),
        ("a.html", '<meta http-equiv="Content-Type" content="text/html; charset=utf-8">', "utf-8", "cp1252"),
        ("a.html", "", "utf-16", "utf-8"),
        ("a.html", "", "koi8-r", "koi8-r"),
        ("a.xhtml", '<?xml version="1.0" encoding="koi8-r"?>', "koi8-r", "utf-8"),
    ],
)
def test_a_declared_character_set_comes_before_the_flag(read, name, head, encoding, flag):
    assert read(name, f"{head}<p>Мука</p>".encode(encoding), encoding=flag).text == "Мука"


def test_an_undeclared_character_set_is_not_guessed(read):
    with pytest.raises(InputError, match="--encoding"):
        read("a.html", "<p>Мука</p>".encode("cp1251"))


def test_a_page_of_too_many_elements_is_refused(read):
    with pytest.raises(InputError, match="1,000,000 elements"):
        read("a.html", "<p>" * 1_000_001)


def test_a_merged_cell_is_in_each_of_its_places(read):
    head = "<thead><tr><th rowspan=9>Day<th colspan=2>Hours<tr><th>From<th>To</thead>"
    rows = "<tr><td rowspan=0>Monday<td>9<td>11<tr><td><td>17<tr hidden><td>1<td>2<tr><td colspan=' 2px'>shut"
    lines = ["Rota", "Day | Hours From | Hours To", "Monday | 9 | 11", "Monday |  | 17", "Monday | shut | shut"]
    document = read("a.html", f"<table><caption>Rota</caption>{head}{rows}</table>")
    assert (document.text.split("\n"), document.layout.tables[0].header) == (lines, "\n".join(lines[:2]))
