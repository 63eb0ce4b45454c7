"""Whether an index is behind its sources, at the cost of one `stat` for each file and folder."""

import os
from collections.abc import Iterator, Mapping
from itertools import islice
from pathlib import Path

from whyrank.errors import InputError
from whyrank.index.format.source_record import FileState, SourceRecord
from whyrank.sources.patterns import digest_of, stamp_of_entry

_HASHED_BYTES = 32 << 20  # To see whether files with a new time have new content. Past this, they are taken to.


def is_behind(record: SourceRecord, *, most: int | None = None, touched: bool = False) -> bool:
    """`most` bounds the files that are looked at: those that changed last come first.

    With `touched`, a file's new time is a change, whatever its content.
    """
    if record.tags.table and record.table_digest not in ("", digest_of(record.tags.table)):
        return True
    states = [*record.files.values(), *record.skipped.values()]
    if most is not None and len(states) > most:
        states = sorted(states, key=lambda state: -state.modified)[:most]
    budget = 0 if touched else _HASHED_BYTES
    for state in states:
        found = dict(_found(record, state))
        if state.seen in found.values():
            continue
        alike = [path for path, (size, _) in found.items() if not state.seen or size == state.seen[0]]
        budget -= sum(found[path][0] + 1 for path in alike)
        if budget < 0:
            return bool(state.seen)  # An index of an earlier release has no times to go by.
        if state.digest not in map(digest_of, alike):
            return True
    return any(
        _lists_otherwise(root, seen, record, most) for root, seen in zip(record.roots, record.seen, strict=False)
    )


def _found(record: SourceRecord, state: FileState) -> Iterator[tuple[str, tuple[int, int]]]:
    """Each file of that name, with its size and time. A root may be a file."""
    for root in record.roots:
        for path in (f"{root}/{state.name}", *[root] * root.endswith(state.name)):
            try:
                status = os.stat(path)  # noqa: PTH116 (a Path for each of many files is slow)
            except (OSError, ValueError):
                continue
            yield path, (status.st_size, status.st_mtime_ns)
            break


def _lists_otherwise(root: str, seen: Mapping[str, str], record: SourceRecord, most: int | None) -> bool:
    """A folder's time also moves for what is never read, so its new entries are judged as a listing would."""
    moved = [name for name, stamp in islice(seen.items(), most) if stamp_of_entry(f"{root}/{name}") != stamp]
    if not moved or not all(name.endswith("/") for name in moved):
        return bool(moved)
    from whyrank.index.sync.restrictions import restrict
    from whyrank.sources.listing import list_files

    above = {name[: end + 1] for name in moved for end, character in enumerate(name) if character == "/"}
    known = {state.name for state in (*record.files.values(), *record.skipped.values())} | (seen.keys() - above)
    try:
        listing = list_files(Path(root), record.options, only=lambda name: name not in known)
        restrict(Path(root), listing, ())
    except InputError:
        return True
    new_rules = (name for name, stamp in listing.seen.items() if stamp and name not in seen and name[-1] != "/")
    return any(new_rules) or any(Path(root, file.name) != Path(record.tags.table) for file in listing.files)
