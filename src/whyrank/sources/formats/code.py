"""Source code. Where a grammar knows the language, each class and function is an entry, with its comments."""

import re
from collections.abc import Iterator
from functools import cache, partial
from importlib import import_module
from itertools import pairwise
from typing import NamedTuple

from msgspec.structs import replace
from tree_sitter import Language, Node, Parser, Range

from whyrank.layout import Entry, Origin
from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import Lines, read_source, scanned
from whyrank.sources.options import Omit, ReadOptions

# A larger file, or one with longer lines on average, was written by a program. It is cut at blank lines.
PARSED_CHARACTERS, LINE_CHARACTERS = 2_000_000, 300
DEPTH = 40  # Of syntax nodes, below which no definition is looked for.
CONSTANT_LINES = 5  # A longer constant is a chunk of its own.
HEAD_CHARACTERS = 1000  # So much of a class, with a constructor that comes first, is one chunk.


class _Grammar(NamedTuple):
    language: str  # The function that gives it, in a package whose name starts with `tree_sitter_`.
    suffixes: str
    functions: str  # Types of nodes.
    classes: str  # And whatever else has members.


_SCRIPT_FUNCTIONS = "function_declaration generator_function_declaration method_definition function_expression"
_TYPED_FUNCTIONS = f"{_SCRIPT_FUNCTIONS} function_signature method_signature type_alias_declaration enum_declaration"
_TYPED_CLASSES = "class_declaration class abstract_class_declaration interface_declaration internal_module"
_C_FUNCTIONS = "function_definition preproc_function_def type_definition enum_specifier"
_GRAMMARS = (
    _Grammar("python.language", ".py .pyi", "function_definition", "class_definition"),
    _Grammar("javascript.language", ".js .jsx .mjs .cjs", _SCRIPT_FUNCTIONS, "class_declaration class"),
    _Grammar("typescript.language_typescript", ".ts .mts .cts", _TYPED_FUNCTIONS, _TYPED_CLASSES),
    _Grammar("typescript.language_tsx", ".tsx", _TYPED_FUNCTIONS, _TYPED_CLASSES),
    _Grammar("go.language", ".go", "function_declaration method_declaration type_spec type_alias", ""),
    _Grammar(
        "rust.language",
        ".rs",
        "function_item function_signature_item struct_item enum_item union_item macro_definition type_item",
        "trait_item mod_item impl_item",
    ),
    _Grammar(
        "java.language",
        ".java",
        "method_declaration constructor_declaration",
        "class_declaration interface_declaration enum_declaration record_declaration annotation_type_declaration",
    ),
    _Grammar("c.language", ".c .h", f"{_C_FUNCTIONS} struct_specifier union_specifier", ""),
    _Grammar(
        "cpp.language",
        ".cc .cpp .cxx .hh .hpp .hxx",
        f"{_C_FUNCTIONS} union_specifier",
        "class_specifier struct_specifier",
    ),
)
_BY_SUFFIX = {kind: grammar for grammar in _GRAMMARS for kind in grammar.suffixes.split()}

# What stands around a definition and belongs to it, and what stands before it.
_WRAPPERS = frozenset(
    [
        "ambient_declaration",
        "const_declaration",
        "declaration",
        "decorated_definition",
        "export_statement",
        "expression_statement",
        "field_declaration",
        "lexical_declaration",
        "template_declaration",
        "type_declaration",
        "var_declaration",
        "variable_declaration",
    ]
)
_PREAMBLES = frozenset(("comment", "line_comment", "block_comment", "attribute_item", "decorator"))
# JavaScript names a function by giving it to something: the fields of that name, and of the value.
_BINDINGS = {
    "variable_declarator": ("name", "value"),
    "assignment_expression": ("left", "right"),
    "pair": ("key", "value"),
    "field_definition": ("property", "value"),
    "public_field_definition": ("name", "value"),
}
_VALUES = frozenset(("arrow_function", "function_expression", "generator_function", "class", "assignment_expression"))
_UNNAMED = _VALUES - {"assignment_expression"} | {"func_literal", "lambda_expression", "compound_statement"}
_CONSTANTS = {  # And variables outside functions: the field of the name.
    **dict.fromkeys(("variable_declarator", "const_spec", "var_spec", "const_item", "static_item"), "name"),
    **{"assignment": "left", "preproc_def": "name", "init_declarator": "declarator"},
}
_CONSTRUCTORS = frozenset(("__init__", "constructor"))

