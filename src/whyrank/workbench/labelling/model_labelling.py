"""A language model drafts cases (`questions`) and grades pooled hits (`label --judge`). Each is saved at once."""

import hashlib
import math
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from difflib import SequenceMatcher
from itertools import groupby, islice
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import astuple

from whyrank import progress
from whyrank.checks import checked_count
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case, default_id, parse_split
from whyrank.evaluation.model_labels import agreement, drafted, model_labels
from whyrank.evaluation.spans import locate
from whyrank.index.policy import Where
from whyrank.index.views.view import LocalView
from whyrank.model import Chunk
from whyrank.saving import replacing, write_text
from whyrank.search.index import Index, view_of
from whyrank.search.passages import chunks_touching
from whyrank.search.pipeline.stage import local_view
from whyrank.text.analyzers import load_analyzer, recipe_for
from whyrank.text.quotes import places_of
from whyrank.text.words import count_words
from whyrank.workbench.labelling.cases_file import CasesFile, check_editable
from whyrank.workbench.labelling.edits import quoted, set_model_grade
from whyrank.workbench.labelling.language_model import UNUSABLE, LanguageModel, Llm
from whyrank.workbench.labelling.pooling import by_need, methods_for, pool, usual_pool

SENT_CHARACTERS = 4000  # Of one passage.
DROPPED = {
    **UNUSABLE,
    "quote_not_found": "the quote is not in the passage",
    "copies_passage": "the question merely copies the passage",
    "needs_passage": "the question makes no sense without the passage",
    "repeated": "the question was asked already",
}
_FEWEST_WORDS = 6
_TRIES = 4  # Passages for each case that is wanted.
_COPIED_SHARE = 0.75  # Of a question's words, in runs of three or more that the passage has too.
_POINTS_AT_IT = re.compile(
    r"\b(?:the|this) (?:above |given )?(?:passage|excerpt)\b|\b(?:in|to) (?:the|this) text\W*$", re.IGNORECASE
)
_FIELDS = {"question": {"type": "string"}, "quote": {"type": "string"}}
_DRAFTING_PROMPT = """Here is a passage from "{title}".

<passage>
{text}
</passage>

Write one question that this passage answers, as a person who has not seen it would type it into a search box.
Use your own words and the passage's language.
Then copy, letter for letter, the one sentence of the passage that answers it.
Reply with JSON only: {{"question": "...", "quote": "..."}}"""


def questions(
    index: Index,
    llm: Llm,
    out: str | os.PathLike[str],
    *,
    drafts: int = 50,
    model: str | None = None,
    where: Where = None,
    split: str = "dev",
) -> dict[str, Any]:
    """Add model-labelled cases to the file `out`, until its split holds so many `drafts`. Each is saved at once.

    `llm` is a function from a prompt to a reply, or the address of an OpenAI-compatible server, which gets the text of
    eligible passages. `model` is the model's name.
    """
    if not isinstance(index, Index):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    view, file, split = (
        local_view(view_of(index, where), "drafting questions"),
        CasesFile(Path(out)),
        parse_split(split),
    )
    with file.editing():  # A file that cannot be written shows before anything is sent.
        check_editable(file.path)
    earlier = [case for case in file.read() if model_labels(case).drafted]
    wanted = max(0, checked_count("drafts", drafts) - sum(case.split == split for case in earlier))
    writer, added, dropped = LanguageModel(llm, model), 0, Counter[str]()
    record = _Drafted(file.path)
    with progress.task("Drafting questions", wanted) as advance:
        for chunk in islice((each for each in _passages(view, earlier) if each.text not in record), _TRIES * wanted):
            draft = _draft(writer, chunk)
            if isinstance(draft, Case):
                with file.editing() as cases:
                    if draft.id not in record and all(draft.id not in (c.id, default_id(c.query)) for c in cases):
                        cases.append(replace(draft, split=split))
                        added += 1
                        advance(1)
                    else:
                        draft = "repeated"
            if isinstance(draft, Case):
                record.add(chunk.text, draft.id)
            elif draft == "filtered":
                record.add(chunk.text)
            dropped.update([draft] if isinstance(draft, str) else [])
            if added == wanted:
                break
    return {
        "file": str(out),
        "model": writer.name,
        "wanted": wanted,
        "added": added,
        "dropped": dict(dropped),
        "cases": len(file.read()),
    }


