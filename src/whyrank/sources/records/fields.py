"""A record as a document: which of its fields are its id, text and title. Every record format maps through this."""

from collections.abc import Iterable, Mapping
from functools import lru_cache
from itertools import accumulate
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.layout import Origin
from whyrank.model import SUCCESSOR, Document
from whyrank.sources.options import ReadOptions
from whyrank.sources.records.json_values import Record

# In order of preference. The later names are those that Anserini, ir_datasets, PyTerrier and LangChain write.
ID_NAMES = ("_id", "id", "doc_id", "docid", "docno")
TEXT_NAMES = ("text", "contents", "page_content")
# As --text-field: a row without a text column, or with the others named, is also found by its remaining columns.
EVERY_COLUMN = "*"
_NAMES_LISTED = 40


class Fields(Struct, frozen=True):
    id: str | None
    texts: tuple[str, ...]
    title: str | None
    nested: str | None  # The field whose own fields are metadata.
    others: tuple[str, ...]
    listed: bool = False  # Whether the text ends in `column_lines` of the metadata.


def expected_names(options: ReadOptions) -> set[str]:
    """The lower-case names by which a table's header may be known."""
    given = (options.id_field, options.title_field, *options.text_field)
    return {*ID_NAMES, *TEXT_NAMES, "title", *(name.strip().lower() for name in given if name)}


def has_text(names: Iterable[str]) -> bool:
    """Of a table. Anserini's `contents` come with an id, and those of a list of boxes do not."""
    usual = set(map(_usual, names))
    if usual.isdisjoint(ID_NAMES) and len(usual - {"title"}) > 1:
        usual.discard("contents")
    return not usual.isdisjoint(TEXT_NAMES)


@lru_cache(maxsize=1024)
def choose_fields(names: tuple[str, ...], options: ReadOptions) -> Fields:
    """
    >>> choose_fields(("ID", "Text", "year"), ReadOptions())
    Fields(id='ID', texts=('Text',), title=None, nested=None, others=('year',), listed=False)
    """
    texts = tuple(_named(names, wanted, "--text-field") for wanted in options.text_field if wanted != EVERY_COLUMN)
    listed = EVERY_COLUMN in options.text_field
    if not texts and (text := _first(names, TEXT_NAMES, "--text-field")):
        texts, listed = (text,), False
    if not (texts or listed):
        raise InputError(
            f"cannot tell which column holds the text. {_listed(names)} Name it with --text-field. "
            "For rows of fields alone, give --text-field '*'."
        )
    id_ = _given_or_usual(names, options.id_field, ID_NAMES, "--id-field")
    # A title that was asked for as text is not scored a second time.
    usual_title = () if any(text.strip().lower() == "title" for text in texts) else ("title",)
    title = _given_or_usual(names, options.title_field, usual_title, "--title-field")
    rest = [name for name in names if name not in (id_, title, *texts)]
    nested = next((name for name in rest if name.lower() == "metadata"), None)
    return Fields(id_, texts, title, nested, tuple(name for name in rest if name != nested), listed)


def as_written(metadata: dict[str, Any], origin: Origin | None) -> dict[str, Any]:
    """Metadata with each of a table's cells as its file has it.

    >>> as_written({"discount": 0.15, "stock": 3}, Origin("a.csv", written=(("discount", "15%"),)))
    {'discount': '15%', 'stock': 3}
    """
    written = dict(origin.written if origin else ())
    # A successor's name may have been withheld from the metadata.
    return {name: value if is_successor(name) else written.get(name, value) for name, value in metadata.items()}


@lru_cache(maxsize=1024)
def is_successor(name: str) -> bool:
    return name.strip().casefold() == SUCCESSOR


def column_lines(columns: Mapping[str, Any]) -> str:
    r"""A successor is left out: a policy may hide it, and a text is always shown as it is.

    >>> column_lines({"max_load": 40, "sizes": ["S", "M"], "note": None, "fields": {"colour": "red"}})
    'max_load: 40\nsizes: S, M\ncolour: red'
    """
    lines = []
    for name, value in columns.items():
        if isinstance(value, dict):
            lines.append(column_lines(value))
        elif value not in (None, "", []) and not is_successor(name):
            lines.append(f"{name}: {', '.join(map(str, value)) if isinstance(value, list) else value}")
    return "\n".join(filter(None, lines))


