"""What the formats share whose text is the file's own: its lines, and the lists and terms that their indents show."""

import re
from collections.abc import Callable, Container, Iterator
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import Entry, Origin, Span, Table
from whyrank.model import Document
from whyrank.sources.files import read_text
from whyrank.sources.formats.front_matter import read_front_matter
from whyrank.sources.formats.outline import Outline

TERM_CHARACTERS = 70  # A longer line above an indented one is a paragraph with a hanging indent.
SCANNED_LINES = 1_000_000
BRIEF_WORDS = 3
SPELLINGS = 8  # Of one option.
BLANK = -1  # The indent of a blank line.

BULLET = re.compile(r"\s*(?:[-*+•]|\*{2,5}|#\.|\(?[0-9]{1,3}[.)]|\([a-z]\))\s+(?=\S)")
_FLAG = r"--?[A-Za-z0-9?#][^\s,]*(?: (?:[A-Z<\[{]\S*|[a-z]+(?=,|$|  )))?"
_OPTION = re.compile(rf"\s*({_FLAG}(?:(?:, ?| \| | or | ){_FLAG})*)(?:\s*$|(?:  |\t)\s*(?=\S))")
NO_TERM = re.compile(r"(?:[.,;:{(\[\\=]|\s(?:the|an?|of|and|to|in))$|^[$#>%|]|^\.\. ")
# The item of a list that opens with a name in code or bold type, or with an option, and goes on to explain it.
_NAME = r"(?:`+[^`]{1,80}`+|\*\*[^*]{1,80}\*\*|--?[A-Za-z][\w=<>-]*)"
_NAMED_ITEM = re.compile(
    rf"({_NAME}(?:(?:, | or | ?[/|] ?){_NAME})*)(?: ?\([^()]*\))?(?:\s*[:：]|\s+\\?[-–—]+\s|(?<=:\*\*)|\s*$)"
)


class Lines:
    """The lines of a text from `start` on, without their line ends, and where each lies."""

    def __init__(self, text: str, start: int = 0) -> None:
        self.text = text
        if "\r" in text:
            self.texts: list[str] = re.split(r"\r\n?|\n", text[start:])
            self.starts = [start, *(found.end() for found in re.compile(r"\r\n?|\n").finditer(text, start))]
        else:
            self.texts = text[start:].split("\n")
            self.starts = list(accumulate([len(line) + 1 for line in self.texts[:-1]], initial=start))

    def span(self, first: int, stop: int) -> Span:
        """Lines `first` up to `stop`, without the blank ones at the end."""
        last = min(stop, len(self.texts)) - 1
        while last > first and not self.texts[last].strip():
            last -= 1
        return self.starts[first], self.starts[last] + len(self.texts[last])

    @cached_property
    def indents(self) -> list[int]:
        """With a blank line after the last."""
        wide = map(str.expandtabs, self.texts)
        return [*(len(line) - len(rest) if (rest := line.lstrip()) else BLANK for line in wide), BLANK]

    def below(self, number: int) -> int:
        """The line after those that are indented under this one."""
        indents, stop = self.indents, number + 1
        for line in range(number + 1, len(self.texts)):
            if indents[line] > indents[number]:
                stop = line + 1
            elif indents[line] != BLANK:
                break
        return stop

    def entry(self, first: int, body: int, stop: int, name: str) -> Entry:
        """Its definition starts on the line `body`. Within another entry, it is no chunk of its own unless needed."""
        start, end = self.span(first, stop)
        return Entry(start, min(self.starts[min(body, len(self.starts) - 1)], end), end, name, local=True)

    def table(self, first: int, stop: int, header: str, rows: list[int] | None = None) -> Table:
        return Table(*self.span(first, stop), tidy_row(header), tuple(self.starts[row] for row in rows or ()))


def tidy_row(row: str) -> str:
    """
    >>> tidy_row("|   | Tree | **Price** |")
    '| Tree | **Price**'
    """
    return " ".join(row.strip().removeprefix("|").removesuffix("|").split())


def named_item(lines: Lines, first: int, stop: int) -> Entry | None:
    """A paragraph or the item of a list as an entry, if it is of the form "- `--force`: Overwrite"."""
    bullet = BULLET.match(lines.texts[first])
    if not (found := _NAMED_ITEM.match(lines.texts[first], bullet.end() if bullet else 0)):
        return None
    (start, end), body = lines.span(first, stop), lines.starts[first] + found.end()
    name = re.sub(r"`|\*\*|\\(?=\W)", "", found[1]).rstrip(": ")
    return Entry(start, body, end, name, local=True) if body < end else None


def add_lists(lines: Lines, outline: Outline, taken: Container[int]) -> None:
    """The outermost lists, in the lines that no heading or block has `taken`."""
    number = joined = -1  # `joined` is the first line of text after the last item.
    while (number := number + 1) < len(lines.texts):
        if number in taken or not BULLET.match(lines.texts[number]):
            continue
        above = lines.texts[number - 1].rstrip() if number else ""
        if number != joined and above and not above.endswith(":") and number - 1 not in taken:
            continue  # A wrapped line that happens to start with a dash.
        stop = lines.below(number)
        while lines.indents[stop] != BLANK and stop not in taken and not BULLET.match(lines.texts[stop]):
            stop += 1
        start, end = lines.span(number, stop)
        outline.lists.append((outline.lists.pop()[0] if number == joined else start, end))
        outline.entries += filter(None, [named_item(lines, number, stop)])
        number, joined = stop - 1, next_text(lines, stop)


