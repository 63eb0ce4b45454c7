"""Calls to a user's retriever, which may be slow, asynchronous, paid for or down. None is made twice."""

import asyncio
import inspect
import signal
import threading
import time
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from contextvars import copy_context
from functools import cache, partial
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
_HANGS = 3  # Or after so many of them that never ended.
# Seconds until a call has failed. The first may load a model. Others get at least ten times the slowest's.
_FIRST_PATIENCE, _PATIENCE = 300.0, 60.0


class FailedCall(InputError):
    """The retriever raised an error, or gave no ranking."""


class _Hung(BaseException):
    """It passes the user's own handlers of errors, which might try again."""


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
        self._failed_in_a_row = self._hung_in_a_row = 0
        self._slowest: float | None = None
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
        waiting: dict[Request, Future[Any]] = {}
        try:
            for request in requests:
                began, result = time.monotonic(), self._started(request)
                if _is_pending(result):
                    waiting[request] = asyncio.run_coroutine_threadsafe(_awaited(result), _loop())
                else:
                    self._keep(request, result, time.monotonic() - began)
            while waiting:  # A client may answer them one by one, so each answer starts the clock again.
                began = time.monotonic()
                ended = wait(waiting.values(), self._patience, "FIRST_COMPLETED").done
                for request in [request for request, future in waiting.items() if future in ended or not ended]:
                    future = waiting.pop(request)
                    self._keep(request, future.result() if ended else _Hung(), time.monotonic() - began)
                    future.cancel()
        finally:
            for future in waiting.values():
                future.cancel()

    @property
    def _patience(self) -> float:
        return _FIRST_PATIENCE if self._slowest is None else max(_PATIENCE, 10 * self._slowest)

    def _started(self, request: Request) -> Any:
        """What the function returned, or the error that it raised."""
        if self._failed_in_a_row >= _DOWN or self._hung_in_a_row >= _HANGS:
            return FailedCall(
                f"not asked, since the last {_HANGS if self._hung_in_a_row >= _HANGS else _DOWN} calls had failed"
            )
        given = {"where": msgspec.json.decode(request.where), "history": msgspec.to_builtins(list(request.history))}
        arguments: dict[str, Any] = {self.k_name: request.k} if self.k_name else {}
        for name in filter(self.takes, given):
            if given[name] or self._parameters[name].default is inspect.Parameter.empty:
                arguments[name] = given[name]
        self.made += 1
        try:
            return _within(self._patience, partial(self._called, request.query, arguments))
        except (Exception, _Hung) as error:  # It is the user's code.
            return error

    def _called(self, query: str, arguments: Mapping[str, Any]) -> Any:
        result = self._function(query, **arguments)
        return result if _is_pending(result) else given_hits(result, self.name)  # A generator runs only now.

    def _keep(self, request: Request, result: Any, seconds: float) -> None:
        if isinstance(result, _Hung):
            self._hung_in_a_row += 1
            result = FailedCall(f"it gave no answer within {self._patience:.0f} seconds")
        try:
            if isinstance(result, Exception):
                raise result
            self._answers[request] = given_hits(result, self.name)
            self._failed_in_a_row = self._hung_in_a_row = 0
            self._slowest = 0.0 if self._slowest is None else max(self._slowest, seconds)
        except Exception as error:
            self.failures[request] = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
            self._failed_in_a_row += 1


def served_depth(methods: Iterable[object], usual: int) -> int:
    """The k at which to measure if none is given: no deeper than any of the functions serves."""
    return min([usual, *(Calls("", each).own_depth or usual for each in methods if callable(each))])


def _within(seconds: float, call: Callable[[], Any]) -> Any:
    """Raises `_Hung` when the time is up. A client may be bound to its thread, so an alarm is the first choice."""
    if not hasattr(signal, "setitimer") or threading.current_thread() is not threading.main_thread():
        return _within_a_thread(seconds, call)

    def ring(*_: object) -> None:
        raise _Hung

    if signal.getitimer(signal.ITIMER_REAL)[0]:  # The program has set a limit of its own.
        return call()
    handler = signal.signal(signal.SIGALRM, ring)
    try:
        signal.setitimer(signal.ITIMER_REAL, seconds, 1)
        return call()
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, handler or signal.SIG_DFL)


def _within_a_thread(seconds: float, call: Callable[[], Any]) -> Any:
    outcome: Future[Any] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=copy_context().run, args=(run,), name="whyrank-call", daemon=True).start()
    if not wait([outcome], seconds).done:
        raise _Hung
    # SQLite, for one, refuses any thread but its own.
    return call() if "thread" in str(outcome.exception()).lower() else outcome.result()


def _is_pending(result: Any) -> bool:
    return inspect.isawaitable(result) or inspect.isasyncgen(result)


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
