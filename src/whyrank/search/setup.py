"""`Setup`: what is read, how it is indexed, the method, the policy and the search options, as one value.

It is resolved here, below every front end, from layers: what a saved index carries, then whyrank.toml, then what a
command or a call was given. The later layer wins, but restrictions add up.
"""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from msgspec.structs import replace
from xxhash import xxh3_64_hexdigest

from whyrank.errors import InputError
from whyrank.index.format.manifest import Layer, SavedSetup
from whyrank.index.policy import Policy, Where, parse_policy
from whyrank.search.pipeline.registry import with_paths
from whyrank.search.pipeline.resources import CARRIED
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.selection import SearchOptions
from whyrank.sources.settings_file import (
    FILE,
    INDEXING,
    KEYS,
    OF_A_FOLDER,
    READING,
    RESTRICTIONS,
    SEARCHING,
    Restrictions,
    beside,
    read_settings,
    spelt,
)

DEFAULT, SOURCE, INDEX, GIVEN = "default", "source", "index", "given"  # The kinds of layer.
LIFT = ""  # Given for a restriction by whoever holds the files, it sets aside those of the earlier layers.

_EARLIER_RELEASES = Layer(DEFAULT, "the default when the index was made", {"method": "bm25"})
_LARGEST_CARRIED = 1 << 20  # Bytes. A larger file that a method names, such as a model, stays where it is.


