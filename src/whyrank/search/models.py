"""`--models`: the pipeline that it makes an index's own, and encoding and publishing a method's vectors."""

from functools import lru_cache
from typing import TYPE_CHECKING, Any

from whyrank.errors import InputError
from whyrank.index.format.manifest import SavedSetup
from whyrank.index.settings import Settings
from whyrank.index.views.view import View
from whyrank.search.erasure import ERASERS
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.registry import AUTO_REWRITERS
from whyrank.search.pipeline.specs import StageSpec, parse_spec
from whyrank.search.pipeline.stage import local_view

if TYPE_CHECKING:
    from whyrank.cluster.publishing import Publisher
    from whyrank.search.stages.dense import Dense

# Chosen on the collections of `benchmarks.models`. Feedback gained on abstracts what it lost elsewhere.
_LEXICAL = "bm25(k1=0.9,b=0.5)"  # With no bonus for the lead, which the model reads too.
_FUSION = "weights=2:5,fusion=strength"
_RERANKERS = "proximity(depth=30,weight=0.2,pairs=0.1,lead=0.1) | exact"
_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"  # Of the multilingual model.
_REMEMBERED_METHODS = 64


def models_method(settings: Settings, *, own_encoder: bool = False) -> str:
    """Written out, so that a later release changes no saved index. A program's own encoder serves any language."""
    model = None if own_encoder else _model_for(settings)
    dense = f"dense(model={model})" if model else "dense"
    return f"{AUTO_REWRITERS} | fuse({_LEXICAL},{dense},{_FUSION}) | {_RERANKERS}"


def _model_for(settings: Settings) -> str | None:
    """None where the default one serves."""
    from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL

    return None if settings.recipe.language in ("english", "plain", "ascii") else f"{MULTILINGUAL_MODEL}@{_REVISION}"


def fetch_models(settings: Settings) -> None:
    """Before an index takes the method, so that a failed download or a missing extra leaves it as it was."""
    from whyrank.vectors.encoders.hub import DEFAULT_MODEL
    from whyrank.vectors.encoders.loading import load_encoder

    load_encoder(_model_for(settings) or DEFAULT_MODEL, None, {})


@lru_cache(maxsize=_REMEMBERED_METHODS)
def needs_encoding(method: str) -> bool:
    return any(stage.name in ("dense", "hybrid", "adapted") for stage in parse_spec(method).walk())


def encode(method: Method) -> None:
    """Give every eligible chunk its vector now, so that no search waits. What was encoded before is kept."""
    from whyrank.search.stages.vector_retriever import VectorRetriever

    for stage in method.pipeline.walk():
        if isinstance(stage, VectorRetriever):
            stage.prepare()


@lru_cache(maxsize=_REMEMBERED_METHODS)
def without_training(method: str) -> str:
    """What an index's own method becomes under a request's policy, for which `adapted` would have to train anew.

    >>> without_training("spell | adapted(weight=0.4,feedback=0,k1=2)")
    'spell | rm3(feedback=0,k1=2)'
    """

    def lexical_side(stage: StageSpec) -> StageSpec:
        kept = tuple((name, value) for name, value in stage.arguments if name not in ("weight", "seed"))
        return StageSpec("rm3", kept) if stage.name == "adapted" else stage

    spec = parse_spec(method)
    return method if spec.mapped(lexical_side) == spec else str(spec.mapped(lexical_side))


def copy_vectors(method: Method, copy: View) -> None:
    """To a saved copy of the method's index, whose first search would else encode everything again."""
    for stage in dense_stages(method):
        stage.copy_to(local_view(copy, "saving"))


def publish(
    publisher: "Publisher", method: Method, setup: SavedSetup, *, threads: int = 2, full: bool = False
) -> dict[str, Any]:
    """A method's local index, with any vectors that the method needs."""
    view, stages = local_view(method.view, "publishing"), dense_stages(method)
    if len(stages) > 1:
        raise InputError("A published index holds the vectors of one encoder. Name a method with one `dense`.")
    return publisher.publish(
        view, ERASERS.setup(setup, view), vectors=stages[0].published() if stages else None, threads=threads, full=full
    )


def dense_stages(method: Method) -> list["Dense"]:
    if not (named := [stage for stage in method.pipeline.walk() if stage.name == "dense"]):
        return []
    from whyrank.search.stages.dense import Dense

    return [stage for stage in named if isinstance(stage, Dense)]  # A user's function may have taken the name.
