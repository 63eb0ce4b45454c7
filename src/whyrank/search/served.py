"""What an index serves at one moment: a version of its documents under its setup, with the methods bound to it."""

import os
from collections.abc import Sequence
from functools import lru_cache, partial
from pathlib import Path

from whyrank.errors import InputError
from whyrank.index.format.manifest import Layer
from whyrank.index.policy import NO_POLICY, Policy, Where, parse_policy
from whyrank.index.store import LocalStore
from whyrank.index.views.view import Store
from whyrank.search.models import without_training
from whyrank.search.pipeline.method import Method, create_method
from whyrank.search.pipeline.resources import Resources
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.setup import INDEX, Setup, file_layer
from whyrank.sources.settings_file import FILE

_KEPT_METHODS = 16


class Served:
    """A search keeps the one that it took, whatever is committed meanwhile.

    The setup is what the store carries, then `stated`, then the whyrank.toml in a saved index's `folder`, then `given`.
    """

    def __init__(
        self, stored: Store, resources: Resources, folder: Path | None, stated: Sequence[Layer], given: Sequence[Layer]
    ) -> None:
        self._stored, self._head, self._file = stored, stored.head, str(folder / FILE) if folder else ""
        self._stamp = _stamp(self._file)
        own = [_own_layer(folder, stored)] if folder else []
        self.layers = (*stored.setup.layers, *stated, *own, *given)
        self.setup, resources.carried = Setup.resolve(*self.layers), stored.setup.files
        # What a source stated is stored already, and its word lists may be gone by now.
        self.store = _indexed_as(stored, Setup.resolve(*own, *given))
        self._methods = lru_cache(_KEPT_METHODS)(partial(_create, self.store, self.setup, resources))

    def is_current(self) -> bool:
        return self._head is self._stored.head and self._stamp == _stamp(self._file)

    def bind(self, method: str | None, where: Where) -> Method:
        setup = self.setup
        spec, policy = setup.method if method is None else method, setup.policy
        if not isinstance(spec, str):
            raise InputError(
                f'A method is text such as "bm25", not {type(method).__name__}. Name a function in methods=.',
            )
        if where and (policy := policy & parse_policy(where)) != setup.policy and spec == setup.method:
            spec = without_training(spec)
        if (bound := self._methods(spec, policy)).outdated():
            self._methods.cache_clear()
            return self._methods(spec, policy)
        return bound


def _create(store: Store, setup: Setup, resources: Resources, spec: str, policy: Policy) -> Method:
    view = store.view(policy)
    try:
        method = create_method(parse_spec(spec), view, resources)
    except InputError as error:
        if spec != setup.method or not (origin := setup.origins["method"]).endswith(FILE):
            raise
        raise InputError(f"method is wrong: {error}", file=origin) from error
    if "support" in setup.values and parse_spec(spec) == parse_spec(setup.method):
        method.support_threshold = setup.values["support"]
    return method


def _indexed_as(store: Store, setup: Setup) -> Store:
    """The same documents indexed again in memory, if the setup asks for other settings than are stored."""
    if indexing := setup.indexing:
        stored = store.view(NO_POLICY).settings
        if (wanted := stored.changed(**indexing)) != stored:
            return changeable(store, "given other settings").rebuilt(wanted)
    return store


def changeable(store: Store, done: str) -> LocalStore:
    if not isinstance(store, LocalStore):
        raise InputError(f"An index on a cluster cannot be {done}. Change a local index, and publish it again.")
    return store


def _own_layer(folder: Path, store: Store) -> Layer:
    """A saved index's whyrank.toml. It cannot be served while it holds what that file excludes."""
    layer = file_layer(folder, INDEX)
    if "exclude" in layer.values:
        applied = changeable(store, "read").source_record.options.exclude
        if missing := [pattern for pattern in layer.values["exclude"] if pattern not in applied]:
            problem = f'excludes "{missing[0]}", which the index has not left out yet. Run `whyrank index` again.'
            raise InputError(problem, file=layer.origin)
    return layer


def _stamp(file: str) -> tuple[int, ...]:
    if not file or not os.access(file, os.F_OK, follow_symlinks=False):  # Faster than an exception.
        return ()
    try:
        status = os.stat(file)  # noqa: PTH116
    except OSError as error:
        return (error.errno or 0,)
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
