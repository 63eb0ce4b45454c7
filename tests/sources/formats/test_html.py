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


def test_the_main_element_is_the_content(read):
    assert read("a.html", "<div>Menu</div><main>Clay</main><div>Legal</div>").text == "Clay"


def test_deep_nesting_is_read_up_to_a_limit(read):
    assert read("a.html", "<div>" * 2000 + "Clay").text == "Clay"
    with pytest.raises(InputError, match="elements deep"):
        read("a.html", "<div>" * 100_000)
