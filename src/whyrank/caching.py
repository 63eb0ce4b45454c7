"""The one cache. A key is made of all the content that its value depends on, never of a name that stands for it."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from typing import Generic, TypeVar, cast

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
        self._values: OrderedDict[Key, Value] = OrderedDict()  # The one used last comes last.
        self._size, self._room, self._used = size, room or (lambda _: 1), 0
        self._lock = threading.Lock()

    def get(self, key: Key, make: Callable[[], Value]) -> Value:
        """If two threads make a value at once, both get the first."""
        with self._lock:
            if (value := self._values.get(key)) is not None or key in self._values:
                self._values.move_to_end(key)
                return cast(Value, value)
        made = make()
        with self._lock:
            return self._values[key] if key in self._values else self._hold(key, made)

    def each(self, keys: Sequence[Key], compute: Callable[[list[Key]], Iterable[Value]]) -> list[Value]:
        """`compute` is called at most once, with the distinct keys that are not held."""
        with self._lock:
            found = {key: self._values[key] for key in keys if key in self._values}
            for key in found:
                self._values.move_to_end(key)
        if missing := [key for key in dict.fromkeys(keys) if key not in found]:
            computed = dict(zip(missing, compute(missing), strict=True))
            found |= computed
            self.keep(computed)
        return [found[key] for key in keys]

    def keep(self, values: Mapping[Key, Value]) -> None:
        with self._lock:
            for key, value in values.items():
                if key in self._values:
                    self._used -= self._room(self._values.pop(key))
                self._hold(key, value)

    def keys(self) -> list[Key]:
        with self._lock:
            return list(self._values)

    def _hold(self, key: Key, value: Value) -> Value:
        if (room := self._room(value)) <= self._size:
            self._values[key], self._used = value, self._used + room
            while self._used > self._size:
                self._used -= self._room(self._values.popitem(last=False)[1])
        return value
