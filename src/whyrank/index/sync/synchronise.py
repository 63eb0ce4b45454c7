"""Keeps an index in step with its source files, reading only those that changed."""

import time
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path

import numpy as np
from msgspec.structs import replace
from xxhash import xxh3_64

from whyrank.errors import InputError
from whyrank.index.changes import some
from whyrank.index.format.documents import Batch
from whyrank.index.format.snapshot import Snapshot
from whyrank.index.format.source_record import FileState, SourceRecord
from whyrank.index.sync.parallel import ParallelPass
from whyrank.index.sync.restrictions import refuse_vanished
from whyrank.index.sync.source_pass import Intake, SourcePass, modified_second, name_taken, stamp_of
from whyrank.index.write.revision import Revision
from whyrank.sources.files import SourceFile, digest_of
from whyrank.sources.kinds import reader_version
from whyrank.sources.listing import printable
from whyrank.sources.options import ReadOptions

_UNMOUNTED = "has no file to read, as when a share is not mounted"

# Refuses an `index` that would lose documents to an accident, such as a share that is not mounted.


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
                yield f"{root} {_UNMOUNTED}", list(gone)
        for folder in before.mounts:
            is_there = any(stamp_of(Path(root, folder)) for root in now.roots)
            if is_there and not any(state.name.startswith(folder) for state in now.files.values()):
                is_link = any(Path(root, folder).is_symlink() and Path(root, folder).exists() for root in now.roots)
                link = "is a link, which is not followed (to read it, name it as a source)"
                yield f"{folder} {link if is_link else _UNMOUNTED}", within(folder)
    changed = [key for key, state in at_stake.items() if key in now.files and now.files[key].digest != state.digest]
    locked = [key for key in changed if not now.files[key].digest]
    yield f"Files that cannot be opened: {some([at_stake[key].name for key in locked])}", locked
    emptied = [key for key in changed if stamp_of(reading.files[key].path)[:1] == (0,)]
    yield f"Files that now have 0 bytes: {some([at_stake[key].name for key in emptied])}", emptied


_CLOCK_TICK_NS = 2_000_000_000  # A file this young may change again and keep its times.


def synchronise(
    revision: Revision, record: SourceRecord, sources: Sequence[Path], intake: Intake, *, remove_missing: bool = False
) -> tuple[Snapshot, SourceRecord]:
    """Make the index hold the sources, and the documents that were added to it directly."""
    anew = revision.settings != revision.old.settings  # Then nothing that was built before can stay.
    reading, held = SourcePass(sources, intake), documents_by_source(revision.old)
    known = record.files if _reads_alike(record.options, intake.options) and not anew else {}
    states = {key: _state(file, intake.options, known.get(key), held[key]) for key, file in reading.files.items()}
    reading.leave_to_searches(reading.files)
    judged = {key for key, stated in reading.policies.items() if any(each.folder.policy for each in stated)}
    for key, stated in reading.policies.items():
        if stated:  # Its documents are judged again when the rules change, or when their tags may have.
            table = intake.tagger.table_digest if key in judged else ""
            rules = xxh3_64(f"{stated!r}{table}".encode()).hexdigest()
            states[key] = replace(states[key], reader=f"{states[key].reader} where {rules}")
    listed = _listed(record, sources, reading, intake.options, states)
    for key, file in reading.files.items() if record.added else ():
        added = record.added.get(file.name, "")
        if key not in record.files and added != reading.paths[key] and digest_of(added) not in ("", states[key].digest):
            raise name_taken(file, added)
    refuse_vanished(record, listed.roots)
    if not remove_missing:
        refuse_accidents(record, listed, reading, held)

    unchanged = {key for key, state in states.items() if key in known and _is_unchanged(known[key], state)}
    if intake.tagger.is_programmed:
        unchanged -= judged
    changed = [key for key in states if key not in unchanged]
    if anew and held[""]:
        revision.add(_with_added(reading.batches(changed), revision.old))
    else:
        revision.add(ParallelPass(reading, intake, revision.settings.chunker, revision.threads).batches(changed))
    spared = _spared(record, states, reading, intake, can_stay=bool(known), unchanged=unchanged)
    _drop_sources(revision, kept=set() if anew else unchanged | spared | {""})
    snapshot = revision.finish(replace_sourced=False)

    files = {key: states[key] for key in unchanged} | {key: record.files[key] for key in spared}
    files |= {key: _as_read(states[key], reading, key) for key in reading.counts}
    changes = intake.changes
    changes.files_unchanged = len(unchanged)
    changes.files_removed = len(record.files.keys() - states.keys())
    changes.kept_without_source = documents_by_source(snapshot)[""] if held[""] else 0
    if changes.files_removed:
        changes.sources_left_out = [old for old in record.roots if not any(map(Path(old).is_relative_to, listed.roots))]
    names = {state.name for state in files.values()}
    listed = replace(listed, added={name: path for name, path in record.added.items() if name not in names})
    skipped = {key: states[key] for key in states.keys() - files.keys()}
    files |= {key: replace(files[key], seen=states[key].seen) for key in spared - reading.unsteady}
    return snapshot, replace(listed, files=dict(sorted(files.items())), skipped=dict(sorted(skipped.items())))


