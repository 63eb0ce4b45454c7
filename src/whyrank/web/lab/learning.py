"""The lab's token-mean model: trained in the background, a batch at a time, and measured as it changes."""

import threading
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whyrank import limits
from whyrank.access.confined import Confined
from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.views.view import View
from whyrank.saving import replacing
from whyrank.search.index import Index, view_of
from whyrank.search.pipeline.method import Method, create_method
from whyrank.search.pipeline.pipeline import Pipeline
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.stages.learned import Learned
from whyrank.vectors.learned.model import model_bytes
from whyrank.vectors.learned.trainer import RATE, Trainer
from whyrank.web.lab.casebook import Casebook
from whyrank.web.lab.vectors import vector_tables
from whyrank.workbench.experiments.measured_run import MeasuredRun
from whyrank.workbench.retrievers.builtin import Builtin
from whyrank.workbench.retrievers.retriever import Cutoffs
from whyrank.workbench.training.train import trainer_for

BATCH = 25
MOST_UPDATES = 500
_REST_SECONDS = 0.25  # A small problem would otherwise be over before anyone saw it move, or could pause it.
_SMALL = 50  # Chunks. So few are told apart by vectors that are short enough to read, and are measured at k=1.
_SMALL_DIM, _DIM = 4, 32
_WATCHED_CASES = 200


@dataclass(frozen=True)
class _Stage:
    """The model between two batches. Readers take the latest, and so never wait for training."""

    learned: Learned
    losses: tuple[float, ...]
    problem: str | None = None
    recalls: dict[tuple[str, int], dict[str, Any] | None] = field(default_factory=dict)  # By index version and k.

    def over(self, view: View) -> Learned:
        """A token's vector does not depend on the chunks, so one model serves any chunking."""
        return self.learned if view.version == self.learned.view.version else Learned(view, self.learned.model)


class _Course:
    """One training, on one version of the index."""

    def __init__(self, view: View, casebook: Casebook) -> None:
        self.view = view
        self.trainer: Trainer = trainer_for(
            view, casebook.training_cases(), dim=_SMALL_DIM if view.size <= _SMALL else _DIM
        )
        answerable = [case for case in casebook.cases() if case.answerable]
        dev, test = ([case for case in answerable if case.split == split] for split in ("dev", "test"))
        self.watched = (dev or test)[:_WATCHED_CASES]
        self.stage = self._stage()

    def advance(self, rate: float) -> bool:
        """Train one batch, and say whether another may follow."""
        problem = None
        try:
            self.trainer.step(min(BATCH, MOST_UPDATES - self.trainer.updates), rate)
        except InputError as error:
            problem = str(error)
        self.stage = self._stage(problem)
        return problem is None and self.trainer.updates < MOST_UPDATES

    def _stage(self, problem: str | None = None) -> _Stage:
        return _Stage(Learned(self.view, self.trainer.model), tuple(self.trainer.losses), problem)


