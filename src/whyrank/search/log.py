"""The query log: a line of JSON for each question and for each thumb or click. It holds no text of any document."""

import os
import re
import stat
import threading
import warnings
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import msgspec

from whyrank.checks import checked_query
from whyrank.errors import InputError
from whyrank.search.results import Ranking

FORMAT = 1
THUMBS = ("up", "down")

_START = b'{"format":1,"event":"'
_LOGGED_HITS = 20
_LONGEST_ID = 4096
_PRIVATE = 0o600
_SOUGHT_BYTES = (1 << 16, 1 << 20, 1 << 24)  # Of the file's end, for the search that a click belongs to.


class QueryLog:
    """Several threads and processes may share the file, which may also be rotated or deleted at any time."""

    def __init__(self, file: str | os.PathLike[str]) -> None:
        self.file = Path(file).absolute()
        self._lock = threading.Lock()
        self._failing = False
        try:
            with open(self.file, "a+b", buffering=0, opener=_private) as opened:
                if stat.S_ISREG(os.fstat(opened.fileno()).st_mode):
                    opened.seek(0)
                    if not _START.startswith(opened.read(len(_START)).partition(b"\n")[0]):
                        raise InputError("is no query log, and is left alone. Name a new file.", file=file)
                    self.file.chmod(_PRIVATE)
        except OSError as error:
            raise InputError(f"cannot be written: {error.strerror}. Name another file.", file=file) from error

    def search(self, ranking: Ranking, k: int) -> str:
        """Gives the id by which feedback names this search."""
        logged, support = ranking.described() | {"k": int(k)}, ranking.support
        if ranking.history:
            logged["history"] = ranking.history
        logged["hits"] = [{"id": hit.id, "doc_id": hit.doc_id, "score": hit.score} for hit in ranking[:_LOGGED_HITS]]
        if later := [hit.id for hit in ranking[_LOGGED_HITS:]]:
            logged["later_hits"] = later
        search_id = os.urandom(8).hex()
        self._append("search", search_id, logged | {"support": {"weak": support.weak, "value": support.value}})
        return search_id

    def feedback(self, search_id: str, thumb: str | None, click: str | None) -> None:
        if not (isinstance(search_id, str) and re.fullmatch("[0-9a-f]{16}", search_id)):
            raise InputError("That is not the id of a logged search. Give the `id` that came with its hits.")
        if thumb not in (*THUMBS, None) or not (thumb or click):
            raise InputError('Give a thumb, which is "up" or "down", or as a click the id of a hit.')
        if click and len(click := checked_query(click)) > _LONGEST_ID:
            raise InputError(f"A click is the id of a hit, of at most {_LONGEST_ID:,} characters.")
        if click and (hits := self._hits(search_id)) is not None and click not in hits:
            raise InputError("That click is not on a hit of that search. Give the `id` of one of its hits.")
        given = {"thumb": thumb, "click": click}
        self._append("feedback", search_id, {name: value for name, value in given.items() if value})

    def _hits(self, search_id: str) -> list[str] | None:
        """From the file, since another process may have searched. None if that no longer shows the search."""
        with suppress(OSError, ValueError, LookupError, msgspec.DecodeError):
            if self.file.is_file():
                with self.file.open("rb") as opened:
                    end, sought = opened.seek(0, os.SEEK_END), _START + f'search","id":"{search_id}"'.encode()
                    for size in _SOUGHT_BYTES:
                        opened.seek(start := max(end - size, 0))
                        if (place := opened.read(size).rfind(sought)) >= 0:
                            opened.seek(start + place)
                            logged = msgspec.json.decode(opened.readline())
                            return [*(hit["id"] for hit in logged["hits"]), *logged.get("later_hits", ())]
        return None

    def _append(self, event: str, search_id: str, fields: dict[str, Any]) -> None:
        """In one write, so that a kill loses no line that was reported. A full disk warns once, and stops nothing."""
        time = datetime.now(UTC).isoformat(timespec="seconds")
        line = msgspec.json.encode({"format": FORMAT, "event": event, "id": search_id, "time": time, **fields}) + b"\n"
        with self._lock:
            try:
                with open(self.file, "a+b", buffering=0, opener=_private) as opened:
                    size = os.fstat(opened.fileno()).st_size
                    if size and opened.seek(size - 1) >= 0 and opened.read(1) != b"\n":  # A line was cut short.
                        line = b"\n" + line
                    opened.write(line)
            except OSError as error:
                if not self._failing:
                    warnings.warn(f"{self.file} cannot be written: {error.strerror}. Searches go on.", stacklevel=1)
                self._failing = True
            else:
                self._failing = False


def _private(path: str, flags: int) -> int:
    return os.open(path, flags, _PRIVATE)
