"""`Report`: what `evaluate` and `compare` return."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

from whyrank.workbench.experiments.findings import Findings
from whyrank.workbench.reports import files, frames, markdown, page


class Report(Findings, Mapping[str, Any]):
    """Read it by attribute, as in `report.runs[0].measures`, or as the dict that `to_dict` gives.

    Of its attributes, and those of its runs and cases, only the ones that docs/interface.md lists are public.
    """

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
        files.save(self, Path(path))

    def to_pandas(self, table: str = "means") -> Any:
        """A DataFrame in PyTerrier's columns: `means`, `cases`, `hits` or `misses`."""
        return frames.frame(self, table)

    def __repr__(self) -> str:
        return markdown.brief(self)

    def _repr_html_(self) -> str:
        return page.notebook_table(self)
