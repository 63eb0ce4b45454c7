"""What a build or an update did."""

from msgspec import Struct, field

from whyrank.sources.kinds import PICTURES


class Changes(Struct):
    added: int = 0  # Documents, as are the next three.
    replaced: int = 0
    removed: int = 0
    kept_without_source: int = 0  # Put in by `add` or `update`, and left alone by `index`.
    withheld: int = 0  # Kept out by the `where` of a source that is not the index's only one.
    files_read: int = 0
    files_unchanged: int = 0
    files_removed: int = 0
    files_ignored: int = 0  # By .gitignore, --include, --exclude, or for being hidden. A folder counts once.
    sources_left_out: list[str] = field(default_factory=list)  # Given last time and not now, where files were lost.
    skipped: dict[str, str] = field(default_factory=dict)  # Each file that could not be read, and why.
    omitted: dict[str, list[str]] = field(default_factory=dict)  # The sheets, rows or columns left out of a file.
    other_files: list[str] = field(default_factory=list)  # Of kinds that are not read.
    dropped_tokens: list[str] = field(default_factory=list)  # Too long, or outside the analyzer's alphabet.
    notes: list[str] = field(default_factory=list)  # Other warnings, as sentences.

    def warnings(self) -> list[str]:
        """What the user gave and the index does not hold, or holds otherwise than was probably meant."""
        lines = [f"Skipped {name}: {reason}" for name, reason in self.skipped.items()]
        lines += [f"Left out of {name}: {part}" for name, parts in self.omitted.items() for part in parts]
        lines += [
            f"{source} was not given this time, so its documents left the index. To keep them, name every source."
            for source in self.sources_left_out
        ]
        if self.withheld:
            lines.append(f"Documents left out by the `where` of a whyrank.toml: {self.withheld:,}.")
        if self.other_files:
            pictures = any(name.lower().endswith(PICTURES) for name in self.other_files)
            hint = " To read the text in pictures, add --ocr; to describe simple objects, --images." if pictures else ""
            lines.append(f"Files of other kinds, not read: {some(self.other_files)}.{hint}")
        if self.dropped_tokens:
            lines.append(f"Tokens dropped as too long or outside the analyzer's alphabet: {some(self.dropped_tokens)}.")
        return lines + self.notes


def some(names: list[str]) -> str:
    return f"{len(names):,} ({', '.join(names[:3])}{', …' if len(names) > 3 else ''})"
