"""TREC documents: <DOC> elements in loose SGML, each with a <DOCNO>."""

import html
import re
from collections.abc import Iterator
from pathlib import Path

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import Document
from whyrank.sources.files import BOM, SourceFile, record_too_large, stream_lines
from whyrank.sources.options import Omit, ReadOptions

_TITLES = ("title", "headline", "head", "hl", "ttl")
_BODIES = ("text", "lp", "leadpara", "summary", "abstract")
_DOC_TAG = re.compile(r"(</?DOC(?:\s[^<>]*)?>)", re.IGNORECASE)
_TAG = re.compile(r"<(/?)([A-Za-z][\w-]*)(?:\s[^<>]*)?/?>")
_COMMENT = re.compile(r"<!--[^<>]*-->")
_ENTITY = re.compile(r"&#?\w{1,32};")
_TOPICS = re.compile(r"\s*(?:<\?xml[^>]*>\s*)?<top(?:ics?)?[\s>]", re.IGNORECASE)
_QRELS_OR_RUN_LINE = re.compile(r"\S+\s+(?:Q?\d+\s+\S+\s+-?\d+|Q?0\s+\S+\s+\d+\s+\S+\s+\S+)", re.IGNORECASE)


def starts_documents(head: str) -> bool:
    head = head.lstrip()
    return head.startswith("<DOC>") or bool(_DOC_TAG.match(head) and "<docno>" in head.lower())


def starts_labels(head: str) -> bool:
    """Whether a file that opens thus holds topics, qrels or a run."""
    lines = [line.strip() for line in head.splitlines() if line.strip() and not line.startswith("#")][:5]
    return bool(_TOPICS.match(head) or (lines and all(_QRELS_OR_RUN_LINE.fullmatch(line) for line in lines)))


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    for line, content in _doc_elements(file.path, options.encoding):
        parts = _parts(_COMMENT.sub("", content))
        ids = [text for tag, text in parts if tag == "docno"]
        if len(ids) != 1:
            raise InputError("this <DOC> needs exactly one <DOCNO>id</DOCNO>.", file=file.path, line=line)
        yield _document(ids[0], [part for part in parts if part[0] not in ("docno", "dochdr")], Origin(file.name, line))


def _document(doc_id: str, parts: list[tuple[str, str]], origin: Origin) -> Document:
    """Beside a <TEXT>, other elements are metadata. Without one, everything is text."""
    has_body = any(tag in _BODIES for tag, _ in parts)
    titles, texts = [], []
    metadata: dict[str, list[str]] = {}
    for tag, text in parts:
        if tag in _TITLES:
            titles.extend(text.split())
        elif has_body and tag and tag not in _BODIES:
            metadata.setdefault(tag, []).append(text)
        else:
            texts.append(text)
    fields = {tag: values if len(values) > 1 else values[0] for tag, values in metadata.items()}
    return Document(doc_id, "\n\n".join(texts), " ".join(titles), fields, origin)


def _doc_elements(path: Path, encoding: str) -> Iterator[tuple[int, str]]:
    """What each <DOC> holds, with the line on which it opens."""
    opened, size = 0, 0
    pieces: list[str] = []
    any_found, stray = False, 0
    for number, line in enumerate(stream_lines(path, encoding=encoding), 1):
        for position, piece in enumerate(_DOC_TAG.split(line.rstrip("\r\n") + "\n")):
            if position % 2 == 0:
                if opened:
                    pieces.append(piece)
                    size += len(piece)
                elif not stray and _TAG.sub("", piece).strip(BOM + " \t\n"):
                    stray = number
            elif piece[1] != "/":
                if opened:
                    raise _unclosed(path, opened)
                opened, size, pieces, any_found = number, 0, [], True
            elif opened:
                yield opened, "".join(pieces)
                opened = 0
            else:
                raise InputError("this </DOC> closes nothing. Open each document with <DOC>.", file=path, line=number)
        if size > limits.RECORD_BYTES:
            raise record_too_large(path, opened or number)
    if opened:
        raise _unclosed(path, opened)
    if stray and not any_found:
        raise InputError("holds no <DOC> element, so it is not a file of TREC documents.", file=path, line=stray)


def _unclosed(path: Path, line: int) -> InputError:
    return InputError("this <DOC> is never closed. End each document with </DOC>.", file=path, line=line)


def _parts(content: str) -> list[tuple[str, str]]:
    """The outermost elements as (tag, text), without inner markup. Text outside any element has the tag ""."""
    pieces = _TAG.split(content)
    tags = list(zip(pieces[1::3], map(str.lower, pieces[2::3]), pieces[3::3], strict=True))
    last_close = {tag: position for position, (slash, tag, _) in enumerate(tags) if slash}
    parts = [("", [pieces[0]])]
    for position, (slash, tag, text) in enumerate(tags):
        inside = parts[-1][0]
        if slash and tag == inside:
            parts.append(("", [text]))
        elif not slash and not inside and last_close.get(tag, -1) > position:
            parts.append((tag, [text]))
        else:
            parts[-1][1].append(text)
    return [(tag, _unescaped(text)) for tag, texts in parts if (text := " ".join(texts).strip())]


def _unescaped(text: str) -> str:
    # Only whole entities: html.unescape alone would also rewrite "R&D&copy" and "?a=1&sect=2".
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
