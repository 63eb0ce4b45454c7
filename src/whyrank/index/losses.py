"""Refuses an `index` that would lose documents to an accident, such as a share that is not mounted."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from whyrank.errors import InputError
from whyrank.index.changes import some
from whyrank.index.source_pass import SourcePass, stamp_of
from whyrank.index.source_record import FileState, SourceRecord


def refuse_accidents(before: SourceRecord, now: SourceRecord, reading: SourcePass, held: Counter[str]) -> None:
    """`held` counts the documents that the index has from each file. `now.files` holds all that were listed."""
    at_stake = {key: state for key, state in before.files.items() if held[key]}
    accidents = {problem: keys for problem, keys in _accidents(before, now, reading, at_stake) if keys}
    if accidents:
        documents = sum(held[key] for key in set().union(*accidents.values()))
        raise InputError(
            f"{'; '.join(list(accidents)[:5])}{'; …' if len(accidents) > 5 else ''}. "
            f"That would remove {documents:,} document{'s' * (documents != 1)}, so nothing was changed. "
            "Mend that and try again, or add --remove-missing to let them go."
        )


def _accidents(
    before: SourceRecord, now: SourceRecord, reading: SourcePass, at_stake: dict[str, FileState]
) -> Iterator[tuple[str, list[str]]]:
    """Each accident, and the files whose documents it would take."""
    gone = {key: state.name for key, state in at_stake.items() if key not in now.files}

    def within(name: str) -> list[str]:
        folder = name.rstrip("/") + "/"
        return [key for key, file in gone.items() if file == name or folder == "./" or file.startswith(folder)]

    for name, reason in (entry for listing in reading.listings for entry in listing.unreadable):
        yield f"{name} {reason.rstrip('.')}".replace(" its ", ": its ", 1), within(name)
    if (before.options.include, before.options.exclude) == (now.options.include, now.options.exclude):
        for root in now.empty_roots:
            if root not in before.empty_roots:
                yield f"{root} has no file to read, as when a share is not mounted", list(gone)
        for folder in before.mounts:
            is_there = any(stamp_of(Path(root, folder)) for root in now.roots)
            if is_there and not any(state.name.startswith(folder) for state in now.files.values()):
                yield f"{folder} has no file to read, as when a share is not mounted", within(folder)
    changed = [key for key, state in at_stake.items() if key in now.files and now.files[key].digest != state.digest]
    locked = [key for key in changed if not now.files[key].digest]
    yield f"Files that cannot be opened: {some([at_stake[key].name for key in locked])}", locked
    emptied = [key for key in changed if stamp_of(reading.files[key].path)[:1] == (0,)]
    yield f"Files that now have 0 bytes: {some([at_stake[key].name for key in emptied])}", emptied
