"""Training a token-mean model on an index."""

import warnings
from collections.abc import Sequence

from whyrank.errors import InputError
from whyrank.evaluation.cases import Case
from whyrank.index.local import LocalView
from whyrank.index.policy import Where
from whyrank.index.view import View
from whyrank.retrieval.index import Index, bind
from whyrank.retrieval.learned.trainer import DIM, RATE, Trainer
from whyrank.retrieval.pipeline.parts import local_view
from whyrank.workbench.training.pairs import Pairs, labelled_pairs, training_cases
from whyrank.workbench.training.trained import Trained


def train(
    index: Index,
    pairs: Pairs | None = None,
    *,
    dim: int = DIM,
    rate: float = RATE,
    updates: int | None = None,
    seed: int = 0,
    where: Where = None,
) -> Trained:
    """Learn a vector for each token, from the training cases among `pairs`, or with none from the corpus alone.

    `pairs` is a file of cases, a folder that brings some, or dicts shaped like the lines of such a file.
    """
    if not isinstance(index, Index):
        raise InputError(f"`train` takes an Index, not {type(index).__name__}. Make one with Index.build(source).")
    cases = [] if pairs is None else training_cases(pairs)
    trainer = trainer_for(bind(index, "bm25", where).view, cases, dim=dim, seed=seed)
    if pairs is not None and not trainer.pairs:
        raise InputError("No training case has a relevant document. Label some, or train on the corpus alone.")
    trainer.step(trainer.default_updates if updates is None else updates, rate)
    first, last = trainer.losses[0], trainer.losses[-1]
    if last > first:
        warnings.warn(f"The loss rose from {first:.3f} to {last:.3f}. Try a lower rate, or more updates.", stacklevel=2)
    return Trained(
        _model=trainer.model,
        losses=trainer.losses,
        pairs=trainer.pairs,
        documents=trainer.documents,
        full_batch=trainer.full_batch,
        rate=float(rate),
        seed=trainer.seed,
    )


def trainer_for(view: View, cases: Sequence[Case], *, dim: int = DIM, seed: int = 0) -> Trainer:
    """Every eligible document, whole, and a pair for each relevant document of each case of the split `train`."""
    local = local_view(view, "training")
    doc_ids = list(dict.fromkeys(local.doc_ids(local.numbers)))
    places = {doc_id: place for place, doc_id in enumerate(doc_ids)}
    pairs = [(query, places[doc_id]) for query, doc_id in labelled_pairs(view, cases, places)]
    return Trainer.from_tokens(
        (_whole(local, doc_id) for doc_id in doc_ids),
        [(view.settings.analyzer.terms(query), place) for query, place in pairs],
        recipe=view.settings.recipe,
        dim=dim,
        seed=seed,
        queries=[query for query, _ in pairs],
    )


def _whole(view: LocalView, doc_id: str) -> list[str]:
    numbers = view.chunks_of(doc_id)
    first, last = view.chunk(numbers[0]), view.chunk(numbers[-1])
    return view.settings.chunk_terms(first.document.title, first.document.text[first.start : last.end])
