"""`Improvement`: what `improve` found, and the files that make later searches use it."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whyrank.errors import InputError
from whyrank.index.format.folder import is_index
from whyrank.index.store import LocalStore
from whyrank.saving import replacing, write_text
from whyrank.search.index import Index, bind, resources_of, setup_of
from whyrank.search.models import encode, needs_encoding
from whyrank.search.pipeline.registry import STAGES, with_paths
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.stages import linear, questions
from whyrank.sources.files import read_text
from whyrank.sources.settings_file import FILE, INDEXING, KEYS, RESTRICTIONS, spelt
from whyrank.workbench.improve.candidates import Candidate
from whyrank.workbench.improve.outside import Outside

_FILES = ("stop_words", "protect", "metadata")  # The settings that may name one.


def updated_settings(file: Path, settings: Mapping[str, Any], restrictions: Mapping[str, Sequence[str]] = {}) -> str:
    """The new text of a whyrank.toml, which need not exist yet. The rest stays as its owner wrote it.

    Restrictions are only ever added to those that it has.
    """
    import tomlkit

    try:
        document = tomlkit.parse(read_text(file) if file.exists() else "")
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"is not valid TOML: {error}. Mend it, or name another file.", file=file) from error
    written = {spelt(key.lower()): key for key in document}
    values, wanted = {name: document.unwrap()[key] for name, key in written.items()}, dict(settings)
    for name, rules in restrictions.items():
        own = values.get(name, [])
        own = own if isinstance(own, list) else [own]
        wanted |= {name: own + new} if (new := [rule for rule in rules if rule not in own]) else {}
    for name, value in wanted.items():
        if values.get(name) != value:
            document[written.get(name, name)] = value
    return tomlkit.dumps(document)


def settings_file(path: str | os.PathLike[str]) -> Path:
    return Path(path) if Path(path).suffix.lower() == ".toml" else Path(path, FILE)


@dataclass(frozen=True, eq=False, repr=False)
class Improvement(Mapping[str, Any]):
    """A mapping with the keys of `whyrank improve --json`.

    To use it at once: `found.index.search(query, method=found.method, collapse=found.collapse)`.
    """

    index: Index  # With the chosen settings.
    setup: Candidate
    learned: Mapping[str, str]  # The text of each file that the method reads, by its name.
    result: dict[str, Any]
    homes: Sequence[Path] = ()  # The folders that the index was read from.
    outside: Outside | None = None

    def __getitem__(self, key: str) -> Any:
        return self.result[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self.result)

    def __len__(self) -> int:
        return len(self.result)

    def __repr__(self) -> str:
        return f"Improvement({self['settings']}, gain={self['cross_validated']['gain']:+.4f})"

    def to_dict(self) -> dict[str, Any]:
        return dict(self.result)

    @property
    def collapse(self) -> bool:
        return self.setup.options.collapse

    @cached_property
    def method(self) -> str:
        """Any files that it names are temporary, and last as long as this object. `save` keeps them."""
        folder = Path(self._temporary.name if self.learned else "")
        self._write_learned(folder)
        return str(self.setup.whole(str(folder / questions.FILE), str(folder / linear.FILE)))

    @cached_property
    def _temporary(self) -> TemporaryDirectory[str]:
        return TemporaryDirectory(prefix="whyrank-")

    def save(self, path: str | os.PathLike[str]) -> Path:
        """Write the settings into a folder's whyrank.toml, or into a .toml file, with the files that they name.

        Other keys and comments stay. A saved index is cut and analyzed anew, if that has changed. A file elsewhere also
        gets the rest of the index's setup, with its `where` and `exclude`.
        Around your own retriever, this saves the index that `python` opens.
        """
        if self.outside:
            self.outside.source.save(path)
            return Path(path)
        file = settings_file(path)
        for stage in (stage for stage in self.setup.spec.walk() if stage.name not in STAGES):
            raise InputError(
                f"cannot name the function {stage.name}. Give the method and the settings yourself.", file=file
            )
        own = with_paths(self.setup.spec, lambda named: _seen_from(file.parent, named))
        method = str(replace(self.setup, spec=own).whole(questions.FILE, linear.FILE))
        saved = LocalStore.open(file.parent) if file.name == FILE and is_index(file.parent) else None
        others, restrictions = self._rest_of_the_setup(file, saved)
        settings = others | self["settings"] | {"method": method}
        if self._is_read_from(file, saved) and self._keeps_its_method():
            del settings["method"]  # Or it would set aside that of --models, and any later one.
        text = updated_settings(file, settings, restrictions)
        if saved:
            held = saved.snapshot.settings
            indexing = {key: settings[spelt(key)] for key in INDEXING if spelt(key) in settings}
            if (wanted := held.changed(**indexing)) != held:
                saved.reindex(wanted)
        self._write_learned(file.parent)  # First, so that the settings never name a file that is not there.
        with replacing(file) as draft:
            write_text(draft, [text])
        if saved and needs_encoding(method):
            encode(bind(Index.open(file.parent, encoder=resources_of(self.index).encoder)))
        return file

    def _is_read_from(self, file: Path, saved: LocalStore | None) -> bool:
        return file.name == FILE and bool(saved or file.parent.resolve() in self.homes)

    def _keeps_its_method(self) -> bool:
        return not self.learned and self.setup.spec == parse_spec(setup_of(self.index).method)

    def _rest_of_the_setup(self, file: Path, saved: LocalStore | None) -> tuple[dict[str, Any], dict[str, Any]]:
        """The settings and the restrictions that a file needs, unless it is one from which they came."""
        setup = setup_of(self.index)
        if self._is_read_from(file, saved):
            return {}, {}
        values = {key: list(v) if isinstance(v, tuple) else v for key, v in setup.values.items() if key in KEYS}
        plain = {spelt(key): value for key, value in values.items() if isinstance(value, str | int | float | list)}
        plain |= {
            spelt(key): _seen_from(file.parent, str(values[key])) for key in _FILES if isinstance(values.get(key), str)
        }
        restrictions = {key: plain.pop(key) for key in RESTRICTIONS if key in plain}
        return {} if file.exists() else plain, restrictions

    def _write_learned(self, folder: Path) -> None:
        for name, text in self.learned.items():
            with replacing(folder / name) as draft:
                write_text(draft, [text])


def _seen_from(folder: Path, path: str) -> str:
    """A file that a method names is looked for beside whyrank.toml."""
    return os.path.relpath(Path(path).resolve(), folder.resolve()) if path and Path(path).exists() else path
