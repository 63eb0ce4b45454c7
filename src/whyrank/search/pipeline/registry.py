"""The table of stages, and the way from a written spec to its stages."""

from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

from whyrank.errors import InputError
from whyrank.index.settings import Settings
from whyrank.search.pipeline.config import StageConfig
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import Spec, StageSpec

REWRITER, RETRIEVER, RERANKER = ROLES = "rewriter", "retriever", "reranker"


class Kind(NamedTuple):
    role: str
    home: str  # A subclass of `Stage`, in `whyrank.search.stages`. It is imported when it is first used.
    free: bool = False  # It reads no file, downloads nothing and trains nothing, so a server offers it unasked.

    def load(self) -> type[StageConfig]:
        module, name = self.home.rsplit(".", 1)
        stage: type[StageConfig] = getattr(import_module(f"whyrank.search.stages.{module}"), name)
        return stage


STAGES = {
    "syntax": Kind(REWRITER, "syntax.SyntaxConfig", free=True),
    "spell": Kind(REWRITER, "spell.SpellConfig", free=True),
    "synonyms": Kind(REWRITER, "synonyms.SynonymsConfig"),
    "focus": Kind(REWRITER, "focus.FocusConfig", free=True),
    "feedback": Kind(REWRITER, "feedback.FeedbackConfig", free=True),
    "auto": Kind(RETRIEVER, "lexical.AutoConfig", free=True),
    "bm25": Kind(RETRIEVER, "lexical.Bm25Config", free=True),
    "tfidf": Kind(RETRIEVER, "lexical.TfIdfConfig", free=True),
    "keyword": Kind(RETRIEVER, "lexical.KeywordConfig", free=True),
    "rm3": Kind(RETRIEVER, "feedback.Rm3Config", free=True),
    "dense": Kind(RETRIEVER, "dense.DenseConfig"),
    "hybrid": Kind(RETRIEVER, "dense.HybridConfig"),
    "learned": Kind(RETRIEVER, "learned.LearnedConfig"),
    "adapted": Kind(RETRIEVER, "adapted.AdaptedConfig"),
    "questions": Kind(RETRIEVER, "questions.QuestionsConfig"),
    "fuse": Kind(RETRIEVER, "fusion.FuseConfig", free=True),
    "proximity": Kind(RERANKER, "proximity.ProximityConfig", free=True),
    "rerank": Kind(RERANKER, "rerank.RerankConfig"),
    "linear": Kind(RERANKER, "linear.LinearConfig"),
    "exact": Kind(RERANKER, "exact.ExactConfig", free=True),
    "diverse": Kind(RERANKER, "diverse.DiverseConfig", free=True),
}
_USERS_RETRIEVER = Kind(RETRIEVER, "functions.UserRetrieverConfig")
_USERS_RERANKER = Kind(RERANKER, "functions.UserRerankerConfig")


# What `auto` stands for. Every number is written out, so that an index which stores this ranks the same in any release.
AUTO_REWRITERS = "syntax(strict=0) | spell(edits=2,weight=0.9) | focus(repeats=1,words=25,odds=8)"
AUTO_RETRIEVER = "bm25(k1=1.2,b=0.75,lead_bonus=0.2,name_bonus=0.3)"
AUTO_RERANKERS = "proximity(depth=20,weight=0.2,pairs=0.3,lead=0.3) | exact"
AUTO = f"{AUTO_REWRITERS} | {AUTO_RETRIEVER} | {AUTO_RERANKERS}"


def default_method(settings: Settings) -> str:
    """The pipeline that a new index stores as its own."""
    return AUTO


def kind_of(name: str, resources: Resources) -> Kind:
    """A user's own name comes first, so that a stage in a later release can never take it over."""
    if name in resources.methods or name in resources.rerankers:
        return _USERS_RETRIEVER if name in resources.methods else _USERS_RERANKER
    if name in STAGES:
        return STAGES[name]
    if ":" in name:
        raise InputError(
            f'"{name}" names a Python function, which only the flag --method may do. '
            "In Python, give the function to Index.build or Index.open, in methods= or rerankers=."
        )
    from difflib import get_close_matches

    names = {role: [name for name, kind in STAGES.items() if kind.role == role] for role in ROLES}
    names[RETRIEVER] += resources.methods
    names[RERANKER] += resources.rerankers
    near = get_close_matches(name, [*STAGES, *resources.methods, *resources.rerankers], 1, 0.7)
    hint = f' Did you mean "{near[0]}"?' if near else ""
    before, main, after = (", ".join(names[role]) for role in ROLES)
    raise InputError(f'There is no method "{name}".{hint} Use one of: {main}. Before it: {before}. After it: {after}.')


def stages_of(spec: Spec, resources: Resources) -> tuple[StageConfig, ...]:
    """As they are written: short names are not expanded yet."""
    spec = with_paths(spec, resources.located) if resources.carried else spec
    kinds = [kind_of(stage.name, resources) for stage in spec.stages]
    _check_order(spec, [kind.role for kind in kinds])
    stages = []
    for written, kind in zip(spec.stages, kinds, strict=True):
        stage = kind.load().written(written.name, dict(written.arguments))
        sides: dict[str, Any] = {"sides": tuple(stages_of(side, resources) for side in written.sides)}
        stages.append(replace(stage, **sides) if written.sides and hasattr(stage, "sides") else stage)
    return tuple(stages)


def _check_order(spec: Spec, roles: list[str]) -> None:
    placed = {
        role: [str(stage) for stage, its in zip(spec.stages, roles, strict=True) if its == role] for role in ROLES
    }
    retrievers = placed[RETRIEVER]
    if len(retrievers) > 1:
        problem, retrievers = f"has {len(retrievers)} retrievers", [f"fuse({', '.join(retrievers)})"]
    elif not retrievers:
        problem, retrievers = "has no retriever", ["bm25"]
    elif roles != sorted(roles, key=ROLES.index):
        problem = "has its stages in the wrong order"
    else:
        return
    right = " | ".join([*placed[REWRITER], *retrievers, *placed[RERANKER]])
    raise InputError(f'"{spec}" {problem}. A method is any rewriters, one retriever, then any rerankers: "{right}".')


def with_paths(spec: Spec, moved: Callable[[str], str]) -> Spec:
    """The spec with each argument that may name a file passed through a function."""

    def changed(stage: StageSpec) -> StageSpec:
        declared = STAGES[stage.name].load().declared() if stage.arguments and stage.name in STAGES else {}
        paths = {name for name, field in declared.items() if field.metadata.get("path")}
        return stage.given({name: moved(value) for name, value in stage.arguments if name in paths})

    return spec.mapped(changed)
