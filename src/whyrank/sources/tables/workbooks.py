"""The cells of Excel and OpenDocument workbooks, as text."""

import io
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta
from pathlib import Path

from whyrank.errors import InputError
from whyrank.sources.files import check_unpacked_size, read_bytes, suffix
from whyrank.sources.tables.headers import Cells

SUFFIXES = (".xlsx", ".xlsm", ".xls", ".ods")


def read_sheets(path: Path) -> Iterator[tuple[str, Iterator[tuple[int, Cells]]]]:
    """Each sheet's name, and its rows under the numbers that a spreadsheet shows."""
    from python_calamine import CalamineError, CalamineWorkbook, PasswordError

    content = read_bytes(path)
    if suffix(path) != ".xls" or content.startswith(b"PK"):
        check_unpacked_size(content, path)
    try:
        workbook = CalamineWorkbook.from_filelike(io.BytesIO(content))
        for name in workbook.sheet_names:
            sheet = workbook.get_sheet_by_name(name)
            first = sheet.start[0] + 1 if sheet.start else 1
            yield name, enumerate(([cell_text(value) for value in row] for row in sheet.to_python()), first)
    except PasswordError as error:
        raise InputError("is encrypted. Save a copy without its password.", file=path) from error
    except OverflowError as error:
        raise InputError("has a number too large for its time format. Format it as a number.", file=path) from error
    except CalamineError as error:
        raise InputError(f"cannot be read as a workbook ({error}). Open it and save it again.", file=path) from error


def cell_text(value: object) -> str:
    """
    >>> [cell_text(value) for value in (42.0, 0.1 + 0.2, True, datetime(2021, 3, 3), timedelta(days=1.5))]
    ['42', '0.3', 'true', '2021-03-03', '36:00:00']
    """
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        # A spreadsheet shows 15 digits; those beyond are the noise of binary fractions.
        return str(int(value)) if value.is_integer() and abs(value) < 2**53 else f"{value:.15g}"
    if isinstance(value, date | time):
        return value.isoformat().removesuffix("T00:00:00") if isinstance(value, datetime) else value.isoformat()
    if isinstance(value, timedelta):
        minutes, seconds = divmod(round(abs(value.total_seconds())), 60)
        return f"{'-' if value.days < 0 else ''}{minutes // 60}:{minutes % 60:02}:{seconds:02}"
    return str(value)
