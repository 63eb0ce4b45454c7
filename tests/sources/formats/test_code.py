import pytest

from whyrank import Index
from whyrank.text.chunkers.spec import parse_chunker
from whyrank.text.citation import cite
from whyrank.text.leads import lead_parts

# Each source is its chunks. A chunk's name is what it is cited by.
SOURCES = {
    "a.py": {
        "": "import os",
        "Kiln": 'class Kiln:\n    """Fires pots: é周."""\n\n    def __init__(self):\n        self.heat = 0',
        "Kiln.vent": "    # Lets heat out.\n    @timed\n    async def vent(self):\n        wait()\n\n        return 1",
        "glaze": "def glaze():\n    def dip():\n        pass\n    return dip",
    },
    "a.js": {
        "Kiln": "/** Fires pots. */\nexport class Kiln {\n  constructor() {}",
        "Kiln.vent": "  vent() {\n    return 1;\n  }\n}",
        "glaze": "// Dips.\nexport const glaze = async (pot) => pot;",
        "Wheel.spin": "Wheel.prototype.spin = function () {};",
        "trim": "module.exports = function trim() {};",
    },
    "a.ts": {
        "Pot": "export interface Pot {\n  size: number;\n}",
        "Kiln": "@Injectable()\nexport abstract class Kiln<T> {",
        "Kiln.vent": "  @timed()\n  private vent(): void {}\n}",
        "Cone": "type Cone = 6 | 10;",
    },
    "a.tsx": {"Shelf": "const Shelf = () => <ul>{pots}</ul>;", "Pot": "function Pot() {\n  return <li />;\n}"},
    "a.go": {
        "": "package kiln",
        "Kiln": "// Kiln fires pots.\ntype Kiln[T any] struct {\n\theat int\n}",
        "Kiln.Vent": "// Vent lets heat out.\nfunc (k *Kiln[T]) Vent() {}",
        "Glaze": "func Glaze() {}",
    },
    "a.rs": {
        "Kiln": "/// Fires pots.\n#[derive(Debug)]\npub struct Kiln<T>(T);",
        "Kiln.vent": "impl<T> Vented for Kiln<T> {\n    type Out = u8;\n    fn vent(&self) {}",
        "Kiln.shut": "    /// Keeps heat in.\n    fn shut(&self) {}\n}",
        "glaze": "pub fn glaze() {}",
    },
    "A.java": {
        "Kiln": "/** Fires pots. */\npublic class Kiln {\n  Kiln() {}",
        "Kiln.vent": "  /** Lets heat out. */\n  @Override\n  public void vent() {}",
        "Kiln.Cone": "  enum Cone { SIX, TEN }\n}",
    },
    "a.c": {
        "": "#include <stdio.h>\nint vent(void);",
        "kiln_t": "typedef struct {\n  int heat;\n} kiln_t;",
        "glaze": "/* Dips. */\nKILN_API char *\nglaze(int pot)\n{\n  return 0;\n}",
    },
    "a.h": {
        "": "KILN_BEGIN_NAMESPACE\nnamespace studio {",
        "Kiln": "template <class T>\nclass KILN_API Kiln : public Oven {\n  int heat;",
        "Kiln.vent": " public:\n  int vent() const { return 1; }\n};",
        "Wheel.spin": "const Pot &Wheel::spin() { return pot; }\n}",
    },
}


def chunks(document):
    spans = parse_chunker("auto").spans(document)
    return [("".join(lead_parts(document, *span).headings), document.text[slice(*span)]) for span in spans]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
@pytest.mark.parametrize("name", SOURCES)
def test_each_definition_is_a_chunk_with_its_comments(read, name, newline):
    document = read(name, "\n\n".join(SOURCES[name].values()).replace("\n", newline))
    assert chunks(document) == [(own, text.strip().replace("\n", newline)) for own, text in SOURCES[name].items()]


def test_code_is_cited_by_lines_and_qualified_name(read):
    document = read("a.py", "\n\n".join(SOURCES["a.py"].values()))
    spans = parse_chunker("auto").spans(document)
    assert [cite(document, *span) for span in spans[:3]] == [
        "a.py, line 1",
        "a.py, lines 3–7, Kiln",
        "a.py, lines 9–14, Kiln.vent",
    ]
    assert [lead_parts(document, *span).defines for span in spans] == ["", "Kiln", "vent", "glaze, dip"]


def test_a_long_function_is_cut_under_its_name(read):
    steps = "".join(f"    heat = step({number}, heat)\n" for number in range(150))
    found = chunks(read("a.py", f"def fire(heat):\n{steps}\n    def cool():\n        return 0\n"))
    assert len(found) > 3
    assert [name for name, _ in found] == ["fire"] * (len(found) - 1) + ["fire.cool"]
    assert all(text.endswith("heat)") for _, text in found[:-1])