_IS_CPP = re.compile(r"^\s*(?:namespace\b|template\s*<|class\s+\w|public:)", re.MULTILINE)
_MAY_DEFINE = re.compile(rb"def |class |fn |function\b|=>")
# A macro that stands alone, or before a type and a name, as an attribute would. The parser cannot expand it.
_MACRO = re.compile(
    r"^[ \t]*[A-Z][A-Z0-9]*_[A-Z0-9_]+(?=[ \t]*\r?$)|\b[A-Z][A-Z0-9]*_[A-Z0-9_]+(?= +[\w<>]+::)"
    r"|(?:^[ \t]*|(?<=class )|(?<=struct ))(?:[A-Z][A-Z0-9]*_[A-Z0-9_]+ +)+(?=[\w:<>]+[ *&]+[\w:{]|\w+ *[:{]\s)",
    re.MULTILINE,
)
_ITEM = re.compile(rb"(?:fn|struct|enum|trait) \w")  # In the body of a macro in Rust.
_OVERLOAD = re.compile(rb"@(?:\w+\.)?overload\b")
_IMPORTS = re.compile(rb"\b(?:require|import)\(")
_KEYWORDS = frozenset(("namespace", "else", "if", "for", "while", "switch"))  # A macro can make one look like a name.
_BEYOND_ASCII = re.compile(r"[^\x00-\x7f]")
_REST_OF_LINE = re.compile(rb"[ \t;,]*(?:(?://|#|/\*)[^\n]*)?(?=\r?\n|\Z)")
_NO_NAME = re.compile(
    r"<[^<>]*>|\[.*\]|(?<=&)'\w+ |[&*'\"]|\b(?:mut|dyn) |\.prototype\b|^(?:module\.exports|exports|this)\."
)


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    text = read_source(file.path, options.encoding)
    layout = replace(scanned(text, partial(_scan, kind=suffix(file.path))).layout(), verbatim=True, kind="code")
    yield Document(file.name, text, origin=Origin(file.name, layout=layout))


def _scan(lines: Lines, kind: str) -> Outline:
    text, outline = lines.text, Outline()
    firsts = [number for number, pair in enumerate(pairwise(["", *lines.texts])) if _opens_block(*pair)]
    outline.blocks = [lines.span(first, stop) for first, stop in pairwise([*firsts, len(lines.texts)])]
    grammar = _BY_SUFFIX.get(".hpp" if kind == ".h" and _IS_CPP.search(text) else kind)
    if grammar and len(text) <= min(PARSED_CHARACTERS, LINE_CHARACTERS * len(lines.texts)):
        found = _Definitions(text, grammar)
        names = {entry.name for entry in found.entries}
        constants = [entry for entry in found.constants if entry.name not in names]
        outline.entries = found.entries + constants
        outline.lists = sorted((each.start, each.end) for each in constants if each.local)  # So they start no chunk.
    return outline


def _opens_block(previous: str, line: str) -> bool:
    """An unindented line after a blank one, unless it closes something."""
    return not previous.strip() and bool(line[:1].strip()) and line[0] not in ")]}" and line.strip() != "end"


@cache
def _language(name: str) -> Language:
    package, function = name.split(".")
    return Language(getattr(import_module(f"tree_sitter_{package}"), function)())


class _Scope(NamedTuple):
    """What a node lies in."""

    name: str = ""  # Of the class.
    start: int = 0
    prefix: str = ""  # For the names in it, where it is no entry itself, as Rust's `impl` is not.
    local: bool = False  # It is a function.


