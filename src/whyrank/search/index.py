"""`Index`: the one object that programs build, save, search and update."""

import os
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whyrank.checks import MAX_THREADS, checked_count, checked_query
from whyrank.cluster.address import is_url
from whyrank.errors import InputError
from whyrank.index.changes import Changes
from whyrank.index.policy import NO_POLICY, Policy, Where, parse_policy
from whyrank.index.settings import Settings, default_settings
from whyrank.index.store import LocalStore
from whyrank.index.views.view import Store, View
from whyrank.model import Document, Explanation
from whyrank.search.pipeline.method import Method, create_method
from whyrank.search.pipeline.resources import Encode, Rerank, Resources, Retrieve
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.results import Ranking
from whyrank.search.selection import NO_OPTIONS, SearchOptions, select
from whyrank.sources.options import Metadata, ReadOptions, user_readers

if TYPE_CHECKING:
    from whyrank.index.views.documents import StoredDocument
from whyrank.text.analyzers.word_lists import WordList

PathLike = str | os.PathLike[str]
Documents = Iterable[Any]  # Documents, dicts, strings, Paths, Files, LangChain documents and LlamaIndex nodes.
Readers = Mapping[str, Callable[[Path], Any]]

_KEPT_METHODS = 16


class Index:
    """Get one from `build` or `open`. It is safe to share between threads."""

    def __init__(self, store: Store, resources: Resources | None = None, opened: PathLike | None = None) -> None:
        self._store, self._opened = store, opened
        self._resources = resources or Resources()
        self._forget_methods()

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of an opened index opens it again. One of an index in memory indexes its documents again."""
        functions = {name: getattr(self._resources, name) for name in ("encoder", "methods", "rerankers")}
        if self._opened:
            return partial(Index.open, **functions), (self._opened,)
        snapshot = local_store(self, "copied").snapshot
        documents = [document for part in snapshot.parts for batch in part.batches() for document in batch.documents]
        return _indexed_again, (snapshot.settings, documents, functions)

    def _forget_methods(self) -> None:
        """A search under way keeps the cache that it took, so nothing older than an update gets into the new one."""
        store, resources = self._store, self._resources

        @lru_cache(_KEPT_METHODS)
        def bound(method: str, policy: Policy) -> Method:
            return create_method(parse_spec(method), store.view(policy), resources)

        self._bound = bound

    @classmethod
    def build(
        cls,
        source: PathLike | Documents,
        *,
        analyzer: str = "english",
        chunk: str = "auto",
        title_weight: int = 1,
        stop_words: WordList | None = None,
        protect: WordList | None = None,
        id_field: str | None = None,
        text_field: str | Sequence[str] = (),
        title_field: str | None = None,
        encoding: str = "utf-8",
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        images: str | None = None,
        metadata: Metadata | None = None,
        ocr: bool = False,
        readers: Readers | None = None,
        strict: bool = False,
        threads: int = 1,
        encoder: Encode | None = None,
        methods: Mapping[str, Retrieve] | None = None,
        rerankers: Mapping[str, Rerank] | None = None,
    ) -> "Index":
        """Index a file or folder, or an iterable of what `update` can add. What is skipped gives a warning.

        `metadata` gives files their fields: a table's path, a mapping from path patterns, or a function of the path.
        `ocr` reads scans with Tesseract. `encoder`, `methods`, `rerankers` and `readers` are as in `open`.
        """
        threads, resources = (
            checked_count("threads", threads, MAX_THREADS),
            Resources(encoder, methods or {}, rerankers or {}),
        )
        if ocr not in (True, False, None):
            raise InputError(f'ocr must be True or False, not {ocr!r}. Its language follows the analyzer, as "german".')
        settings: dict[str, Any] = {"analyzer": analyzer, "chunk": chunk, "title_weight": title_weight}
        settings |= {"stop_words": stop_words, "protect": protect}
        reading: dict[str, Any] = {"id_field": id_field, "title_field": title_field, "encoding": encoding}
        reading |= {"text_field": _many(text_field), "include": _many(include), "exclude": _many(exclude)}
        reading |= {"images": images, "ocr": bool(ocr), "readers": user_readers(readers)}
        if isinstance(source, str | os.PathLike):
            reading["metadata"] = metadata
            store, changes = LocalStore.synchronised(
                [Path(source)], None, settings=settings, reading=reading, strict=strict, threads=threads
            )
        else:
            store = LocalStore.empty(default_settings().changed(**settings), options=ReadOptions(**reading))
            changes = store.update(source, metadata=metadata, strict=strict, threads=threads)
        _warn(changes)
        return cls(store, resources)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        encoder: Encode | None = None,
        methods: Mapping[str, Retrieve] | None = None,
        rerankers: Mapping[str, Rerank] | None = None,
        readers: Readers | None = None,
    ) -> "Index":
        """A saved index, or one that was published to `http(s)://HOST:PORT/NAME`.

        `encoder` turns texts into vectors, for `dense` and `hybrid`. `methods` names your own retrievers, each a
        function from a query to hits. `rerankers` names your own rerankers, each a function from a query and a list of
        texts to their scores. A method can then use those names as stages: "mine | my_reranker(depth=20)".
        `readers` maps a suffix to your own function from a Path to Markdown text, or to documents.
        """
        resources = Resources(encoder, methods or {}, rerankers or {})
        if is_url(path):
            from whyrank.cluster.store import ClusterStore

            return cls(ClusterStore(str(path)), resources, path)
        store = LocalStore.open(Path(path))
        store.readers = user_readers(readers)
        return cls(store, resources, Path(path).absolute())

    def save(self, path: PathLike) -> None:
        """Write a copy to a folder, replacing any index there, atomically."""
        local_store(self, "saved").save(Path(path))

    def update(self, *, add: Documents = (), remove: Iterable[str] = (), metadata: Metadata | None = None) -> None:
        """Remove documents, then add some, replacing those of the same id. Atomic, and durable on an opened index.

        `add` holds Documents, dicts, strings of text, Paths, Files, LangChain documents or LlamaIndex nodes.
        `metadata` is as in `build`, and applies to all files in the index, none of which is read again.
        """
        doc_ids = [str(doc_id) for doc_id in _many(remove)]
        try:
            _warn(local_store(self, "updated").update(add, doc_ids, metadata=metadata))
        finally:
            self._forget_methods()

    def compact(self) -> int:
        """Erase what removed and replaced documents left behind, in the caches too. Gives how many there were."""
        from whyrank.vectors.store.cache import keep_only

        try:
            return local_store(self, "compacted").compact({"vectors": keep_only})
        finally:
            self._forget_methods()

    def documents(self, *, where: Where = None) -> Iterator["StoredDocument"]:
        """The eligible documents in order of id, as they were read and cut."""
        from whyrank.index.views.documents import stored_documents

        return stored_documents(view_of(self, where))

    def document(self, doc_id: str, *, where: Where = None) -> "StoredDocument":
        """One document, by its id or that of one of its chunks. It is an error if there is none."""
        from whyrank.index.views.documents import stored_document

        return stored_document(view_of(self, where), checked_query(str(doc_id)))

    def refresh(self) -> bool:
        """Move to what other writers have committed since, and say whether there was anything."""
        moved = self._store.refresh()
        if moved:
            self._forget_methods()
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
        """The `k` best passages for a query.

        `method` is a pipeline of stages, such as "rm3" or "spell | bm25(k1=1.5) | proximity". `where` is a policy:
        rules such as "year>=2020", or a dict of fields. Only the documents that pass it count, in the statistics too.
        `budget` stops the hits before the one that would pass so many words. `collapse` gives one hit for near copies.
        """
        options = SearchOptions(budget=budget, collapse=collapse) if budget is not None or collapse else NO_OPTIONS
        return search(bind(self, method, where), query, k, options)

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
        self,
        query: str,
        doc_id: str | None = None,
        *,
        k: int = 10,
        method: str = "bm25",
        where: Where = None,
        against: str | None = None,
    ) -> Explanation:
        """The arithmetic of a document's best chunk, or of the best hit, and why it is not among the first k.

        `against` names a second document or chunk, to set beside it term by term.
        """
        from whyrank.search.diagnosis.explain import explain

        wanted, other = (None if each is None else checked_query(str(each)) for each in (doc_id, against))
        return explain(bind(self, method, where), checked_query(query), wanted, checked_count("k", k), other)

    def analyze(self, text: str) -> list[str]:
        """The terms that this index makes of a text."""
        return self._store.view(NO_POLICY).settings.analyzer.terms(text)

    def info(self) -> dict[str, Any]:
        view = self._store.view(NO_POLICY)
        return {**self._store.counts(), "index_version": view.version, **view.settings.described()}


def _indexed_again(settings: Settings, documents: list[Document], functions: dict[str, Any]) -> Index:
    store = LocalStore.empty(settings)
    store.update(documents)
    return Index(store, Resources(**functions))


def bind(index: Index, method: str, where: Where = None) -> Method:
    """A method over the index as it is now, under a policy. Later updates do not reach it."""
    cache, policy = index._bound, parse_policy(where) if where else NO_POLICY
    if not isinstance(method, str):
        raise InputError(f'A method is text such as "bm25", not {type(method).__name__}. Name a function in methods=.')
    if (bound := cache(method, policy)).outdated():
        cache.cache_clear()
        return cache(method, policy)
    return bound


def search(method: Method, query: str, k: int, options: SearchOptions) -> Ranking:
    query = checked_query(query)
    return Ranking(method, query, select(method, [query], checked_count("k", k), options)[0])


def view_of(index: Index, where: Where = None) -> View:
    return index._store.view(parse_policy(where))


def store_of(index: Index) -> Store:
    return index._store


def resources_of(index: Index) -> Resources:
    return index._resources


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
