"""All that `whyrank serve` shows of one confined index."""

from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from heapq import nlargest
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

import numpy as np

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.evaluation.queries import Question, read_questions
from whyrank.index.policy import Condition
from whyrank.index.views.view import View
from whyrank.search.diagnosis.causes import CAUSES
from whyrank.search.diagnosis.explain import label_of
from whyrank.search.index import resources_of
from whyrank.search.pipeline.method import REASONS
from whyrank.search.pipeline.registry import RETRIEVER, default_method, kind_of
from whyrank.search.pipeline.specs import parse_spec
from whyrank.sources.records.fields import is_successor
from whyrank.text.analyzers.choosing import analyzer_names
from whyrank.web.lab.casebook import Casebook
from whyrank.web.lab.documents import Documents
from whyrank.web.lab.editing import Editor
from whyrank.web.lab.improving import Improving
from whyrank.web.lab.jobs import Auditing
from whyrank.web.lab.learning import LearningLab
from whyrank.web.lab.setups import LEARNED, Setups, served_k
from whyrank.web.lab.summary import Scores
from whyrank.workbench.labelling.pooling import as_cases, by_need

_EXAMPLES, _TO_LABEL = 6, 8
_SUGGESTED_RULES = 60
_LONGEST_VALUE = 40


class Lab:
    """Use it in `with`, so that its background work is stopped."""

    def __init__(
        self,
        confined: Confined,
        *,
        target: str,
        cases: Path | None = None,
        log: Path | None = None,
    ) -> None:
        self.confined, self._log = confined, log
        self.name = Path(target).absolute().name
        self.documents = Documents(confined)
        self.casebook = Casebook(confined, Path(target), cases)
        self.editor = Editor(confined, self.casebook)
        self.learning = LearningLab(confined, self.casebook, served_k(confined))
        self.setups = Setups(confined, self.learning.model_file)
        self.scores = Scores(self.setups)
        self.auditing = Auditing(confined, self._logged)
        folder = Path(target) if confined.local and Path(target).is_dir() else None
        self.improving = Improving(confined, self.casebook, self.setups, folder)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.improving.job.abandon()
        self.auditing.job.abandon()
        self.learning.close()

    def _logged(self) -> list[Question]:
        return read_questions(self._log) if self._log and self._log.is_file() and self._log.stat().st_size else []

    def to_label(self) -> list[Case]:
        """The log's questions that are no cases yet, most in need first."""
        held = {(case.query, case.history) for case in self.casebook.cases()}
        new = [each for each in self._logged() if (each.query, each.history) not in held]
        most_asked = nlargest(limits.LAB_CASES, new, key=lambda each: each.count)
        return by_need(self.confined.current(), as_cases(most_asked))[:_TO_LABEL]

    def versions(self) -> dict[str, str]:
        """An open page asks for these, and loads again whatever has changed."""
        return {
            "index": self.confined.view().version,
            "cases": self.casebook.stamp(),
            "setup": str(hash(repr(self.confined.setup.values))),
            "model": self.learning.stamp(),
            "stages": str(len(self.confined.offers.stages)),
        }

    def overview(self) -> dict[str, Any]:
        """What the page needs to draw its controls."""
        confined, examples = self.confined, []
        with suppress(InputError):  # A fault in the cases shows on their own tab, and does not stop searching.
            examples = [case.query for case in self.casebook.cases() if case.split != "test"][:_EXAMPLES]
        resources, offered = resources_of(confined.current()), confined.offers.stages
        stages = {
            stage.name: {"role": kind_of(stage.name, resources).role, "numbers": confined.offers.numbers(stage.name)}
            for stage in offered
        }
        settings = confined.view().settings
        own = str(parse_spec(default_method(settings)))
        methods = [spec for spec in confined.methods if spec != "auto" or own not in confined.methods]
        additions = [stage for stage in offered if stages[stage.name]["role"] != RETRIEVER]
        return confined.info() | {
            "name": self.name,
            "versions": self.versions(),
            "k": served_k(confined),
            "names": {spec: label_of(spec) for spec in (own, *methods) if label_of(spec) != spec},
            "has_log": self._log is not None,
            "has_models": confined.local and find_spec("onnxruntime") is not None,
            "most_k": limits.SERVED_K,
            **confined.setup.options.described(),
            "local": confined.local,
            "labels_file": self.casebook.writable and self.casebook.writable.path.name,
            "methods": [*methods, *([LEARNED] if confined.local else [])],
            "stages": stages,
            "additions": list(map(str, additions)),
            "analyzers": analyzer_names(),
            "rules": _common_rules(confined.view()),
            "examples": examples,
            "reasons": REASONS,
            "causes": CAUSES,
        }


def _common_rules(view: View) -> list[str]:
    """Rules to suggest: the commonest values that some documents have, and not all."""
    if not view.local:
        return []
    counts: Counter[tuple[str, str]] = Counter()
    for part in view.local.snapshot.parts:
        codes, holders = np.unique(part.segment.arrays["metadata_codes"][part.live], return_counts=True)
        for code, documents in zip(codes.tolist(), holders.tolist(), strict=True):
            counts.update(dict.fromkeys(_field_values(part.segment.metadata[code]), documents))
    telling = sorted((-count, *pair) for pair, count in counts.items() if count < view.local.snapshot.documents)
    return [str(Condition(field, "=", (value,))) for _, field, value in telling[:_SUGGESTED_RULES]]


def _field_values(metadata: dict[str, Any]) -> Iterator[tuple[str, str]]:
    for field, values in metadata.items():
        for value in values if isinstance(values, list) else [values]:
            short = isinstance(value, str | int | float) and 0 < len(str(value).strip()) <= _LONGEST_VALUE
            if short and not is_successor(field):
                yield field, str(value).lower() if isinstance(value, bool) else str(value)