class LearningLab:
    """One model for each server, shared by all who have the page open."""

    def __init__(self, confined: Confined, casebook: Casebook, k: int) -> None:
        self._confined, self._casebook, self._k = confined, casebook, k
        self._lock, self._stopping = threading.RLock(), threading.Event()
        self._course: _Course | None = None
        self._thread: threading.Thread | None = None
        self._folder: TemporaryDirectory[str] | None = None
        self._saved: _Stage | None = None
        self.rate = RATE  # Read anew for each batch.

    def train(self) -> None:
        with self._lock:
            course = self._current()
            if not self._running:
                self._stopping.clear()
                self._thread = threading.Thread(target=self._run, args=(course,), name="training", daemon=True)
                self._thread.start()

    def step(self) -> None:
        with self._lock:
            self.pause()
            self._current().advance(self.rate)

    def pause(self) -> None:
        """Returns when the batch under way is done."""
        with self._lock:
            self._stopping.set()
            if self._thread:
                self._thread.join()

    def reset(self) -> None:
        """The seed is fixed, so the same documents and cases give the same initial vectors."""
        with self._lock:
            self.pause()
            self._course = None

    def close(self) -> None:
        self.pause()
        if self._folder:
            self._folder.cleanup()

    def stamp(self) -> str:
        """It changes whenever the model does."""
        course = self._course
        return repr(course.stage.losses[-1]) if course and course.stage.losses[1:] else ""

    def model_file(self) -> Path:
        """The model as it is now, in a file that `learned(model=FILE)` reads. It lasts as long as the server."""
        with self._lock:
            stage = self._current().stage
            self._folder = self._folder or TemporaryDirectory(prefix="whyrank-lab-")
            path = Path(self._folder.name) / "lab.model"
            if self._saved is not stage:
                with replacing(path) as draft:
                    draft.write_bytes(model_bytes(stage.learned.model))
                self._saved = stage
            return path

    def export(self) -> dict[str, list[float]]:
        return self._current().stage.learned.model.to_dict()

    def status(self, query: str = "", k: int | None = None, index: Index | None = None) -> dict[str, Any]:
        """The losses so far, recall beside that of `keyword`, and one query's ranks, in `index` if that is given."""
        course, running = self._current(), self._running  # Before the stage, so that a last stage is never missed.
        stage, k = course.stage, k or (1 if course.view.size <= _SMALL else self._k)
        learned = stage.over(view_of(index) if index else course.view)
        if (key := (learned.view.version, k)) not in stage.recalls:
            stage.recalls[key] = _recalls(learned, course.watched, k)
        model, examples = stage.learned.model, [case.query for case in course.watched]
        return {
            "running": running,
            "updates": len(stage.losses) - 1,
            "most_updates": MOST_UPDATES,
            "batch": BATCH,
            "rate": self.rate,
            "losses": stage.losses,
            "problem": stage.problem,
            "tokens": len(model.tokens),
            "dim": model.dim,
            "parameters": model.parameters,
            "pairs": course.trainer.pairs,
            "recall": stage.recalls[key],
            "examples": examples[:20],
            "vectors": vector_tables(learned, checked_query(query.strip() or next(iter(examples), ""))),
        }

    @property
    def _running(self) -> bool:
        return self._thread is not None and self._thread.is_alive()

    def _run(self, course: _Course) -> None:
        while course.advance(self.rate) and not self._stopping.wait(_REST_SECONDS):
            pass

    def _current(self) -> _Course:
        """A new commit starts training afresh: the old vocabulary may be that of a document which is now excluded."""
        if not self._confined.local:
            raise InputError("Training is unavailable on a cluster. Serve the local index that was published.")
        with self._lock:
            view = self._confined.view()
            if self._course is None or self._course.view.version != view.version:
                self.reset()
                if view.size > limits.LAB_TRAINING_CHUNKS:
                    raise InputError(
                        f"The lab trains on at most {limits.LAB_TRAINING_CHUNKS:,} chunks. Use `whyrank train`."
                    )
                self._course = _Course(view, self._casebook)
            return self._course


def _recalls(learned: Learned, cases: list[Case], k: int) -> dict[str, Any] | None:
    """Of spans, where the cases have any; otherwise of documents."""
    if not cases:
        return None
    name = f"{'SpanRecall' if any(case.spans for case in cases) else 'R'}@{k}"

    def measured(method: Method) -> MeasuredRun:
        return MeasuredRun(Builtin(method), Cutoffs(k), cases, [name], 1, method.spec)

    keyword = create_method(parse_spec("keyword"), learned.view, Resources())
    runs = {"learned": measured(Method("learned", Pipeline([learned]))), "keyword": measured(keyword)}
    described = {"measure": name, "k": k, "cases": len(runs["learned"].values[name]), "split": cases[0].split}
    return described | {label: run.measures[name] for label, run in runs.items()}
