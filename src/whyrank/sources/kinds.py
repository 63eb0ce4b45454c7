"""The table from a file's suffix to its reader. A new record format is one module and one line here."""

from whyrank.sources import workbooks
from whyrank.sources.formats.suffixes import FORMATS

# Modules of this package with `read(path, name, options) -> Iterator[Document]`.
RECORD_FORMATS = {
    ".jsonl": "jsonl",
    ".ndjson": "jsonl",
    ".json": "json_records",
    ".csv": "table_records",
    ".tsv": "table_records",
    **dict.fromkeys(workbooks.SUFFIXES, "table_records"),
    ".parquet": "parquet",
    ".trec": "trec",
}
PARTIAL_READERS = ("table_records", "parquet")  # These also take a function that hears of what they leave out.
PICTURES = (".png", ".jpg", ".jpeg")
MAYBE_TREC = ("", ".trec", ".txt", ".xml", ".sgml", ".sgm", ".dat")  # Read as TREC if they start with <DOC>.


def has_reader(suffix: str) -> bool:
    return suffix in RECORD_FORMATS or suffix in FORMATS or suffix in PICTURES
