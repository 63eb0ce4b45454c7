"""Retrieval that explains every score.

The names in `__all__` are public, and so is the `WhyrankRetriever` of `integrations.langchain` and of
`integrations.llamaindex`. Every other module is private. docs/interface.md lists what will keep working.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from whyrank.answering.answers import Answer, answer
    from whyrank.errors import InputError, MissingExtraError, StorageError, WhyrankError
    from whyrank.model import Chunk, Document, Explanation
    from whyrank.search.index import Index
    from whyrank.search.results import Hit, Ranking, to_pandas
    from whyrank.sources.options import File
    from whyrank.workbench.audit.auditing import audit
    from whyrank.workbench.evaluating import compare, evaluate
    from whyrank.workbench.experiments.gates import GateError
    from whyrank.workbench.improve.improving import improve
    from whyrank.workbench.labelling.model_labelling import judge, questions
    from whyrank.workbench.reports.report import Report
    from whyrank.workbench.training.train import train

__all__ = [
    "Answer",
    "Chunk",
    "Document",
    "Explanation",
    "File",
    "GateError",
    "Hit",
    "Index",
    "InputError",
    "MissingExtraError",
    "Ranking",
    "Report",
    "StorageError",
    "WhyrankError",
    "answer",
    "audit",
    "compare",
    "evaluate",
    "improve",
    "judge",
    "questions",
    "to_pandas",
    "train",
]

# Imported on first use, so that a search does not pay for the workbench.
_HOMES = {
    "errors": ("InputError", "MissingExtraError", "StorageError", "WhyrankError"),
    "model": ("Chunk", "Document", "Explanation"),
    "sources.options": ("File",),
    "search.index": ("Index",),
    "search.results": ("Hit", "Ranking", "to_pandas"),
    "answering.answers": ("Answer", "answer"),
    "workbench.evaluating": ("compare", "evaluate"),
    "workbench.audit.auditing": ("audit",),
    "workbench.experiments.gates": ("GateError",),
    "workbench.labelling.model_labelling": ("questions", "judge"),
    "workbench.improve.improving": ("improve",),
    "workbench.reports.report": ("Report",),
    "workbench.training.train": ("train",),
}


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(import_module(f"whyrank.{module}"), name)
    raise AttributeError(f"module 'whyrank' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
