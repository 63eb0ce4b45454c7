"""Indexing files under a setup: in memory, or into a saved index that then carries the setup."""

import re
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path

from msgspec.structs import replace

from whyrank.index.changes import Changes
from whyrank.index.format.manifest import NAME, Layer, SavedSetup
from whyrank.index.settings import Settings
from whyrank.index.store import LocalStore
from whyrank.search.erasure import ERASERS
from whyrank.search.models import fetch_models, models_method, needs_encoding
from whyrank.search.pipeline.registry import default_method, with_paths
from whyrank.search.pipeline.specs import parse_spec
from whyrank.search.setup import (
    DEFAULT,
    GIVEN,
    INDEX,
    SOURCE,
    Setup,
    file_layer,
    given_layer,
    renewed,
    source_layer,
    to_save,
)
from whyrank.sources.settings_file import FILE, OF_A_FOLDER, RESTRICTIONS, require_settings


def first_layers(settings: Settings) -> list[Layer]:
    """What a new index carries. Its method is written out, so that a later release's default does not change it."""
    return [Layer(DEFAULT, "the default", {"method": default_method(settings)})]


def models_layers(settings: Settings, wanted: bool, *, own_encoder: bool = False) -> list[Layer]:
    return [Layer(GIVEN, "--models", {"method": models_method(settings, own_encoder=own_encoder)})] if wanted else []


def index_in_memory(
    source: Path, given: Layer, *, held: LocalStore | None = None, threads: int | None = None
) -> tuple[LocalStore, Changes]:
    """With `held`, which was made so before, only the files that have changed are read."""
    stated = _stated([source], held)

    def carried(settings: Settings) -> SavedSetup:
        return SavedSetup((*first_layers(settings), stated))

    setup = Setup.resolve(stated, *_table_dropped(held, stated), given)
    return _synchronised([source], None, setup, carried, held=held, remove_missing=True, threads=threads)


def index_sources(
    sources: Sequence[Path],
    folder: Path,
    given: Layer,
    *,
    models: bool = False,
    rebuild: bool = False,
    remove_missing: bool = False,
    threads: int | None = None,
) -> tuple[LocalStore, Changes]:
    """Create a saved index, or bring one up to date. What is not stated or given stays as the index has it."""
    held = LocalStore.open(folder) if not rebuild and (folder / NAME).is_file() else None
    source, own = _stated(sources, held), file_layer(folder, INDEX)
    before = Setup.resolve(*held.setup.layers) if held else None
    layers = renewed(_carried_by(held), source) if held else [source]

    def carried(settings: Settings) -> SavedSetup:
        if models:
            fetch_models(settings)
        first = [] if held else first_layers(settings)
        return to_save([*first, *layers, given, *models_layers(settings, models)], held.setup.files if held else {})

    # The policy in the index's own file is applied to its searches, and may be deleted before the next `index`.
    unpoliced = replace(own, values={key: value for key, value in own.values.items() if key != "where"})
    setup = Setup.resolve(*layers, *_table_dropped(held, source), unpoliced, given)
    further = frozenset(own.values.get("where", ()))
    store, changes = _synchronised(
        sources,
        folder,
        setup,
        carried,
        further,
        held=held,
        rebuild=rebuild,
        remove_missing=remove_missing,
        threads=threads,
    )
    if models and "method" in own.values:
        changes.notes.append(f"{own.origin} names a method, which is used in place of the models'. Delete that line.")
    if before and needs_encoding(before.method) and not needs_encoding(Setup.resolve(*store.setup.layers).method):
        changes.notes.append(
            f"{source.origin} names a method, so the models are no longer used. To keep them, add --models."
        )
    return store, changes


def _stated(sources: Sequence[Path], held: LocalStore | None) -> Layer:
    """A whyrank.toml that has vanished lifts nothing, since a copy or a clean-up may have lost it."""
    stated = source_layer(sources)
    if held is None or len(held.source_record.roots) != 1:
        return stated
    before = next((layer for layer in held.setup.layers if layer.kind == SOURCE), stated)
    kept = {key: before.values[key] for key in OF_A_FOLDER if key in before.values}
    lost = (rule for key in RESTRICTIONS for rule in kept.get(key, ()) if rule not in stated.values.get(key, ()))
    rules, old, now = ", ".join(lost), Path(held.source_record.roots[0]), {source.resolve() for source in sources}
    if len(now) > 1 or (old not in now and old.exists()):  # Other sources, and not the same one in another place.
        if kept and before is not stated:
            require_settings(old, rules or "a table of metadata", now)
        return stated
    file = sources[0] / FILE
    if file.exists():
        if rules:
            warnings.warn(f"{file} no longer restricts: {rules}.", stacklevel=1)
        return stated
    if rules:
        warnings.warn(f"{file} is gone, and its rules still hold: {rules}. An empty file lifts them.", stacklevel=1)
    return replace(before, values=kept, checksum="") if kept else stated


def _table_dropped(held: LocalStore | None, source: Layer) -> list[Layer]:
    """An index remembers a table that a flag gave it. One that its source named goes when that no longer does."""
    naming = [layer for layer in held.setup.layers if "metadata" in layer.values] if held else []
    is_dropped = naming and naming[-1].kind == SOURCE and "metadata" not in source.values
    return [replace(source, values={"metadata": ""})] if is_dropped else []


def _carried_by(store: LocalStore) -> list[Layer]:
    """An index of format 1 or 2 carries no setup, but remembers what it excluded."""
    return list(store.setup.layers) or [given_layer(exclude=store.source_record.options.exclude)]


def _method_files(setup: Setup, sources: Sequence[Path]) -> list[str]:
    """Patterns for the files that the method reads, such as synonyms, which are no documents."""
    named: list[Path] = []

    def note(path: str) -> str:
        named.append(Path(path).absolute())
        return path

    with_paths(parse_spec(setup.method), note)
    folder = sources[0].absolute()
    below = (file.relative_to(folder).as_posix() for file in named if folder in file.parents and file.is_file())
    return ["/" + re.sub(r"([*?\[\\])", r"\\\1", name) for name in below] if len(sources) == 1 else []


def _synchronised(
    sources: Sequence[Path],
    folder: Path | None,
    setup: Setup,
    carried: Callable[[Settings], SavedSetup],
    further: frozenset[str] = frozenset(),
    *,
    held: LocalStore | None,
    rebuild: bool = False,
    remove_missing: bool,
    threads: int | None,
) -> tuple[LocalStore, Changes]:
    return LocalStore.synchronised(
        sources,
        folder,
        held=held,
        settings=setup.indexing,
        reading=setup.reading | {"exclude": (*setup.get("exclude", default=()), *_method_files(setup, sources))},
        strict=setup.get("strict", default=False),
        restrictions=replace(setup.restrictions, further=further),
        setup_for=carried,
        erasers=ERASERS,
        rebuild=rebuild,
        remove_missing=remove_missing,
        threads=threads,
    )
