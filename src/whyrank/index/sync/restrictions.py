"""The `where`, `exclude` and `metadata` of every whyrank.toml above a file hold for it, however it was reached."""

import json
import os
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from difflib import get_close_matches
from functools import cache
from itertools import chain, combinations, repeat
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from whyrank.errors import InputError
from whyrank.index.format.source_record import SourceRecord
from whyrank.index.policy import NO_POLICY, Policy, parse_policy
from whyrank.index.policy.fields import Field, Fields, folded, is_builtin
from whyrank.index.sync.tagging import encoded_tags, overlaid, table_path
from whyrank.model import Document
from whyrank.sources.files import digest_of, suffix
from whyrank.sources.kinds import READERS
from whyrank.sources.listing import Listing, printable
from whyrank.sources.patterns import compile_patterns, refuse_lists
from whyrank.sources.settings_file import FILE, read_settings, require_settings
from whyrank.sources.tag_table import TagTable


class _Folder(NamedTuple):
    """A folder that restricts what lies below it, or gives that its fields."""

    path: str  # With a separator at its end.
    policy: Policy
    patterns: tuple[str, ...]
    excludes: Callable[[str], bool]
    table: str  # The path of its table of metadata, if it has one.
    table_digest: str
    tags_of: Callable[[str], str]
    named_table: str  # Also if a flag has replaced it. It is no document.


class Stated(NamedTuple):
    """What one folder states, as it concerns one file."""

    folder: _Folder
    name: str  # The file's path below that folder, which is what the rules speak of.

    @property
    def patterns(self) -> tuple[str, ...]:
        """Those that may exclude a part of it, if it holds other files."""
        reader = READERS.get(suffix(Path(self.name))) if self.folder.patterns else None
        return self.folder.patterns if reader and reader.container else ()

    def __repr__(self) -> str:
        return repr((self.name, self.folder.policy.rules(), self.patterns, self.folder.table_digest))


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
) -> dict[str, list[Stated]]:
    """Takes what is excluded out of a listing, and gives what is stated of the other files by their names.

    A link falls under the rules of where it stands, and of where it leads. The listing's `rules` name all that were
    met, but for those at the top that the index has as its `own`.
    """
    root = source.resolve() if source.is_dir() else source.parent.resolve()

    @cache
    def above(folder: str) -> tuple[_Folder, ...]:
        parent = os.path.dirname(folder)  # noqa: PTH120 (a Path for each of many files is slow)
        stated = _stated(Path(folder), lifted, is_source=Path(folder) == root)
        if Path(folder) in root.parents:  # The walk has noted those below.
            listing.note(root, Path(folder, FILE))
        for each in stated:
            file = printable(Path(os.path.relpath(folder, root), FILE).as_posix())
            if each.table:
                listing.note(root, Path(each.table))
                if not (file == FILE and each.table in own):
                    listing.rules.append(f"{file}: metadata = {json.dumps(Path(each.table).name)}")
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

    policies: dict[str, list[Stated]] = {}

    def is_kept(name: str) -> bool:
        for stating, below in places(name):
            if stating.excludes(below) or stating.path + below.replace("/", os.sep) == stating.named_table:
                listing.ignored += 1
                return False
            if (stated := Stated(stating, below)).patterns or stating.policy or stating.table:
                policies.setdefault(name, []).append(stated)
        if problem := _disagreement(policies.get(name, ())):
            listing.unreadable.append((name, problem))
        return not problem

    listing.files = [file for file in listing.files if is_kept(file.name)]
    listing.others = list(filter(is_kept, listing.others))
    return policies


def _disagreement(stated: Iterable[Stated]) -> str:
    """Whichever of two tables won, it could show what the other hides."""
    for one, other in combinations((each for each in stated if each.folder.table), 2):
        first, second = (
            {folded(name): value for name, value in json.loads(each.folder.tags_of(each.name)).items()}
            for each in (one, other)
        )
        if one.folder is not other.folder and (names := [k for k in first if first[k] != second.get(k, first[k])]):
            return f'has one "{names[0]}" in {one.folder.table} and another in {other.folder.table}. Make them agree.'
    return ""