class _Drafted:
    """Hashes of the passages and questions drafted for a cases file, kept beside it.

    So a draft that was thrown away, in the lab or in an editor, stays away. With no cases file it starts anew.
    """

    def __init__(self, cases: Path) -> None:
        self._file = cases.with_name(f".{cases.name}.drafted")
        known = cases.exists() and self._file.is_file()
        self._hashes = set(self._file.read_text("ascii", "replace").split() if known else ())

    def __contains__(self, text: str) -> bool:
        return _hash(text).hex() in self._hashes

    def add(self, *texts: str) -> None:
        self._hashes.update(_hash(text).hex() for text in texts)
        with replacing(self._file) as draft:
            write_text(draft, (f"{each}\n" for each in sorted(self._hashes)))


def _passages(view: LocalView, drafts: Sequence[Case]) -> Iterator[Chunk]:
    """In a fixed order that spreads over the documents, from after the last one that has a draft.

    A document's share grows with the root of its size, so that one long manual does not crowd out the rest.
    """
    keyed = []
    for doc_id, run in groupby(
        zip(view.doc_ids(view.numbers), view.numbers.tolist(), strict=True), lambda pair: pair[0]
    ):
        numbers = [number for _, number in run]
        shuffled = sorted(range(len(numbers)), key=lambda place: _chance(f"{doc_id} {place}"))
        keyed += [
            ((turn + _chance(doc_id)) / math.sqrt(len(numbers)), numbers[place]) for turn, place in enumerate(shuffled)
        ]
    order, used = [number for _, number in sorted(keyed, key=lambda pair: pair[0])], set[int]()
    for label in (label for case in drafts for label in case.labels):
        if document := view.document(label.doc_id):
            used.update(
                number
                for place in locate(label, document.text).places[:1]
                for number in chunks_touching(view, document.id, place)
            )
    start = 1 + max((place for place, number in enumerate(order) if number in used), default=-1)
    unused = (view.chunk(number) for number in order[start:] + order[:start] if number not in used)
    return (chunk for chunk in unused if count_words(chunk.text) >= _FEWEST_WORDS)


def _hash(text: str) -> bytes:
    return hashlib.sha256(text.encode(errors="replace")).digest()[:6]


def _chance(name: str) -> float:
    return int.from_bytes(_hash(name)) / (1 << 48)


def _heading(chunk: Chunk) -> str:
    return (chunk.lead or chunk.document.title or chunk.document.id).replace("\n", " > ")


def _draft(writer: LanguageModel, chunk: Chunk) -> Case | str:
    """A case, or the key in `DROPPED` of why there is none."""
    text, document = chunk.text[:SENT_CHARACTERS], chunk.document
    reply = writer.ask(_DRAFTING_PROMPT.format(title=_heading(chunk), text=text), _FIELDS)
    if isinstance(reply, str):
        return reply
    question, quote = (" ".join(reply[key].split()) if isinstance(reply.get(key), str) else "" for key in _FIELDS)
    if not (any(map(str.isalnum, question)) and any(map(str.isalnum, quote))) or len(question) > SENT_CHARACTERS:
        return "malformed"
    if not (places := places_of(quote, text) or places_of(quote.strip("\"'“”. …"), text)):
        return "quote_not_found"
    if copies(question, text):
        return "copies_passage"
    if _POINTS_AT_IT.search(question):
        return "needs_passage"
    question = question.encode(errors="replace").decode()
    return drafted(
        quoted(Case(default_id(question), question), document, *(chunk.start + at for at in places[0])), writer.name
    )


def copies(question: str, passage: str) -> bool:
    """
    >>> [copies(each, "Never open the hot kiln.") for each in ("Open the hot kiln?", "When may I open it?")]
    [True, False]
    """
    asked, held = map(load_analyzer(recipe_for("plain")).tokens, (question, passage))
    runs = SequenceMatcher(None, asked, held, autojunk=False).get_matching_blocks()
    return sum(run.size for run in runs if run.size >= min(3, len(asked))) >= _COPIED_SHARE * len(asked)


