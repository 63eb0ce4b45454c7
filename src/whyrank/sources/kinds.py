"""The table from a file's suffix to its reader. A new format is one module and one line here."""

from pathlib import Path
from typing import NamedTuple

from whyrank.sources.files import suffix
from whyrank.sources.options import ReadOptions


class Reader(NamedTuple):
    module: str  # In this package, with `read(file, options, omit) -> Iterator[Document]`.
    version: int  # Raise it when a file would give other text or places, and `index` reads such files again.
    suffixes: str
    container: bool = False  # Its files hold other files.


_CODE = (
    ".bash .c .cc .clj .cpp .cs .css .cxx .dart .el .erl .ex .exs .f90 .go .h .hpp .hs .java .jl .js .jsx .kt "
    ".lua .m .mjs .ml .php .pl .proto .ps1 .py .pyi .r .rb .rs .scala .scss .sh .sql .svelte .swift .ts .tsx "
    ".vue .zig .zsh .cjs .cts .mts .hh .hxx"
)
# A new reader starts at version 0. A container's version is the sum of all, since it may hold a file of any kind.
_TABLE = (
    Reader("formats.plain", 1, ".txt .text .adoc .asciidoc .org .tex"),
    Reader("formats.markdown", 1, ".md .markdown .mdown .mdx .qmd .rmd"),
    Reader("formats.rst", 1, ".rst .rest"),
    Reader("formats.code", 1, _CODE),
    Reader("formats.html", 2, ".html .htm .xhtml"),
    Reader("formats.pdf", 3, ".pdf"),
    Reader("formats.office.word", 2, ".docx .docm .dotx", container=True),
    Reader("formats.office.powerpoint", 2, ".pptx .pptm .ppsx", container=True),
    Reader("formats.office.opendocument", 2, ".odt .ott .odp", container=True),
    Reader("formats.rtf", 2, ".rtf"),
    Reader("formats.epub", 2, ".epub"),
    Reader("formats.notebooks", 2, ".ipynb"),
    Reader("formats.subtitles", 1, ".srt .vtt .ass .ssa"),
    Reader("formats.mail", 2, ".eml .mht .mhtml .mbox", container=True),
    Reader("formats.archives", 2, ".zip", container=True),
    Reader("formats.pictures", 0, ".png .jpg .jpeg .tif .tiff .bmp .webp"),
    Reader("records.table_rows", 3, ".csv .tsv .xlsx .xlsm .xls .ods"),
    Reader("records.jsonl", 1, ".jsonl .ndjson"),
    Reader("records.json_files", 1, ".json"),
    Reader("records.parquet", 0, ".parquet"),
    Reader("records.trec", 0, ".trec"),
)
READERS = {kind: reader for reader in _TABLE for kind in reader.suffixes.split()}
PICTURES = tuple(READERS[".png"].suffixes.split())
_DESCRIBED = (".png", ".jpg", ".jpeg")
MAYBE_TREC = ("", ".trec", ".txt", ".xml", ".sgml", ".sgm", ".dat")  # Read as TREC if they start with <DOC>.


def is_read(kind: str, options: ReadOptions) -> bool:
    """Whether a folder's files with this suffix are read under these options."""
    if any(reader.suffix == kind for reader in options.readers):
        return True
    if kind in PICTURES:
        return options.ocr or bool(options.images and kind in _DESCRIBED)
    return kind in READERS


def reader_version(path: Path, options: ReadOptions) -> str:
    """What `index` records of a file's reader. It reads the file again when this changes. Empty for version 0."""
    kind = suffix(path)
    if own := [reader.name for reader in options.readers if reader.suffix == kind]:
        return own[0]
    reader = READERS.get(kind)
    if reader is not None and reader.container:
        versions = sum(inner.version for inner in _TABLE)
        patterns = options.exclude if kind == ".zip" else ()
        return " ".join([f"+{versions}", *patterns, *(own.name for own in options.readers)])
    return str(reader.version) if reader and reader.version else ""
