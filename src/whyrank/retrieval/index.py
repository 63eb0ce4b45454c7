"""`Index`: the one object that programs build, save, search and update."""

import os
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.index.changes import Changes
from whyrank.index.policy import NO_POLICY, Where, parse_policy
from whyrank.index.settings import default_settings
from whyrank.index.store import LocalStore
from whyrank.index.view import Store
from whyrank.model import Document, Explanation
from whyrank.retrieval.checks import MAX_THREADS, checked_count, checked_query
from whyrank.retrieval.diagnosis.explaining import explain
from whyrank.retrieval.method import Method
from whyrank.retrieval.pipeline.specs import create_method, parse_spec
from whyrank.retrieval.ranking import Ranking
from whyrank.retrieval.resources import Encode, Resources
from whyrank.retrieval.selection import select
from whyrank.sources.options import ReadOptions

PathLike = str | os.PathLike[str]
Documents = Iterable[Document | Mapping[str, Any] | str]

_KEPT_METHODS = 16


class Index:
    """Get one from `build` or `open`. It is safe to share between threads."""

    def __init__(self, store: Store, resources: Resources | None = None) -> None:
        self._store = store
        self._resources = resources or Resources()
        self._methods: dict[Any, Method] = {}

    @classmethod
    def build(
        cls,
        source: PathLike | Documents,
        *,
        analyzer: str = "english",
        chunk: str = "auto",
        title_weight: int = 1,
        id_field: str | None = None,
        text_field: str | Sequence[str] = (),
        title_field: str | None = None,
        encoding: str = "utf-8",
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        images: str | None = None,
        strict: bool = False,
        threads: int = 1,
        encoder: Encode | None = None,
    ) -> "Index":
        """Index a file or folder, or an iterable of Documents, dicts or strings. What is skipped gives a warning.

        `encoder`, here and in `open`, is a function from a list of texts to vectors, for `dense` and `hybrid`.
        """
        threads, resources = checked_count("threads", threads, MAX_THREADS), Resources(encoder)
        settings: dict[str, Any] = {"analyzer": analyzer, "chunk": chunk, "title_weight": title_weight}
        reading: dict[str, Any] = {"id_field": id_field, "title_field": title_field, "encoding": encoding}
        reading |= {"text_field": _many(text_field), "include": _many(include), "exclude": _many(exclude)}
        reading["images"] = images
        if isinstance(source, str | os.PathLike):
            store, changes = LocalStore.synchronised(
                [Path(source)], None, settings=settings, reading=reading, strict=strict, threads=threads
            )
        else:
            store = LocalStore.empty(default_settings().changed(**settings), options=ReadOptions(**reading))
            changes = store.update(source, threads=threads)
        _warn(changes)
        return cls(store, resources)

    @classmethod
    def open(cls, path: PathLike, *, encoder: Encode | None = None) -> "Index":
        """A saved index, or one that was published to `http(s)://HOST:PORT/NAME`."""
        if is_url(path):
            from whyrank.cluster.store import ClusterStore

            return cls(ClusterStore(str(path)))
        return cls(LocalStore.open(Path(path)), Resources(encoder))

    def save(self, path: PathLike) -> None:
        """Write a copy to a folder, replacing any index there, atomically."""
        local_store(self, "saved").save(Path(path))

    def update(self, *, add: Documents = (), remove: Iterable[str] = ()) -> None:
        """Remove documents, then add some, replacing those of the same id. Atomic, and durable on an opened index."""
        doc_ids = [str(doc_id) for doc_id in _many(remove)]
        try:
            _warn(local_store(self, "updated").update(add, doc_ids))
        finally:
            self._methods = {}

    def refresh(self) -> bool:
        """Move to what other writers have committed since, and say whether there was anything."""
        moved = self._store.refresh()
        if moved:
            self._methods = {}
        return moved

    def search(
        self,
        query: str,
        k: int = 10,
        *,
        method: str = "bm25",
        where: Where = None,
        budget: int | None = None,
        collapse: bool = False,
    ) -> Ranking:
        """The k best chunks. `budget` limits their words; `collapse` shows one hit for near-duplicates."""
        budget = None if budget is None else checked_count("budget", budget, 1 << 40)
        k = checked_count("k", k)
        return select(bind(self, method, where), checked_query(query), k, budget=budget, collapse=collapse)

    def search_many(
        self, queries: Iterable[str], k: int = 10, *, method: str = "bm25", where: Where = None, threads: int = 1
    ) -> list[Ranking]:
        """One ranking for each query, as `search` gives it, and faster."""
        if isinstance(queries, str):
            raise InputError("`search_many` takes a list of queries. For one, use `search`.")
        bound, texts = bind(self, method, where), [checked_query(query) for query in queries]
        rankings = bound.rank(texts, checked_count("k", k), checked_count("threads", threads, MAX_THREADS))
        return list(map(Ranking, [bound] * len(texts), texts, rankings))

    def explain(
        self, query: str, doc_id: str | None = None, *, k: int = 10, method: str = "bm25", where: Where = None
    ) -> Explanation:
        """The arithmetic of a document's best chunk, or of the best hit, and why it is not among the first k."""
        wanted = None if doc_id is None else checked_query(str(doc_id))
        return explain(bind(self, method, where), checked_query(query), wanted, checked_count("k", k))

    def analyze(self, text: str) -> list[str]:
        """The terms that this index makes of a text."""
        return self._store.view(NO_POLICY).settings.analyzer.terms(text)

    def info(self) -> dict[str, Any]:
        view = self._store.view(NO_POLICY)
        return {**self._store.counts(), "index_version": view.version, **view.settings.described()}


def bind(index: Index, method: str, where: Where = None) -> Method:
    """A method over the index as it is now, under a policy. Later updates do not reach it."""
    methods = index._methods  # Taken first: if an update comes between, this goes into the cache that is thrown away.
    policy = parse_policy(where) if where else None
    key = (str(method), policy)
    bound = methods.get(key)
    if bound is None or bound.outdated():
        if len(methods) >= _KEPT_METHODS:
            methods.clear()
        spec, view = parse_spec(method), index._store.view(policy or NO_POLICY)
        bound = methods[key] = create_method(spec, view, index._resources)
    return bound


def local_store(index: Index, done: str) -> LocalStore:
    if not isinstance(index._store, LocalStore):
        raise InputError(f"An index on a cluster cannot be {done}. Change a local index, and publish it again.")
    return index._store


def rebuilt(index: Index, **settings: Any) -> Index:
    """The same documents with another `analyzer`, `chunk` or `title_weight`; the index itself if it has them."""
    current = index._store.view(NO_POLICY).settings
    wanted = current.changed(**settings)
    if wanted == current:
        return index
    return Index(local_store(index, "given other settings").rebuilt(wanted), index._resources)


def _many(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _warn(changes: Changes) -> None:
    for line in changes.warnings():
        warnings.warn(line, stacklevel=3)
