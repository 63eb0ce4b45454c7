"""`Index`: the one object that programs build, save, search and update."""

import os
import threading
import warnings
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from whyrank.checks import MAX_THREADS, checked_count, checked_query
from whyrank.cluster.address import is_url
from whyrank.errors import InputError, MissingExtraError
from whyrank.index.changes import Changes
from whyrank.index.format.manifest import Layer, SavedSetup
from whyrank.index.policy import NO_POLICY, Where, parse_policy
from whyrank.index.settings import Settings, default_settings
from whyrank.index.store import LocalStore
from whyrank.index.views.view import Store, View
from whyrank.model import Document, Explanation
from whyrank.search.erasure import ERASERS
from whyrank.search.models import copy_vectors, encode, needs_encoding
from whyrank.search.pipeline.method import Method
from whyrank.search.pipeline.query import asked_after
from whyrank.search.pipeline.resources import Encode, Rerank, Resources, Retrieve
from whyrank.search.results import Ranking
from whyrank.search.selection import DEFAULT_K, SearchOptions, select
from whyrank.search.served import Served, changeable
from whyrank.search.setup import LIFT, Setup, given_layer, to_save
from whyrank.sources.options import Metadata, ReadOptions, user_readers

if TYPE_CHECKING:
    from whyrank.index.views.documents import StoredDocument
    from whyrank.search.log import QueryLog
from whyrank.text.analyzers.choosing import WordList

PathLike = str | os.PathLike[str]
Documents = Iterable[Any]  # Documents, dicts, strings, Paths, Files, LangChain documents and LlamaIndex nodes.
History = Iterable[Any]  # Turns, in any form that `asked_after` takes.
Readers = Mapping[str, Callable[[Path], Any]]

_PREPARED_FROM, _PREPARED_AFTER_BUILDING = 5000, 100_000  # Chunks. A larger build is usually saved, and not searched.
_PREPARED_AFTER_SECONDS = 0.25


