"""`audit`: the faults that an index's documents show by themselves, and those that a query log shows."""

import os
import warnings
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from whyrank import progress
from whyrank.checks import checked_count, checked_query
from whyrank.errors import InputError
from whyrank.evaluation.queries import Question
from whyrank.index.policy import Where
from whyrank.search.index import Index, bind, setup_of, store_of, view_of
from whyrank.search.pipeline.stage import local_view
from whyrank.workbench.audit import checks
from whyrank.workbench.audit.findings import Corpus
from whyrank.workbench.audit.gaps import gaps_of, read_log, served_by

MAX_TOKENS = 256  # Of the default encoder.
OF_THE_DOCUMENTS = (
    checks.skipped,
    checks.no_text,
    checks.garbled,
    checks.language,
    checks.copies,
    checks.boilerplate,
    checks.too_long,
    checks.unfindable,
)
OF_A_LOG = (checks.no_hits, checks.unknown_words)


def audit(
    index: Index,
    queries: str | os.PathLike[str] | Iterable[str | Question] | None = None,
    *,
    method: str | None = None,
    where: Where = None,
    max_tokens: int = MAX_TOKENS,
) -> dict[str, Any]:
    """What `whyrank audit --json` prints. Its `findings` are the faults that occur, each with examples and a remedy.

    `queries` is a query log, as a file or as texts, which `method` searches for. Its `gaps` are then the subjects that
    were served badly, most asked first. `max_tokens` is the limit of your own encoder.
    """
    if not isinstance(index, Index):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    asked = (
        read_log(Path(queries), warnings.warn) if isinstance(queries, str | os.PathLike) else _counted(queries or ())
    )
    view, store, findings = local_view(view_of(index, where), "an audit"), store_of(index), []
    corpus = Corpus(
        view,
        store,
        max_tokens=checked_count("max_tokens", max_tokens),
        collapsed=setup_of(index).options.collapse,
    )
    with progress.task("Auditing", len(OF_THE_DOCUMENTS)) as advance:
        for check in OF_THE_DOCUMENTS:
            findings.append(check(corpus))
            advance(1)
    bound, served = bind(index, method, where), served_by(index, asked, method, where)
    findings += [check(bound, served) for check in OF_A_LOG if asked]
    gaps, failing = gaps_of(bound, served)
    return {
        "documents": sum(1 for _ in corpus.documents()),
        "chunks": view.size,
        "queries": sum(each.count for each in asked),
        "failing": failing,
        "gaps": msgspec.to_builtins(gaps),
        "index_version": view.version,
        "policy": view.policy.rules(),
        "findings": [msgspec.to_builtins(finding) for finding in findings if finding.count],
        "passed": [finding.finding for finding in findings if not finding.count],
    }


def _counted(queries: Iterable[str | Question]) -> list[Question]:
    given = list(queries)
    texts = Counter(checked_query(each).strip() for each in given if not isinstance(each, Question))
    counted = [Question(str(number), text, count) for number, (text, count) in enumerate(texts.items()) if text]
    return [each for each in given if isinstance(each, Question)] + counted
