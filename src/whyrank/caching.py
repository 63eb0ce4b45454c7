"""A bounded cache for work that is cheaper in batches."""

import threading
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(Generic[Key, Value]):
    """Safe to share between threads.

    >>> memo = Memo(10)
    >>> memo.each("aba", lambda keys: [f"{key} of {len(keys)}" for key in keys])
    ['a of 2', 'b of 2', 'a of 2']
    """

    def __init__(self, size: int) -> None:
        self._cache: LRUCache[Key, Value] = LRUCache(size)
        self._lock = threading.Lock()

    def each(self, keys: Sequence[Key], compute: Callable[[list[Key]], Iterable[Value]]) -> list[Value]:
        """`compute` is called at most once, with the distinct keys that are not remembered."""
        with self._lock:
            found = {key: self._cache[key] for key in keys if key in self._cache}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            computed = dict(zip(missing, compute(missing), strict=True))
            found |= computed
            with self._lock:
                self._cache.update(computed)
        return [found[key] for key in keys]
