"""Saving a report in the format that its file's name asks for."""

from collections.abc import Callable
from pathlib import Path

import msgspec

from whyrank.errors import InputError
from whyrank.saving import replacing, write_text
from whyrank.sources.files import suffix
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


def save(findings: Findings, path: Path) -> None:
    text = renderer(path)(findings)
    with replacing(path) as draft:
        write_text(draft, [text])
