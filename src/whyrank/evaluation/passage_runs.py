"""Runs that hold passages: a line of JSON for each query, with its hits in order."""

from collections.abc import Iterable
from pathlib import Path

import msgspec

from whyrank.errors import InputError
from whyrank.evaluation.columns import first_lines, mostly
from whyrank.saving import replacing, write_text
from whyrank.sources.files import read_lines, suffix

FORMAT = 1
_SUFFIXES = (".jsonl", ".ndjson")
_SHAPE = 'Write a line for each query: {"query_id": "1", "hits": [{"doc_id": "desk", "text": "It opens at nine."}]}.'


class SavedHit(msgspec.Struct, frozen=True, omit_defaults=True):
    """Without a text or offsets, it stands for the whole of what its id names."""

    id: str | int | None = None
    doc_id: str | int | None = None
    start: int | None = None
    end: int | None = None
    score: float | None = None
    text: str | None = None


class SavedRanking(msgspec.Struct, frozen=True):
    query_id: str | int
    hits: list[SavedHit]
    k: int | None = None  # How far it was cut: passages, and after those, documents. None if nothing was left out.
    format: int = FORMAT


def is_named_for_passages(path: Path) -> bool:
    return suffix(path) in _SUFFIXES


def holds_passages(path: Path, encoding: str) -> bool:
    return is_named_for_passages(path) or mostly(first_lines(path, encoding)[:1], r'\{\s*"')


def read_passage_run(path: Path, *, encoding: str = "utf-8") -> dict[str, SavedRanking]:
    run: dict[str, SavedRanking] = {}
    for number, line in read_lines(path, encoding=encoding):
        try:
            ranking = msgspec.json.decode(line, type=SavedRanking, strict=False)
        except (msgspec.DecodeError, RecursionError) as error:
            raise InputError(f"this is no ranking ({error}). {_SHAPE}", file=path, line=number) from None
        if ranking.format > FORMAT:
            problem = f"this run is of format {ranking.format}, and this whyrank reads {FORMAT}. Upgrade whyrank."
        elif any(hit.id is None and hit.doc_id is None and not hit.text for hit in ranking.hits):
            problem = f"a hit has neither an id nor a text. {_SHAPE}"
        elif run.setdefault(str(ranking.query_id), ranking) is not ranking:
            problem = f'query "{ranking.query_id}" has a second line. Put all its hits on one.'
        else:
            continue
        raise InputError(problem, file=path, line=number)
    return run


def write_passage_run(path: Path, rankings: Iterable[SavedRanking]) -> None:
    with replacing(path) as draft:
        write_text(draft, (msgspec.json.encode(ranking).decode() + "\n" for ranking in rankings))
