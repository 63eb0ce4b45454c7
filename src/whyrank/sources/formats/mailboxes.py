"""An mbox file: many e-mail messages, read one at a time."""

import re
from collections.abc import Iterator
from pathlib import Path

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Layout, Origin, Page
from whyrank.model import Document
from whyrank.sources.files import SourceFile, open_bytes
from whyrank.sources.formats.mail import read_message
from whyrank.sources.options import Omit, ReaderOptions

_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From \S* .*\d:\d\d.*\s*|From \s*")  # A sender and a time.
_ESCAPED = re.compile(rb"^>(>*From )")


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    for number, (line, content) in enumerate(_messages(file.path), 1):
        parts: list[str] = []
        try:
            if len(content) > limits.RECORD_BYTES:
                raise InputError(f"is larger than the limit of {limits.RECORD_BYTES // limits.MEGABYTE} MB.")
            message, *attachments = read_message(
                content, replace(file, name=f"{file.name}#{number}"), options, parts.append
            )
        except InputError as error:
            omit(f"message {number} (line {line}), which {error.problem}")
            continue
        for part in parts:
            omit(f"in message {number}, {part}")
        layout = replace(message.layout or Layout(), pages=(Page(0, number),), unit="message")
        yield replace(message, origin=Origin(file.name, line, layout=layout))
        yield from attachments


def _messages(path: Path) -> Iterator[tuple[int, bytes]]:
    """Each with its first line. The `mailbox` module gives no lines, and reads neither gzip nor a stream."""
    first, content = 0, bytearray()
    with open_bytes(path) as stream:
        for number, line in enumerate(iter(lambda: stream.readline(limits.RECORD_BYTES), b""), 1):
            if len(line) < 1000 and _SEPARATOR.fullmatch(line):
                if first:
                    yield first, bytes(content)
                first, content = number, bytearray()
            elif not first and line.strip():
                raise InputError('is not an mbox file: it must start with a "From " line.', file=path, line=number)
            elif len(content) <= limits.RECORD_BYTES:
                content += _ESCAPED.sub(rb"\1", line) if line[0] == ord(">") else line
    if first:
        yield first, bytes(content)
