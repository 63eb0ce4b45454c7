"""Changing some settings of a whyrank.toml, and leaving the rest of it as its owner wrote it."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from whyrank.errors import InputError
from whyrank.sources.files import read_text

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
