"""An indexed picture, and the mask from which its phrase was worked out."""

from pathlib import Path

from whyrank.access.confined import Confined
from whyrank.errors import InputError
from whyrank.index.store import LocalStore
from whyrank.vision.describe import parse_describer
from whyrank.vision.pixels import load, png_bytes


def picture_png(confined: Confined, doc_id: str, *, mask: bool) -> bytes:
    """The pixels that were described, encoded anew. The path comes from the index, never from the request."""
    store = confined.current()._store
    found = store.snapshot.locate([doc_id]).get(doc_id) if isinstance(store, LocalStore) else None
    if not isinstance(store, LocalStore) or found is None or not store.source_record.options.images:
        raise InputError(f'No picture has the id "{doc_id}".')
    record, segment = store.source_record, store.snapshot.parts[found[0]].segment
    name = segment.source(found[1]).partition("\0")[0]
    describer, indexed = parse_describer(record.options.images or ""), segment.document(found[1]).text
    for root in map(Path, record.roots if name else ()):
        file = root / name if root.is_dir() else root
        try:
            pixels = load(file) if file.as_posix().endswith(f"/{name}") else None
            seen = None if pixels is None else describer.describe(pixels)
        except InputError:
            continue
        if pixels is not None and seen and seen.phrase == indexed:
            return png_bytes(seen.mask if mask else pixels)
    raise InputError(f'The file of "{doc_id}" has moved or changed since it was indexed. Run `whyrank index` again.')
