"""Prints what a change did to an index."""

import os
import shlex
from pathlib import Path

import msgspec

from whyrank.cli.output.terminal import counted, print_json, say, warn
from whyrank.index.changes import Changes
from whyrank.index.policy import NO_POLICY
from whyrank.index.store import LocalStore

SEARCH_LOOKS_AT = 5000  # Files, which take about 15 ms.


def warn_if_behind(store: LocalStore, target: object, most: int | None = None) -> bool:
    """It names no file, since a policy may exclude the one that changed."""
    if behind := store.is_behind(most):
        command = ["whyrank", "index", *map(os.path.relpath, store.source_record.roots), "--out", str(target)]
        warn(f"{target} is behind its sources. To bring it up to date, run: {shlex.join(command)}")
    return behind


def print_changes(store: LocalStore, changes: Changes, folder: Path, as_json: bool) -> None:
    for line in changes.warnings():
        warn(line)
    view = store.view(NO_POLICY)
    documents, settings = view.snapshot.documents, view.settings
    if as_json:
        totals = {"documents": documents, "chunks": view.size, "index_version": view.version}
        totals |= {"language": settings.recipe.language}
        print_json(totals | msgspec.structs.asdict(changes))
        return
    files = {
        "read": changes.files_read,
        "unchanged": changes.files_unchanged,
        "gone": changes.files_removed,
        "skipped as unreadable": len(changes.skipped),
        "of other kinds": len(changes.other_files),
        "ignored": changes.files_ignored,
    }
    if any(files.values()):
        say("Files: " + ", ".join(f"{count:,} {what}" for what, count in files.items() if count or what == "read"))
    kept = f", {changes.kept_without_source:,} kept that were added directly" if changes.kept_without_source else ""
    say(f"Documents: {changes.added:,} added, {changes.replaced:,} replaced, {changes.removed:,} removed{kept}")
    if settings.follows_language and settings.recipe.language != "english":
        say(f"Language: {settings.recipe.language}. To choose another, give --analyzer auto:LANGUAGE.")
    say(f"{folder} holds {counted(documents, 'document')} in {counted(view.size, 'chunk')} (version {view.version}).")
