"""`audit`: the faults that an index's documents show by themselves, and those that a query log shows."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import msgspec

from whyrank import progress
from whyrank.checks import checked_count, checked_query
from whyrank.errors import InputError
from whyrank.evaluation.queries import read_queries
from whyrank.index.policy import Where
from whyrank.index.store import LocalStore
from whyrank.search.index import Index, bind, store_of
from whyrank.search.pipeline.stage import local_view
from whyrank.workbench.audit import checks
from whyrank.workbench.audit.findings import Corpus

MAX_TOKENS = 256  # Of the default encoder.
OF_THE_DOCUMENTS = (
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
    queries: str | os.PathLike[str] | Iterable[str] | None = None,
    *,
    method: str = "bm25",
    where: Where = None,
    max_tokens: int = MAX_TOKENS,
) -> dict[str, Any]:
    """What `whyrank audit --json` prints. Its `findings` are the faults that occur, each with examples and a remedy.

    `queries` is a query log, as a file or as texts, which `method` searches for. `max_tokens` is the encoder's limit.
    """
    if not isinstance(index, Index):
        raise InputError(f"The index is a {type(index).__name__}. Make one with Index.build or Index.open.")
    texts = read_queries(Path(queries)).values() if isinstance(queries, str | os.PathLike) else queries or ()
    asked, bound, store = (
        [checked_query(text) for text in texts if str(text).strip()],
        bind(index, method, where),
        store_of(index),
    )
    view, findings = local_view(bound.view, "an audit"), []
    # A file with no document has no fields, so no policy can admit it.
    files = store.source_record.files.values() if isinstance(store, LocalStore) and not view.policy else ()
    unread = sorted(file.name for file in files if not file.documents)
    corpus = Corpus(view, max_tokens=checked_count("max_tokens", max_tokens), unread_files=unread)
    with progress.task("Auditing", len(OF_THE_DOCUMENTS)) as advance:
        for check in OF_THE_DOCUMENTS:
            findings.append(check(corpus))
            advance(1)
    findings += [check(bound, asked) for check in OF_A_LOG if asked]
    return {
        "documents": sum(1 for _ in corpus.documents()),
        "chunks": view.size,
        "queries": len(asked),
        "index_version": view.version,
        "policy": view.policy.rules(),
        "findings": [msgspec.to_builtins(finding) for finding in findings if finding.count],
        "passed": [finding.finding for finding in findings if not finding.count],
    }
