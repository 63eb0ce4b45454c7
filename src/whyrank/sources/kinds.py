"""The table from a file's suffix to its reader. A new record format is one module and one line here."""

from whyrank.sources.formats.suffixes import FORMATS
from whyrank.sources.tables import workbooks

# Modules of this package with `read(path, name, options) -> Iterator[Document]`.
RECORD_FORMATS = {
    ".jsonl": "records.jsonl",
    ".ndjson": "records.jsonl",
    ".json": "records.json_files",
    ".csv": "tables.documents",
    ".tsv": "tables.documents",
    **dict.fromkeys(workbooks.SUFFIXES, "tables.documents"),
    ".parquet": "records.parquet",
    ".trec": "records.trec",
}
PARTIAL_READERS = (
    "tables.documents",
    "records.parquet",
)  # These also take a function that hears of what they leave out.
PICTURES = (".png", ".jpg", ".jpeg")
MAYBE_TREC = ("", ".trec", ".txt", ".xml", ".sgml", ".sgm", ".dat")  # Read as TREC if they start with <DOC>.


def has_reader(suffix: str) -> bool:
    return suffix in RECORD_FORMATS or suffix in FORMATS or suffix in PICTURES