class Index:
    """Get one from `build` or `open`. It is safe to share between threads."""

    def __init__(
        self,
        store: Store,
        resources: Resources | None = None,
        opened: PathLike | None = None,
        *,
        stated: Sequence[Layer] = (),
        given: Sequence[Layer] = (),
        log: "QueryLog | None" = None,
    ) -> None:
        self._store, self._opened, self._stated, self._given = store, opened, tuple(stated), tuple(given)
        self._resources, self._log = resources or Resources(), log
        self._source: Path | None = None  # The file or folder that it was built from.
        self._lock = threading.Lock()
        if isinstance(store, LocalStore):
            store.erasers = ERASERS
        self._served = self._resolved()

    def _current(self) -> Served:
        """Follows what has been committed, and the index's whyrank.toml."""
        if self._opened:
            self._store.follow()
        if (served := self._served).is_current():
            return served
        with self._lock:
            if self._served is served:
                self._served = self._resolved()
            return self._served

    def _resolved(self) -> Served:
        folder = self._opened if isinstance(self._opened, Path) else None
        return Served(self._store, self._resources, folder, self._stated, self._given)

    def __reduce__(self) -> tuple[Any, ...]:
        """A copy of an opened index opens it again. One of an index in memory indexes its documents again."""
        functions = {name: getattr(self._resources, name) for name in ("encoder", "methods", "rerankers")}
        if self._opened:
            log = self._log.file if self._log else None
            return partial(open_index, given=self._given, log=log, **functions), (self._opened,)
        snapshot = local_store(self, "copied").snapshot
        documents = [document for part in snapshot.parts for batch in part.batches() for document in batch.documents]
        return _indexed_again, (snapshot.settings, documents, carried_setup(self), functions)

    @classmethod
    def build(
        cls,
        source: PathLike | Documents,
        *,
        analyzer: str | None = None,
        chunk: str | None = None,
        title_weight: int | None = None,
        stop_words: WordList | None = None,
        protect: WordList | None = None,
        id_field: str | None = None,
        text_field: str | Sequence[str] = (),
        title_field: str | None = None,
        encoding: str | None = None,
        include: str | Sequence[str] = (),
        exclude: str | Sequence[str] = (),
        images: str | None = None,
        metadata: Metadata | None = None,
        ocr: bool | None = None,
        readers: Readers | None = None,
        strict: bool | None = None,
        where: Where = None,
        models: bool = False,
        log: PathLike | None = None,
        threads: int | None = None,
        encoder: Encode | None = None,
        methods: Mapping[str, Retrieve] | None = None,
        rerankers: Mapping[str, Rerank] | None = None,
    ) -> "Index":
        """Index a file or folder, or an iterable of what `update` can add. What is skipped gives a warning.

        A folder's whyrank.toml sets what is not given here. `models` makes the best pipeline with pretrained models
        the index's own, and encodes the documents. `metadata` gives files their fields: a table's path, a mapping from
        path patterns, or a function of the path. `ocr` reads scans with Tesseract. The rest is as in `open`.
        """
        if ocr not in (True, False, None):
            raise InputError(f'ocr must be True or False, not {ocr!r}. Its language follows the analyzer, as "german".')
        given = given_layer(
            **{"analyzer": analyzer, "chunk": chunk, "title_weight": title_weight},
            **{"stop_words": stop_words, "protect": protect, "where": where, "strict": strict},
            **{"id_field": id_field, "text_field": text_field, "title_field": title_field, "encoding": encoding},
            **{"include": include, "exclude": exclude, "images": images, "ocr": ocr, "metadata": metadata},
            readers=user_readers(readers),
        )
        threads = None if threads is None else checked_count("threads", threads, MAX_THREADS)
        index = build_index(
            source, given, models, threads, log=log, encoder=encoder, methods=methods, rerankers=rerankers
        )
        return _prepared_soon(index, most_chunks=_PREPARED_AFTER_BUILDING)

    @classmethod
    def open(
        cls,
        path: PathLike,
        *,
        where: Where = None,
        log: PathLike | None = None,
        encoder: Encode | None = None,
        methods: Mapping[str, Retrieve] | None = None,
        rerankers: Mapping[str, Rerank] | None = None,
        readers: Readers | None = None,
    ) -> "Index":
        """A saved index, or one that was published to `http(s)://HOST:PORT/NAME`. It follows later commits by itself.

        It searches as the command line does, by the setup that it carries and its whyrank.toml. `where` adds rules to
        its policy, for all that is asked of it; `where=""` lifts that policy. `log` names a file to which
        each search is appended.
        `encoder` turns texts into vectors, for `dense` and `hybrid`. `methods` names your own retrievers, each a
        function from a query to hits. `rerankers` names your own rerankers, each a function from a query and a list of
        texts to their scores. A method can then use those names as stages: "mine | my_reranker(depth=20)".
        `readers` maps a suffix to your own function from a Path to Markdown text, or to documents.
        """
        given = [given_layer(where=where)]
        index = open_index(path, given, readers, log=log, encoder=encoder, methods=methods, rerankers=rerankers)
        return _prepared_soon(index)

    def save(self, path: PathLike) -> None:
        """Write a copy with its setup to a folder, replacing any index there, atomically."""
        changeable(self._current().store, "saved").save(Path(path), carried_setup(self))
        if needs_encoding(setup_of(self).method):
            with suppress(InputError, MissingExtraError):  # The copy is whole without its vectors.
                copy_vectors(bind(self), LocalStore.open(Path(path)).view(NO_POLICY))

    def update(self, *, add: Documents = (), remove: Iterable[str] = (), metadata: Metadata | None = None) -> None:
        """Remove documents, then add some, replacing those of the same id. Atomic, and durable on an opened index.

        `add` holds Documents, dicts, strings of text, Paths, Files, LangChain documents or LlamaIndex nodes.
        `metadata` is as in `build`, and applies to all files in the index, none of which is read again.
        """
        doc_ids = [str(doc_id) for doc_id in _many(remove)]
        restrictions = setup_of(self).restrictions
        _warn(local_store(self, "updated").update(add, doc_ids, metadata=metadata, restrictions=restrictions))
        _encode_new(self)

    def compact(self) -> int:
        """Erase what removed and replaced documents left behind, in the caches too. Gives how many there were."""
        return local_store(self, "compacted").compact()

    def documents(self, *, where: Where = None) -> Iterator["StoredDocument"]:
        """The eligible documents in order of id, as they were read and cut."""
        from whyrank.index.views.documents import stored_documents

        return stored_documents(view_of(self, where))

    def document(self, doc_id: str, *, where: Where = None) -> "StoredDocument":
        """One document, by its id or that of one of its chunks. It is an error if there is none."""
        from whyrank.index.views.documents import stored_document

        return stored_document(view_of(self, where), checked_query(str(doc_id)))

    def refresh(self) -> bool:
        """Look for other writers' commits now, and say whether there were any that it had not followed yet."""
        served = self._served
        self._store.refresh()
        return self._current() is not served

    def search(
        self,
        query: str,
        k: int | None = None,
        *,
        method: str | None = None,
        where: Where = None,
        budget: int | None = None,
        collapse: bool | None = None,
        history: History | None = None,
    ) -> Ranking:
        """The `k` best passages for a query. What is not given is as the index's setup has it.

        `method` is a pipeline of stages, such as "rm3" or "spell | bm25(k1=1.5) | proximity". `where` adds to the
        policy: rules such as "year>=2020", or a dict of fields. Only documents that pass count, in the statistics too.
        `budget` stops the hits before the one that would pass so many words. `collapse` gives one hit for near copies.
        `history` is the conversation before the query, oldest first: [{"role": "user", "content": "…"}, …].
        """
        served = self._current()
        options = served.setup.options.changed(budget=budget, collapse=collapse)
        k = served.setup.get("k", k, DEFAULT_K)
        return logged(self, search(served.bind(method, where), query, k, options, history), k)

    def search_many(
        self,
        queries: Iterable[str],
        k: int | None = None,
        *,
        method: str | None = None,
        where: Where = None,
        budget: int | None = None,
        collapse: bool | None = None,
        threads: int = 1,
    ) -> list[Ranking]:
        """One ranking for each query, as `search` gives it, and faster."""
        if isinstance(queries, str):
            raise InputError("`search_many` takes a list of queries. For one, use `search`.")
        served, texts = self._current(), [checked_query(query) for query in queries]
        bound, options = served.bind(method, where), served.setup.options.changed(budget=budget, collapse=collapse)
        k = checked_count("k", served.setup.get("k", k, DEFAULT_K))
        chosen = select(bound, texts, k, options, checked_count("threads", threads, MAX_THREADS))
        return [logged(self, Ranking(bound, text, each), k) for text, each in zip(texts, chosen, strict=True)]

    def feedback(self, search_id: str, *, thumb: str | None = None, click: str | None = None) -> None:
        """Log a thumb, "up" or "down", or the id of a hit that was opened, against the `id` of a logged ranking."""
        if self._log is None:
            raise InputError("Nothing is logged, so there is no place for feedback. Name a log, with --log or log=.")
        self._log.feedback(search_id, thumb, click)

    def explain(
        self,
        query: str,
        doc_id: str | None = None,
        *,
        k: int | None = None,
        method: str | None = None,
        where: Where = None,
        against: str | None = None,
        history: History | None = None,
    ) -> Explanation:
        """The arithmetic of a document's best chunk, or of the best hit, and why it is not among the first k.

        `against` names a second document or chunk, to set beside it term by term.
        """
        from whyrank.search.diagnosis.explain import explain

        wanted, other = (None if each is None else checked_query(str(each)) for each in (doc_id, against))
        k = checked_count("k", setup_of(self).get("k", k, DEFAULT_K))
        return explain(
            bind(self, method, where),
            asked_after(query, history),
            wanted,
            k,
            other,
            setup_of(self).options,
            self._store,
        )

    def analyze(self, text: str) -> list[str]:
        """The terms that this index makes of a text."""
        return store_of(self).view(NO_POLICY).settings.analyzer.terms(text)

    def info(self) -> dict[str, Any]:
        """Its size and version, and under `setup` each setting with where it came from."""
        served = self._current()
        view, setup = served.store.view(NO_POLICY), served.setup
        facts = {**served.store.counts(), "index_version": view.version, **view.settings.described()}
        reading = self._store.source_record.options if isinstance(self._store, LocalStore) else ReadOptions()
        described = setup.described(facts | msgspec.structs.asdict(reading) | {"k": DEFAULT_K})
        return facts | {"method": setup.method, "policy": setup.policy.rules(), "setup": described}


