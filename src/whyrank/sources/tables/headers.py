"""Which of a table's first rows is its header."""

from collections import Counter
from collections.abc import Collection, Sequence

from whyrank.sources.tables.grid import Cells

SAMPLE_ROWS = 50


def count_expected(cells: Cells, expected: Collection[str]) -> int:
    return len({name for cell in cells if (name := cell.strip().lower()) in expected})


def extent(cells: Cells) -> int:
    """A row's width without the empty cells at its end."""
    return next((place + 1 for place in reversed(range(len(cells))) if cells[place].strip()), 0)


def find_header(rows: Sequence[Cells], expected: Collection[str]) -> int:
    """The header's position among rows that are not empty. Titles and notes may stand above it.

    >>> find_header([["Stock list", ""], ["sku", "about"], ["1", "text"]], expected={"text"})
    1
    """
    by_shape = _first_full_row(rows)
    known = [count_expected(cells, expected) for cells in rows]
    by_name = known.index(max(known))
    # One familiar word may be a value below the header, or a title above it.
    if known[by_name] > 1 or (by_name <= by_shape and known[by_name] and extent(rows[by_name]) > 1):
        return by_name
    if known[by_name] and by_name < by_shape and not known[by_shape] and not _reads_as_names(rows[by_shape]):
        return by_name
    return by_shape


def lacks_header(first: Cells, expected: Collection[str]) -> bool:
    """Whether a first row is already a record, as in `7<TAB>The kiln is hot.`"""
    return not count_expected(first, expected) and not all(cell.strip().replace("_", "").isalpha() for cell in first)


def column_names(header: Cells) -> list[str]:
    """Distinct names, so that no column hides another.

    >>> column_names([" id ", "", "note", "note"])
    ['id', 'column 2', 'note', 'note (column 4)']
    """
    names: dict[str, None] = {}
    for place, cell in enumerate(header, 1):
        name = cell.strip() or f"column {place}"
        while name in names:
            name = f"{name} (column {place})"
        names[name] = None
    return list(names)


def _first_full_row(rows: Sequence[Cells]) -> int:
    extents = [extent(cells) for cells in rows]
    counts = Counter(width for width in extents if width > 1)
    usual = max(counts, key=lambda width: (counts[width], width), default=1)
    for position, cells in enumerate(rows):
        filled = sum(1 for cell in cells if cell.strip())
        if extents[position] >= usual and 2 * filled >= extents[position]:
            return position
    return 0


def _reads_as_names(cells: Cells) -> bool:
    return all(len(cell.split()) <= 2 and not any(map(str.isdigit, cell)) for cell in cells)
