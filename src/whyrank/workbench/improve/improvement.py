"""`Improvement`: what `improve` found, and the files that make later searches use it."""

import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from whyrank.errors import InputError
from whyrank.saving import replacing, write_text
from whyrank.search.index import Index
from whyrank.search.pipeline.registry import STAGES, with_paths
from whyrank.search.stages import linear, questions
from whyrank.sources.files import read_text
from whyrank.workbench.improve.candidates import Candidate

# Changing some settings of a whyrank.toml, and leaving the rest of it as its owner wrote it.

FILE = "whyrank.toml"


def updated_defaults(file: Path, settings: Mapping[str, Any]) -> str:
    """The file's new text. It need not exist yet."""
    import tomlkit

    try:
        document = tomlkit.parse(read_text(file) if file.exists() else "")
    except tomlkit.exceptions.TOMLKitError as error:
        raise InputError(f"is not valid TOML: {error}. Mend it, or name another file.", file=file) from error
    spelt = {key.lower().replace("_", "-"): key for key in document}
    for name, value in settings.items():
        if document.get(spelt.get(name, name)) != value:
            document[spelt.get(name, name)] = value
    return tomlkit.dumps(document)


@dataclass(frozen=True, eq=False, repr=False)
class Improvement(Mapping[str, Any]):
    """A mapping with the keys of `whyrank improve --json`.

    To use it at once: `found.index.search(query, method=found.method, collapse=found.collapse)`.
    """

    index: Index  # With the chosen settings.
    setup: Candidate
    learned: Mapping[str, str]  # The text of each file that the method reads, by its name.
    result: dict[str, Any]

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

    def save(self, path: str | os.PathLike[str], *, beside: Mapping[str, Any] | None = None) -> Path:
        """Write the settings into a folder's whyrank.toml, or into a .toml file, with the files that they name.

        Other keys and comments stay. A new file also gets the settings in `beside`.
        """
        file = Path(path) if Path(path).suffix.lower() == ".toml" else Path(path, FILE)
        for stage in (stage for stage in self.setup.spec.walk() if stage.name not in STAGES):
            raise InputError(
                f"cannot name the function {stage.name}. Give the method and the settings yourself.", file=file
            )
        own = with_paths(self.setup.spec, lambda named: _seen_from(file.parent, named))
        method = replace(self.setup, spec=own).whole(questions.FILE, linear.FILE)
        settings = {**({} if file.exists() else beside or {}), **self["settings"], "method": str(method)}
        text = updated_defaults(file, settings)
        self._write_learned(file.parent)  # First, so that the settings never name a file that is not there.
        with replacing(file) as draft:
            write_text(draft, [text])
        return file

    def _write_learned(self, folder: Path) -> None:
        for name, text in self.learned.items():
            with replacing(folder / name) as draft:
                write_text(draft, [text])


def _seen_from(folder: Path, path: str) -> str:
    """A file that a method names is looked for beside whyrank.toml."""
    return os.path.relpath(Path(path).resolve(), folder.resolve()) if path and Path(path).exists() else path
