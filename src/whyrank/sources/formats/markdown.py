"""Markdown: CommonMark with tables, and the ways in which people write definition lists in it."""

import re
from collections.abc import Iterator
from functools import cache
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.token import Token
from msgspec.structs import replace

from whyrank.layout import Entry, Origin, Span, Table
from whyrank.model import Document
from whyrank.sources.files import SourceFile
from whyrank.sources.formats import plain
from whyrank.sources.formats.outline import LEAST_LINKS, Outline
from whyrank.sources.formats.verbatim import Lines, named_item, next_text, read_marked_up, scanned
from whyrank.sources.options import Omit, ReadOptions
from whyrank.text.leads import HEADING_CHARACTERS

PARSED_MARKS = 400_000  # Lines, cells and items, at 1 kB each in the parser. A text with more is read as plain.

_BLOCKS = {"fence", "code_block", "table_open"}
_LISTS = {"bullet_list_open", "ordered_list_open"}
_SHOWN = {"text", "code_inline"}
_MARKUP = re.compile(r"[\\`*_\[<&\0]")
_HEADING_ID = re.compile(r"\{ ?#[^{}]*\}$")
_ANCHOR = r"\s*(?:<a [^<>]*>\s*</a>\s*)*"
# A line that is all in bold or code type.
_TERM = re.compile(
    rf"{_ANCHOR}(\*\*(?:[^*]|\*(?!\*)){{1,200}}\*\*:?|`[^`]{{1,100}}`(?:(?:,| or) `[^`]{{1,100}}`)*){_ANCHOR}\\?"
)
_ASIDE = re.compile(r"(?:notes?|important|warning|tip|caution|examples?|topics|contents|see also|)\W*", re.IGNORECASE)
_BARE_TERM = re.compile(r"-{0,2}\w[\w.=<>-]*\w(?:, --?[\w=<>-]+)* *")  # With its definition indented below.
_DEFINES = re.compile(r" {0,3}:\s+\S")
_POINTS = re.compile(r"\s*(?:[-*+]|[0-9]+[.)])?[\s*]*\[(?:[^\[\]]|\[[^\[\]]*\])+\][(\[](?!\w+://)")
_TAG = re.compile(r"<[^<>]*>")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    yield read_marked_up(file.path, file.name, options.encoding, scan)


def outlined(record: Document) -> Document:
    """A record that is as long as a page, with the structure that it has if it is read as Markdown."""
    layout = replace(scanned(record.text, scan).layout(record.text), kind="record")
    return replace(record, origin=replace(record.origin or Origin(""), layout=layout))


@cache
def _parser(*, inline: bool) -> MarkdownIt:
    parser = MarkdownIt("commonmark").enable("table")
    return parser if inline else parser.disable("inline")  # Only headings and terms need their inline markup read.


def scan(lines: Lines) -> Outline:
    if len(lines.texts) + sum(map(lines.text.count, ("|", "* ", "- ", "+ ", ">"))) > PARSED_MARKS:
        return plain.scan(lines)
    outline = Outline()
    tokens = _parser(inline=False).parse("\n".join(lines.texts))
    outermost = []
    for position, token in enumerate(tokens):
        if not token.map or token.type == "inline":
            continue
        first, stop = token.map
        if token.level == 0:
            outermost.append(token)
        if token.type in _BLOCKS:
            outline.blocks.append(lines.span(first, stop))
            if token.type == "table_open":
                outline.tables.append(lines.table(first, stop, lines.texts[first].lstrip("> ")))
        elif token.type == "heading_open" and token.level == 0:
            outline.open(lines.starts[first], int(token.tag[1]), _shown(tokens[position + 1].content))
        elif token.type in _LISTS and token.level == 0:
            outline.lists.append(lines.span(first, stop))
        elif token.type == "list_item_open":
            outline.entries += filter(None, [named_item(lines, first, stop)])
        elif token.type == "paragraph_open" and token.level == 0 and lines.texts[first][:1] in ("*", "`"):
            _add_named_paragraph(lines, first, stop, outline)
        elif token.type == "html_block" and token.level == 0:
            _add_html(lines, first, outline)
    outline.entries += _terms(lines, outermost)
    outline.links += _links(lines, outermost)
    return outline


def _shown(heading: str) -> str:
    source = _HEADING_ID.sub("", heading[: 4 * HEADING_CHARACTERS].replace("\n", " "))
    if not _MARKUP.search(source):
        return source
    parts = _parser(inline=True).parseInline(source)[0].children or []
    return "".join(part.content for part in parts if part.type in _SHOWN)


def _add_named_paragraph(lines: Lines, first: int, stop: int, outline: Outline) -> None:
    """Such paragraphs in a row are a list without bullets, as in a glossary."""
    entry = None if _TERM.fullmatch(lines.texts[first]) else named_item(lines, first, stop)
    if entry and not _ASIDE.fullmatch(entry.name):
        joins = bool(outline.lists) and lines.text[outline.lists[-1][1] : entry.start].isspace()
        outline.lists.append((outline.lists.pop()[0] if joins else entry.start, entry.end))
        outline.entries.append(entry)