class _Definitions:
    def __init__(self, text: str, grammar: _Grammar) -> None:
        self.entries: list[Entry] = []
        self.constants: list[Entry] = []
        self._stubs = 0  # How many of the last entries are mere signatures of one name.
        self._text, self._language = text, _language(grammar.language)
        self._functions, self._classes = frozenset(grammar.functions.split()), frozenset(grammar.classes.split())
        # A byte for each code point, so that the parser's offsets are the text's.
        plain = text if text.isascii() else _BEYOND_ASCII.sub("x", text)
        if grammar.language in ("c.language", "cpp.language"):
            plain = _MACRO.sub(lambda macro: " " * len(macro[0]), plain)
        self._source = (re.sub(r"\r(?!\n)", "\n", plain) if "\r" in plain else plain).encode()
        self._read(0, len(self._source), _Scope(), 0)

    def _read(self, start: int, end: int, scope: _Scope, depth: int) -> None:
        """Parse a part of the file as if it were all."""
        parser = Parser(self._language, included_ranges=[Range((0, 0), (2**31, 0), start, end)])
        root = parser.parse(self._source).root_node
        self._read_children(root, scope, root.start_byte if start else 0, None, depth)

    def _read_children(self, parent: Node, scope: _Scope, first: int, last: int | None, depth: int) -> None:
        """`first` is where the parent starts, with its comments. `last` is its end, if it only wraps a definition."""
        source, preamble, previous = self._source, None, parent.start_byte
        for node in parent.named_children if depth < DEPTH else ():
            kind, start, end = node.type, node.start_byte, node.end_byte
            if preamble is not None and self._parts(preamble, previous, start):
                preamble = None
            if kind in _PREAMBLES:
                if preamble is None and (start == 0 or self._line_start(start) != start or source[start - 1] == 10):
                    preamble = start
            else:
                opening = first if last or start == parent.start_byte else start if preamble is None else preamble
                if kind == "token_tree":  # Rust's parser leaves a macro's body unread.
                    if source[start] == ord("{") and _ITEM.search(source, start, end):
                        self._read(start + 1, end - 1, scope, depth + DEPTH // 8)
                elif not self._add(node, kind, scope, opening, last or end, depth):
                    if kind in _CONSTANTS and not scope.local:
                        self._add_constant(node, scope, opening, last or end)
                    wraps = kind in _WRAPPERS and not _lists_several(node)
                    if (
                        kind in _WRAPPERS
                        or kind.endswith(("body", "list", "block"))
                        or source.find(b"\n", start, end) >= 0
                    ):
                        inner = scope._replace(local=True) if kind in _UNNAMED else scope
                        self._read_children(node, inner, opening, (last or end) if wraps else None, depth + 1)
                preamble = None
            previous = end

    def _parts(self, preamble: int, end: int, start: int) -> bool:
        """Whether a blank line parts a comment from what follows. One may follow a block, but not the first."""
        allowed = 2 if preamble and self._source.endswith(b"*/", 0, end) else 1
        return self._source.count(b"\n", end - 1, start) > allowed

    def _line_start(self, start: int) -> int:
        """Where the line starts, if only an indent comes before."""
        line = self._source.rfind(b"\n", max(start - LINE_CHARACTERS, 0), start) + 1
        return line if start - line < LINE_CHARACTERS and self._source[line:start].isspace() else start

    def _add_constant(self, node: Node, scope: _Scope, start: int, end: int) -> None:
        """A short one is no more than its name. In a class, only capitals tell a constant from a field."""
        named = _declared(node.child_by_field_name(_CONSTANTS[node.type]))
        if named is None or named.type != "identifier":
            return
        name, (at, after) = self._name(named), named.byte_range
        rest = self._source[after : min(node.end_byte, after + LINE_CHARACTERS)]
        is_borrowed = _IMPORTS.search(rest) or rest.endswith(f".{name}".encode())
        is_guard = node.type == "preproc_def" and not rest.strip()
        if not (is_borrowed or is_guard or name == "_" or (scope.name and not name.isupper())):
            is_long = self._source.count(b"\n", at, end) >= CONSTANT_LINES
            start, end = (self._line_start(start), end) if is_long else (at, after)
            self.constants.append(Entry(start, at, end, scope.prefix + name, local=not is_long))

    def _add(self, node: Node, kind: str, scope: _Scope, start: int, end: int, depth: int) -> bool:
        """Add the definition that this node is, and those in it. False if it is none."""
        named: Node | None
        if kind in _BINDINGS:
            named, value = map(node.child_by_field_name, _BINDINGS[kind])
            while value is not None and value.type == "assignment_expression":
                value = value.child_by_field_name("right")
            if value is None or value.type not in _VALUES:
                return False
            if named is None or self._name(named) == "module.exports":
                named = value.child_by_field_name("name")
            node, kind = value, value.type
        elif kind in self._functions or kind in self._classes:
            named = _named(node, kind)
        else:
            return False
        if named is None:
            return False
        name, start = self._name(named), self._line_start(start)
        if name in _KEYWORDS and kind == "function_definition":
            return False
        close = (
            self._source.find(b"\n}", named.end_byte, max(node.end_byte - LINE_CHARACTERS, 0)) + 2
            if node.has_error
            else 1
        )
        if close > 1 and self._source.count(b"{", start, close) == self._source.count(b"}", start, close):
            self._read(start, close, scope, depth + DEPTH // 8)  # A macro made the parser run past its end.
            self._read(close, end, scope, depth + DEPTH // 8)
            return True
        if kind == "impl_item":
            count = len(self.entries)
            self._read_children(node, scope._replace(prefix=f"{name}."), start, None, depth + 1)
            if len(self.entries) > count:
                self.entries[count] = replace(self.entries[count], start=start)
            return True
        if kind == "type_item" and scope.prefix:  # Says which type fills a trait's place.
            return True
        if receiver := node.child_by_field_name("receiver"):
            name = f"{self._name(receiver).strip('()').split(' ')[-1]}.{name}"
        owner, _, last = f"{scope.name}.{name}".rpartition(".")
        constructs = bool(owner) and (last in _CONSTRUCTORS or last.lstrip("~") == owner.rpartition(".")[2])
        constructs = constructs and kind not in self._classes and (last in _CONSTRUCTORS or kind != "function_item")
        end = rest.end() if (rest := _REST_OF_LINE.match(self._source, end)) else end
        is_first = bool(self.entries) and self.entries[-1].start == scope.start
        if constructs and is_first and end - scope.start < HEAD_CHARACTERS:  # It stays with the head of its class.
            return True
        body = -1 if constructs or named.type == "template_type" else named.start_byte  # Or specialises another.
        is_stub = kind.endswith("_signature") or bool(_OVERLOAD.search(self._source, start, named.start_byte))
        self._add_entry(Entry(start, body, end, scope.prefix + name, local=scope.local), is_stub=is_stub)
        if kind in self._classes:
            self._read_children(node, _Scope(name, start, local=scope.local), start, None, depth + 1)
        elif _MAY_DEFINE.search(self._source, named.end_byte, end) and kind != "type_definition":
            self._read_children(node, _Scope(local=True), start, None, depth + 1)
        return True

    def _add_entry(self, entry: Entry, *, is_stub: bool) -> None:
        """Where its body follows the signatures of an overloaded function, that alone defines it."""
        stubs = self._stubs if self.entries and self.entries[-1].name == entry.name else 0
        for place in range(0 if is_stub else -stubs, 0):
            self.entries[place] = replace(self.entries[place], body=-1)
        self._stubs = stubs + 1 if is_stub else 0
        self.entries.append(entry)

    def _name(self, node: Node) -> str:
        name = self._text[node.start_byte : min(node.end_byte, node.start_byte + LINE_CHARACTERS)]
        if node.type == "template_type":
            return name.partition("<")[0].strip()
        if name.isidentifier() or "operator" in name:
            return name.replace("::", ".")
        return _NO_NAME.sub("", _NO_NAME.sub("", name)).replace("::", ".") or name


def _lists_several(node: Node) -> bool:
    if node.named_child_count < 2:
        return False
    return sum(child.type in ("type_spec", "type_alias", *_CONSTANTS) for child in node.named_children) > 1


def _named(node: Node, kind: str) -> Node | None:
    """The node of a definition's name. None for what only declares or mentions one."""
    if (kind.endswith("_specifier") or kind == "mod_item") and node.child_by_field_name("body") is None:
        return None
    if kind == "impl_item":
        return node.child_by_field_name("type")
    named = _declared(node.child_by_field_name("name") or node.child_by_field_name("declarator"))
    meant = node.child_by_field_name("type") if kind == "type_definition" else None
    # As in `typedef struct kiln kiln;`.
    return (
        None
        if named and meant and meant.named_child_count == 1 and meant.named_children[0].text == named.text
        else named
    )


def _declared(named: Node | None) -> Node | None:
    while named is not None and named.type.endswith("_declarator"):
        named = named.child_by_field_name("declarator") or next(reversed(named.named_children), None)
    return named
