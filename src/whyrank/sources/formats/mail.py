"""E-mail, alone or in an mbox file: a message's headers and body as one document, and each attachment as another."""

import email.policy
import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from email.errors import MessageError
from email.message import EmailMessage
from pathlib import Path
from typing import Any

from msgspec.structs import replace

from whyrank import limits
from whyrank.errors import InputError
from whyrank.layout import Layout, Origin, Page
from whyrank.model import Document
from whyrank.sources.files import SourceFile, open_bytes, read_bytes, suffix
from whyrank.sources.formats.html import add_html
from whyrank.sources.formats.outline import Composer
from whyrank.sources.options import Omit, ReaderOptions
from whyrank.sources.readers import Inner

_BOUNDARY = re.compile(rb'[bB](?i:oundary)\s*=\s*"?([^";\r\n]*[^";\s])')
_DASHED_LINE = re.compile(rb"\n--([^\n]{1,200})")
_PEOPLE = ("From", "To", "Cc")
_SEALED = ("multipart/encrypted", "application/pkcs7-mime", "application/x-pkcs7-mime")


def read(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
    if suffix(file.path) == ".mbox":
        yield from _read_mailbox(file, options, omit)
    else:
        yield from read_message(read_bytes(file.path), file, options, omit)


def read_message(content: bytes, file: SourceFile, options: ReaderOptions, omit: Omit) -> list[Document]:
    """Attachments get the message's metadata too, so that a policy holds for them as well."""
    _check_parts(content, file.path)
    try:
        message = email.message_from_bytes(content.removeprefix(b"\xef\xbb\xbf").lstrip(), policy=email.policy.default)
        subject, metadata = _header(message, "Subject"), _metadata(message)
        parts = list(_parts(message))
    except (MessageError, RecursionError, ValueError, IndexError, AttributeError, TypeError) as error:
        raise InputError("is a damaged message. Save it again from the mail program.", file=file.path) from error
    if not (subject or metadata or "Content-Type" in message):
        raise InputError("is not an e-mail message: it has no headers. Save it again as .eml.", file=file.path)
    if message.get_content_type() in _SEALED:
        raise InputError("is encrypted, or sealed by a signature. Save a decrypted copy.", file=file.path)
    composer, inner, attachments = Composer(), Inner(file, options, omit), []
    composer.outline.open(0, 0, subject)
    headers = ((name, _header(message, name)) for name in ("Subject", *_PEOPLE, "Date"))
    composer.add("\n".join(f"{name}: {value}" for name, value in headers if value))
    for part in parts:
        if part.get_content_type() in ("text/plain", "text/html") and not part.is_attachment():
            _add_body(composer, part, file, options, omit)
        elif (name := _attachment_name(part, options)) and inner.accepts(name):
            attachments += inner.documents(_attachment(part, options), name)
    inner.finish()
    documents = [composer.document(file.name, subject, omit), *attachments]
    return [replace(document, metadata=metadata | document.metadata) for document in documents]


def _check_parts(content: bytes, path: Path) -> None:
    """The parser takes a millisecond for each, however small, so they are counted before it runs."""
    boundaries = set(_BOUNDARY.findall(content))
    if sum(line.rstrip() in boundaries for line in _DASHED_LINE.findall(content)) > limits.MESSAGE_PARTS:
        raise InputError(f"has more than the limit of {limits.MESSAGE_PARTS:,} parts. Save its text alone.", file=path)


def _header(message: EmailMessage, name: str) -> str:
    return " ".join(_whole(str(message.get(name, ""))).split())


def _whole(text: str) -> str:
    """The parser hands on bytes that no header declares as surrogates."""
    return text.encode(errors="surrogateescape").decode(errors="replace")


def _metadata(message: EmailMessage) -> dict[str, Any]:
    metadata: dict[str, Any] = {}
    for name in _PEOPLE:
        if addresses := [_whole(person.addr_spec).lower() for person in getattr(message[name], "addresses", ())]:
            metadata[name.lower()] = addresses[0] if name == "From" else addresses
    if sent := getattr(message["Date"], "datetime", None):
        metadata["date"] = sent.date().isoformat()
    return metadata


def _parts(part: Any) -> Iterator[EmailMessage]:
    """Of several forms of one body, the last, which is the one that a mail program shows."""
    if part.get_content_maintype() != "multipart" or not part.is_multipart():
        yield part
        return
    children = part.get_payload()
    if part.get_content_subtype() == "alternative":
        shown = [
            child for child in children if child.is_multipart() or child.get_content_subtype() in ("html", "plain")
        ]
        children = [child for child in shown if child.is_multipart() or child.get_payload().strip()][-1:]
    for child in children:
        yield from _parts(child)


def _text(part: EmailMessage, options: ReaderOptions) -> str:
    if not part.get_content_charset():
        part.set_param("charset", options.encoding)
    return str(part.get_content())


def _add_body(composer: Composer, part: EmailMessage, file: SourceFile, options: ReaderOptions, omit: Omit) -> None:
    try:
        text = _text(part, options).replace("\r\n", "\n")
    except (LookupError, ValueError):
        omit(f'a part in the unknown character set "{part.get_content_charset()}".')
        return
    if "\ufffd" in text:
        omit(f"some characters, which are not {part.get_content_charset()}. If it declares none, give --encoding.")
    if part.get_content_subtype() == "html":
        add_html(composer, text, file.path)
    elif str(part.get_param("format")).lower() == "flowed":  # A line that ends in a space goes on.
        composer.add(
            re.sub(r"(?<!^--) \n>* ?", "" if part.get_param("delsp") == "yes" else " ", text, flags=re.M).strip()
        )
    else:
        composer.add(text.strip())


def _attachment_name(part: EmailMessage, options: ReaderOptions) -> str:
    """Empty for what is no content: a signature, a style sheet, or a logo within the body."""
    kind = part.get_content_type()
    decoration = kind == "text/css" or (kind.startswith("image/") and not part.is_attachment() and not options.ocr)
    if decoration or kind.endswith("-signature"):
        return ""
    name = re.split(r"[/\\]", " ".join(_whole(part.get_filename() or "").split()))[-1] or "attachment"
    ending = ".eml" if kind == "message/rfc822" else "" if "." in name else mimetypes.guess_extension(kind) or ""
    return name.removesuffix(ending) + ending


def _attachment(part: Any, options: ReaderOptions) -> bytes:
    if part.is_multipart():
        return b"".join(
            child.as_bytes(policy=email.policy.default.clone(refold_source="none")) for child in part.get_payload()
        )
    if part.get_content_maintype() == "text" and part.get_content_charset():
        with suppress(LookupError, ValueError):  # Its reader then says what is wrong.
            return _text(part, options).encode(
                "utf-8-sig" if part.get_content_subtype() == "html" else options.encoding
            )
    return bytes(part.get_payload(decode=True) or b"")


# An mbox file: many e-mail messages, read one at a time.

_SEPARATOR = re.compile(rb"(?:\xef\xbb\xbf)?From \S* .*\d:\d\d.*\s*|From \s*")  # A sender and a time.
_ESCAPED = re.compile(rb"^>(>*From )")


def _read_mailbox(file: SourceFile, options: ReaderOptions, omit: Omit) -> Iterator[Document]:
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