def _listed(
    record: SourceRecord,
    sources: Sequence[Path],
    reading: SourcePass,
    options: ReadOptions,
    files: dict[str, FileState],
) -> SourceRecord:
    roots = tuple(printable(source.resolve()) for source in sources)
    empty = tuple(root for root, listing in zip(roots, reading.listings, strict=True) if not listing.files)
    mounts = tuple(folder for listing in reading.listings for folder in listing.mounts)
    seen = tuple(listing.seen for listing in reading.listings)
    record = replace(record, rules=tuple(sorted(rule for listing in reading.listings for rule in listing.rules)))
    return replace(record, roots=roots, options=options, files=files, empty_roots=empty, mounts=mounts, seen=seen)


def _reads_alike(before: ReadOptions, now: ReadOptions) -> bool:
    """A user's reader concerns only its own kind of file, and is part of that file's state."""
    return replace(before, include=now.include, exclude=now.exclude, readers=now.readers) == now


def _state(file: SourceFile, options: ReadOptions, before: FileState | None, documents: int) -> FileState:
    stamp = stamp_of(file.path)
    if stamp and before and before.stamp == stamp:
        digest, settled = before.digest, True
    else:  # Its reader will say what is wrong with a file that has no digest.
        settled = bool(stamp) and time.time_ns() - max(stamp[2:]) > _CLOCK_TICK_NS
        digest = digest_of(file.path)
    reader, proof = reader_version(file.path, options), stamp if settled and digest else ()
    return FileState(file.name, proof, digest, documents, reader, modified_second(stamp), stamp[0:3:2])


def _is_unchanged(before: FileState, now: FileState) -> bool:
    return bool(now.digest) and replace(before, stamp=now.stamp, modified=now.modified, seen=now.seen) == now


def _as_read(state: FileState, reading: SourcePass, key: str) -> FileState:
    """A file may have changed between its hash and its reading. Then the next `index` reads it again."""
    stamp = reading.stamps[key]
    state = replace(state, documents=reading.counts[key])
    if state.stamp == stamp or (not state.stamp and state.modified == modified_second(stamp)):
        return state
    return replace(state, stamp=(), digest="changed", modified=modified_second(stamp))


def _spared(
    record: SourceRecord,
    states: dict[str, FileState],
    reading: SourcePass,
    intake: Intake,
    *,
    can_stay: bool,
    unchanged: set[str],
) -> set[str]:
    """The files that failed to be read through no fault of their content, and whose old documents therefore stay."""
    spared = set()
    for key, state in states.items():
        before = record.files.get(key)
        if not before or not state.documents or key in unchanged or key in reading.counts:
            continue
        if not reading.policies[key] and (key in reading.unsteady or state.digest == before.digest):
            if not can_stay:  # A mistyped flag must not empty an index.
                raise InputError(
                    f"With these flags {before.name} can no longer be read: {intake.changes.skipped[before.name]} "
                    "Nothing was changed. To drop the file, --exclude it."
                )
            intake.changes.skipped[before.name] += " Its documents stay as they were."
            spared.add(key)
    return spared


def _with_added(batches: Iterable[Batch], old: Snapshot) -> Iterator[Batch]:
    """The sources' documents, and then the directly added ones that no source replaces."""
    seen: set[str] = set()
    for batch in batches:
        seen.update(document.id for document in batch.documents)
        yield batch
    for batch in chain.from_iterable(part.batches(rechunk=True) for part in old.parts):
        if not batch.source and (documents := [d for d in batch.documents if d.id not in seen]):
            yield Batch(documents)


def documents_by_source(snapshot: Snapshot) -> Counter[str]:
    counts: Counter[str] = Counter()
    for part in snapshot.parts:
        live = np.bincount(part.segment.arrays["source_codes"][part.live])
        counts.update(dict(zip(part.segment.sources, live.tolist(), strict=False)))
    return counts


def _drop_sources(revision: Revision, *, kept: set[str]) -> None:
    for place, part in enumerate(revision.old.parts):
        leaving = np.array([source not in kept for source in part.segment.sources])
        revision.drop(place, np.flatnonzero(leaving[part.segment.arrays["source_codes"]] & part.live).tolist())