# `label --judge`: a language model grades the pooled hits of each question.

_TURN_CHARACTERS = 500
_GRADES = (0, 1, 2)
_OVERLAP = 500  # Characters that two parts of a long passage share, so that one of them has each sentence whole.
_JUDGING_PROMPT = """Judge whether a search result answers a question.

{earlier}<question>{question}</question>

<passage title="{title}">
{text}
</passage>

Grade 2 if the passage answers the question, 1 if it answers a part of it, and 0 if it does not.
Reply with JSON only: {{"grade": 0, 1 or 2}}"""


def judge(
    index: Index,
    llm: Llm,
    cases: str | os.PathLike[str],
    *,
    methods: str | Iterable[str] | None = None,
    k: int = 5,
    model: str | None = None,
    where: Where = None,
    every: bool = False,
) -> dict[str, Any]:
    """Grade the first k hits of each method, for the questions in the file `cases` that have no labels yet.

    Each grade is saved at once, and marked as the model's. With `every`, drafts and labelled questions are judged too:
    a person's grade stands, and the model's is kept beside it. `llm` and `model` are as in `questions`.
    """
    if not isinstance(index, Index):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    file = CasesFile(Path(cases))
    specs = usual_pool(index) if methods is None else [methods] if isinstance(methods, str) else list(methods)
    with file.editing() as held:  # A file that cannot be written shows before anything is sent.
        waiting = [case for case in held if every or _is_the_judges(case)]
    if not held:
        raise InputError("holds no questions. Add some, one a line, with `whyrank label --queries`.", file=cases)
    k, grader, counts = checked_count("k", k), LanguageModel(llm, model), Counter[str]()
    with progress.task("Grading", len(waiting)) as advance:
        for case in by_need(index, waiting, where=where):
            marks = model_labels(case)
            done = {*marks.grades, *(label.doc_id for label in case.labels if marks.drafted)}
            for doc_id, chunks in pool(methods_for(index, specs, where, case), case.asked, k).items():
                if doc_id in done:
                    continue
                grade = _grade(grader, case, chunks)
                counts[grade if isinstance(grade, str) else "graded"] += 1
                if isinstance(grade, int):
                    with file.editing() as now:
                        now[:] = [set_model_grade(c, doc_id, grade, grader.name) if c.id == case.id else c for c in now]
            advance(1)
    return {
        "model": grader.name,
        **{name: counts[name] for name in ("graded", *UNUSABLE)},
        "agreement": msgspec.to_builtins(agreement(file.read())),
    }


def _is_the_judges(case: Case) -> bool:
    """It has no labels yet, or an earlier run began on it. A draft has its answer already."""
    marks = model_labels(case)
    return not case.labelled or (bool(marks.grades) and not marks.drafted)


def _grade(grader: LanguageModel, case: Case, chunks: Sequence[Chunk]) -> int | str:
    """That of its best part, or why there is none. A part that got no grade may be the one that answers."""
    text = "\n…\n".join(dict.fromkeys(chunk.text for chunk in chunks))
    earlier = "".join(f"<{role}>{said[:_TURN_CHARACTERS]}</{role}>\n" for role, said in map(astuple, case.history[-4:]))
    grades, failure = [], None
    for start in range(0, max(1, len(text) - _OVERLAP), SENT_CHARACTERS - _OVERLAP):
        part = text[start : start + SENT_CHARACTERS]
        prompt = _JUDGING_PROMPT.format(earlier=earlier, question=case.query, title=_heading(chunks[0]), text=part)
        reply = grader.ask(prompt, {"grade": {"type": "integer", "enum": list(_GRADES)}})
        given = None if isinstance(reply, str) else str(reply.get("grade"))
        grade = next((each for each in _GRADES if given in (str(each), str(float(each)))), None)
        if grade == max(_GRADES):
            return max(_GRADES)
        if grade is None:
            failure = reply if isinstance(reply, str) else "malformed"
        else:
            grades.append(grade)
    return failure or max(grades)
