"""`--models`: the pipeline that it makes an index's own, and the encoding that it does up front."""

from whyrank.index.settings import Settings
from whyrank.search.pipeline.method import Method


def models_method(settings: Settings) -> str:
    """Written out, so that a later release changes no saved index."""
    from whyrank.vectors.encoders.languages import MULTILINGUAL_MODEL

    english = settings.recipe.language in ("english", "plain")
    dense = "dense" if english else f"dense(model={MULTILINGUAL_MODEL})"
    return f"spell | fuse(bm25,{dense},weights=4:6)"


def encode(method: Method) -> None:
    """Give every eligible chunk its vector now, so that no search waits. What was encoded before is kept."""
    for stage in method.pipeline.walk():
        if stage.name == "dense":
            stage.warnings()
