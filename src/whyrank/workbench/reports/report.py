"""`Report`: what `evaluate` and `compare` return."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import fields
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from whyrank.errors import InputError
from whyrank.saving import replacing, write_text
from whyrank.sources.files import suffix
from whyrank.sources.withheld import refuse_overwriting_document
from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.reports import frames, markdown, page

_RENDERERS: dict[str, Callable[[Findings], str]] = {
    ".html": page.render,
    ".md": markdown.render,
    ".csv": frames.render_csv,
    ".json": lambda findings: msgspec.json.format(msgspec.json.encode(findings.to_dict())).decode() + "\n",
}


def renderer(path: Path) -> Callable[[Findings], str]:
    if suffix(path) not in _RENDERERS:
        raise InputError(f"is no kind of report. End its name with one of: {', '.join(_RENDERERS)}.", file=path)
    return _RENDERERS[suffix(path)]


class Report(Findings, Mapping[str, Any]):
    """Read it by attribute, as in `report.runs[0].measures`, or as the dict that `to_dict` gives.

    Of its attributes, and those of its runs and cases, only the ones that docs/interface.md lists are public.
    """

    @classmethod
    def of(cls, findings: Findings) -> "Report":
        return cls(**{each.name: getattr(findings, each.name) for each in fields(findings)})

    def __getitem__(self, key: str) -> Any:
        return self._fields[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._fields)

    def __len__(self) -> int:
        return len(self._fields)

    def __bool__(self) -> bool:
        return True  # Not by its length, which would diagnose every case.

    @cached_property
    def _fields(self) -> dict[str, Any]:
        return self.to_dict()

    def save(self, path: str | PathLike[str]) -> None:
        """Write .html, .md, .csv or .json, atomically."""
        refuse_overwriting_document(path, self.sources)
        text = renderer(Path(path))(self)
        with replacing(Path(path)) as draft:
            write_text(draft, [text])

    def to_pandas(self, table: str = "means") -> Any:
        """A DataFrame in PyTerrier's columns: `means`, `cases`, `hits` or `misses`."""
        return frames.frame(self, table)

    def __repr__(self) -> str:
        return markdown.brief(self)

    def _repr_html_(self) -> str:
        return page.notebook_table(self)
