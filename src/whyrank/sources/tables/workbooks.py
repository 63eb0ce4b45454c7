"""The cells of Excel and OpenDocument workbooks, as text."""

from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources.files import open_bytes, suffix
from whyrank.sources.options import Omit
from whyrank.sources.tables.headers import Cells
from whyrank.sources.tables.sheets import address

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path, omit: Omit = lambda part: None) -> Iterator[tuple[str, Iterator[tuple[int, Cells]]]]:
    """Each sheet's name, and its rows under the numbers that a spreadsheet shows."""
    kind = suffix(path)[1:].replace("xlsm", "xlsx")
    with open_bytes(path) as stream:
        kind = "xlsx" if kind == "xls" and stream.read(2) == b"PK" else kind
    try:
        for sheet in import_module(f"{__package__}.{kind}").read_sheets(path):
            if unknown := sorted(sheet.unknown):
                some = ", ".join(address(*place) for place in unknown[:5]) + (", …" if unknown[5:] else "")
                omit(
                    f'cells of sheet "{sheet.name}" with an error, or a formula whose result was not saved: '
                    f"{len(unknown):,} ({some}). Open the file in a spreadsheet and save it again."
                )
            yield sheet.name, sheet.rows()
    except ArithmeticError as error:
        raise InputError("has a number too large for its time format. Format it as a number.", file=path) from error
