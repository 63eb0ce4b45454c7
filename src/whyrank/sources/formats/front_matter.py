"""YAML between `---` lines, or TOML between `+++` lines, at the top of a file, as JSON values."""

import datetime
import math
import re
from pathlib import Path
from typing import Any

from whyrank import limits
from whyrank.errors import InputError

_OPENING = re.compile(r"\s*?^(---|\+\+\+)[ \t]*(?:\r\n?|\n)", re.MULTILINE)
_CLOSING = {"---": r"(?:---|\.\.\.)", "+++": r"\+\+\+"}
# Text between two rules is front matter only if it opens like a field.
_FIELD = re.compile(r"(?:[ \t]*(?:#.*)?\n)*+[ \t]*(?:[\w\"'$@][\w\"' .:/-]*?(?::(?!//)|=)|\{|\[[\w.\[]+\]+\s)")
_DECIMAL = re.compile(r"[-+]?(?:0|[1-9][0-9]{0,17})")
_TOO_DEEP = f"nests more than {limits.NESTING} levels deep"


class _Fault(Exception):
    def __init__(self, problem: str, line: int = 0) -> None:
        self.problem = problem
        self.line = line  # From 1 within the front matter.


def read_front_matter(text: str, path: Path) -> tuple[dict[str, Any], int]:
    """The fields, and where the text after them starts.

    >>> read_front_matter("---\\nfired: 2024-03-01\\ncone: 6\\n---\\nText", Path("a.md"))
    ({'fired': '2024-03-01', 'cone': 6}, 34)
    """
    opening = _OPENING.match(text)
    if not opening:
        return {}, 0
    closing = re.compile(rf"(?<=[\r\n]){_CLOSING[opening[1]]}[ \t]*(?:\r\n?|\n|\Z)").search(text, opening.end())
    if not closing:
        return {}, 0
    source = re.sub(r"\r\n?", "\n", text[opening.end() : closing.start()])
    if not source.strip():
        return {}, closing.end()
    if not _FIELD.match(source):
        return {}, 0
    try:
        fields = _parse(source, toml=opening[1] == "+++")
    except _Fault as fault:
        line = text.count("\n", 0, opening.start(1)) + 1 + fault.line
        remedy = "Mend it; a value that holds a colon or a bracket needs quotation marks."
        raise InputError(f"the front matter {fault.problem}. {remedy}", file=path, line=line) from fault
    return fields, closing.end()


def _parse(source: str, *, toml: bool) -> dict[str, Any]:
    if len(source) > limits.FRONT_MATTER_CHARACTERS:
        raise _Fault(f"is longer than the limit of {limits.FRONT_MATTER_CHARACTERS:,} characters")
    try:
        fields = _toml(source) if toml else _yaml(source)
    except RecursionError as error:
        raise _Fault(_TOO_DEEP) from error
    if not isinstance(fields, dict):
        raise _Fault("is not a list of `name: value` fields", 1)
    return fields


def _toml(source: str) -> Any:
    import tomllib

    try:
        return _json_value(tomllib.loads(source), 0)
    except ValueError as error:
        problem, _, place = str(error).partition(" (at ")
        line = re.match(r"line (\d+)", place)
        raise _Fault(f"is not valid TOML ({problem})", int(line[1]) if line else source.count("\n")) from error


def _json_value(value: Any, depth: int) -> Any:
    if depth > limits.NESTING:
        raise _Fault(_TOO_DEEP)
    if isinstance(value, dict):
        return {key: _json_value(inner, depth + 1) for key, inner in value.items()}
    if isinstance(value, list):
        return [_json_value(inner, depth + 1) for inner in value]
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    unstorable = isinstance(value, int | float) and not -(2**63) <= value < 2**63
    return str(value) if unstorable else value


def _yaml(source: str) -> Any:
    import yaml

    try:
        return _YamlReader().value(yaml.compose(source, yaml.SafeLoader), 0)
    except yaml.MarkedYAMLError as error:
        line = min(error.problem_mark.line + 1, source.count("\n")) if error.problem_mark else 1
        raise _Fault(f"is not valid YAML ({error.problem})", line) from error
    except (yaml.YAMLError, ValueError, OverflowError) as error:
        line = source.count("\n", 0, getattr(error, "position", 0)) + 1
        raise _Fault("holds a character that YAML does not allow", line) from error


class _YamlReader:
    """Reads the node tree, so that no tag builds an object and what aliases repeat is counted."""

    def __init__(self) -> None:
        self._room = 4 * limits.FRONT_MATTER_CHARACTERS

    def value(self, node: Any, depth: int) -> Any:
        self._room -= 1 + len(node.value)
        if self._room < 0:
            raise _Fault("repeats too much through its aliases", node.start_mark.line + 1)
        if depth > limits.NESTING:
            raise _Fault(_TOO_DEEP, node.start_mark.line + 1)
        if node.id == "mapping":
            return self._mapping(node, depth)
        if node.id == "sequence":
            return [self.value(inner, depth + 1) for inner in node.value]
        return _scalar(node)

    def _mapping(self, node: Any, depth: int) -> dict[str, Any]:
        merged: dict[str, Any] = {}
        fields: dict[str, Any] = {}
        for key, inner in node.value:
            value = self.value(inner, depth + 1)
            if key.id != "scalar":
                raise _Fault("has a field whose name is not text", key.start_mark.line + 1)
            if key.value in fields:
                raise _Fault(f'has the field "{key.value}" twice', key.start_mark.line + 1)
            bases = value if isinstance(value, list) else [value]
            if key.tag.endswith(":merge") and all(isinstance(base, dict) for base in bases):
                merged = {name: field for base in reversed(bases) for name, field in base.items()}
            else:
                fields[_text(key)] = value
        return merged | fields


def _scalar(node: Any) -> Any:
    """What YAML 1.1 would turn into something else stays as typed: `no`, `12:30`, `0123`."""
    from yaml.constructor import SafeConstructor

    kind, text = node.tag.rpartition(":")[2], _text(node)
    if kind == "null":
        return None
    if kind == "bool" and text.lower() in ("true", "false"):
        return text.lower() == "true"
    if kind == "int" and _DECIMAL.fullmatch(text):
        return int(text)
    try:
        if kind == "float" and math.isfinite(float(text)):
            return float(text)
        if kind == "timestamp" and SafeConstructor.timestamp_regexp.match(text):
            return SafeConstructor().construct_yaml_timestamp(node).isoformat()
    except ValueError:
        pass
    return text


def _text(node: Any) -> str:
    """PyYAML leaves an escaped surrogate pair as two halves, which could not be stored."""
    return str(node.value).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
