"""Runs of documents: TREC's `query Q0 document rank score tag`, MS MARCO's `query document rank`, and tables."""

import math
import re
from collections.abc import Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from whyrank.errors import InputError
from whyrank.evaluation.columns import (
    DOC_ID,
    NUMBER,
    QUERY_ID,
    Columns,
    first_lines,
    is_delimited,
    mostly,
    read_columns,
    without_point,
)
from whyrank.saving import replacing, write_text
from whyrank.search.external_hits import given_hits
from whyrank.search.passages import Retrieved, Run
from whyrank.sources.files import read_lines, stream_lines, suffix

Scores = dict[str, dict[str, float]]  # By query id and document id.

COLUMNS = Columns(
    {"query": (*QUERY_ID, "query"), "document": DOC_ID, "score": ("score", "sim", "similarity")},
    required=("query", "document", "score"),
    headerless={6: ("query", "", "document", "", "score", "")},
    comments=True,
)
RANK_COLUMNS = Columns(
    {"query": (*QUERY_ID, "query"), "document": DOC_ID, "rank": ("rank", "position")},
    required=("query", "document", "rank"),
    headerless={3: ("query", "document", "rank")},
    comments=True,
)
TITLE_LINES = 3  # Lines that may stand above the first hit, if they look nothing like one.
THREE_CELLS = r"(\S+ +\S+ +|[^\t]+\t[^\t]+\t|[^\s,;]+[,;][^\s,;]+[,;])[-+\d.e\"]+$"
WRITABLE_ID = re.compile(r"\S(?:[^\t\r\n]*\S)?")
WHITESPACE = re.compile(r"\s")


def read_run(path: str | PathLike[str], *, encoding: str = "utf-8") -> dict[str, Retrieved]:
    """As in trec_eval, the rank column is ignored: order is score descending, then document id descending."""
    path = Path(path)
    lines = first_lines(path, encoding)
    rows = [cells for line in lines for cells in (line.split(), re.split("[\t,;|]", line))]
    scored = any(map(COLUMNS.places, rows))
    spaced = not is_delimited(path, lines) and not any("\t" in line for line in lines)
    if not scored and (any(map(RANK_COLUMNS.places, rows)) or mostly(lines, THREE_CELLS)):
        scores = _read_ranks(path, encoding, spaced=spaced)
    elif scored or is_delimited(path, lines):
        scores = _read_table(path, encoding, spaced=spaced)
    else:
        scores = _read_trec(path, encoding)
    return {query_id: _ranked(scores.pop(query_id)) for query_id in list(scores)}


def _read_table(path: Path, encoding: str, *, spaced: bool) -> Scores:
    scores: Scores = {}
    for line, cells in read_columns(path, COLUMNS, encoding=encoding, spaced=spaced):
        _add_hit(scores, cells["query"], cells["document"], cells["score"], path, line)
    return scores


def _read_ranks(path: Path, encoding: str, *, spaced: bool) -> Scores:
    """A rank stands as a negative score. Scores or grades that were taken for ranks would turn the order round."""
    advice = "Three columns are read as `query document rank`. For scores, begin with the header `qid docid score`."
    scores: Scores = {}
    for line, cells in read_columns(path, RANK_COLUMNS, encoding=encoding, spaced=spaced):
        if not (rank := without_point(cells["rank"])).isdecimal():
            raise InputError(f'rank "{rank}" is not a whole number. {advice}', file=path, line=line)
        _add_hit(scores, cells["query"], cells["document"], f"-{rank}", path, line)
    for query_id, hits in scores.items():
        if len(set(hits.values())) < len(hits):
            raise InputError(f'query "{query_id}" has one rank twice. {advice}', file=path)
    if scores and all(max(hits.values()) < -1 for hits in scores.values()):
        raise InputError(f"no query has a rank 1. {advice}", file=path)
    return scores


def _read_trec(path: Path, encoding: str) -> Scores:
    """An ordinary line that continues a query is taken here at once; `_add_line` is the whole rule."""
    scores: Scores = {}
    hits: dict[str, float] = {}
    current = None
    for number, line in enumerate(stream_lines(path, encoding=encoding), 1):
        try:
            query_id, _, doc_id, _, cell, _ = line.split()
            score = float(cell)
        except ValueError:
            pass
        else:
            if query_id == current and doc_id not in hits and score - score == 0:  # Neither nan nor infinite.
                hits[doc_id] = score
                continue
        if current := _add_line(scores, line, path, number):
            hits = scores[current]
    if not scores and first_lines(path, encoding):
        raise InputError("this is not a run. Write lines of `query Q0 document rank score tag`.", file=path, line=1)
    return scores


def _add_line(scores: Scores, line: str, path: Path, number: int) -> str | None:
    """Add the hit on a line, if it holds one, and give its query id."""
    fields = line.split()
    if not fields or fields[0].startswith("#"):
        return None
    if len(fields) != 6 and line.strip().count("\t") >= 5:
        fields = [cell.strip() for cell in line.strip().split("\t") if cell.strip()]
    if number <= TITLE_LINES and not scores and "Q0" not in fields and not any(map(NUMBER.fullmatch, fields[2:5])):
        return None
    # Past six fields, a rank that is no number means that an id with a space has shifted the columns.
    if len(fields) < 5 or (len(fields) > 6 and not NUMBER.fullmatch(fields[3])):
        raise InputError(
            "this is not `query Q0 document rank score tag`. If ids hold spaces, separate the six fields by tabs.",
            file=path,
            line=number,
        )
    _add_hit(scores, fields[0], fields[2], fields[4], path, number)
    return fields[0]