@pytest.mark.parametrize("lines", [18, 40, 90])
def test_a_short_function_stays_whole_below_a_long_comment(read, lines):
    comment = "".join(f"   * Step {number} of the firing is told of here.\n" for number in range(lines))
    method = "@Override\n  void fire() {\n" + "    heat = step(heat);\n\n" * 30 + "  }"
    found = chunks(read("A.java", f"class Kiln {{\n  /**\n{comment}   */\n  {method}\n}}"))
    assert method in found[-1][1]
    assert all(name == "Kiln.fire" and text.endswith(("here.", "*/")) for name, text in found[1:-1])


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.py", "def fire(:\n  ]]] kiln\nclass"),
        ("a.js", "x = " + "[\n" * 20_000 + "kiln"),
        ("a.js", "function a() {\n" * 3000 + "kiln" + "}\n" * 3000),
        ("a.js", "function a(){kiln};" * 3000),
        ("a.rb", "def fire\n  kiln\nend"),
    ],
    ids=["broken", "unclosed", "deep", "minified", "no grammar"],
)
def test_what_does_not_parse_is_still_read(read, name, text):
    assert "".join("".join(chunk for _, chunk in chunks(read(name, text))).split()) == "".join(text.split())


def test_a_definition_ranks_above_its_uses(tmp_path):
    (tmp_path / "models.py").write_text("class Shelf:\n    '''Holds pots while they dry, in a warm room.'''\n")
    for number in range(5):
        (tmp_path / f"use{number}.py").write_text(
            f"def stack{number}(shelf: Shelf) -> Shelf:\n    return Shelf(shelf)\n"
        )
    assert Index.build(tmp_path).search("Shelf")[0].citation == "models.py, lines 1–2, Shelf"


@pytest.mark.parametrize(
    ("name", "text", "defines"),
    [
        ("a.py", "HEAT = 1200\nCone: int = 6\nkiln.heat = 3\nlog = logs.log", ["HEAT, Cone"]),
        ("a.py", "class Kiln:\n    HEAT = 1\n    door = 2\n\ndef fire():\n    COLD = 0", ["Kiln, HEAT", "fire"]),
        ("a.js", "const Pot = require('pot');\nexport const heat = 1;\nit(() => {\n  const cold = 0;\n});", ["heat"]),
        ("a.ts", "interface Pot {\n  dry(): void;\n}\nconst Pot = make();", ["Pot", "dry", ""]),
        ("a.go", "package a\nconst (\n\tLow = iota\n\tHigh\n)\nvar ErrCold, _ = f()", ["Low, High, ErrCold"]),
        ("a.rs", "const HEAT: u8 = 1;\nstatic CONE: u8 = 6;", ["HEAT, CONE"]),
        ("A.java", "class Kiln {\n  static final int HEAT = 1;\n  int door = 2;\n}", ["Kiln, HEAT"]),
        ("a.c", "#define KILN_H\n#define HEAT 1\ntypedef struct pot pot;\nint cones[] = {6};", ["HEAT, cones"]),
        ("a.hpp", "template <class T> struct wet {};\ntemplate <> struct wet<clay> {};", ["wet", ""]),
    ],
)
def test_constants_are_defined_but_what_is_borrowed_or_local_is_not(read, name, text, defines):
    document = read(name, text)
    assert [lead_parts(document, *span).defines for span in parse_chunker("auto").spans(document)] == defines


def test_only_a_long_constant_is_a_chunk_of_its_own(read):
    table = "# By cone.\nHEATS = {\n" + "    6: 1222,\n" * 5 + "}"
    found = chunks(read("a.py", f"import os\nLOW = 1\n{table}\nHIGH = 2 * LOW"))
    assert found == [("", "import os\nLOW = 1"), ("HEATS", table), ("", "HIGH = 2 * LOW")]


@pytest.mark.parametrize(
    ("name", "text", "names"),
    [
        ("a.rs", "cfg_gas! {\n    struct Kiln;\n    impl Kiln {\n        fn vent() {}\n    }\n}", "Kiln Kiln.vent"),
        ("a.rs", "impl<'a> Fired for &'a mut Kiln {\n    fn vent() {}\n}", "Kiln.vent"),
        ("a.h", "struct kiln {\n  OVEN_FIELDS\n};\nint vent(void) { return 1; }", "kiln vent"),
        ("a.cpp", "void KILN_INLINE Kiln::vent() {}", "Kiln.vent"),
        (
            "a.cpp",
            "struct Kiln {\n  void vent() { EACH(pot, { }) ] ; }\n  ( \n};\n" + "// Dry.\n" * 50 + "struct Pot {\n};",
            "Kiln Pot",
        ),
    ],
)
def test_macros_and_lifetimes_hide_no_name(read, name, text, names):
    assert [entry.name for entry in read(name, text).layout.entries if entry.parent < 0] == names.split()


@pytest.mark.parametrize(
    ("name", "stub", "body"),
    [
        ("a.ts", "export function fire(a: string): void;\n", "export function fire(a: any) {\n  heat(a, 900, 2);\n}\n"),
        ("a.py", "@t.overload\ndef fire(a: str): ...\n", "def fire(a):\n    heat(a, 900, 2)\n"),
    ],
)
def test_an_overloaded_function_is_defined_by_its_body(tmp_path, name, stub, body):
    (tmp_path / name).write_text(stub * 3 + body)
    assert Index.build(tmp_path).search("fire")[0].text == body.strip()
    (tmp_path / name).write_text(stub * 3)
    assert len(Index.build(tmp_path).search("fire")) == 3