def warm_up(index: Index, delay: float = 0.0) -> None:
    """Returns at once. The index is then made ready for the compiled path, for which no search waits."""
    from whyrank.index.warming import prepare

    prepare(partial(view_of, index), delay=delay)


def _prepared_soon(index: Index, most_chunks: float = float("inf")) -> Index:
    """A program that lives on is likely to search many times."""
    store = index._served.store
    if isinstance(store, LocalStore) and _PREPARED_FROM <= store.snapshot.slots <= most_chunks:
        warm_up(index, _PREPARED_AFTER_SECONDS)
    return index


def build_index(
    source: PathLike | Documents,
    given: Layer,
    models: bool = False,
    threads: int | None = None,
    *,
    log: PathLike | None = None,
    **functions: Any,
) -> Index:
    from whyrank.search.building import first_layers, index_in_memory, models_layers

    if isinstance(source, str | os.PathLike):
        store, changes = index_in_memory(Path(source), given, threads=threads)
    else:
        setup = Setup.resolve(given)
        reading, settings = setup.reading, default_settings().changed(**setup.indexing)
        metadata, strict = reading.pop("metadata", None), setup.get("strict", default=False)
        carried = SavedSetup(tuple(first_layers(settings)))
        store = LocalStore.empty(settings, None, ReadOptions(**reading), carried, setup.policy)
        changes = store.update(
            source, metadata=metadata, strict=strict, threads=threads, restrictions=setup.restrictions
        )
    _warn(changes, stacklevel=4)
    with_models = models_layers(store.snapshot.settings, models, own_encoder=functions.get("encoder") is not None)
    index = Index(store, _resources(**functions), stated=[given, *with_models], log=_log(log))
    index._source = Path(source) if isinstance(source, str | os.PathLike) else None
    if models:
        encode(bind(index))
    return index