def _add_hit(scores: Scores, query_id: str, doc_id: str, cell: str, path: Path, line: int) -> None:
    try:
        score = float(cell.replace(",", "."))
    except ValueError:
        score = math.nan
    hits = scores.setdefault(query_id, {})
    if not query_id or not doc_id:
        problem = "an id is missing. Each row needs a query id, a document id and a score."
    elif not math.isfinite(score):
        problem = f'score "{cell}" is not a finite number. Mend what wrote this run.'
    elif doc_id in hits:
        problem = f'document "{doc_id}" is ranked twice for query "{query_id}". Keep its best line.'
    else:
        hits[doc_id] = score
        return
    raise InputError(problem, file=path, line=line)


def _ranked(hits: dict[str, float]) -> Retrieved:
    scores, doc_ids = zip(*sorted(zip(hits.values(), hits, strict=True), reverse=True), strict=True)
    return Retrieved(doc_ids, scores)


def untie(scores: Sequence[float]) -> NDArray[np.float64]:
    """Lower each score, where needed, to the float32 just below the one before it.

    >>> untie([1.0, 1.0, 0.1]).tolist() == [1.0, 1 - 2**-24, 0.1]
    True
    """
    exact = np.asarray(scores, dtype=np.float64)
    if not np.all(np.abs(exact) < 1e38):
        raise InputError("a score is nan, or too large for the float32 that evaluators read. Scale the scores.")
    # Sign and magnitude become one integer line, on which neighbouring float32 values are 1 apart and -0 is 0.
    bits = exact.astype(np.float32).view(np.int32).astype(np.int64)
    steps = np.where(bits < 0, -(bits & 0x7FFFFFFF), bits)
    ranks = np.arange(len(steps))
    lowered = np.minimum.accumulate(steps + ranks) - ranks
    values = np.sign(lowered) * np.abs(lowered).astype(np.int32).view(np.float32).astype(np.float64)
    return np.where(lowered < steps, values, exact)


def write_run(path: str | PathLike[str], run: Run, *, tag: str = "whyrank", k: int | None = None) -> list[str]:
    """Write each ranking's first k documents, each at its best chunk, atomically. Returns warnings for the user."""
    spaced = [key for query_id, ranking in run.items() for key in _spaced_ids(query_id, ranking)]
    separator, tag = "\t" if spaced else " ", "".join(tag.split()) or "whyrank"
    with replacing(Path(path)) as draft:
        write_text(draft, ("".join(_lines(query_id, run[query_id], separator, tag, k)) for query_id in run))
    if not spaced:
        return []
    return [f'Ids such as "{spaced[0]}" hold spaces. whyrank reads this run, but trec_eval and ir-measures do not.']


def _spaced_ids(query_id: str, ranking: Retrieved) -> list[str]:
    """The first id that holds a space, if any. Refuses those that not even tabs would keep whole."""
    if query_id.startswith("#"):
        raise InputError(f'the query id "{query_id}" would be read as a comment in a TREC run. Rename it.')
    ids = [query_id, *ranking.doc_ids]
    if all(ids) and not WHITESPACE.search("".join(ids)):
        return []
    if unwritable := [key for key in ids if not WRITABLE_ID.fullmatch(key)]:
        raise InputError(f"the id {unwritable[0]!r} cannot stand in a TREC run, because of its whitespace. Rename it.")
    return [next(key for key in ids if WHITESPACE.search(key))]


def _lines(query_id: str, ranking: Retrieved, separator: str, tag: str, k: int | None) -> Iterator[str]:
    best: dict[str, float] = {}
    for doc_id, score in zip(ranking.doc_ids, ranking.scores, strict=True):
        best.setdefault(doc_id, score or 0.0)
    for rank, (doc_id, score) in enumerate(zip(best, untie(list(best.values())[:k]).tolist(), strict=False), 1):
        yield separator.join((query_id, "Q0", doc_id, str(rank), repr(score), tag)) + "\n"


# Runs that hold passages: a line of JSON for each query, with its hits in order.

FORMAT, FORMAT_OF_FAILURES = 1, 2  # An earlier release would take a failed call for a miss.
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
    hits: list[Any]  # As `SavedHit` has them, or in any form that a user's retriever may return.
    k: int | None = None  # How far it was cut: passages, and after those, documents. None if nothing was left out.
    format: int = FORMAT
    error: str | msgspec.UnsetType = msgspec.UNSET  # Why the retriever could not be asked. Only format 2 has it.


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
        if ranking.format > FORMAT_OF_FAILURES:
            problem = f"this run is of format {ranking.format}, and this whyrank reads 2. Upgrade whyrank."
        elif not _are_hits(ranking.hits):
            problem = f"a hit has neither an id nor a text, or its score is no number. {_SHAPE}"
        elif run.setdefault(str(ranking.query_id), ranking) is not ranking:
            problem = f'query "{ranking.query_id}" has a second line. Put all its hits on one.'
        else:
            continue
        raise InputError(problem, file=path, line=number)
    return run


def _are_hits(hits: list[Any]) -> bool:
    try:
        given_hits(hits, "")
    except InputError:
        return False
    return True


def write_passage_run(path: Path, rankings: Iterable[SavedRanking]) -> None:
    with replacing(path) as draft:
        write_text(draft, (msgspec.json.encode(ranking).decode() + "\n" for ranking in rankings))