@dataclass(frozen=True, eq=False)
class Setup:
    values: Mapping[str, Any]  # By the keys of whyrank.toml, for those that some layer sets.
    origins: Mapping[str, str]  # Where each came from, in words.
    lifted: frozenset[str]  # The restrictions that were set aside; and `metadata`, if other fields were given.
    method: str
    policy: Policy
    options: SearchOptions

    @classmethod
    def resolve(cls, *layers: Layer) -> "Setup":
        """
        >>> saved = Layer(SOURCE, "docs/whyrank.toml", {"method": "rm3", "where": ["open=yes"]})
        >>> setup = Setup.resolve(saved, given_layer(method="tfidf", where="year>2020"))
        >>> setup.method, setup.policy.rules(), setup.origins["where"]
        ('tfidf', ['open=yes', 'year>2020'], 'docs/whyrank.toml and given')
        """
        values: dict[str, Any] = {}
        origins: dict[str, str] = {}
        lifted = set()
        for layer in (_EARLIER_RELEASES, *layers):
            for key, value in layer.values.items():
                if key == "method" and "support" not in layer.values and value != values.get(key):
                    values["support"] = None  # A threshold is learned for one method.
                    origins.pop("support", None)
                if key == "metadata" and layer.kind == GIVEN:
                    lifted.add(key)
                if key not in RESTRICTIONS:
                    values[key], origins[key] = value, layer.origin
                    continue
                if LIFT in value:
                    lifted.add(key)
                    values[key], origins[key] = (), layer.origin
                earlier = values.get(key, ())
                if new := [rule for rule in dict.fromkeys(value) if rule != LIFT and rule not in earlier]:
                    origins[key] = f"{origins[key]} and {layer.origin}" if earlier else layer.origin
                    values[key] = (*earlier, *new)
        values = {key: value for key, value in values.items() if value is not None}
        policy, options = parse_policy(values.get("where")), SearchOptions.among(values)
        return cls(values, origins, frozenset(lifted), values["method"], policy, options)

    @property
    def reading(self) -> dict[str, Any]:
        """The fields of `ReadOptions` that are set, and any `metadata`."""
        return {key: self.values[key] for key in (*READING, "readers") if key in self.values and key != "strict"}

    @property
    def indexing(self) -> dict[str, Any]:
        """The arguments of `Settings.changed` that are set."""
        return {key: self.values[key] for key in INDEXING if key in self.values}

    @property
    def restrictions(self) -> Restrictions:
        return Restrictions(frozenset(self.policy.rules()), self.lifted)

    def described(self, stored: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """Each key's `value` and `origin`. `stored` has the values that the documents were read and indexed by."""
        values = {
            **self.options.described(),
            **stored,
            **{key: self.values[key] for key in SEARCHING.keys() & self.values},
        }
        return {
            spelt(key): {
                "value": list(value) if isinstance(value := values.get(key), tuple) else value,
                "origin": self.origins.get(key, "the default"),
            }
            for key in KEYS
        }

    def get(self, key: str, given: Any = None, default: Any = None) -> Any:
        """What one call was given, or else what is set, or else that call's own default."""
        return self.values.get(key, default) if given is None else given


def given_layer(origin: str = "given", /, **values: Any) -> Layer:
    """What a command or a call was given. None stands for nothing."""
    values = {key: value for key, value in values.items() if value is not None and value != ()}
    if "where" in values:
        values["where"] = _rules(values["where"])
    for key in values.keys() & {"text_field", "include", "exclude"}:
        values[key] = (values[key],) if isinstance(values[key], str) else tuple(values[key])
    for key in values.keys() & {"text_field", "include", "readers"}:  # "" clears what an index remembers.
        values[key] = tuple(filter(None, values[key]))
    return Layer(GIVEN, origin, values)


def _rules(where: Where) -> list[str]:
    rules: list[Any] = list(where) if isinstance(where, list | tuple) else [where]
    return [LIFT] * (LIFT in rules) + parse_policy([rule for rule in rules if rule not in (LIFT, {})]).rules()


def file_layer(folder: Path, kind: str = SOURCE) -> Layer:
    """The folder's whyrank.toml. It has no values if there is none."""
    values = read_settings(folder)
    for key, check in (("where", _rules), ("method", lambda method: _method_in(folder, method))):
        try:
            values |= {key: check(values[key])} if key in values else {}
        except InputError as error:
            raise InputError(f"{key} is wrong: {error}", file=folder / FILE) from error
    checksum = xxh3_64_hexdigest((folder / FILE).read_bytes()) if values else ""
    return Layer(kind, str(folder / FILE), values, checksum)


def _method_in(folder: Path, method: str) -> str:
    spec = parse_spec(method)
    for stage in spec.walk():
        if ":" in stage.name:
            raise InputError(f'"{stage.name}" would run Python code, so only the flag --method may name it.')
    return str(with_paths(spec, lambda path: beside(folder, path)))


def source_layer(sources: Sequence[Path]) -> Layer:
    """Of several sources, the first with a whyrank.toml decides. Restrictions and tables hold only where stated.

    So the `where` of a sole source is the index's policy. Any other is applied as the files are read.
    """
    layers = [file_layer(source) for source in dict.fromkeys(sources) if os.path.isdir(source)]  # noqa: PTH112
    first = next((layer for layer in layers if layer.values), Layer(SOURCE, FILE, {}))
    if len(set(sources)) == 1:
        return first
    return replace(first, values={key: value for key, value in first.values.items() if key not in OF_A_FOLDER})


def renewed(layers: Sequence[Layer], source: Layer) -> list[Layer]:
    """The layers of an index that is brought up to date. Flags that it remembers outrank a file, until that changes."""
    for place, layer in enumerate(layers):
        if layer.kind == SOURCE and layer.checksum == source.checksum:
            return [*layers[:place], source, *layers[place + 1 :]]
    return [*(layer for layer in layers if layer.kind != SOURCE), source]


def to_save(layers: Iterable[Layer], carried: Mapping[str, bytes]) -> SavedSetup:
    """The layers as an index carries them, with the small files that their methods name.

    How documents were read and indexed is stored with them, so of those keys only the names are kept. A lifted
    restriction is dropped from the flags that were remembered, and never from a file's.
    """
    kept: list[Layer] = []
    files: dict[str, bytes] = {}
    for layer in layers:
        values = {key: _storable(key, value, carried, files) for key, value in layer.values.items()}
        if layer.kind == GIVEN:
            replaced = {key for key, value in layer.values.items() if key not in RESTRICTIONS or LIFT in value}
            kept = [_without(old, replaced, values) if old.kind == GIVEN else old for old in kept]
        origin = layer.origin if layer.kind in (DEFAULT, GIVEN) else "/".join(Path(layer.origin).parts[-2:])
        kept.append(replace(layer, origin=origin, values=values))
    return SavedSetup(tuple(layer for layer in kept if layer.values), files)


def _without(layer: Layer, replaced: set[str], later: Mapping[str, Any]) -> Layer:
    def is_needed(key: str) -> bool:
        return key not in replaced and not set(layer.values[key]) <= set(later.get(key, ()))

    needed = [key for key in layer.values if (is_needed(key) if key in RESTRICTIONS else key not in replaced)]
    return replace(layer, values={key: layer.values[key] for key in needed})


def _storable(key: str, value: Any, carried: Mapping[str, bytes], files: dict[str, bytes]) -> Any:
    def carry(path: str) -> str:
        if path in carried:
            files[path] = carried[path]
            return path
        if not (path and os.path.exists(path)):  # noqa: PTH110
            return path
        file = Path(path)
        if not file.is_file() or file.stat().st_size > _LARGEST_CARRIED:
            return str(file.absolute())
        content = file.read_bytes()
        name = CARRIED + file.name
        name = name if files.get(name, content) == content else f"{CARRIED}{xxh3_64_hexdigest(content)}-{file.name}"
        files[name] = content
        return name

    if key in RESTRICTIONS:
        return [rule for rule in value if rule != LIFT]
    if key == "method":
        return str(with_paths(parse_spec(value), carry))
    return value if key in SEARCHING else None
