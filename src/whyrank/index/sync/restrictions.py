"""The `where` and `exclude` of every whyrank.toml above a file hold for it, however the file was reached."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.policy import NO_POLICY, Policy, parse_policy
from whyrank.index.policy.fields import Field, Fields, is_builtin
from whyrank.index.sync.tagging import encoded_tags, overlaid, table_path
from whyrank.model import Document
from whyrank.sources.listing import Listing, printable
from whyrank.sources.patterns import compile_patterns, refuse_lists
from whyrank.sources.settings_file import FILE, read_settings
from whyrank.sources.tag_table import TagTable


class StatedPolicy(NamedTuple):
    """The `where` of one folder, as it concerns one file."""

    policy: Policy
    name: str  # The file's path below that folder, which is what the rules speak of.
    table: str = ""  # That folder's table of metadata, and the fields that it gives the file, which the rules test.
    tags: str = ""


class _Folder(NamedTuple):
    """A folder that restricts what lies below it."""

    path: str  # With a separator at its end.
    policy: Policy
    excludes: Callable[[str], bool]
    patterns: tuple[str, ...]
    table: str
    tags_of: Callable[[str], str]


class _Unseen(Fields):
    """Documents are judged one by one, before the others are known. So letter case counts, and built-in names win."""

    names = ()

    def spellings(self, field: Field, texts: Collection[str]) -> set[str]:
        return set()

    def files(self) -> Collection[str]:
        return ()

    def holds(self, doc_id: str) -> bool:
        return False


def restrict(
    source: Path, listing: Listing, lifted: Collection[str], own: Collection[str] = ()
) -> dict[str, list[StatedPolicy]]:
    """Takes what is excluded out of a listing, and gives the policies of the other files by their names.

    A link falls under the rules of where it stands, and of where it leads. The listing's `rules` name all that were
    met, but for those at the top that the index has as its `own`.
    """
    root = source.resolve() if source.is_dir() else source.parent.resolve()

    @cache
    def above(folder: str) -> tuple[_Folder, ...]:
        parent = os.path.dirname(folder)  # noqa: PTH120 (a Path for each of many files is slow)
        stated = _stated(Path(folder), lifted)
        if Path(folder) in root.parents:  # The walk has noted those below.
            listing.note(root, Path(folder, FILE))
        for each in stated:
            if each.table:
                listing.note(root, Path(each.table))
            file = printable(Path(os.path.relpath(folder, root), FILE).as_posix())
            for key, rules in (("where", each.policy.rules()), ("exclude", each.patterns)):
                if rules and not (file == FILE and set(rules) <= set(own)):
                    listing.rules.append(f"{file}: {key} = {json.dumps(sorted(rules) if key == 'where' else rules)}")
        return (*(above(parent) if parent != folder else ()), *stated)

    real = cache(os.path.realpath)

    def places(name: str) -> Iterator[tuple[_Folder, str]]:
        path = os.path.join(root, name)  # noqa: PTH118
        folder, base = os.path.split(path)
        for each in dict.fromkeys([path, real(path) if os.path.islink(path) else os.path.join(real(folder), base)]):  # noqa: PTH114, PTH118
            for stating in above(os.path.dirname(each)):  # noqa: PTH120
                yield stating, each.removeprefix(stating.path).replace(os.sep, "/")

    policies: dict[str, list[StatedPolicy]] = {}

    def is_kept(name: str) -> bool:
        for stating, below in places(name):
            if stating.excludes(below) or stating.path + below.replace("/", os.sep) == stating.table:
                listing.ignored += 1
                return False
            if stating.policy:
                stated = StatedPolicy(stating.policy, below, stating.table, stating.tags_of(below))
                policies.setdefault(name, []).append(stated)
        return True

    listing.files = [file for file in listing.files if is_kept(file.name)]
    listing.others = list(filter(is_kept, listing.others))
    return policies


def _stated(folder: Path, lifted: Collection[str]) -> list[_Folder]:
    settings = read_settings(folder)
    where, exclude = (() if key in lifted else settings.get(key, ()) for key in ("where", "exclude"))
    if not (where or exclude):
        return []
    try:
        policy = parse_policy(where) if where else NO_POLICY
        excludes = compile_patterns(exclude, "exclude").match_file
        refuse_lists(folder, exclude)
    except InputError as error:
        raise InputError(str(error), file=folder / FILE) from error
    unequal = (test for test in policy.tests if test.operator == "!=" and is_builtin(test.field))
    _warn_of_typos(folder, [*exclude, *(value for test in unequal for value in test.values)])
    table = table_path(settings["metadata"]) if where and settings.get("metadata") else ""
    tags = cache(lambda: TagTable.read(Path(table), settings.get("encoding", "utf-8")))

    def tags_of(name: str) -> str:
        return encoded_tags(tags()(name), name) if table else ""

    return [_Folder(os.path.join(folder, ""), policy, excludes, tuple(exclude), table, tags_of)]  # noqa: PTH118


def _warn_of_typos(folder: Path, paths: Iterable[str]) -> None:
    """A rule that names nothing may wait for its folder. One that nearly names something was meant for that."""
    with suppress(OSError):
        names = {entry.name.casefold(): entry.name for entry in folder.iterdir()}
        for first in dict.fromkeys(path.removeprefix("./").lstrip("/").partition("/")[0] for path in paths):
            near = get_close_matches(first.casefold(), names, 1, 0.8) if set(first).isdisjoint("*?[!") else []
            if near and first not in names.values():
                problem = f'names "{first}", which is not there. "{names[near[0]]}" is, and is not kept out.'
                warnings.warn(f"{folder / FILE} {problem}", stacklevel=1)


def beyond(served: Collection[str], table: str, name: str, stated: Iterable[StatedPolicy]) -> list[StatedPolicy]:
    """The policies that the index's own rules, `served`, and its table would not apply alike to its file `name`."""
    return [
        each
        for each in stated
        if each.name != name or each.table not in ("", table) or not set(each.policy.rules()) <= set(served)
    ]


def admitted(
    documents: Iterable[Document], name: str, stated: Iterable[StatedPolicy], withhold: Callable[[Document], None]
) -> Iterator[Document]:
    """The documents of the file `name` that pass. No search could apply these policies, so the rest are not indexed."""
    policies = [each._replace(policy=each.policy.resolved_among(_Unseen())) for each in stated]

    def seen_by(stating: StatedPolicy, document: Document) -> Document:
        below, metadata = stating.name, overlaid(document.metadata, filter(None, [stating.tags]))
        origin = document.origin and replace(document.origin, file=below + document.origin.file.removeprefix(name))
        doc_id = below + document.id.removeprefix(name) if document.id.startswith(name) else document.id
        return replace(document, id=doc_id, metadata=metadata, origin=origin)

    for document in documents:
        if any(each.policy.objection(seen_by(each, document)) for each in policies):
            withhold(document)
        else:
            yield document
