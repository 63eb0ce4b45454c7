"""From cases to training pairs, and from those to a trained model."""

from collections.abc import Sequence

from whyrank.evaluation.cases import Case
from whyrank.index.local import LocalView
from whyrank.index.view import View
from whyrank.retrieval.learned.trainer import DIM, Trainer
from whyrank.retrieval.method import local_view


def trainer_for(view: View, cases: Sequence[Case], *, dim: int = DIM, seed: int = 0) -> Trainer:
    """Every eligible document, whole, and a pair for each relevant document of each case of the split `train`."""
    local = local_view(view, "training")
    doc_ids = list(dict.fromkeys(local.doc_ids(local.numbers)))
    places = {doc_id: place for place, doc_id in enumerate(doc_ids)}
    labelled = sorted(
        (case.query, doc_id)
        for case in cases
        if case.split == "train"
        for doc_id, grade in (case.relevant or {}).items()
        if grade > 0
    )
    pairs = [(query, places[doc_id]) for query, doc_id in labelled if doc_id in places]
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