def _stated(folder: Path, lifted: Collection[str], *, is_source: bool) -> list[_Folder]:
    """Metadata that a flag or a program gives replaces only the source's own table, and none that a rule tests."""
    settings = read_settings(folder)
    where, exclude = (() if key in lifted else settings.get(key, ()) for key in ("where", "exclude"))
    named = table_path(settings["metadata"]) if settings.get("metadata") else ""
    table = "" if is_source and "metadata" in lifted and not where else named
    if not (where or exclude or named):
        return []
    try:
        policy = parse_policy(where) if where else NO_POLICY
        excludes = compile_patterns(exclude, "exclude").match_file
        refuse_lists(folder, exclude)
    except InputError as error:
        raise InputError(str(error), file=folder / FILE) from error
    unequal = (test for test in policy.tests if test.operator == "!=" and is_builtin(test.field))
    _warn_of_typos(folder, [*exclude, *(value for test in unequal for value in test.values)])
    tags = cache(lambda: TagTable.read(Path(table), settings.get("encoding", "utf-8")))

    def tags_of(name: str) -> str:
        return encoded_tags(tags()(name), name) if table else ""

    digest = table and digest_of(table)
    return [_Folder(os.path.join(folder, ""), policy, tuple(exclude), excludes, table, digest, tags_of, named)]  # noqa: PTH118


def _warn_of_typos(folder: Path, paths: Iterable[str]) -> None:
    """A rule that names nothing may wait for its folder. One that nearly names something was meant for that."""
    with suppress(OSError):
        names = {entry.name.casefold(): entry.name for entry in folder.iterdir()}
        for first in dict.fromkeys(path.removeprefix("./").lstrip("/").partition("/")[0] for path in paths):
            near = get_close_matches(first.casefold(), names, 1, 0.8) if set(first).isdisjoint("*?[!") else []
            if near and first not in names.values():
                problem = f'names "{first}", which is not there. "{names[near[0]]}" is, and is not kept out.'
                warnings.warn(f"{folder / FILE} {problem}", stacklevel=1)


def beyond(own: Collection[str], table: str, name: str, stated: Iterable[Stated]) -> list[Stated]:
    """What the index's `own` rules and patterns, and its table, would not apply alike to the file that it calls so."""
    return [
        each
        for each in stated
        if each.name != name
        or each.folder.table not in ("", table)
        or not {*each.folder.policy.rules(), *each.patterns} <= set(own)
    ]


def described(documents: Iterable[Document], name: str, stated: Sequence[Stated]) -> Iterator[Document]:
    """The documents of the file `name`, with the fields that the tables above it give them."""
    for document in documents:
        tags = (each.folder.tags_of(each.name + _within(document, name)) for each in stated)
        yield replace(document, metadata=overlaid(document.metadata, filter(None, tags)))


def admitted(
    documents: Iterable[Document], name: str, stated: Sequence[Stated], withhold: Callable[[Document], None]
) -> Iterator[Document]:
    """Those that pass. No search could apply these rules, so the rest are not indexed."""
    policies = [each.folder.policy.resolved_among(_Unseen()) for each in stated]

    def refuses(each: Stated, policy: Policy, document: Document) -> bool:
        within = _within(document, name)
        if within and any(map(each.folder.excludes, (each.name + within, within[1:]))):
            return True
        if not policy:
            return False
        (document,) = described([document], name, [each])  # Whatever the index's own table has made of its fields.
        origin = document.origin and replace(document.origin, file=each.name + within)
        doc_id = each.name + document.id.removeprefix(name) if document.id.startswith(name) else document.id
        return bool(policy.objection(replace(document, id=doc_id, origin=origin)))

    for document in documents:
        if any(map(refuses, stated, policies, repeat(document))):
            withhold(document)
        else:
            yield document


def _within(document: Document, name: str) -> str:
    """Its path within an archive or a message, from the slash on."""
    return document.origin.file.removeprefix(name) if document.origin else ""


def refuse_vanished(before: SourceRecord, roots: Sequence[str]) -> None:
    """A copy or a clean-up may have lost a whyrank.toml. That of an index's only source is carried by the index."""
    for old, now, earlier in zip(before.roots, chain(roots, repeat("")), before.seen, strict=False):
        has_moved = len(roots) == len(before.roots) and now not in before.roots and not Path(old).exists()
        place = Path(now if has_moved else old)
        for name, _, rule in (each.partition(f"{FILE}: ") for each in before.rules):
            if not earlier.get(name + FILE) or (has_moved and name.startswith("../")):
                continue
            folder = Path(os.path.normpath((place.parent if place.is_file() else place) / name))
            require_settings(folder, rule, map(Path, roots))
