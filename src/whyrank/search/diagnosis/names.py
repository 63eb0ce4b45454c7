"""The document that was meant, by a near name or by a quote, or why its file was not read. No hidden one is named."""

import os
import re
from collections.abc import Iterable
from difflib import SequenceMatcher
from functools import lru_cache
from heapq import nlargest
from pathlib import Path
from typing import NamedTuple

from whyrank.errors import InputError
from whyrank.index.store import LocalStore
from whyrank.index.views.view import Store, View
from whyrank.scoring.weightings import Bm25, Keyword
from whyrank.search.external_hits import path_ends
from whyrank.sources.kinds import PICTURES
from whyrank.sources.listing import list_files
from whyrank.sources.options import ReadOptions
from whyrank.sources.readers import SECRET_PART, read_file
from whyrank.text.quotes import places_of
from whyrank.text.tokens import fold

Names = dict[str, list[str]]  # Paths by the letters of their file names.

_SEARCHED_HITS = 200
_QUOTE_HITS = 20
_LONGEST_NAME = 200
_COMPARED_NAMES = 30
_ALL_COMPARED = 5000  # Among more, a near name must begin or end alike.
_LEAST_LIKENESS = 0.7


def meant_id(view: View, written: str) -> str | None:
    """The one document that a longer path, a pasted citation, a file name however punctuated, or a title names."""
    whole_number = re.sub(r"^(\d+)[.,]00?$", r"\1", written)  # As it was before a spreadsheet took it for a number.
    for path in dict.fromkeys([whole_number, written.partition(", ")[0], written.partition("#")[0]]):
        for doc_id in path_ends(path):
            if (document := view.document(doc_id)) and not view.policy.objection(document):
                return doc_id
    return _same_name(_names(view), written) or _by_title(view, written)


def near_names(view: View, written: str, most: int = 3) -> list[str]:
    """The id that was meant or else the nearest ones: those that hold the name, or differ from it by a few letters."""
    return [doc_id] if (doc_id := meant_id(view, written)) else _nearest(_names(view), written)[:most]


def _same_name(names: Names, written: str) -> str | None:
    alike = names.get(_key(written), [])
    same = [path for path in alike if _letters(path).endswith(_letters(written))] or alike
    return same[0] if len(same) == 1 else None


def _nearest(names: Names, written: str) -> list[str]:
    key = _key(written)
    if 2 * sum(map(str.isdigit, key)) > len(key):  # The next number is another document.
        return []
    if len(names) > _ALL_COMPARED:
        names = {name: names[name] for name in names if name[:2] == key[:2] or name[-3:] == key[-3:] or key in name}
    pairs = {key[at : at + 2] for at in range(len(key) - 1)}
    alike = nlargest(_COMPARED_NAMES, names, key=lambda name: sum(pair in name for pair in pairs) - len(name) / 100)
    words = [_letters(word) for word in re.findall(r"[^\W_]+", _stem(written))]
    likeness = {name: _likeness(key, words, name) for name in alike}
    near = sorted((name for name in alike if likeness[name] >= _LEAST_LIKENESS), key=lambda name: -likeness[name])
    return [path for name in near for path in names[name]]


def _likeness(key: str, words: list[str], name: str) -> float:
    """
    >>> _likeness("hrhandbook", ["hr", "handbook"], "hrhandbookv3final") > _likeness("hrbook", [], "hrbank")
    True
    """
    ratio = SequenceMatcher(None, key, name).ratio()
    within = min(len(key), len(name)) > 3 and (name in key or (words and all(word in name for word in words)))
    begun = SequenceMatcher(None, key, name[: len(key)]).ratio() if len(key) > 7 else 0.0  # A typo in a shortened name.
    return max(ratio, _LEAST_LIKENESS + (1 - _LEAST_LIKENESS) * ratio if within or begun > 0.85 else 0.0)


def _stem(path: str) -> str:
    name = path.replace("\\", "/").rpartition("/")[2].strip()[:_LONGEST_NAME]
    return re.sub(r"\.[A-Za-z][A-Za-z0-9]{0,7}$", "", name) or name


def _letters(text: str) -> str:
    return "".join(filter(str.isalnum, fold(text)))


def _key(name: str) -> str:
    return _letters(_stem(name))


