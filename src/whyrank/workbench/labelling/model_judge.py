"""`label --judge`: a language model grades the pooled hits of each question."""

import os
from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import msgspec

from whyrank import progress
from whyrank.checks import checked_count
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.model_labels import agreement, model_labels
from whyrank.index.policy import Where, parse_policy
from whyrank.model import Chunk
from whyrank.search.index import Index, bind
from whyrank.workbench.labelling.cases_file import CasesFile
from whyrank.workbench.labelling.drafting import SENT_CHARACTERS
from whyrank.workbench.labelling.edits import set_model_grade
from whyrank.workbench.labelling.language_model import UNUSABLE, LanguageModel, Llm
from whyrank.workbench.labelling.pooling import POOLED, pool

_GRADES = (0, 1, 2)
_OVERLAP = 500  # Characters that two parts of a long passage share, so that one of them has each sentence whole.
_PROMPT = """Judge whether a search result answers a question.

<question>{question}</question>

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
    methods: str | Iterable[str] = POOLED,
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
    file, specs, policy = (
        CasesFile(Path(cases)),
        [methods] if isinstance(methods, str) else list(methods),
        parse_policy(where),
    )
    with file.editing() as held:  # A file that cannot be written shows before anything is sent.
        waiting = [case for case in held if every or _is_the_judges(case)]
    if not held:
        raise InputError("holds no questions. Add some, one a line, with `whyrank label --queries`.", file=cases)
    k, grader, counts = checked_count("k", k), LanguageModel(llm, model), Counter[str]()
    with progress.task("Grading", len(waiting)) as advance:
        for case in waiting:
            rules, marks = (policy & parse_policy(case.extra.get("where"))).rules(), model_labels(case)
            done = {*marks.grades, *(label.doc_id for label in case.labels if marks.drafted)}
            for doc_id, chunks in pool([bind(index, spec, rules) for spec in specs], case.query, k).items():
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
    text, document = "\n…\n".join(dict.fromkeys(chunk.text for chunk in chunks)), chunks[0].document
    grades, failure = [], None
    for start in range(0, max(1, len(text) - _OVERLAP), SENT_CHARACTERS - _OVERLAP):
        part = text[start : start + SENT_CHARACTERS]
        prompt = _PROMPT.format(question=case.query, title=document.title or document.id, text=part)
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
