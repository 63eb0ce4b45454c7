"""All that `whyrank serve` shows of one confined index."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any, Self

import numpy as np

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.index.local import LocalView
from whyrank.index.policy import Condition
from whyrank.index.view import View
from whyrank.retrieval.checks import checked_count
from whyrank.retrieval.diagnosis.causes import CAUSES
from whyrank.retrieval.method import REASONS
from whyrank.retrieval.pipeline.specs import parse_spec
from whyrank.sources.records.fields import is_successor
from whyrank.workbench.lab.casebook import Casebook
from whyrank.workbench.lab.cases import CaseLab
from whyrank.workbench.lab.learning import LearningLab

_EXAMPLES = 6
_SUGGESTED_IDS = 20
_SUGGESTED_RULES = 60
_LONGEST_VALUE = 40


class Lab:
    """`k` and `budget` are what the page starts with. Close it, or use it in `with`, to stop any training."""

    def __init__(
        self, confined: Confined, *, target: str, cases: Path | None = None, k: int = 10, budget: int | None = None
    ) -> None:
        self.confined, self.k, self.budget = confined, checked_count("k", k, limits.SERVED_K), budget
        self.name = Path(target).absolute().name
        self.casebook = Casebook(confined, Path(target), cases)
        self.cases = CaseLab(confined, self.casebook, self.k)
        self.learning = LearningLab(confined, self.casebook, self.k)
        self._ids = lru_cache(maxsize=1)(_document_ids)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.learning.pause()

    def overview(self) -> dict[str, Any]:
        """What the page needs to draw its controls."""
        examples: list[str] = []
        with suppress(InputError):  # A fault in the cases shows on their own tab, and does not stop searching.
            examples = [case.query for case in self.casebook.cases() if case.split != "test"][:_EXAMPLES]
        return self.confined.info() | {
            "name": self.name,
            "k": self.k,
            "most_k": limits.SERVED_K,
            "budget": self.budget,
            "local": self.confined.local,
            "labels_file": self.casebook.writable and self.casebook.writable.name,
            "numbers": {spec: _unset_numbers(self.confined, spec) for spec in self.confined.methods},
            "rules": _common_rules(self.confined.view()),
            "examples": examples,
            "reasons": REASONS,
            "causes": CAUSES,
        }

    def document_ids(self, part: str) -> list[str]:
        """The first few ids that hold this text."""
        part = part.strip().casefold()
        return list(
            islice((each for each in self._ids(self.confined.view()) if part in each.casefold()), _SUGGESTED_IDS)
        )

    def passage(self, wanted: str) -> dict[str, Any]:
        passage = self.confined.passage(wanted)
        if passage is None:
            raise InputError(f'No document has the id "{wanted}".')
        return passage


def _unset_numbers(confined: Confined, written: str) -> dict[str, float]:
    stage, *others = parse_spec(written).stages
    numbers = {} if others else confined.offers.numbers(stage.name)
    return {name: default for name, default in numbers.items() if name not in dict(stage.arguments)}


def _document_ids(view: View) -> list[str]:
    return list(dict.fromkeys(view.doc_ids(view.numbers))) if isinstance(view, LocalView) else []


def _common_rules(view: View) -> list[str]:
    """Rules to suggest: the commonest values that some documents have, and not all."""
    if not isinstance(view, LocalView):
        return []
    counts: Counter[tuple[str, str]] = Counter()
    for part in view.snapshot.parts:
        codes, holders = np.unique(part.segment.arrays["metadata_codes"][part.live], return_counts=True)
        for code, documents in zip(codes.tolist(), holders.tolist(), strict=True):
            counts.update(dict.fromkeys(_field_values(part.segment.metadata[code]), documents))
    telling = sorted((-count, *pair) for pair, count in counts.items() if count < view.snapshot.documents)
    return [str(Condition(field, "=", (value,))) for _, field, value in telling[:_SUGGESTED_RULES]]


def _field_values(metadata: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for field, values in metadata.items():
        for value in values if isinstance(values, list) else [values]:
            short = isinstance(value, str | int | float) and 0 < len(str(value).strip()) <= _LONGEST_VALUE
            if short and not is_successor(field):
                yield field, str(value).lower() if isinstance(value, bool) else str(value)
