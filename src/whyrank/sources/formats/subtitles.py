"""Subtitles (SubRip, WebVTT, SubStation Alpha): what is said, cited by its time."""

import html
import re
from collections.abc import Iterator

import pysubs2

from whyrank.errors import InputError
from whyrank.layout import Layout, Origin, Page
from whyrank.model import Document
from whyrank.sources.files import SourceFile, suffix
from whyrank.sources.formats.outline import Outline
from whyrank.sources.formats.verbatim import read_source
from whyrank.sources.options import Omit, ReadOptions

PAUSE = 2_000  # Milliseconds of silence that end a paragraph.
SCENE = 30_000  # And that end a passage, which is cited by the time of its start.

_VOICE = re.compile(r"<v(?:\.[\w.-]+)? ([^<>]+)>")
_TIME_TAG = re.compile(r"<[\d:.]+>")
# WebVTT's notes and styles, and a cue's name, all of which the parser would take for the end of the cue before.
_NO_SPEECH = re.compile(r"(?<=\n\n)(?:(?:NOTE|STYLE|REGION)\b.*\n(?:.+\n)*|(?!.*-->).+\n(?=.*-->))")


def read(file: SourceFile, options: ReadOptions, omit: Omit) -> Iterator[Document]:
    source, kind = re.sub(r"\r\n?", "\n", read_source(file.path, options.encoding)), suffix(file.path)[1:]
    if kind == "vtt":
        source = _VOICE.sub(r"\1: ", _TIME_TAG.sub("", _NO_SPEECH.sub("", source + "\n")))
    try:
        cues = sorted(cue for cue in pysubs2.SSAFile.from_string(source, kind) if cue.is_text)
    except (pysubs2.Pysubs2Error, ValueError, LookupError, AttributeError) as error:
        raise InputError(f"cannot be read as subtitles ({error}). Export it again.", file=file.path) from error
    if not cues and source.strip():
        raise InputError(
            "has no timed lines, so it is not subtitles. To read it as text, name it .txt.", file=file.path
        )
    parts: list[str] = []
    pages, outline = [], Outline()
    offset, end, before = 0, 0, [""]
    for cue in cues:
        lines = [line for line in map(str.strip, html.unescape(cue.plaintext).split("\n")) if line]
        # Live captions repeat the last line above each new one.
        if text := " ".join(lines[1:] if lines[:1] == before[-1:] and cue.start - end < PAUSE else lines):
            gap = "" if not parts else "\n\n" if cue.start - end >= PAUSE else "\n"
            if parts and cue.start - end >= SCENE:
                outline.resume(offset + len(gap))
            seconds = cue.start // 1000
            pages.append(Page(offset + len(gap), 0, f"{seconds // 3600}:{seconds // 60 % 60:02}:{seconds % 60:02}"))
            parts.append(gap + text)
            offset += len(parts[-1])
        end, before = max(end, cue.end), lines
    layout = Layout(tuple(outline.sections), pages=tuple(pages), unit="time")
    yield Document(file.name, "".join(parts), origin=Origin(file.name, layout=layout))
