"""The one cache. A key is made of all the content that its value depends on, never of a name that stands for it."""

import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar

from cachetools import LRUCache

Key = TypeVar("Key", bound=Hashable)
Value = TypeVar("Value")


class Memo(Generic[Key, Value]):
    """Holds the values used last, up to `size` of them or, with `room`, of what that says each takes.

    It is safe to share between threads. No lock is held while a value is computed.

    >>> memo = Memo(10)
    >>> memo.each("aba", lambda keys: [f"{key} of {len(keys)}" for key in keys])
    ['a of 2', 'b of 2', 'a of 2']
    >>> memo.get("a", lambda: "anew"), memo.get("c", lambda: "anew")
    ('a of 2', 'anew')
    """

    def __init__(self, size: int, room: Callable[[Value], int] | None = None) -> None:
        self._cache: LRUCache[Key, Value] = LRUCache(size, room)
        self._lock = threading.Lock()

    def get(self, key: Key, make: Callable[[], Value]) -> Value:
        """If two threads make a value at once, both get the first."""
        with self._lock:
            if key in self._cache:
                return self._cache[key]
        made = make()
        with self._lock:
            return self._cache.setdefault(key, made) if self._fits(made) else made

    def each(self, keys: Sequence[Key], compute: Callable[[list[Key]], Iterable[Value]]) -> list[Value]:
        """`compute` is called at most once, with the distinct keys that are not held."""
        with self._lock:
            found = {key: self._cache[key] for key in keys if key in self._cache}
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            computed = dict(zip(missing, compute(missing), strict=True))
            found |= computed
            self.keep(computed)
        return [found[key] for key in keys]

    def keep(self, values: Mapping[Key, Value]) -> None:
        with self._lock:
            for key, value in values.items():
                if self._fits(value):
                    self._cache[key] = value

    def keys(self) -> list[Key]:
        with self._lock:
            return list(self._cache)

    def _fits(self, value: Value) -> bool:
        return self._cache.getsizeof(value) <= self._cache.maxsize