def _given_or_usual(names: tuple[str, ...], given: str | None, usual: tuple[str, ...], flag: str) -> str | None:
    return _named(names, given, flag) if given else _first(names, usual, flag)


def _named(names: tuple[str, ...], wanted: str, flag: str) -> str:
    name = wanted if wanted in names else _first(names, (wanted.strip().lower(),), flag)
    if name is None:
        raise InputError(f'there is no column "{wanted}". {_listed(names)} Give one of them to {flag}.')
    return name


def _first(names: tuple[str, ...], candidates: tuple[str, ...], flag: str) -> str | None:
    for candidate in candidates:
        found = [name for name in names if _usual(name) == candidate]
        if len(found) > 1:
            raise InputError(f'several columns are named "{candidate}". {_listed(names)} Choose with {flag}.')
        if found:
            return found[0]
    return None


def _usual(name: str) -> str:
    """A table's repeated name is read as "text (column 3)"."""
    return name.strip().lower().partition(" (column ")[0]


def _listed(names: tuple[str, ...]) -> str:
    shown = ", ".join(name[:60] for name in names[:_NAMES_LISTED]) or "none"
    return f"The columns are: {shown}{', ...' if len(names) > _NAMES_LISTED else ''}."


# Records to documents: the one mapping that every record format and the Python API use.

_BETWEEN = "\n\n"


def to_document(record: Record, options: ReadOptions, default_id: str, origin: Origin | None = None) -> Document:
    """`record` holds JSON values. Errors name no place: the caller, which knows it, adds it."""
    fields = choose_fields(tuple(record), options)
    metadata = _metadata(record, fields)
    listed = column_lines(as_written(metadata, origin)) if fields.listed else ""
    texts = [field_text(record[name], name) for name in fields.texts]
    return Document(
        default_id if fields.id is None else record_id(record[fields.id]),
        _joined([*texts, listed]),
        "" if fields.title is None else field_text(record[fields.title], fields.title),
        metadata,
        origin if len(texts) < 2 else replace(origin or Origin(""), fields=_places(fields.texts, texts)),
    )


def _places(names: Iterable[str], texts: list[str]) -> tuple[tuple[str, int, int], ...]:
    """Where each field lies in the joined text.

    >>> _places(["question", "note", "answer"], ["Why?", "", "So."])
    (('question', 0, 4), ('note', 6, 6), ('answer', 6, 9))
    """
    starts = accumulate((len(text) + len(_BETWEEN) * bool(text) for text in texts), initial=0)
    end = len(_joined(texts))
    return tuple(
        (name, min(at, end), min(at + len(text), end)) for name, text, at in zip(names, texts, starts, strict=False)
    )


def record_id(value: object) -> str:
    if isinstance(value, str) and value.strip():
        return value
    if type(value) is int or (isinstance(value, float) and value.is_integer()):
        return str(int(value))
    problem = "is empty" if value is None or isinstance(value, str) else f"is {value!r:.60}"
    raise InputError(f"the id {problem}. Give each record a string or a whole number, or use another --id-field.")


def field_text(value: object, name: str) -> str:
    if isinstance(value, str):
        return value
    if value is None:
        return ""
    if type(value) in (int, float):
        return str(value)
    if isinstance(value, list) and all(isinstance(part, str) for part in value):
        return _joined(value)
    raise InputError(f'"{name}" holds {value!r:.60}, which is not text. Use a string, or name another field.')


def _joined(parts: list[str]) -> str:
    return _BETWEEN.join(filter(None, parts))


def _metadata(record: Record, fields: Fields) -> Record:
    metadata = {name: record[name] for name in fields.others}
    if fields.nested is None or record[fields.nested] is None:
        return metadata
    nested = record[fields.nested]
    return (nested if isinstance(nested, dict) else {fields.nested: nested}) | metadata
