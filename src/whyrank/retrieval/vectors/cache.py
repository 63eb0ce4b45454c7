"""One encoder's vectors, found by the hash of their text: in memory, and in a saved index's folder if there is one.

Processes share a folder without a lock. Packs are only added whole, and one is deleted only after what is still
needed of it has been written again. The worst that a race or a crash can cost is encoding a text twice.
"""

import threading
import time
from collections.abc import Callable, Collection, Mapping
from contextlib import suppress
from itertools import islice
from pathlib import Path

from xxhash import xxh3_128_digest

from whyrank import progress
from whyrank.retrieval.models.encoder import Encoded, Encoder
from whyrank.retrieval.vectors.packs import SUFFIX, UNFINISHED, read_pack, write_pack

_BATCH_TEXTS = 64  # Also the most work that an interruption loses.
_PACK_VECTORS = 16_384
_SPARE_PACKS = 32
_ABANDONED_SECONDS = 3600


def key_of(text: str) -> bytes:
    return xxh3_128_digest(text.encode(errors="surrogatepass"))


class VectorCache:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._entries: dict[bytes, Encoded] = {}
        self._packs: set[str] = set()  # Those whose entries we hold.
        self._faults: dict[str, str] = {}
        self._lock = threading.Lock()

    def encoded(self, texts: Mapping[bytes, str], encoder: Encoder) -> dict[bytes, Encoded]:
        """Each text's vector, by its key. Only texts that were never seen are encoded."""
        with self._lock:
            if not texts.keys() <= self._entries.keys():
                self._load()
            missing = [key for key in texts if key not in self._entries]
            with progress.task("Encoding", len(missing)) as advance:
                for start in range(0, len(missing), _BATCH_TEXTS):
                    keys = missing[start : start + _BATCH_TEXTS]
                    self._add(dict(zip(keys, encoder.chunks([texts[key] for key in keys]), strict=True)))
                    advance(len(keys))
            return {key: self._entries[key] for key in texts}

    def tidy(self, chunks: int, live_keys: Callable[[], Collection[bytes]]) -> None:
        """Drop what no chunk needs once that is half of all, and join packs once they are many."""
        with self._lock:
            wasteful = len(self._entries) > 2 * chunks
            if wasteful:
                self._entries = {key: self._entries[key] for key in live_keys() if key in self._entries}
            if self._folder and (wasteful or len(self._packs) > _SPARE_PACKS + len(self._entries) // _PACK_VECTORS):
                with suppress(OSError):  # A folder that cannot be written stays as it is.
                    self._rewrite(self._folder)

    def faults(self) -> list[str]:
        return list(self._faults.values())

    def _load(self) -> None:
        for path in sorted(self._folder.glob("*" + SUFFIX)) if self._folder else ():
            if path.name in self._packs:
                continue
            with suppress(OSError):  # Another process may have joined it to others since.
                if (entries := read_pack(path)) is None:
                    self._faults["damaged"] = f"{path} was damaged, so its chunks were encoded again."
                    path.unlink()
                else:
                    self._entries.update(entries)
                    self._packs.add(path.name)

    def _add(self, entries: Mapping[bytes, Encoded]) -> None:
        self._entries.update(entries)
        try:
            if self._folder:
                self._packs.add(write_pack(self._folder, entries))
        except OSError as error:
            self._faults["unsaved"] = (
                f"Vectors could not be saved in {self._folder} ({error.strerror}), so the next run encodes them again."
            )

    def _rewrite(self, folder: Path) -> None:
        entries, written = iter(self._entries.items()), set()
        while pack := dict(islice(entries, _PACK_VECTORS)):
            written.add(write_pack(folder, pack))
        replaced, self._packs = self._packs - written, written
        for name in replaced:
            (folder / name).unlink(missing_ok=True)
        for path in folder.glob("*" + UNFINISHED):
            if time.time() - path.stat().st_mtime > _ABANDONED_SECONDS:
                path.unlink(missing_ok=True)