def next_text(lines: Lines, number: int) -> int:
    """The first line from here on that is not blank."""
    while number < len(lines.texts) and lines.indents[number] == BLANK:
        number += 1
    return number


class _Term(NamedTuple):
    first: int
    stop: int
    entry: Entry
    is_option: bool = False


def add_indented_terms(
    lines: Lines, outline: Outline, taken: Container[int], shown: Callable[[str], str] = str
) -> None:
    """Terms with their definitions indented below, and options with theirs beside them, as in a manual page.

    Much else is indented, so a term counts only if it is an option or has a neighbour.
    """
    terms = list(_indented_terms(lines, taken))
    firsts = {(term.first, lines.indents[term.first]) for term in terms}
    nexts = {term.first: (next_text(lines, term.stop), lines.indents[term.first]) for term in terms}
    followers = set(nexts.values())
    for term in terms:
        if term.is_option or nexts[term.first] in firsts or (term.first, lines.indents[term.first]) in followers:
            outline.entries.append(replace(term.entry, name=shown(term.entry.name)))


def _indented_terms(lines: Lines, taken: Container[int]) -> Iterator[_Term]:
    indents, done = lines.indents, 0
    for number, (indent, line) in enumerate(zip(indents, lines.texts, strict=False)):
        if indent == BLANK or number in taken:
            continue
        term, above = line.strip(), indents[number - 1]
        opens = not 0 <= above <= indent or number - 1 in taken or number == done or lines.texts[number - 1][-1:] == ":"
        if term[0] == "-" and (option := _OPTION.match(line)):
            found = _option(lines, number, option) if opens or above < indent else None
        elif opens and len(term) <= TERM_CHARACTERS and _heads_indent(lines, number, term):
            stop, name = lines.below(number), term.partition(" : ")[0].removesuffix(":")
            found = _Term(number, stop, lines.entry(number, number + 1, stop, name))
        else:
            continue
        if found:
            done = found.stop
            yield found


def _heads_indent(lines: Lines, number: int, term: str) -> bool:
    """A term of a few words may end in a colon, and have a blank line below it."""
    is_brief = len(term.split()) <= BRIEF_WORDS
    if lines.indents[next_text(lines, number + 1) if is_brief else number + 1] <= lines.indents[number]:
        return False
    return not (BULLET.match(term) or NO_TERM.search(term.removesuffix(":") if is_brief else term))


def _option(lines: Lines, first: int, option: re.Match[str]) -> _Term | None:
    """An option with its definition beside it; or with that below it, and any other spellings between."""
    texts, indents = lines.texts, lines.indents
    if option.end() < len(texts[first].rstrip()):
        # One that has no short form is often indented a little further.
        rest = range(first + 1, stop := lines.below(first))
        stop = next((row for row in rest if indents[row] <= indents[first] + 4 and _OPTION.match(texts[row])), stop)
        entry = replace(lines.entry(first, first, stop, option[1]), body=lines.starts[first] + option.end())
        return _Term(first, stop, entry, is_option=True)
    last = first
    while last < first + SPELLINGS and indents[last + 1] == indents[first] and _OPTION.fullmatch(texts[last + 1]):
        last += 1
    stop, names = lines.below(last), ", ".join(text.strip().rstrip(":") for text in texts[first : last + 1])
    return _Term(first, stop, lines.entry(first, last + 1, stop, names), is_option=True) if stop > last + 1 else None


def read_source(path: Path, encoding: str) -> str:
    text = read_text(path, encoding=encoding)
    if "\0" in text:
        raise InputError(
            "holds NUL bytes, so it is binary or UTF-16. Leave it out with --exclude, or try --encoding utf-16-le.",
            file=path,
        )
    return text


def scanned(text: str, scan: Callable[[Lines], Outline], body: int = 0) -> Outline:
    """A text of very many lines was written by a program, and is read without its structure."""
    return Outline() if max(text.count("\n"), text.count("\r")) > SCANNED_LINES else scan(Lines(text, body))


def read_marked_up(
    path: Path, name: str, encoding: str, scan: Callable[[Lines], Outline], kind: str = "file"
) -> Document:
    """A text with optional front matter. `scan` finds the structure of what follows that."""
    text = read_source(path, encoding)
    metadata, body = read_front_matter(text, path)
    outline = scanned(text, scan, body)
    key = next((key for key in metadata if key.lower() == "title"), "")
    title = str(metadata.pop(key)).strip() if key and isinstance(metadata[key], str | int | float) else ""
    layout = replace(outline.layout(text, body), body=body, verbatim=True, kind=kind)
    heading = "" if kind == "text" else outline.first_heading  # A guess is in the lead, but is no title.
    return Document(name, text, title or heading, metadata, Origin(name, layout=layout))