def _terms(lines: Lines, outermost: list[Token]) -> Iterator[Entry]:
    """A term is a line above ": its definition", or a line in bold or code type that heads what follows."""
    blocks = [(token.type, token.map[0], token.map[1]) for token in outermost if token.map]
    held: tuple[int, int, str, bool] | None = None  # The open term: its line, its definition's, its name, and its form.
    for kind, first, stop in [*blocks, ("heading_open", len(lines.texts), 0)]:
        terms = list(_terms_in(lines, first, stop)) if kind == "paragraph_open" else []
        if held and not terms:
            leaves = held[3] and first > held[1] and kind != "heading_open" and not _goes_on(lines, first)
            if leaves or kind in ("heading_open", "hr"):
                yield from _defined(lines, held, first)
                held = None
        for term in terms:
            yield from _defined(lines, held, term[0]) if held else ()
            held = term


def _goes_on(lines: Lines, number: int) -> bool:
    return lines.indents[number] > 0 or bool(_DEFINES.match(lines.texts[number]))


def _terms_in(lines: Lines, first: int, stop: int) -> Iterator[tuple[int, int, str, bool]]:
    texts = lines.texts
    below = [*range(first + 1, stop), next_text(lines, stop) if stop == first + 1 else len(texts)]
    defined = [
        (number, body, _shown(texts[number]), True)
        for number, body in enumerate(below, first)
        if body < len(texts) and ":" in texts[body][:4] and _DEFINES.match(texts[body]) and not _goes_on(lines, number)
    ]
    if defined:
        yield from defined
    elif stop > first + 1 and texts[first + 1].startswith(("  ", "\t")) and _BARE_TERM.fullmatch(texts[first]):
        yield first, first + 1, texts[first].strip(), True
    elif (found := _TERM.fullmatch(texts[first])) and not _ASIDE.fullmatch(name := _shown(found[1].strip("*: "))):
        is_wrapped = stop > first + 1 and found[1][0] == "`" and texts[first + 1][:1].islower()
        if not is_wrapped and not name.endswith("."):
            yield first, first + 1, name, False


def _defined(lines: Lines, term: tuple[int, int, str, bool], stop: int) -> Iterator[Entry]:
    first, body, name, _ = term
    if next_text(lines, body) < stop:
        yield lines.entry(first, body, stop, re.sub(r"^Q[.:] ", "", name))


def _links(lines: Lines, outermost: list[Token]) -> Iterator[Span]:
    """Runs of lists, and of the headings between them, in which most lines open with a link to a page nearby."""
    first = stop = count = 0
    for token in [*outermost, None]:
        start, end = token.map if token and token.map else (0, 0)
        if token and token.type == "heading_open":
            continue
        texts = [] if not token or token.type in _BLOCKS else [line for line in lines.texts[start:end] if line]
        pointing = sum(1 for line in texts if len(line) < 300 and "[" in line and _POINTS.match(line))
        if 3 * pointing > 2 * len(texts):
            first, stop, count = first if count else start, end, count + pointing
        else:
            if count >= LEAST_LINKS:
                yield lines.span(first, stop)
            count = 0


def _add_html(lines: Lines, first: int, outline: Outline) -> None:
    """A table, a definition list or a question that is written as HTML. It may run on past blank lines."""
    text, start = lines.text, lines.starts[first]
    opened = re.compile(r"\s*<(table|dl|details)\b", re.IGNORECASE).match(text, start)
    if not opened or (outline.tables and start < outline.tables[-1].end):
        return
    ended = re.compile(rf"</{opened[1]}\s*>|<{opened[1]}\b", re.IGNORECASE).search(text, opened.end())
    if not ended:
        return
    pattern = re.compile(r"<tr\b" if opened[1].lower() == "table" else r"<(?:dt|summary)\b", re.IGNORECASE)
    parts = [*(found.start() for found in pattern.finditer(text, start, ended.start())), ended.start()]
    if opened[1].lower() == "table" and len(parts) > 2:
        cells = re.split(r"(?i)<t[hd]\b[^<>]*>", text[parts[0] : parts[1]])[1:]
        header = " | ".join(" ".join(_TAG.sub("", cell).split()) for cell in cells)
        outline.tables.append(Table(start, ended.end(), header, tuple(parts[1:-1])))
        return
    for number, (part, end) in enumerate(pairwise(parts)):
        if term := re.compile(r"</(?:dt|summary)\s*>", re.IGNORECASE).search(text, part, end):
            whole = part if number else start, term.end(), ended.end() if end == parts[-1] else end
            outline.entries.append(Entry(*whole, _TAG.sub("", text[part : term.start()]), local=True))
