"""Whether an index is behind its sources, at the cost of one `stat` for each file and folder."""

import os
from collections.abc import Mapping
from itertools import filterfalse, islice
from operator import attrgetter, methodcaller
from pathlib import Path

from whyrank.errors import InputError
from whyrank.index.format.source_record import SourceRecord
from whyrank.sources.files import digest_of, parents_of, stamp_of_entry

_HASHED_BYTES = 32 << 20  # To see whether files with a new time have new content. Past this, they are taken to.
_is_folder = methodcaller("endswith", "/")


def is_behind(record: SourceRecord, *, most: int | None = None, touched: bool = False) -> bool:
    """With `most`, only so many of the newest files are looked at, and those in a folder whose time has moved.

    With `touched`, a file's new time is a change, whatever its content.
    """
    if record.tags.table and record.table_digest not in ("", digest_of(record.tags.table)):
        return True
    listed = [(root, seen, _moved(root, seen, most)) for root, seen in zip(record.roots, record.seen, strict=False)]
    states = [*record.files.values(), *record.skipped.values()]
    if most is not None and len(states) > most:
        states.sort(key=attrgetter("modified"), reverse=True)
        folders = {name.removeprefix("./")[:-1] for _, _, moved in listed for name in moved}
        states[most:] = (
            [state for state in states[most:] if state.name.rpartition("/")[0] in folders] if folders else []
        )
    budget = 0 if touched else _HASHED_BYTES
    for state in states:
        if _size_and_time(f"{record.roots[0]}/{state.name}") == state.seen:  # As it nearly always is.
            continue
        places = (
            root if root.endswith(state.name) and Path(root).is_file() else f"{root}/{state.name}"
            for root in record.roots
        )
        found = {path: seen for path in places if (seen := _size_and_time(path))}
        if state.seen in found.values():
            continue
        alike = [path for path, (size, _) in found.items() if not state.seen or size == state.seen[0]]
        budget -= sum(found[path][0] + 1 for path in alike)
        if budget < 0:
            return bool(state.seen)  # An index of an earlier release has no times to go by.
        if state.digest not in map(digest_of, alike):
            return True
    return any(_lists_otherwise(root, seen, moved, record) for root, seen, moved in listed)


def _moved(root: str, seen: Mapping[str, str], most: int | None) -> list[str]:
    """Of the first `most` folders, and of all the files of rules."""
    names = [*islice(filter(_is_folder, seen), most), *filterfalse(_is_folder, seen)]
    return [name for name in names if stamp_of_entry(f"{root}/{name}") != seen[name]]


def _size_and_time(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (a Path for each of many files is slow)
    except (OSError, ValueError):
        return None
    return status.st_size, status.st_mtime_ns


def _lists_otherwise(root: str, seen: Mapping[str, str], moved: list[str], record: SourceRecord) -> bool:
    """A folder's time also moves for what is never read, so its new entries are judged as a listing would."""
    if not moved or not all(map(_is_folder, moved)):
        return bool(moved)
    from whyrank.index.sync.restrictions import restrict
    from whyrank.sources.listing import list_files

    above = {f"{folder}/" for name in moved for folder in parents_of(name)}
    known = {state.name for state in (*record.files.values(), *record.skipped.values())} | (seen.keys() - above)
    try:
        listing = list_files(Path(root), record.options, only=lambda name: name not in known)
        restrict(Path(root), listing, ())
    except InputError:
        return True
    new_rules = (name for name, stamp in listing.seen.items() if stamp and name not in seen and name[-1] != "/")
    return any(new_rules) or any(Path(root, file.name) != Path(record.tags.table) for file in listing.files)
