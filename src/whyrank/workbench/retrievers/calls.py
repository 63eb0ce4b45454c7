"""Calls to a user's retriever, which may be slow, asynchronous, paid for or down. None is made twice."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import msgspec

from whyrank import progress
from whyrank.errors import InputError
from whyrank.model import Turn
from whyrank.search.external_hits import GivenHit, given_hits
from whyrank.search.selection import DEFAULT_K

Function = Callable[..., Any]

_DEPTH = ("k", "top_k", "limit", "n_results")  # The names of a parameter for the number of hits.
_AT_ONCE = 8  # Calls to an asynchronous function.
_DOWN = 20  # After so many failures in a row it is left alone, since each may wait for a timeout.


class FailedCall(InputError):
    """The retriever raised an error, or gave no ranking."""


class Request(NamedTuple):
    query: str
    k: int | None = None  # None for as many as it serves.
    where: bytes = b"null"  # A case's own policy, as JSON.
    history: tuple[Turn, ...] = ()


class Calls:
    """The function is told `k`, `where` and `history` if it has such parameters. Called, this gives its usual hits."""

    def __init__(self, name: str, function: Function) -> None:
        self.name, self._function = name, function
        self.made = 0
        self.failures: dict[Request, str] = {}
        self._answers: dict[Request, list[GivenHit]] = {}
        self._failed_in_a_row = 0
        self._parameters: Mapping[str, inspect.Parameter] = {}
        with suppress(TypeError, ValueError):  # A function written in C may have no signature.
            self._parameters = dict(list(inspect.signature(function).parameters.items())[1:])
        self.k_name = next((name for name in _DEPTH if name in self._parameters), None)
        own = self._parameters[self.k_name].default if self.k_name else None
        self.own_depth: int | None = own if isinstance(own, int) and own > 0 else None
        self.depth = self.own_depth or DEFAULT_K  # For a request that names none.

    @property
    def takes_k(self) -> bool:
        return self.k_name is not None

    def takes(self, name: str) -> bool:
        return name in self._parameters

    def __call__(self, query: str) -> list[GivenHit]:
        if (hits := self.answer(Request(query))) is None:
            raise FailedCall(f"{self.name} failed: {self.failure(Request(query))}")
        return hits

    def answer(self, request: Request) -> list[GivenHit] | None:
        """None if the call failed."""
        if not self.is_known(request):
            self._ask([self._as_told(request)])
        return self._answers.get(self._as_told(request))

    def failure(self, request: Request) -> str | None:
        return self.failures.get(self._as_told(request))

    def is_known(self, request: Request) -> bool:
        return (told := self._as_told(request)) in self._answers or told in self.failures

    def ask_all(self, requests: Sequence[Request]) -> None:
        new = list(dict.fromkeys(self._as_told(request) for request in requests if not self.is_known(request)))
        with progress.task(f"Searching with {self.name}", len(new)) as advance:
            for batch in (new[first : first + _AT_ONCE] for first in range(0, len(new), _AT_ONCE)):
                self._ask(batch)
                advance(len(batch))

    def _as_told(self, request: Request) -> Request:
        """Without what the function has no parameter for, so that equal calls are equal requests."""
        return Request(
            request.query,
            (request.k or self.depth) if self.k_name else None,
            request.where if self.takes("where") else b"null",
            request.history if self.takes("history") else (),
        )

    def _ask(self, requests: Sequence[Request]) -> None:
        started = {request: self._started(request) for request in requests}
        waiting = {
            request: asyncio.run_coroutine_threadsafe(_awaited(result), _loop())
            for request, result in started.items()
            if inspect.isawaitable(result) or inspect.isasyncgen(result)
        }
        try:
            for request, result in started.items():
                self._keep(request, waiting[request].result() if request in waiting else result)
        finally:
            for future in waiting.values():
                future.cancel()

    def _started(self, request: Request) -> Any:
        """What the function returned, or the error that it raised."""
        if self._failed_in_a_row >= _DOWN:
            return FailedCall(f"not asked, since the last {_DOWN} calls had failed")
        given = {"where": msgspec.json.decode(request.where), "history": msgspec.to_builtins(list(request.history))}
        arguments: dict[str, Any] = {self.k_name: request.k} if self.k_name else {}
        for name in filter(self.takes, given):
            if given[name] or self._parameters[name].default is inspect.Parameter.empty:
                arguments[name] = given[name]
        self.made += 1
        try:
            return self._function(request.query, **arguments)
        except Exception as error:  # It is the user's code.
            return error

    def _keep(self, request: Request, result: Any) -> None:
        try:
            if isinstance(result, Exception):
                raise result
            self._answers[request], self._failed_in_a_row = given_hits(result, self.name), 0
        except Exception as error:  # A generator runs the user's code only now.
            self.failures[request] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self._failed_in_a_row += 1


async def _awaited(result: Any) -> Any:
    try:
        pending: Awaitable[Any] | None = result if inspect.isawaitable(result) else None
        return await pending if pending else [hit async for hit in result]
    except Exception as error:
        return error


@cache
def _loop() -> asyncio.AbstractEventLoop:
    """One for all calls, since a client is bound to its first. In a thread, since a notebook runs a loop of its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="whyrank-calls", daemon=True).start()
    return loop
