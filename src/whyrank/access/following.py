"""Keeps a served index of a folder in step with the folder's files."""

import threading
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from whyrank.access.confined import Confined
from whyrank.errors import WhyrankError
from whyrank.search.index import Index, read_again

_SECONDS = 1.0
_SHARE = 10  # It waits so many times as long as a look that found nothing took, so that a large folder costs little.


@contextmanager
def following(index: Index, confined: Confined) -> Iterator[None]:
    """While the folder cannot be read, as with a faulty whyrank.toml, nothing is served."""
    stopped = threading.Event()

    def follow() -> None:
        pause = _SECONDS
        while not stopped.wait(pause):
            started, moved = time.thread_time(), False
            try:
                moved = read_again(index)
            except (WhyrankError, OSError) as error:
                if str(error) != confined.problem:
                    warnings.warn(f"Nothing is served until this is mended: {error}", stacklevel=1)
                confined.problem = str(error)
            else:
                confined.problem = ""
            pause = _SECONDS if moved else max(_SECONDS, _SHARE * (time.thread_time() - started))

    threading.Thread(target=follow, name="following", daemon=True).start()
    try:
        yield
    finally:
        stopped.set()
