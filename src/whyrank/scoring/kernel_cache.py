"""Where compiled kernels are kept, and compiling them in the background so that no command waits."""

import atexit
import os
import re
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

from platformdirs import user_cache_path
from xxhash import xxh3_64_hexdigest

_KERNELS = Path(__file__).with_name("kernels")
_IMPORT = rb"from %b.kernels.(\w+) " % __name__.rpartition(".")[0].encode()
_RETRY_SECONDS = 24 * 3600
_COMPILER = "whyrank.index.warming"  # A program that runs every kernel once.


@cache
def folder() -> Path:
    """One for each version of Python and of Numba, and for each kind of processor.

    It is never inside the installation, which may be read-only. If the user's cache is too, it lasts for this process.
    """
    from llvmlite import binding

    name = "kernels-" + xxh3_64_hexdigest(f"{sys.version} {version('numba')} {binding.get_host_cpu_name()}".encode())
    with suppress(OSError, RuntimeError):
        path = Path(os.environ.get("NUMBA_CACHE_DIR") or user_cache_path("whyrank")) / name
        path.mkdir(parents=True, exist_ok=True)
        if os.access(path, os.W_OK) or (path / _marker_name("search")).exists():
            return path
    path = Path(tempfile.mkdtemp(prefix="whyrank-")) / name
    path.mkdir()
    atexit.register(shutil.rmtree, path.parent, ignore_errors=True)
    return path


@cache
def source_hash(module: str) -> str:
    """Of a file of kernels, and of all that it compiles into them."""
    source = (_KERNELS / f"{module}.py").read_bytes()
    used = [source_hash(name.decode()).encode() for name in re.findall(_IMPORT, source)]
    formulas = [(_KERNELS.parent / "weightings.py").read_bytes()] if b"import weightings" in source else []
    return xxh3_64_hexdigest(b"".join([source, *used, *formulas]))


@cache
def _marker_name(group: str) -> str:
    hashes = "".join(source_hash(path.stem) for path in sorted(_KERNELS.glob("*.py")))
    return f"{group}-{xxh3_64_hexdigest(hashes.encode())}.{'txt' if group == 'failure' else 'ready'}"


def marker(group: str) -> Path:
    """The file that says that the kernels for `build`, or for `search`, are all on disk; or that of a `failure`."""
    return folder() / _marker_name(group)


def ready(group: str) -> bool:
    """Whether these kernels can be loaded. If not, another process starts to compile them."""
    if marker(group).exists():
        return True
    if not failure():
        _start_compiler()
    return False


def failure() -> str:
    """What the compiler failed with lately. After a day it may try again."""
    with suppress(OSError):
        file = marker("failure")
        return file.read_text(encoding="utf-8") if time.time() - file.stat().st_mtime < _RETRY_SECONDS else ""
    return ""


@contextmanager
def compiling() -> Iterator[None]:
    """One process compiles at a time. Its error is kept, since nobody sees its output."""
    import traceback

    from filelock import FileLock

    with FileLock(folder() / "compiling.lock"):
        marker("failure").write_text("")  # It stays empty if the process is killed.
        try:
            yield
        except Exception as error:
            summary = f"{type(error).__name__}: {error}".splitlines()[0]
            marker("failure").write_text(f"{summary}\n\n{traceback.format_exc()}", encoding="utf-8")
            raise
        marker("failure").unlink()


def why_not_ready() -> str:
    again = f"`python -m {_COMPILER}` compiles them now."
    if error := failure():
        numba = f"Numba {version('numba')} failed to compile the kernels"
        return f"{numba}: {error.splitlines()[0]} The rest is in {marker('failure')}. {again}"
    if marker("failure").exists():
        return f"The kernels are being compiled, or their compiler was stopped. {again}"
    return f"The kernels are compiled in the background when they are first needed. {again}"


@cache
def _start_compiler() -> object:
    """It outlives a short command, so that the next one finds the kernels. If it fails, the plain path goes on."""
    if getattr(sys, "frozen", False):  # A bundled program has no Python to start.
        return None
    environment = os.environ | {"NUMBA_CACHE_DIR": str(folder().parent), "PYTHONPATH": os.pathsep.join(sys.path)}
    detached: dict[str, Any] = {"start_new_session": True, "creationflags": getattr(subprocess, "CREATE_NO_WINDOW", 0)}
    streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.DEVNULL)
    with suppress(OSError):
        return subprocess.Popen([sys.executable, "-P", "-m", _COMPILER], env=environment, **detached, **streams)  # type: ignore[call-overload]
    return None