def read_again(index: Index) -> bool:
    """Bring an index that `build_index` made of a file or folder up to date, and say whether that changed it."""
    from whyrank.search.building import index_in_memory

    if index._source is None or not (store := local_store(index, "read again")).is_behind():
        return False
    before = store.head
    changes = index_in_memory(index._source, index._stated[0], held=store)[1]
    if moved := store.head is not before:
        _warn(changes)
        _encode_new(index)
    return moved


def _encode_new(index: Index) -> None:
    """After a change: the work that the index's own method would otherwise leave to the next search."""
    if needs_encoding(setup_of(index).method):
        encode(bind(index))


def open_index(
    path: PathLike,
    given: Sequence[Layer] = (),
    readers: Readers | None = None,
    *,
    log: PathLike | None = None,
    **functions: Any,
) -> Index:
    if is_url(path):
        from whyrank.cluster.view import ClusterStore

        return Index(ClusterStore(str(path)), _resources(**functions), str(path), given=given, log=_log(log))
    store = LocalStore.open(Path(path))
    store.readers = user_readers(readers)
    return Index(store, _resources(**functions), Path(path).absolute(), given=given, log=_log(log))


def _log(file: PathLike | None) -> "QueryLog | None":
    if file is None:
        return None
    from whyrank.search.log import QueryLog

    return QueryLog(file)


def _resources(
    encoder: Encode | None = None,
    methods: Mapping[str, Retrieve] | None = None,
    rerankers: Mapping[str, Rerank] | None = None,
) -> Resources:
    return Resources(encoder, methods or {}, rerankers or {})


def carried_setup(index: Index) -> SavedSetup:
    return to_save(index._current().layers, index._store.setup.files)


def _indexed_again(
    settings: Settings, documents: list[Document], setup: SavedSetup, functions: dict[str, Any]
) -> Index:
    store = LocalStore.empty(settings, setup=setup, policy=Setup.resolve(*setup.layers).policy)
    store.update(documents)
    return Index(store, Resources(**functions))


def bind(index: Index, method: str | None = None, where: Where = None) -> Method:
    """A method over the index as it is now, under its policy and any further rules. Later updates do not reach it."""
    return index._current().bind(method, where)


def search(method: Method, query: str, k: int, options: SearchOptions, history: History | None = None) -> Ranking:
    asked = asked_after(query, history)
    return Ranking(method, asked, select(method, [asked], checked_count("k", k), options)[0])


def logged(index: Index, ranking: Ranking, k: int) -> Ranking:
    """A search that one of the index's users made, as against one of an experiment."""
    if index._log:
        ranking.id = index._log.search(ranking, k)
    return ranking


def setup_of(index: Index) -> Setup:
    return index._current().setup


def view_of(index: Index, where: Where = None) -> View:
    """Under the index's policy and any further rules."""
    served = index._current()
    return served.store.view(served.setup.policy & parse_policy(where))


def store_of(index: Index) -> Store:
    """What is searched, before any policy."""
    return index._current().store


def resources_of(index: Index) -> Resources:
    return index._resources


def local_store(index: Index, done: str) -> LocalStore:
    """What is stored, and may be changed."""
    return changeable(index._store, done)


def rebuilt(index: Index, **settings: Any) -> Index:
    """The same documents with another `analyzer`, `chunk` or `title_weight`; the index itself if it has them."""
    current = store_of(index).view(NO_POLICY).settings
    if current.changed(**settings) == current:
        return index
    return with_layers(index, given_layer(**settings))


def screened_by(index: Index, screen: Callable[[Store], Store]) -> Index:
    """The index as it is now, with a store of `screen`'s making, which must itself apply the policy."""
    served = index._current()
    layers = [*served.layers, given_layer(where=LIFT)]
    return Index(screen(served.store), index._resources, stated=layers, log=index._log)


def state_of(index: Index) -> object:
    """The same object for as long as neither its documents nor its setup change."""
    return index._current()


def with_layers(index: Index, *layers: Layer) -> Index:
    """The same index, followed alike, under further settings."""
    return Index(
        index._store,
        index._resources,
        index._opened,
        stated=index._stated,
        given=[*index._given, *layers],
        log=index._log,
    )


def _many(values: str | Iterable[str]) -> tuple[str, ...]:
    return (values,) if isinstance(values, str) else tuple(values)


def _warn(changes: Changes, stacklevel: int = 3) -> None:
    for line in changes.warnings():
        warnings.warn(line, stacklevel=stacklevel)