def _by_key(paths: Iterable[str]) -> Names:
    names: Names = {}
    for path in dict.fromkeys(paths):
        names.setdefault(_key(path), []).append(path)
    names.pop("", None)
    return names


@lru_cache(maxsize=1)
def _names(view: View) -> Names:
    """A cluster cannot list its documents."""
    return _by_key(local.doc_ids(local.numbers) if (local := view.local) else ())


def _by_title(view: View, title: str) -> str | None:
    (best,) = view.top([title], view.settings.analyzer.counts, Keyword(), _SEARCHED_HITS)
    documents = filter(None, map(view.document, dict.fromkeys(view.doc_ids(best.numbers))))
    return next((each.id for each in documents if each.title.casefold().split() == title.casefold().split()), None)


def document_quoted(view: View, quote: str) -> str | None:
    """One that holds a quote. A few words that stand in several say nothing."""
    (best,) = view.top([quote], view.settings.analyzer.counts, Bm25(), _QUOTE_HITS)
    documents = filter(None, map(view.document, dict.fromkeys(view.doc_ids(best.numbers))))
    holding = [each.id for each in documents if places_of(quote, each.text)]
    return holding[0] if holding and (len(holding) == 1 or len(quote.split()) > 5) else None


class Skipped(NamedTuple):
    file: str
    why: str  # With the remedy.


def why_skipped(store: Store, written: str, *, withheld: bool = False, near: bool = True) -> Skipped | None:
    """Why a file of the sources, named exactly or if `near` nearly, gave no document.

    What a rule keeps out is `withheld`, and is told only to whoever holds the files.
    """
    if not isinstance(store, LocalStore):
        return None
    record = store.source_record
    read = record.names_with_documents()
    for root in filter(Path.is_dir, map(Path, record.roots)):
        name = next((end for end in path_ends(written) if _lies_in(root, end)), None)
        if name is None and near:
            listing = list_files(root, record.options)
            unread = [*(file.name for file in listing.files), *listing.others, *dict(listing.unreadable)]
            names = _by_key(each for each in unread if each not in read)
            name = _same_name(names, written) or next(iter(_nearest(_by_key([*unread, *read]), written)), None)
        if name and name not in read and (why := _why_unread(root, name, record.options, withheld)):
            return Skipped(name, why)
    return None


def is_left_out(store: Store, name: str) -> bool:
    """Whether a file of just this name lies in a source, and gave no document."""
    if not isinstance(store, LocalStore):
        return False
    record = store.source_record
    names = {(root, name.removeprefix(f"{root.name}/" * bool(record.roots[1:]))) for root in map(Path, record.roots)}
    lying = [each for root, each in names if _lies_in(root, each)]
    read = record.names_with_documents()
    return bool(lying) and read.isdisjoint(own for root, each in names for own in (each, f"{root.name}/{each}"))


def _lies_in(root: Path, name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts and os.path.isfile(root / name)  # noqa: PTH113


def _why_unread(root: Path, name: str, options: ReadOptions, withheld: bool) -> str | None:
    listing = list_files(
        root, options, only=lambda entry: entry == name or (entry[-1] == "/" and name.startswith(entry))
    )
    if listing.unreadable:
        return f"was skipped: it {listing.unreadable[0][1]}"
    if listing.others:
        picture = "For a picture's text, add --ocr; to describe it, --images."
        other = f"If it is text, add --include '*{Path(name).suffix}'; otherwise convert it, or give a --reader."
        return f"is of a kind that is not read. {picture if name.lower().endswith(PICTURES) else other}"
    if not listing.files:
        rule = "is left out by .gitignore, by exclude or include, or for being hidden or one of whyrank's own files."
        said = (f"is left out. {warning.format(name)}" for warning in listing.named)
        return (
            next(said, f"{rule} To search it, take the pattern out of .gitignore or whyrank.toml.")
            if withheld
            else None
        )
    omitted: list[str] = []
    try:
        has_text = any(document.text.strip() for document in read_file(listing.files[0], options, omitted.append))
    except InputError as error:
        return f"was skipped: {error.problem}"
    if not has_text:
        is_secret = any(part.endswith(SECRET_PART) for part in omitted)
        return "holds a private key or credentials." if is_secret else "holds no text. If it is a scan, add --ocr."
    late = "came after the index was made, or a whyrank.toml keeps it out. Run `whyrank index` again."
    return late if withheld else None
